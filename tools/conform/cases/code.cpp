#include "cases/code.hpp"

#include "kernels/sources.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace cubedock::conform {
namespace {

using sdk::detail::current;

cubedock_code to_abi(const Code& code) {
  return {.format = code.format.c_str(),
          .name = "reverse",
          .content = code.content.data(),
          .size = code.content.size() - 1,
          .options = code.options.empty() ? nullptr : code.options.data(),
          .option_count = code.options.size()};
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

bool lists_source(const Subject& subject, std::string_view name) {
  return std::ranges::any_of(list_formats(subject), [&](const cubedock_code_format& format) {
    return format.name == name && format.is_source != 0;
  });
}

Code::Code(std::string_view format, std::string_view bytes)
    : format(format), content(bytes.size() + 1) {
  bytes.copy(content.data(), bytes.size());
}

Code Code::of(const cubedock_callable& callable) {
  return {"callable", {reinterpret_cast<const char*>(&callable), sizeof callable}};
}

Code Code::of(const Subject& subject, Translated translated) {
  Code code{target_of(subject).format, translated.content()};
  code.origin = std::make_shared<const Translated>(std::move(translated));
  return code;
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

Code Code::compiled(const Subject& subject) const {
  if (!lists_source(subject, format)) return *this;
  std::vector<Code> binaries;
  const Outcome outcome = compile(subject, binaries);
  if (outcome.status == CUBEDOCK_UNAVAILABLE) throw Skip{outcome.message};
  outcome.expect(CUBEDOCK_OK);
  require(binaries.size() == 1, "compile called give {} times", binaries.size());
  require(lists_format(subject, binaries[0].format), "compile gave {}, which is not listed",
          binaries[0].format);
  binaries[0].origin = origin;
  return binaries[0];
}

Loaded::Loaded(const Subject& subject, const Code& binary, const std::string& name) {
  const ModulesSlots& modules = subject.modules;
  cubedock_module* loaded = nullptr;
  binary.load(subject, &loaded).expect(CUBEDOCK_OK);
  module = {loaded, modules.unload};
  kernel = modules.create_kernel.create(modules.destroy_kernel, module, name.c_str());
}

LanguageKernel::LanguageKernel(const Subject& subject, Translated translated)
    : subject_(subject),
      binary_(Code::of(subject, std::move(translated)).compiled(subject)),
      loaded_(subject, binary_, binary_.origin->name()) {}

void LanguageKernel::launch(cubedock_stream* stream, const std::vector<Passed>& arguments) const {
  binary_.origin->launch(subject_, stream, loaded_.kernel, arguments).expect(CUBEDOCK_OK);
}

}  // namespace cubedock::conform
