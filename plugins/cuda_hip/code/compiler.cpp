#include "cuda_hip/code/compiler.hpp"

#include "cuda_hip/library.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <sstream>
#include <utility>
#include <vector>

namespace cubedock::gpu {
namespace {

namespace fs = std::filesystem;

bool leaves_its_folder(const fs::path& name) {
  return name.is_absolute() || std::count(name.begin(), name.end(), "..") != 0;
}

/// The compilers would open such a file, and a cached result would then outlive its changes.
void refuse_paths(const std::string& name, std::string_view text) {
  std::istringstream lines{std::string{text}};
  for (std::string line; std::getline(lines, line);) {
    std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
    constexpr std::string_view directive = "#include";
    if (!line.starts_with(directive) || line.size() == directive.size()) continue;
    const std::string rest = line.substr(directive.size() + 1);
    const std::string included = rest.substr(0, rest.find_first_of("\">"));
    if (!leaves_its_folder(included)) continue;
    throw Error(
        ErrorCode::InvalidArgument,
        name + " includes the path " + included +
            "; give that text as a header, under a name that is not absolute and has no ..");
  }
}

void refuse_file_option(const std::string& option) {
  for (const char* start : {"-I", "-i", "--include", "--pre-include", "@"}) {
    if (!option.starts_with(start)) continue;
    throw Error(ErrorCode::InvalidArgument,
                "the option " + option + " would read files; give their text as headers");
  }
}

/// NVRTC and hipRTC have the same functions, but for a prefix and the name of the result.
class Compiler {
 public:
  Compiler(Library library, std::string prefix, std::string result)
      : library_(std::move(library)), prefix_(std::move(prefix)), result_(std::move(result)) {}

  /// `headers` stand in where the source brings none of that name.
  [[nodiscard]] std::string compile(const sdk::Code& source, std::vector<std::string> options,
                                    Parameters headers) const {
    const std::string name = fs::path{source.name}.filename();
    const std::string content{without_byte_order_mark(source.content)};
    refuse_paths(name.empty() ? "the source" : name, content);
    for (const auto& [header, text] : source.headers) {
      if (leaves_its_folder(header)) {
        throw Error(ErrorCode::InvalidArgument, "a header's name is absolute or has ..: " + header);
      }
      headers[header] = without_byte_order_mark(text);
      refuse_paths(header, headers[header]);
    }
    std::vector<const char*> names, texts;
    for (const auto& [header, text] : headers) {
      names.push_back(header.c_str());
      texts.push_back(text.c_str());
    }
    void* program = nullptr;
    check(call("CreateProgram", &program, content.c_str(), name.empty() ? "source" : name.c_str(),
               static_cast<int>(names.size()), texts.data(), names.data()));
    const auto destroy = [this](void* made) { static_cast<void>(call("DestroyProgram", &made)); };
    const std::unique_ptr<void, decltype(destroy)> owner{program, destroy};

    options.emplace_back("--std=c++20");
    for (const auto& [macro, value] : source.definitions) {
      options.push_back("-D" + macro + "=" + value);
    }
    std::ranges::for_each(source.options, refuse_file_option);
    options.insert(options.end(), source.options.begin(), source.options.end());
    std::vector<const char*> words;
    for (const std::string& option : options) words.push_back(option.c_str());
    const int status =
        call("CompileProgram", program, static_cast<int>(words.size()), words.data());
    if (status == compilation_failed || status == invalid_option) {
      std::string log = fetch(program, "ProgramLog");
      log.erase(log.find_last_not_of(std::string_view{"\n\0", 2}) + 1);
      throw Error(ErrorCode::InvalidArgument, log);
    }
    check(status, fetch(program, "ProgramLog").c_str());
    return fetch(program, result_);
  }

 private:
  static constexpr int invalid_option = 5;
  static constexpr int compilation_failed = 6;

  /// The arguments' types give the signature, so the plugin builds without the compiler's headers.
  template <class Returned = int, class... Arguments>
  [[nodiscard]] Returned call(const std::string& name, Arguments... arguments) const {
    return library_.find<Returned(Arguments...)>((prefix_ + name).c_str())(arguments...);
  }

  void check(int status, const std::string& log = {}) const {
    if (status == 0) return;
    throw Error(ErrorCode::Internal,
                call<const char*>("GetErrorString", status) + (log.empty() ? "" : ": " + log));
  }

  [[nodiscard]] std::string fetch(void* program, const std::string& what) const {
    std::size_t size = 0;
    check(call("Get" + what + "Size", program, &size));
    std::string bytes(size, '\0');
    if (size != 0) check(call("Get" + what, program, bytes.data()));
    return bytes;
  }

  Library library_;
  std::string prefix_;
  std::string result_;
};

Library open_nvrtc(int major_version) {
  return Library{"NVRTC, the compiler of CUDA source",
                 {"libnvrtc.so." + std::to_string(major_version)},
                 cuda_toolkit()};
}

Library open_hiprtc(int major_version) {
  return Library{"hipRTC, the compiler of HIP source",
                 {"libhiprtc.so." + std::to_string(major_version)},
                 rocm_toolkit()};
}

}  // namespace

std::string find_nvrtc(int major_version) {
  return fs::canonical(open_nvrtc(major_version).file_of("nvrtcVersion"));
}

std::string find_hiprtc(int major_version) {
  return fs::canonical(open_hiprtc(major_version).file_of("hiprtcVersion"));
}

std::string compile_with_nvrtc(const sdk::Code& source, int major_version, unsigned architecture) {
  const Library library = open_nvrtc(major_version);
  // The result is for one card, so it may use the instructions that only that card has.
  std::vector<std::string> options{
      "--gpu-architecture=sm_" + std::to_string(architecture) + (architecture >= 90 ? "a" : ""),
      "--no-source-include"};

  const fs::path file = find_nvrtc(major_version);
  std::vector<fs::path> toolkits = cuda_toolkit().named_folders();
  toolkits.insert(toolkits.begin(), file.parent_path().parent_path());
  toolkits.emplace_back(cuda_toolkit().usual_folder);
  for (const fs::path& toolkit : toolkits) {
    std::error_code unreadable;
    if (!fs::exists(toolkit / "include/cuda_fp16.h", unreadable)) continue;
    for (const char* folder : {"include", "include/cccl", "include/crt"}) {
      options.push_back("--include-path=" + (toolkit / folder).string());
    }
    break;
  }
  // What these would declare is built in.
  Parameters headers{{"cuda_runtime.h", ""}};
  if (source.format == "hip") {
    headers = {{"hip/hip_runtime.h", ""}, {"hip/hip_fp16.h", "#include <cuda_fp16.h>"}};
    // NVRTC has an option in place of that pragma.
    if (source.content.find("#pragma clang fp contract(off)") != std::string_view::npos) {
      options.emplace_back("--fmad=false");
    }
  }
  return Compiler{library, "nvrtc", "CUBIN"}.compile(source, options, headers);
}

std::string compile_with_hiprtc(const sdk::Code& source, int major_version,
                                const std::string& target) {
  return Compiler{open_hiprtc(major_version), "hiprtc", "Code"}.compile(
      source, {"--offload-arch=" + target},
      {{"hip/hip_runtime.h", "\n"}, {"hip/hip_fp16.h", "\n"}});
}

}  // namespace cubedock::gpu
