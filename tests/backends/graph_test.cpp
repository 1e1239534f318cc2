#include "presets.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <optional>

namespace cubedock::test {
namespace {

using Catch::Matchers::ContainsSubstring;

DEVICE_TEST_CASE("a graph replays on any stream, and keeps its memory alive", "[graph]") {
  const Stream first = device.create_stream();
  const Stream second = device.create_stream();
  const Tensor input = filled(first, {4, 4096}, 1);
  const Tensor sum = filled(first, {4, 8}, 0);
  const std::uint64_t allocations = device.memory_usage().total.allocations;

  std::optional<Graph> graph = device.record([&](const Stream& recorder) {
    const Tensor product = matmul(recorder, input, filled(recorder, {4096, 8}, 1));
    matmul_into(recorder, sum, product, filled(recorder, {8, 8}, 0.125), {.c = sum});
  });
  CHECK(holds_only(first, sum, 0));
  device.trim();

  first.replay(*graph);
  second.fill(input, 2);
  second.replay(*graph);
  first.replay(*graph);
  graph.reset();
  CHECK(holds_only(second, sum, 5 * 4096));
  CHECK(device.memory_usage().total.allocations == allocations);
}

DEVICE_TEST_CASE("what cannot be recorded is refused, and the recording goes on", "[graph]") {
  const Stream stream = device.create_stream();
  const Tensor tensor = filled(stream, {4}, 0);
  std::optional<Stream> kept;
  const Graph graph = device.record([&](const Stream& recorder) {
    const auto refusal = ContainsSubstring("cannot be recorded");
    CHECK_THROWS_WITH(recorder.download<float>(tensor), refusal);
    CHECK_THROWS_WITH(recorder.upload<float>(std::array{1.0F}, {1}), refusal);
    CHECK_THROWS_WITH(recorder.synchronize(), refusal);
    CHECK_THROWS_WITH(recorder.create_event(), refusal);
    if (device.backend() == "partial") {
      CHECK_THROWS_WITH(run_native(recorder, {}, [](void*) {}), refusal);
    }
    recorder.fill(tensor, 6);
    kept = recorder;
  });
  CHECK_THROWS_WITH(kept->fill(tensor, 1), ContainsSubstring("takes no more commands"));
  CHECK_THROWS(device.record([&](const Stream& recorder) {
    recorder.fill(tensor, 1);
    recorder.synchronize();
  }));
  stream.replay(device.record([](const Stream&) {}));
  stream.replay(graph);
  CHECK(holds_only(stream, tensor, 6));
}

DEVICE_TEST_CASE("a list's replay reports what only the plugin can refuse", "[graph]") {
  if (device.backend() != "bare") SKIP("it needs the backend that takes few arguments");
  using Large = std::array<char, 200>;
  const Stream stream = device.create_stream();
  const Tensor tensor = filled(stream, {4}, 0);
  const Graph graph = device.record([&](const Stream& recorder) {
    recorder.fill(tensor, 1);
    launch(recorder, Kernel{device, "large", [](const Cube&, Large) {}}, {}, Large{});
    recorder.fill(tensor, 2);
  });
  CHECK_THROWS_WITH(stream.replay(graph), ContainsSubstring("replay a graph: too many arguments"));
  CHECK(holds_only(stream, tensor, 1));
}

}  // namespace
}  // namespace cubedock::test
