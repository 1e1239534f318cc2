// NVRTC, hipRTC and the checks of what they produce, none of which needs a card.
#include "cuda_hip/code/compiler.hpp"

#include "cuda_hip/code/binary.hpp"
#include "support.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <filesystem>
#include <fstream>
#include <random>

namespace cubedock::test {
namespace {

// The toolchain's.
constexpr int cuda_version = 13, rocm_version = 6;

constexpr const char* scale = R"(
struct Triple { float values[3]; };
extern "C" __global__ void scale(float* y, short count, Triple factors) {
  if (threadIdx.x < count) y[blockDim.x * blockIdx.x + threadIdx.x] *= factors.values[1];
}
extern "C" __global__ void idle() {}
)";

std::string compile(const sdk::Code& source) {
  try {
    return source.format == "cuda" ? gpu::compile_with_nvrtc(source, cuda_version, 90)
                                   : gpu::compile_with_hiprtc(source, rocm_version, "gfx942");
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Unavailable) SKIP("skipped: " << error.what());
    throw;
  }
}

std::string compile(const std::string& format, const std::string& text) {
  return compile({format, "folder/mine.cu", text, {}, {}});
}

void inspect(const std::string& format, std::string_view binary) {
  if (format == "cuda") return gpu::check_nvidia_binary(binary);
  static_cast<void>(gpu::read_amd_signatures(binary));
}

TEST_CASE("a source has its macros, its headers and the toolkit's", "[compiler]") {
  const std::string format = GENERATE("cuda", "hip");
  const std::string includes =
      format == "cuda" ? "#include <cuda_runtime.h>\r\n#include <cuda_bf16.h>\r\n"
                         "#include <cuda_fp16.h>\r\n#include <cuda/std/cstdint>\r\n"
                         "#include <mma.h>\r\n"
                       : "#include <hip/hip_runtime.h>\r\n#include <hip/hip_fp16.h>\r\n";
  const std::string text =
      "\xef\xbb\xbf" + includes +
      "#include \"parts/two.h\"\r\n"
      "static_assert(two + SUM == 9);\r\n"
      "extern \"C\" __global__ void NAME(__half* y) { *y = __float2half(two); }";
  const std::string binary = compile({format,
                                      "",
                                      text,
                                      {{"NAME", "halve"}, {"SUM", "3 + 4"}},
                                      {{"parts/two.h", "constexpr int two = 2;"}}});
  CHECK(binary.find("halve") != std::string::npos);
  CHECK_NOTHROW(inspect(format, binary));
}

TEST_CASE("options reach the compiler, unless they name files", "[compiler]") {
  const std::string format = GENERATE("cuda", "hip");
  const auto with = [&](const std::string& option) {
    return compile({format, "", "extern \"C\" __global__ void NAME() {}", {}, {}, {option}});
  };
  const std::string binary = with("-DNAME=optional");  // It may skip, which no check can hold.
  CHECK(binary.find("optional") != std::string::npos);
  check_refusal([&] { return with("--no-such-option"); }, "no-such-option");
  check_refusal([&] { return with("-I."); }, "as headers");
}

TEST_CASE("a compile error carries the log", "[compiler]") {
  const std::string format = GENERATE("cuda", "hip");
  const auto faulty = [&] { compile(format, "\n\n__global__ void f() { mistake; }"); };
  check_refusal(faulty, format == "cuda" ? "mine.cu(3)" : "mine.cu:3:");
}

TEST_CASE("a source includes no file of the user's", "[compiler]") {
  const std::string format = GENERATE("cuda", "hip");
  const std::filesystem::path file = std::filesystem::absolute("beside.h");
  std::ofstream{file} << "// It would compile.\n";
  check_refusal([&] { compile({format, "mine.cu", "#include \"beside.h\"", {}, {}}); }, "beside.h");
  check_refusal([&] { compile(format, " # include <" + file.string() + ">"); }, "as a header");
  check_refusal([&] { compile(format, "#include \"../beside.h\""); }, "as a header");
  check_refusal([&] { compile({format, "", scale, {}, {{file, ""}}}); }, "absolute");
  std::filesystem::remove(file);
}

TEST_CASE("a missing compiler is named", "[compiler]") {
  const sdk::Code source{"cuda", "", scale, {}, {}};
  check_refusal([&] { return gpu::compile_with_nvrtc(source, 1, 90); },
                "libnvrtc.so.1:", ErrorCode::Unavailable);
  check_refusal([&] { return gpu::compile_with_hiprtc(source, 1, "gfx942"); },
                "libhiprtc.so.1:", ErrorCode::Unavailable);
}

TEST_CASE("a code object tells its kernels' parameters, alone or in a bundle", "[compiler]") {
  const gpu::Signatures expected{{"idle", {}}, {"scale", {8, 2, 12}}};
  const std::string object = compile("hip", scale);
  CHECK(gpu::read_amd_signatures(object) == expected);

  const std::string target = "hipv4-amdgcn-amd-amdhsa--gfx942";
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__";
  for (const std::uint64_t word : {1UL, 4096UL, object.size(), target.size()}) {
    bundle.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  (bundle += target).resize(4096);
  CHECK(gpu::read_amd_signatures(bundle + object) == expected);
  check_refusal([&] { inspect("hip", bundle + object.substr(1)); }, "truncated");
  check_refusal([&] { inspect("cuda", object); }, "not a cubin");
}

TEST_CASE("a binary that is cut anywhere is refused, and none is read past its end", "[compiler]") {
  const std::string format = GENERATE("cuda", "hip");
  const std::string whole = compile(format, scale);
  const auto is_refused = [&](const std::string& binary) {
    try {
      inspect(format, binary);
      return false;
    } catch (const Error& error) {
      return error.code() == ErrorCode::InvalidArgument;
    }
  };
  std::size_t cuts = 0, damaged = 0;
  std::mt19937 random{1};
  for (std::size_t size = 0; size < whole.size(); ++size) {
    cuts += is_refused(whole.substr(0, size)) ? 1 : 0;
    std::string changed = whole;
    changed[size] = static_cast<char>(random());
    damaged += is_refused(changed) ? 1 : 0;
  }
  CHECK(cuts == whole.size());
  CHECK(damaged > 0);
}

}  // namespace
}  // namespace cubedock::test
