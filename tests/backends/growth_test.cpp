// Memory and threads follow what is live, however a program uses its streams.
#include "delay.hpp"
#include "presets.hpp"

#include <fmt/format.h>

#include <deque>
#include <filesystem>
#include <random>
#include <vector>

namespace cubedock::test {
namespace {

std::uint64_t reserved(const Device& device) { return device.memory_usage().total.bytes_reserved; }

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
}

/// Uploads square batches on one stream and multiplies them on another, two at a time.
void double_buffer(const Device& device, std::uint64_t side, int steps) {
  const Stream runner = device.create_stream();
  const Stream loader = device.create_stream();
  const std::vector<float> ones(side * side, 1);
  const Tensor weights = runner.upload<float>(ones, {side, side});
  const Tensor product = runner.allocate(DType::F32, {side, side});
  std::deque<Event> done;
  for (int step = 0; step < steps; ++step) {
    for (; done.size() >= 2; done.pop_front()) done.front().wait();
    matmul_into(runner, product, loader.upload<float>(ones, {side, side}), weights);
    done.push_back(runner.create_event());
  }
  CHECK(holds_only(runner, product, static_cast<float>(side)));
}

DEVICE_TEST_CASE("double buffering of 16 MiB batches reserves under 128 MiB", "[growth][.large]") {
  if (device.info().kind > DeviceKind::Integrated) SKIP("it would take hours without a GPU");
  const Device own = Runtime{base_config(device.backend())}.device(device.id());
  double_buffer(own, 2048, 4000);
  const std::uint64_t peak = own.memory_usage().total.peak_bytes_reserved;
  fmt::print("{}: a peak of {} MiB reserved\n", own.id(), peak / mib);
  CHECK(peak < 128 * mib);
}

DEVICE_TEST_CASE("a pipeline's reserved memory stops growing", "[memory][growth]") {
  const Device own = with_each_preset(device);
  const unsigned count = GENERATE(2U, 3U, 4U);
  std::mt19937 random(count);
  std::vector<Stream> streams;
  while (streams.size() < count) streams.push_back(own.create_stream());

  std::deque<Event> done;
  Tensor passed;
  std::uint64_t warm = 0;
  for (int step = 0; step < 240; ++step) {
    if (step == 20) warm = reserved(own);
    for (; done.size() >= 2; done.pop_front()) done.front().wait();
    const std::uint64_t size = mib / 8 + random() % (mib / 8);
    passed = streams[0].upload<float>(std::vector<float>(size, static_cast<float>(step)), {size});
    for (const Stream& stream : std::span{streams}.subspan(1)) {
      const Tensor input = std::exchange(passed, stream.allocate(DType::F32, {size}));
      const Tensor temporary = stream.allocate(DType::F32, {size});
      stream.copy(temporary, input);
      stream.copy(passed, temporary);
    }
    done.push_back(streams.back().create_event());
  }
  CHECK(holds_only(streams[0], passed, 239));
  // Sizes and timing vary, so a worse case than any so far may still take a page.
  CHECK(reserved(own) <= 2 * warm + 8 * mib);
}

DEVICE_TEST_CASE("a stream that runs ever further ahead of another takes bounded memory",
                 "[memory][growth]") {
  const Device own = Runtime{base_config(device.backend())}.device(device.id());
  const Stream fast = own.create_stream();
  const Stream slow = own.create_stream();
  const Delay delay{slow};
  const Tensor seen = slow.allocate(DType::F32, {100});
  const std::uint64_t before = reserved(own);
  for (int round = 0; round < 4; ++round) delay.queue();
  std::vector<float> expected;
  for (std::uint64_t step = 0; step < 100; ++step) {
    const Tensor batch = fast.allocate(DType::F32, {2 * mib}).sliced(0, 0, 1);
    fast.fill(batch, expected.emplace_back(step));
    slow.copy(seen.sliced(0, step, step + 1), batch);
  }
  CHECK(slow.download<float>(seen) == expected);
  CHECK(reserved(own) <= 3 * before + 160 * mib);
}

DEVICE_TEST_CASE("streams that are gone leave no threads behind", "[streams][growth]") {
  const Device own = Runtime{base_config(device.backend())}.device(device.id());
  std::optional<Stream> first = own.create_stream();
  const Tensor weights = filled(*first, {16, 16}, 1);
  const Delay delay{*first};
  const std::ptrdiff_t before = thread_count();

  SECTION("one for each request") {
    delay.queue();
    first->fill(weights, 2);
    Tensor product;
    for (int request = 0; request < 100; ++request) {
      product = matmul(own.create_stream(), weights, weights);
      REQUIRE(thread_count() <= before + 10);
    }
    CHECK(holds_only(*first, product, 64));
  }
  SECTION("many at once") {
    std::vector<Stream> streams;
    while (streams.size() < 40) streams.push_back(own.create_stream());
    for (const Stream& stream : streams) static_cast<void>(matmul(stream, weights, weights));
    streams.clear();
    own.synchronize();
    CHECK(thread_count() <= before + 10);
  }
  own.synchronize();
  own.trim();
  // A thread that was joined may be listed a moment longer.
  CHECK(thread_count() <= before + 2);
  CHECK(holds_only(own.create_stream(), filled(own.create_stream(), {4}, 3), 3));
}

DEVICE_TEST_CASE("idle streams keep no staging memory", "[memory][growth]") {
  const Device own = Runtime{base_config(device.backend())}.device(device.id());
  const std::vector<float> ones(1000, 1);
  std::vector<Stream> streams;
  while (streams.size() < 4) {
    const Stream& stream = streams.emplace_back(own.create_stream());
    const Tensor column = stream.allocate(DType::F32, {1000, 2}).sliced(1, 0, 1);  // Always staged.
    stream.upload_into(column, std::as_bytes(std::span{ones}));
    stream.create_event().wait();
  }
  CHECK(own.memory_usage().staging.peak_allocations == 1);
  CHECK(own.memory_usage().staging.allocations == 0);
}

DEVICE_TEST_CASE("a small buffer does not keep a large one's memory", "[memory][growth]") {
  Config config = base_config(device.backend());
  config.memory.pools = GENERATE(MemoryPoolsPreset::Elastic, MemoryPoolsPreset::SubSlices,
                                 MemoryPoolsPreset::ExclusivePages);
  config.memory.limit = 400 * mib;
  const Stream stream = Runtime{config}.device(device.id()).create_stream();
  static_cast<void>(stream.allocate(300 * mib));
  const Buffer kept = stream.allocate(10'000);
  CHECK(stream.allocate(350 * mib).size() == 350 * mib);
}

}  // namespace
}  // namespace cubedock::test
