// Streams on a card that runs each command as late as it may.
#include "support.hpp"

namespace cubedock::test {
namespace {

TEST_CASE("streams wait for each other's use of a buffer", "[cuda][hip]") {
  const Cards cards;
  const Stream writer = cards[1].create_stream(), reader = cards[1].create_stream();
  const Tensor copy = reader.allocate(DType::F32, {100});
  driver().hold(true);
  const Tensor shared = filled(writer, {100}, 1);
  reader.copy(copy, shared);
  writer.fill(shared, 2);
  const Event event = writer.create_event();
  CHECK_FALSE(event.reached());
  event.wait();
  CHECK(holds_only(reader, copy, 1));
  CHECK(holds_only(reader, shared, 2));
}

TEST_CASE("a graph that is dropped with replays queued still runs them", "[cuda][hip]") {
  const Cards cards;
  const Device device = cards[0];
  const Stream stream = device.create_stream();
  const Tensor a = filled(stream, {8, 4096}, 1), d = filled(stream, {8, 8}, 0);
  driver().hold(true);
  {
    const Graph graph = device.record([&](const Stream& into) {
      matmul_into(
          into, d, a, a.transposed(),
          {.c = d, .kernel = "tiled", .params = {{"split_k", "4"}, {"reduction", "scratch"}}});
    });
    for (int replay = 0; replay < 3; ++replay) stream.replay(graph);
  }
  CHECK(holds_only(stream, d, 3 * 4096));
}

TEST_CASE("after a fault every call says that the device is lost", "[cuda][hip]") {
  const Cards cards;
  const Stream stream = cards[0].create_stream();
  driver().hold(true);
  const Tensor tensor = filled(stream, {4}, 1);
  driver().fault();
  for (int again = 0; again < 2; ++again) {
    check_refusal([&] { stream.synchronize(); }, backend() + ":0", ErrorCode::DeviceLost);
    check_refusal([&] { stream.fill(tensor, 2); }, backend() + ":0", ErrorCode::DeviceLost);
  }
}

}  // namespace
}  // namespace cubedock::test
