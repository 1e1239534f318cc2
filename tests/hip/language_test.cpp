// The kernel language's text for `hip` compiles: with hipRTC for AMD's cards, and with NVRTC.
#include "cuda_hip/code/binary.hpp"
#include "cuda_hip/code/compiler.hpp"
#include "hip/kernel_target.hpp"
#include "lang/trace/indexing.hpp"
#include "offline/offline.hpp"

#include <cubedock/lang.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <set>

namespace cubedock::test {
namespace {

using lang::ir::Op;
using Any = const lang::Tensor<>&;

// The toolchain's.
constexpr int nvrtc_version = 13, hiprtc_version = 6;

void use_floats(Any x) {
  const lang::Value<> a = x(lang::absolute_pos()), b = x(lang::unit_pos() + 1);
  const lang::Value<> rounded = floor(a) + ceil(b) * trunc(a) - round(b) / sqrt(abs(-a));
  x(0) = select(a == b || a != rounded || a < b || a <= b, minimum(a, b), maximum(a, exp2(b)));
  x(1) = plane_shuffle(a * b, lang::unit_pos() / 2) + cube_sum(a) + cast(x.shape(0), x.dtype());
  atomic_add(x(2), cast(cast<std::int64_t>(a) + cast<std::int64_t>(cast<int>(b)), x.dtype()));
}

void use_integers(Any x) {
  const lang::Value<> a = x(lang::absolute_pos()), b = x(lang::unit_pos() + 1);
  x(0) = ((a / b) << b) ^ ((a % b) >> b) ^ (minimum(a, b) | (maximum(a, b) & a));
  x(1) = cast(count_ones(a) + leading_zeros(b), x.dtype());
  const lang::Tensor<> staged = lang::shared(x.dtype(), {8});
  for (const lang::Tensor<>& cells : {x, staged}) {
    x(2) = atomic_add(cells(0), a) + atomic_min(cells(1), a) + atomic_max(cells(2), a) +
           atomic_and(cells(3), a) + atomic_or(cells(4), a) + atomic_xor(cells(5), a) +
           atomic_exchange(cells(6), a) + atomic_compare_exchange(cells(7), a, b);
  }
}

void use_everything(Any f32, Any f64, Any f16, Any i32, Any u32, Any i64, Any u8) {
  for (const lang::Tensor<>& x : {f32, f64}) use_floats(x);
  for (const lang::Tensor<>& x : {i32, u32, i64}) use_integers(x);
  const lang::Index unit = lang::unit_pos();
  for (const lang::Tensor<>& x : {f32, f64, f16, u8}) {
    for (const int width : {2, 8}) x.vector(width, unit * width) = x.vector(width, 64) + 1;
  }
  i32(3) = packed_dot(i32(4), u32(4), i32(5));
  u32(3) = lang::high_product(u32(4), u32(5));
  i64(3) = plane_ballot(f32(unit) < 0);
  lang::plane_barrier();

  const lang::Tensor<> own = lang::local(DType::F32, {8});
  lang::for_range(f32.shape(0), [&](const lang::Value<>& i) {
    lang::when(i32(i) == 1, [] { lang::continue_loop(); });
    lang::when(i32(i) == 2, [] { lang::leave(); });
    lang::when(i32(i) == 3, [&] { own(i) = f32(i); }, [&] { f32(i) = own(i32(i)); });
  });
}

template <class Function>
lang::Translation translate(Function function, const std::vector<DType>& dtypes,
                            const KernelTarget& target) {
  const std::array<std::uint64_t, 1> shape{1024}, strides{1};
  std::vector<lang::Given> tensors;
  tensors.reserve(dtypes.size());
  for (const DType dtype : dtypes) tensors.push_back({true, dtype, {}, shape, strides, 0, true});
  const auto definition =
      lang::detail::define("test", std::function{function}, {}, lang::Where::current());
  const DeviceInfo device{.max_units_per_cube = 1024};
  const lang::Invocation launch{definition, device, {4, 1, 1}, {256}, tensors};
  return lang::translate(definition, launch.signature, device, target);
}

lang::Translation translate_everything(const KernelTarget& target) {
  using enum DType;
  return translate(use_everything, {F32, F64, F16, I32, U32, I64, U8}, target);
}

std::string compile_for(const std::string& card, const std::string& text) try {
  const sdk::Code source{"hip", "test", text, {}, {}};
  return card == "sm_90" ? gpu::compile_with_nvrtc(source, nvrtc_version, 90)
                         : gpu::compile_with_hiprtc(source, hiprtc_version, card);
} catch (const Error& error) {
  if (error.code() == ErrorCode::Unavailable) SKIP("skipped: " << error.what());
  throw;
}

TEST_CASE("the test's kernel has every operation of the IR but those of tiles", "[hip]") {
  std::set<Op> used;
  for (const auto& instruction : translate_everything(gpu::nvidia_kernel_target()).program.code) {
    used.insert(instruction.op);
  }
  for (int op = 0; op < static_cast<int>(Op::TileFill); ++op) {
    CAPTURE(op);
    CHECK(used.contains(static_cast<Op>(op)));
  }
}

TEST_CASE("hipRTC compiles it for the card's plane size, with the arguments that a launch gives",
          "[hip]") {
  const auto [card, lanes] = GENERATE(
      table<std::string, std::uint32_t>({{"gfx90a", 64}, {"gfx942", 64}, {"gfx1100", 32}}));
  CAPTURE(card);
  const lang::Translation translation = translate_everything(gpu::amd_kernel_target(lanes));
  const lang::ir::Program& program = translation.program;
  const std::string object = compile_for(card, translation.code.content);

  gpu::Signature expected(7, sizeof(void*));
  for (const auto& parameter : program.parameters) expected.push_back(size_of(parameter.type));
  CHECK(gpu::read_amd_signatures(object).at(program.name) == expected);
  // In the metadata, a small number is one byte after its key.
  CHECK(object.find(".wavefront_size" + std::string(1, static_cast<char>(lanes))) != object.npos);
}

TEST_CASE("NVRTC compiles it, and a kernel with all of an H100's shared memory", "[hip]") {
  const KernelTarget target = gpu::nvidia_kernel_target();
  const auto stage = [](Any x) {
    const lang::Tensor<> staged = lang::shared(DType::U8, {227 * 1024});
    staged(x(0)) = x(1);
    lang::barrier();
    x(2) = staged(x.shape(0));
  };
  for (const auto& one : {translate_everything(target), translate(stage, {DType::U8}, target)}) {
    CHECK_NOTHROW(gpu::check_nvidia_binary(compile_for("sm_90", one.code.content)));
  }
}

TEST_CASE("both compile the differential test's programs", "[hip]") {
  for (std::uint64_t seed = 0; seed < differential::program_count(4); ++seed) {
    const std::string card = std::array{"gfx90a", "gfx942", "gfx1100", "sm_90"}.at(seed % 4);
    CAPTURE(seed, card);
    const std::uint32_t lanes = card.starts_with("gfx9") ? 64 : 32;
    const KernelTarget target =
        card == "sm_90" ? gpu::nvidia_kernel_target() : gpu::amd_kernel_target(lanes);
    const std::string text = code_for(target, differential::generate(seed, {lanes}));
    CHECK_FALSE(compile_for(card, text).empty());
  }
}

}  // namespace
}  // namespace cubedock::test
