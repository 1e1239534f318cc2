// Streams that share memory, or only a pool, cannot corrupt each other.
#include "delay.hpp"
#include "presets.hpp"

#include <cmath>
#include <future>
#include <random>
#include <vector>

namespace cubedock::test {
namespace {

template <class Work>
void on_threads(int count, const Work& work) {
  std::vector<std::future<bool>> results;
  results.reserve(count);
  for (int index = 0; index < count; ++index) {
    results.push_back(std::async(std::launch::async, work, index));
  }
  for (auto& result : results) CHECK(result.get());
}

DEVICE_TEST_CASE("four streams run long sums side by side", "[streams]") {
  const Device own = with_each_preset(device);
  on_threads(4, [&](int index) {
    const Stream stream = own.create_stream();
    const Tensor a = stream.allocate(DType::F16, {16, 16384});
    const Tensor b = stream.allocate(DType::F16, {16384, 256});
    stream.fill(a, index + 1);
    stream.fill(b, 1);
    // A processor that stands in for a GPU needs seconds for each run.
    std::vector<Tensor> products(own.info().kind == DeviceKind::Software ? 2 : 200 / slowdown);
    for (Tensor& d : products) d = matmul(stream, a, b, {.out_dtype = DType::F32});
    return std::ranges::all_of(products, [&](const Tensor& d) {
      return holds_only(stream, d, 16384.0F * static_cast<float>(index + 1));
    });
  });
}

DEVICE_TEST_CASE("memory that was dropped while in use is not overwritten", "[streams]") {
  // With little to spare, the second stream can only get the very memory that was dropped.
  const bool is_tight = GENERATE(false, true);
  const Device own = with_each_preset(device, is_tight ? Room::Tight : Room::Ample);
  const Stream first = own.create_stream();
  const Stream second = own.create_stream();
  const Delay delay{first};
  const Tensor ones = filled(first, {1024, 1}, 1);
  Tensor x = filled(first, {1024, 1024}, 2);
  const Tensor product = matmul(first, x, ones);
  std::vector<Buffer> ballast;
  try {
    while (is_tight) ballast.push_back(first.allocate(4 * mib));
  } catch (const Error& refusal) {
    REQUIRE(refusal.code() == ErrorCode::OutOfMemory);
  }

  // Allocated for the first stream, the new tensor gets the busy memory at once.
  const Stream allocator = GENERATE(false, true) ? first : second;
  delay.queue();
  matmul_into(first, product, x, ones);
  x = {};
  std::async(std::launch::async, [&] {
    second.fill(allocator.allocate(DType::F32, {1024, 1024}), NAN);
    second.synchronize();
  }).get();
  CHECK(holds_only(first, product, 2048));
}

DEVICE_TEST_CASE("reads and writes of one buffer keep their order across streams", "[streams]") {
  const Device own = with_each_preset(device);
  const Stream writer = own.create_stream();
  const Stream reader = own.create_stream();
  const Delay slow_writer{writer};
  const Delay slow_reader{reader};
  const Tensor shared = filled(writer, {1000}, 1);
  const Tensor before = filled(reader, {1000}, 0);
  const Tensor after = filled(reader, {1000}, 0);

  slow_reader.queue();
  reader.copy(before, shared);
  writer.fill(shared, 2);  // A write after a read.
  slow_writer.queue();
  writer.fill(shared, 3);
  reader.copy(after, shared);  // A read after a write.
  slow_writer.queue();
  writer.fill(shared, 4);
  reader.fill(shared, 5);  // A write after a write.
  CHECK(holds_only(writer, before, 1));
  CHECK(holds_only(writer, after, 3));
  CHECK(holds_only(writer, shared, 5));
}

DEVICE_TEST_CASE("readers do not wait for readers", "[streams]") {
  if (device.backend() == "vulkan") SKIP("its streams may share one queue of the device");
  const Stream busy = device.create_stream();
  const Stream other = device.create_stream();
  const Delay delay{busy};
  const Tensor copy = filled(busy, {100}, 0);
  const Tensor weights = busy.upload<float>(std::vector<float>(100, 1), {100});
  for (int round = 0; round < 10; ++round) delay.queue();
  busy.copy(copy, weights);
  const Event done = busy.create_event();
  CHECK(holds_only(other, weights, 1));
  CHECK_FALSE(done.reached());
}

DEVICE_TEST_CASE("an event orders streams, and timestamps measure the work between", "[streams]") {
  const Stream first = device.create_stream();
  const Stream second = device.create_stream();
  const Delay delay{first};
  const Timestamp start = first.create_timestamp();
  delay.queue();
  const Timestamp end = first.create_timestamp();
  const Event done = first.create_event();
  second.wait(done);
  second.create_event().wait();
  CHECK(done.reached());
  CHECK(end.seconds_since(start) > 1e-4);
  CHECK(end.seconds_since(start) < 60);
}

DEVICE_TEST_CASE("threads allocate, drop and share tensors at random", "[streams]") {
  const Device own = with_each_preset(device, Room::Tight);
  const Tensor shared = filled(own.create_stream(), {64, 64}, -1);
  on_threads(6, [&](int index) {
    std::mt19937 random(index);
    const std::vector streams{own.create_stream(), own.create_stream()};
    const auto any_stream = [&] { return streams[random() % 2]; };
    bool right = true;
    for (int round = 0; round < 40; ++round) {
      const auto value = static_cast<float>(100 * index + round);
      const Tensor source = filled(any_stream(), {1 + random() % 300'000}, value);
      const Tensor copy = any_stream().allocate(DType::F32, source.shape());
      any_stream().copy(copy, source);
      any_stream().fill(shared, value);
      if (round % 4 != 0) continue;
      // Whichever thread's fill came last, a download sees all of it and nothing of another.
      const std::vector<float> seen = any_stream().download<float>(shared);
      right = right && holds_only(any_stream(), copy, value) &&
              std::ranges::count(seen, seen.front()) == std::ssize(seen);
    }
    return right;
  });
}

DEVICE_TEST_CASE("handles outlive the runtime, the device and the stream", "[streams]") {
  std::optional<Stream> stream =
      Runtime{base_config(device.backend())}.device(device.id()).create_stream();
  Tensor tensor = filled(*stream, {256, 256}, 3);
  std::optional<Event> event = stream->create_event();
  stream.reset();
  event->wait();
  CHECK(event->reached());
  event.reset();
  std::async(std::launch::async, [last = std::move(tensor)] {}).get();
}

}  // namespace
}  // namespace cubedock::test
