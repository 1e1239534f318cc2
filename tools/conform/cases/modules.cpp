#include "cases/cases.hpp"
#include "cases/code.hpp"

#include <unistd.h>

#include <algorithm>

namespace cubedock::conform {
namespace {

constexpr std::uint64_t size = Reverser::size, guard = 1024;

/// A chain of launches, each of which reads what the last one wrote, between guard bytes.
class Chain {
 public:
  Chain(const Subject& subject, std::uint32_t seed)
      : stream(subject), bytes_(pattern(place(links + 1), seed)), memory_(stream.upload(bytes_)) {}

  void launch(const Reverser& kernel, cubedock_stream* on) const {
    // A plugin that knows the kernel's arguments refuses this, and the stream must bear that.
    static_cast<void>(kernel.launch(on, memory_.at(place(1)), memory_.at(place(0)), 0, 4));
    for (std::uint32_t link = 0; link < links; ++link) {
      kernel.launch(on, memory_.at(place(link + 1)), memory_.at(place(link)), 1000 + link)
          .expect(CUBEDOCK_OK);
    }
  }

  void expect_untouched() { stream.expect(memory_.at(), bytes_, "memory after recording alone"); }

  void expect_results() {
    for (std::uint32_t link = 0; link < links; ++link) {
      const Bytes input(&bytes_[place(link)], &bytes_[place(link) + size]);
      std::ranges::copy(Reverser::result_of(input, 1000 + link), &bytes_[place(link + 1)]);
    }
    stream.expect(memory_.at(), bytes_, "the outputs of a chain of launches, with their guards");
  }

  void run(const Reverser& kernel) {
    launch(kernel, stream);
    expect_results();
  }

  Stream stream;

 private:
  static constexpr std::uint32_t links = 8;
  static constexpr std::uint64_t place(std::uint32_t link) { return guard + link * (size + guard); }

  Bytes bytes_;
  Memory memory_;
};

std::string_view any_known_format(const Subject& subject) {
  for (const std::string_view format : known_formats) {
    if (lists_format(subject, format)) return format;
  }
  throw Skip{"the suite has no kernel in any format that the device lists"};
}

void formats(Subject& subject) {
  auto untested = list_formats(subject);
  require(!untested.empty(), "the device lists no format");
  for (const std::string_view known : known_formats) {
    if (!lists_format(subject, known)) continue;
    const std::string binary = reverser_binary(subject, known).format;
    std::erase_if(untested,
                  [&](const auto& one) { return one.name == known || one.name == binary; });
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

/// Gives the message with which `compile` refuses lines that mean the same in each known source.
std::string refusal_of(const Subject& subject, std::string_view lines) {
  for (const cubedock_code_format& format : list_formats(subject)) {
    if (format.is_source == 0 || std::ranges::count(known_formats, format.name) == 0) continue;
    const std::string_view name = format.name;
    const Code code{name, name == "glsl"
                              ? fmt::format("#version 460\n#extension GL_GOOGLE_include_directive "
                                            ": require\n{}\nvoid main() {{}}\n",
                                            lines)
                              : std::string{lines}};
    std::vector<Code> binaries;
    const Outcome outcome = code.compile(subject, binaries);
    if (outcome.status == CUBEDOCK_UNAVAILABLE) throw Skip{outcome.message};
    outcome.expect(CUBEDOCK_INVALID_ARGUMENT);
    return outcome.message;
  }
  throw Skip{"the device lists no source format that the suite knows"};
}

void compiler_log(Subject& subject) {
  const std::string message = refusal_of(subject, "const int one = undeclared_name;\n");
  require(message.find("undeclared_name") != std::string::npos,
          "the message does not name undeclared_name: {}", message);
}

void no_files(Subject& subject) {
  subject.note("a source that includes a file by its absolute path");
  refusal_of(subject, fmt::format("#include \"{}\"\n", write_temporary_file("// A header.\n")));
}

void most_shared_memory(Subject& subject) {
  const std::uint64_t limit = subject.info.max_shared_memory_size;
  const Code binary = reverser_binary(subject, any_known_format(subject));
  if (limit == 0 || binary.format == "spirv")
    throw Skip{"there is no limit that a launch can ask for"};
  Reverser kernel{subject, binary};
  kernel.shared_memory_size = limit;
  Chain{subject, 1}.run(kernel);
}

void unknown_kernel(Subject& subject) {
  // A callable is its module's only kernel, under any name.
  const std::string_view format = any_known_format(subject);
  const Reverser kernel{subject, format == "callable" ? "shared_object" : format};
  cubedock_kernel* other = nullptr;
  subject.modules.create_kernel.attempt(kernel.module, "no_such_kernel", &other).expect_refusal();
  Chain{subject, 1}.run(kernel);
}

void threads(Subject& subject) {
  const Code binary = reverser_binary(subject, any_known_format(subject));
  const Reverser shared{subject, binary};
  in_parallel(8, 4, [&](std::size_t task) {
    Chain{subject, static_cast<std::uint32_t>(task)}.run(shared);
    Chain{subject, static_cast<std::uint32_t>(task)}.run({subject, binary});
  });
}

void graph(Subject& subject) {
  require_graphs(subject);
  const Code binary = reverser_binary(subject, any_known_format(subject));
  Chain chain{subject, 1};
  std::optional<Reverser> kernel;
  const auto recorded = record(subject, [&](cubedock_stream* recorder) {
    chain.launch(kernel.emplace(subject, binary), recorder);
  });
  chain.expect_untouched();
  subject.graphs.replay(chain.stream, recorded);
  chain.expect_results();
}

void late_failure(Subject& subject) {
  if (!lists_format(subject, "callable")) throw Skip{"only a callable can fail on purpose"};
  const auto fail = [](void*, const cubedock_cube*, cubedock_error* error) -> cubedock_status {
    error->set_message(error, "the callable gave up");
    return CUBEDOCK_INTERNAL;
  };
  const Reverser kernel{subject, Code::of({nullptr, fail})};
  const Memory memory{subject, on_device, 2 * size};
  for (const bool waits : {true, false}) {
    subject.note("{}", waits ? "wait_for_fence" : "query_fence");
    const Stream stream{subject};
    Outcome outcome = kernel.launch(stream, memory.at(), memory.at(size), 0);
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

void struct_sizes(Subject& subject) {
  const std::string_view format = any_known_format(subject);
  with_other_sizes(subject, [&] {
    const Reverser kernel{subject, format};
    Chain{subject, 1}.run(kernel);
  });
}

void release(Subject& subject) {
  const Code binary = reverser_binary(subject, any_known_format(subject));
  expect_no_leak("module and kernel", 8,
                 [&] { return std::make_shared<Reverser>(subject, binary); });
}

}  // namespace

Cases modules_cases() {
  Cases cases{{"modules.formats", "A device lists its formats, with NULL past the last.", formats}};
  for (const std::string_view name : known_formats) {
    cases.push_back({fmt::format("modules.{}", name),
                     "A launch runs each cube once, in stream order, with its arguments.",
                     [name](Subject& subject) {
                       const Reverser kernel{subject, name};
                       Chain{subject, 1}.run(kernel);
                     }});
  }
  cases.insert(
      cases.end(),
      {{"modules.bad_content", "Content that is not of its format is refused.", bad_content},
       {"modules.compiler_log",
        "A faulty source is CUBEDOCK_INVALID_ARGUMENT with the compiler's log.", compiler_log},
       {"modules.no_files", "What compile gives depends on no file of the user's.", no_files},
       {"modules.most_shared_memory",
        "A launch may ask for all the shared memory that the device reports.", most_shared_memory},
       {"modules.unknown_kernel", "A kernel that the module lacks is refused.", unknown_kernel},
       {"modules.threads", "Several threads may load modules, and launch one kernel, at once.",
        threads},
       {"modules.graph",
        "A recorder takes launches and bears refusals, and modules may be loaded meanwhile.",
        graph},
       {"modules.late_failure",
        "Waiting for a fence, or querying it, reports the failure of a queued command.",
        late_failure},
       {"modules.struct_sizes", rules::sizes, struct_sizes},
       {"modules.release", rules::release, release}});
  return cases;
}

}  // namespace cubedock::conform
