#include "rig.hpp"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

namespace cubedock::test {
namespace {

void add_one(const lang::Tensor<>& y, const lang::Tensor<>& x) {
  y(lang::absolute_pos()) = x(lang::absolute_pos()) + 1;
}

/// What `action` writes to standard output.
std::string output_of(const std::function<void()>& action) {
  std::fflush(stdout);
  std::FILE* file = std::tmpfile();
  const int saved = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  action();
  dup2(saved, STDOUT_FILENO);
  close(saved);
  std::string text(static_cast<std::size_t>(lseek(fileno(file), 0, SEEK_END)), '\0');
  CHECK(pread(fileno(file), text.data(), text.size(), 0) == std::ssize(text));
  std::fclose(file);
  return text;
}

DEVICE_TEST_CASE("positions count along three axes, past the device's limits too", "[lang]") {
  const Rig rig{device};
  const lang::Kernel place{"place", [](const lang::Tensor<std::int64_t>& out) {
    lang::Index digits = 0;
    for (const int axis : {2, 1, 0}) digits = digits * 1'000'000 + lang::absolute_pos(axis);
    out(lang::absolute_pos()) = digits;
    lang::when(lang::absolute_pos() == 0, [&] { out(out.size() - 1) = lang::cube_count(); });
  }};
  for (const std::uint64_t high : {3, 65537}) {
    const Tensor out = rig.blank<std::int64_t>({high * 4 * 6 + 20});
    place(rig.stream, {.cube_count = {2, high, 2}, .cube_size = {3, 1, 2}}, out);
    Longs expected(out.element_count());
    for (std::uint64_t at = 0; at < high * 4 * 6; ++at) {
      const std::uint64_t cube = at / 6, unit = at % 6;
      expected[at] = static_cast<std::int64_t>(
          ((cube / 2 / high * 2 + unit / 3) * 1'000'000 + cube / 2 % high) * 1'000'000 +
          cube % 2 * 3 + unit % 3);
    }
    expected.back() = static_cast<std::int64_t>(high * 4);
    CHECK((rig.get<std::int64_t>(out) == expected));
  }
}

// A card may start a kernel while the one ahead of it still runs.
DEVICE_TEST_CASE("a launch follows a slow one, with an idle one between them or not", "[lang]") {
  constexpr std::int64_t count = 4096, links = 24;
  const Rig rig{device};
  const lang::Kernel step{"step", [](const lang::Tensor<>& y, const lang::Tensor<>& x,
                                     const lang::Value<std::int64_t>& turns) {
    const auto i = lang::absolute_pos();
    lang::Variable<std::int64_t> from = count - 1 - i;
    // The first cube reads late, and writes late.
    lang::for_range(select(lang::cube_pos() == 0, turns, 0),
                    [&](const auto&) { from = from + select(x(from) < 0, 1, 0); });
    y(i) = x(from) + 1;
  }};
  const lang::Kernel idle{"idle", [] {}};
  const std::array<Tensor, 2> sides{rig.put(counting<std::int32_t>(count)),
                                    rig.blank<std::int32_t>({count})};
  const auto chain = [&](const Stream& stream) {
    for (int link = 0; link < links; ++link) {
      step(stream, {count / 64, {64}}, sides.at(1 - link % 2), sides.at(link % 2),
           link % 3 == 0 ? 500 : 0);
      if (link % 4 == 0) idle(stream, {});
    }
  };
  chain(rig.stream);
  const Graph graph = device.record(chain);
  for (int replay = 0; replay < 2; ++replay) rig.stream.replay(graph);
  std::vector<std::int32_t> expected(count);
  std::iota(expected.begin(), expected.end(), 3 * links);
  CHECK((rig.get<std::int32_t>(sides[0]) == expected));
}

DEVICE_TEST_CASE("a kernel is traced for types and constants, and not for sizes or values",
                 "[lang]") {
  const Rig rig{device};
  int traces = 0;
  const lang::Kernel scale{"scale",
                           [&](const lang::Tensor<>& x, const lang::Value<>& by, bool negates) {
    ++traces;
    x(lang::absolute_pos()) = negates ? -by : by;
  }};
  for (const std::uint64_t count : {0, 1, 7, 1000}) {
    scale(rig.stream, {.cube_count = {count}}, rig.blank<float>({count}),
          static_cast<double>(count), false);
  }
  CHECK(traces == 1);
  const Tensor x = rig.blank<double>({1});
  scale(rig.stream, {}, x, 1.0, false);
  scale(rig.stream, {}, x, 2.0, true);
  CHECK(traces == 3);
  CHECK(rig.get<double>(x) == std::vector{-2.0});
}

DEVICE_TEST_CASE("alignment specialises only a kernel that moves vectors", "[lang]") {
  const Rig rig{device};
  const Tensor x = rig.blank<float>({9});
  for (const std::size_t width : {1, 4}) {
    int traces = 0;
    const lang::Kernel step{"step", [&](const lang::Tensor<>& y) {
      ++traces;
      y.vector(width, lang::unit_pos() * width) += 1;
    }};
    for (const std::uint64_t first : {0, 1, 0})
      step(rig.stream, {.cube_size = {9}}, x.sliced(0, first, first + 8));
    CHECK(traces <= (width == 1 ? 1 : 2));
  }
  CHECK(rig.get<float>(x) == Floats{4, 6, 6, 6, 6, 6, 6, 6, 2});
}

DEVICE_TEST_CASE("what a kernel reads and writes orders its streams", "[lang][streams]") {
  const Rig rig{device};
  const lang::Kernel step{"step", add_one};
  const std::array streams{device.create_stream(), device.create_stream()};
  const std::array values{rig.blank<float>({4096}), rig.blank<float>({4096})};
  const lang::LaunchOptions options{.cube_count = {64}, .cube_size = {64}};
  for (std::size_t turn = 0; turn < 50; ++turn)
    step(streams.at(turn % 2), options, values.at(1 - turn % 2), values.at(turn % 2));
  CHECK(rig.get<float>(values[0]) == Floats(4096, 50));
  CHECK(step.writes(device, options, std::array<lang::Argument, 2>{values[0], values[1]}) ==
        std::vector{true, false});
}

DEVICE_TEST_CASE("threads share a kernel from its first launch", "[lang][streams]") {
  const lang::Kernel step{"step", add_one};
  std::array<Floats, 4> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Floats& result : results) {
      threads.emplace_back([&] {
        const Rig rig{device};
        const Tensor x = rig.blank<float>({8});
        for (int turn = 0; turn < 20; ++turn) step(rig.stream, {.cube_size = {8}}, x, x);
        result = rig.get<float>(x);
      });
    }
  }
  for (const Floats& result : results) CHECK(result == Floats(8, 20));
}

DEVICE_TEST_CASE("a graph keeps its kernel, however many scalars that has", "[lang][graph]") {
  const Rig rig{device};
  const Tensor x = rig.put(Longs{1, 2}, {1, 1, 1, 1, 1, 1, 1, 2}),
               out = rig.blank<std::int64_t>({1});
  const Graph graph = device.record([&](const Stream& recorder) {
    constexpr std::size_t count = 40;
    const lang::Kernel weigh{{.name = "weigh",
                              .parameters = std::vector<lang::ParameterType>(count + 2),
                              .function = [](std::span<const lang::Parameter> given) {
      const auto &total = std::get<0>(given[0]), &values = std::get<0>(given[1]);
      total(0) += values(0, 0, 0, 0, 0, 0, 0, 1);
      for (std::size_t i = 0; i < count; ++i) total(0) += std::get<1>(given[2 + i]) * i;
    }}};
    std::vector<lang::Argument> arguments{out, x};
    for (std::size_t i = 0; i < count; ++i) arguments.emplace_back(i << 32);
    weigh.launch(recorder, {}, arguments);
  });
  CHECK(rig.plane_size() > 0);  // Compiling another kernel lets go of the first one's code.
  rig.stream.replay(graph);
  rig.stream.replay(graph);
  CHECK(rig.get<std::int64_t>(out) == Longs{2 * (2 + (std::int64_t{20540} << 32))});
}

DEVICE_TEST_CASE("a kernel prints, directly and from a graph", "[lang][graph]") {
  const Rig rig{device};
  const lang::Kernel show{"show \"%s\n", [](const lang::Tensor<>& x) {
    lang::when(lang::unit_pos() == 1, [&] {
      lang::print("{{%s\"}} {} is {}: {} {}", -lang::unit_pos(), x.vector(2, 0), x(0) > 1,
                  lang::cast<std::uint32_t>(-1));
    });
  }};
  const Tensor x = rig.put(std::vector{Float16{0.5}, Float16{-3}});
  const std::string line = "{%s\"} -1 is [0.5, -3.0]: false 4294967295\n";
  const auto issue = [&](const Stream& stream) { show(stream, {.cube_size = {4}}, x); };
  CHECK(output_of([&] { issue(rig.stream); }) == line);
  const Graph graph = device.record(issue);
  CHECK(output_of([&] { rig.stream.replay(graph), rig.stream.replay(graph); }) == line + line);
}

DEVICE_TEST_CASE("the timeline has a kernel under its own name", "[lang]") {
  const auto file = std::filesystem::temp_directory_path() /
                    ("lang-timeline-" + std::to_string(getpid()) + ".json");
  Config config = base_config(device.backend());
  config.log.timeline = file;
  {
    const Rig rig{Runtime{config}.device(device.id())};
    const Tensor x = rig.blank<float>({1});
    lang::Kernel{"one more", add_one}(rig.stream, {}, x, x);
  }
  std::ifstream stream{file};
  CHECK(std::string{std::istreambuf_iterator{stream}, {}}.find("\"one more\"") !=
        std::string::npos);
  std::filesystem::remove(file);
}

}  // namespace
}  // namespace cubedock::test
