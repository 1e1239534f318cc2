// Formats, compiling and loading.
#include "cases/reverser.hpp"

#include <unistd.h>

#include <algorithm>

namespace cubedock::conform {
namespace {

void formats(Subject& subject) {
  auto untested = list_formats(subject);
  require(!untested.empty(), "the device lists no format");
  for (const cubedock_code_format& format : untested) {
    const std::string_view ending = format.ending != nullptr ? format.ending : "";
    require(ending.empty() || ending.rfind('.') == 0, "the ending of {} is '{}', not like '.cl'",
            format.name, ending);
  }
  for (const std::string_view form : reverser_forms(subject)) {
    const Code code = reverser_code(subject, form), binary = code.compiled(subject);
    std::erase_if(untested, [&](const cubedock_code_format& one) {
      return one.name == code.format || one.name == binary.format;
    });
  }
  std::string names;
  for (const cubedock_code_format& format : untested) names += fmt::format(", {}", format.name);
  if (!names.empty()) throw Skip{"the suite has no kernel in" + names.substr(1)};
}

void bad_content(Subject& subject) {
  for (const cubedock_code_format& format : list_formats(subject)) {
    subject.note("text that is no {}", format.name);
    const Code code{format.name, "#version 460\n#error neither fish nor fowl\n"};
    if (format.is_source == 0) {
      cubedock_module* module = nullptr;
      code.load(subject, &module).expect_refusal();
      continue;
    }
    std::vector<Code> binaries;
    const Outcome outcome = code.compile(subject, binaries);
    if (outcome.status != CUBEDOCK_UNAVAILABLE) outcome.expect(CUBEDOCK_INVALID_ARGUMENT);
    require(binaries.empty(), "compile failed, and yet called give");
  }
}

/// The reverser, in the first of its forms that is compiled.
Code any_source(const Subject& subject) {
  for (const std::string_view form : reverser_forms(subject)) {
    if (Code code = reverser_code(subject, form); lists_source(subject, code.format)) return code;
  }
  throw Skip{"the device compiles no source that the suite knows"};
}

/// Gives the message with which `compile` refuses it.
std::string refusal_of(const Subject& subject, const Code& source) {
  std::vector<Code> binaries;
  const Outcome outcome = source.compile(subject, binaries);
  if (outcome.status == CUBEDOCK_UNAVAILABLE) throw Skip{outcome.message};
  outcome.expect(CUBEDOCK_INVALID_ARGUMENT);
  return outcome.message;
}

/// Of lines that mean the same in each known source.
Code source_of(const Subject& subject, const std::string& lines) {
  const std::string format = any_source(subject).format;
  if (format != "glsl") return {format, lines};
  return {format, "#version 460\n#extension GL_GOOGLE_include_directive : require\n" + lines +
                      "void main() {}\n"};
}

void compiler_log(Subject& subject) {
  const std::string message =
      refusal_of(subject, source_of(subject, "const int one = undeclared_name;\n"));
  require(message.find("undeclared_name") != std::string::npos,
          "the message does not name undeclared_name: {}", message);
}

void no_files(Subject& subject) {
  subject.note("a source that includes a file by its absolute path");
  const std::string file = write_temporary_file("// A header.\n");
  refusal_of(subject, source_of(subject, fmt::format("#include \"{}\"\n", file)));
}

void unknown_compiler_option(Subject& subject) {
  if (subject.target.table.abi_minor < 3) throw Skip{"the plugin's ABI has no options"};
  Code source = any_source(subject);
  source.options = {"--no-such-option"};
  subject.note("a sound source, with the option {}", source.options[0]);
  refusal_of(subject, source);
}

void late_failure(Subject& subject) {
  if (!lists_format(subject, "callable")) throw Skip{"only a callable can fail on purpose"};
  const auto fail = [](void*, const cubedock_cube*, cubedock_error* error) -> cubedock_status {
    error->set_message(error, "the callable gave up");
    return CUBEDOCK_INTERNAL;
  };
  const Reverser kernel{subject, Code::of({nullptr, fail})};
  const std::uint64_t step = argument_step(subject, Reverser::size);
  const Memory memory{subject, on_device, 2 * step};
  for (const bool waits : {true, false}) {
    subject.note("{}", waits ? "wait_for_fence" : "query_fence");
    const Stream stream{subject};
    Outcome outcome = kernel.launch(stream, memory.at(), memory.at(step), 0);
    const Fence fence = stream.fence();
    if (outcome.ok() && waits) outcome = subject.plugin.wait_for_fence.attempt(fence);
    for (std::uint32_t reached = 0, tries = 0;
         outcome.ok() && !waits && reached == 0 && tries < 5000; ++tries) {
      usleep(1000);
      outcome = subject.plugin.query_fence.attempt(fence, &reached);
    }
    outcome.expect_refusal();
    require(outcome.message.find("the callable gave up") != std::string::npos,
            "the message is not the callable's: {}", outcome.message);
  }
}

}  // namespace

Cases modules_cases() {
  return {{"modules.formats", "A device lists its formats, with NULL past the last.", formats},
          {"modules.bad_content", "Content that is not of its format is refused.", bad_content},
          {"modules.compiler_log",
           "A faulty source is CUBEDOCK_INVALID_ARGUMENT with the compiler's log.", compiler_log},
          {"modules.no_files", "What compile gives depends on no file of the user's.", no_files},
          {"modules.options", "An option goes to the compiler, or is refused.",
           unknown_compiler_option},
          {"modules.late_failure",
           "Waiting for a fence, or querying it, reports the failure of a queued command.",
           late_failure}};
}

}  // namespace cubedock::conform
