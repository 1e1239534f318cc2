#include "cases/code.hpp"

#include "kernels/sources.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace cubedock::conform {
namespace {

using sdk::detail::current;

cubedock_code to_abi(const Code& code) {
  return {.format = code.format.c_str(),
          .name = "reverse",
          .content = code.content.data(),
          .size = code.content.size() - 1};
}

}  // namespace

std::vector<cubedock_code_format> list_formats(const Subject& subject) {
  std::vector<cubedock_code_format> formats;
  while (const auto* format = subject.modules.format(subject.device, formats.size())) {
    formats.push_back(current(format));
    require(formats.back().name != nullptr, "format {} has no name", formats.size() - 1);
    require(formats.size() < 1000, "format does not give NULL past the last one");
  }
  return formats;
}

bool lists_format(const Subject& subject, std::string_view name) {
  return std::ranges::count(list_formats(subject), name, &cubedock_code_format::name) != 0;
}

Code::Code(std::string_view format, std::string_view bytes)
    : format(format), content(bytes.size() + 1) {
  bytes.copy(content.data(), bytes.size());
}

Code Code::of(const cubedock_callable& callable) {
  return {"callable", {reinterpret_cast<const char*>(&callable), sizeof callable}};
}

Outcome Code::compile(const Subject& subject, std::vector<Code>& binaries) const {
  const auto give = [](void* context, const cubedock_code* given) {
    const cubedock_code binary = current(given);
    static_cast<std::vector<Code>*>(context)->push_back(
        {binary.format, {static_cast<const char*>(binary.content), binary.size}});
  };
  const cubedock_parameter factor{"FACTOR", "3"}, header{sources::header_name, sources::header};
  cubedock_code source = to_abi(*this);
  source.definitions = &factor;
  source.headers = &header;
  source.definition_count = source.header_count = 1;
  return subject.modules.compile.attempt(subject.device, subject.sized(source), +give, &binaries);
}

Outcome Code::load(const Subject& subject, cubedock_module** module) const {
  return subject.modules.load.attempt(subject.device, subject.sized(to_abi(*this)), module);
}

std::string write_temporary_file(std::string_view content) {
  const int file = memfd_create("cubedock-conform", MFD_CLOEXEC);
  if (write(file, content.data(), content.size()) != std::ssize(content)) {
    throw Skip{"cannot write a file in memory"};
  }
  return fmt::format("/proc/self/fd/{}", file);
}

Code reverser_binary(const Subject& subject, std::string_view format) {
  if (!lists_format(subject, format))
    throw Skip{fmt::format("the device does not list {}", format)};
  if (format == "shared_object") {
    return {format, write_temporary_file({shared_object_start, shared_object_end})};
  }
  if (format == "ptx") return {format, sources::ptx};
  if (format == "callable") {
    return Code::of({nullptr, [](void*, const cubedock_cube* cube, cubedock_error*) {
                       reverse(cube);
                       return cubedock_status{CUBEDOCK_OK};
                     }});
  }
  std::vector<Code> binaries;
  const Code source{format, format == "glsl" ? sources::glsl : sources::cuda};
  const Outcome outcome = source.compile(subject, binaries);
  if (outcome.status == CUBEDOCK_UNAVAILABLE) throw Skip{outcome.message};
  outcome.expect(CUBEDOCK_OK);
  require(binaries.size() == 1, "compile called give {} times", binaries.size());
  require(lists_format(subject, binaries[0].format), "compile gave {}, which is not listed",
          binaries[0].format);
  return binaries[0];
}

Reverser::Reverser(const Subject& subject, std::string_view format)
    : Reverser(subject, reverser_binary(subject, format)) {}

Reverser::Reverser(const Subject& subject, const Code& binary)
    : shared_memory_size(binary.format == "spirv" ? 0 : 4 * units), subject_(subject) {
  const ModulesSlots& modules = subject.modules;
  cubedock_module* loaded = nullptr;
  binary.load(subject, &loaded).expect(CUBEDOCK_OK);
  module = {loaded, modules.unload};
  kernel_ = modules.create_kernel.create(modules.destroy_kernel, module,
                                         binary.format == "spirv" ? "main" : "reverse");
}

Outcome Reverser::launch(cubedock_stream* stream, cubedock_address output, cubedock_address input,
                         std::uint32_t addend, std::uint64_t argument_count) const {
  const cubedock_argument scalar{CUBEDOCK_ARGUMENT_SCALAR, sizeof addend, &addend, {}};
  const std::array arguments{cubedock_argument{CUBEDOCK_ARGUMENT_WRITE, size, nullptr, output},
                             cubedock_argument{CUBEDOCK_ARGUMENT_READ, size, nullptr, input},
                             scalar, scalar};
  const cubedock_launch launch{.cube_count = {5, 3, 2},
                               .cube_size = {8, 4, 2},
                               .shared_memory_size = shared_memory_size,
                               .arguments = arguments.data(),
                               .argument_count = argument_count};
  Outcome outcome = subject_.modules.launch.attempt(stream, kernel_, subject_.sized(launch));
  // A plugin that has kept a pointer finds something else behind it.
  static_cast<volatile std::uint32_t&>(addend) = 0xdeadbeef;
  return outcome;
}

Bytes Reverser::result_of(const Bytes& input, std::uint32_t addend) {
  Bytes output(size);
  for (std::uint32_t i = 0; i < units * cubes; ++i) {
    const std::uint32_t cube = i / units;
    std::uint32_t word = 0;
    std::memcpy(&word, &input[sizeof word * ((cube + 1) * units - 1 - i % units)], sizeof word);
    word = 3 * word + addend + cube % 5 + 16 * (cube / 5 % 3) + 256 * (cube / 15);
    std::memcpy(&output[sizeof word * i], &word, sizeof word);
  }
  return output;
}

}  // namespace cubedock::conform
