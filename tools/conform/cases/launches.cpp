// Launches: their arguments, their place in a stream, threads and graphs.
#include "cases/commands.hpp"
#include "cases/reverser.hpp"
#include "far_memory.hpp"

#include <cubedock/lang/cube.hpp>

#include <algorithm>

namespace cubedock::conform {
namespace {

/// A chain of launches, each of which reads what the last one wrote, between guard bytes.
class Chain {
 public:
  Chain(const Subject& subject, std::uint32_t seed)
      : stream(subject),
        step_(argument_step(subject, Reverser::size + 1024)),
        bytes_(pattern(place(links + 1), seed)),
        memory_(stream.upload(bytes_)) {}

  void launch(const Reverser& kernel, cubedock_stream* on) const {
    // A plugin that knows the kernel's arguments refuses this, and the stream must bear that.
    static_cast<void>(kernel.launch(on, memory_.at(place(1)), memory_.at(place(0)), 0, true));
    for (std::uint32_t link = 0; link < links; ++link) {
      kernel.launch(on, memory_.at(place(link + 1)), memory_.at(place(link)), 1000 + link)
          .expect(CUBEDOCK_OK);
    }
  }

  void expect_untouched() { stream.expect(memory_.at(), bytes_, "memory after recording alone"); }

  void expect_results() {
    for (std::uint32_t link = 0; link < links; ++link) {
      const Bytes input(&bytes_[place(link)], &bytes_[place(link) + Reverser::size]);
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
  [[nodiscard]] std::uint64_t place(std::uint32_t link) const { return (link + 1) * step_; }

  std::uint64_t step_;
  Bytes bytes_;
  Memory memory_;
};

/// Passes over a form whose compiler is missing, unless there is no other.
void for_each_binary(const Subject& subject, const std::function<void(const Code&)>& check) {
  std::vector<std::pair<std::string_view, Code>> binaries;
  const std::vector<std::string_view> forms = reverser_forms(subject);
  for (const std::string_view form : forms) {
    subject.note("compiling a kernel in {}", form);
    try {
      binaries.emplace_back(form, reverser_code(subject, form).compiled(subject));
    } catch (const Skip&) {
      if (form == forms.back() && binaries.empty()) throw;
    }
  }
  for (const auto& [form, binary] : binaries) {
    subject.note("a kernel in {}", form);
    check(binary);
  }
}

void launch_chain(Subject& subject) {
  for_each_binary(subject, [&](const Code& binary) {
    const Reverser kernel{subject, binary};
    Chain{subject, 1}.run(kernel);
  });
}

void launch_far(Subject& subject) {
  for_each_binary(subject, [&](const Code& binary) {
    FarMemory memory{subject};
    const Reverser kernel{subject, binary};
    Stream stream{subject};
    const std::uint64_t step = argument_step(subject, Reverser::size);
    const Bytes input = pattern(Reverser::size, 1);
    const Memory given = stream.upload(input), stale = stream.upload(pattern(Reverser::size, 2));
    for (const auto& [to, from] : {std::pair{step, far + 2 * step}, {far + 3 * step, 4 * step}}) {
      memory.scatter(stream, {to, Reverser::size}, stale.at());
      memory.scatter(stream, {from % far, Reverser::size}, stale.at());
      memory.scatter(stream, {from, Reverser::size}, given.at());
      kernel.launch(stream, memory.at(to), memory.at(from), 7).expect(CUBEDOCK_OK);
      stream.expect(memory.at(to), Reverser::result_of(input, 7),
                    fmt::format("the output at offset {}, of an input at offset {}", to, from));
    }
  });
}

void most_shared_memory(Subject& subject) {
  const std::uint64_t limit = subject.info.max_shared_memory_size;
  if (limit == 0) throw Skip{"the device reports no limit"};
  for_each_binary(subject, [&](const Code& binary) {
    Reverser kernel{subject, binary.origin
                                 ? reverser_code(subject, in_the_language, limit).compiled(subject)
                                 : binary};
    if (kernel.shared_memory_size != 0) kernel.shared_memory_size = limit;
    Chain{subject, 1}.run(kernel);
  });
}

void unknown_kernel(Subject& subject) {
  for_each_binary(subject, [&](const Code& binary) {
    // Each of these is its module's only kernel, under any name.
    if (binary.format == "callable" || (binary.origin && target_of(subject).target == "x86_64")) {
      return;
    }
    const Reverser kernel{subject, binary};
    cubedock_kernel* other = nullptr;
    subject.modules.create_kernel.attempt(kernel.loaded.module, "no_such_kernel", &other)
        .expect_refusal();
    Chain{subject, 1}.run(kernel);
  });
}

void load_on_threads(Subject& subject) {
  for_each_binary(subject, [&](const Code& binary) {
    const Reverser shared{subject, binary};
    in_parallel(8, 4, [&](std::size_t task) {
      Chain{subject, static_cast<std::uint32_t>(task)}.run(shared);
      Chain{subject, static_cast<std::uint32_t>(task)}.run({subject, binary});
    });
  });
}

void launch_graph(Subject& subject) {
  require_graphs(subject);
  for_each_binary(subject, [&](const Code& binary) {
    Chain chain{subject, 1};
    std::optional<Reverser> kernel;
    const auto recorded = record(subject, [&](cubedock_stream* recorder) {
      chain.launch(kernel.emplace(subject, binary), recorder);
    });
    chain.expect_untouched();
    subject.graphs.replay(chain.stream, recorded);
    chain.expect_results();
  });
}

void release_modules(Subject& subject) {
  for_each_binary(subject, [&](const Code& binary) {
    expect_no_leak("module and kernel", 8,
                   [&] { return std::make_shared<Reverser>(subject, binary); });
  });
}

std::vector<Mover> launch_movers(const Subject& subject, std::uint64_t rows) {
  const auto blocks = [rows](cubedock_address to, cubedock_address from) {
    return std::vector{Passed::dense(DType::F32, rows * Mover::width, to),
                       Passed::dense(DType::F32, rows * Mover::width, from)};
  };
  const auto move = [](const lang::Tensor<float>& to, const lang::Tensor<float>& from) {
    to(lang::absolute_pos()) = from(lang::absolute_pos());
  };
  const auto kernel = std::make_shared<LanguageKernel>(
      subject,
      Translated{subject, define("move", move), {rows, 1, 1}, {Mover::width}, blocks({}, {})});
  return {
      {.description = fmt::format("a kernel that copies {} x {} f32", rows, Mover::width),
       .queue = [=](cubedock_stream* stream,
                    const Mover::Addresses& at) { kernel->launch(stream, blocks(at.to, at.from)); },
       .visible_kind = on_device}};
}

}  // namespace

Cases launch_cases() {
  Cases cases{
      {"modules.launch", rules::launch, launch_chain},
      {"modules.far", rules::far, launch_far},
      {"modules.most_shared_memory",
       "A launch may have all the shared memory that the device reports.", most_shared_memory},
      {"modules.unknown_kernel", "A kernel that the module lacks is refused.", unknown_kernel},
      {"modules.load_on_threads", "Several threads may load modules at once.", load_on_threads},
      {"modules.graph",
       "A recorder takes launches and bears refusals, and modules may be loaded meanwhile.",
       launch_graph},
      {"modules.struct_sizes", rules::sizes,
       [](Subject& subject) { with_other_sizes(subject, [&] { launch_chain(subject); }); }},
      {"modules.release", rules::release, release_modules}};
  return with_launch_diagnosis(with_command_cases(std::move(cases), "modules", launch_movers));
}

}  // namespace cubedock::conform
