#include "presets.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <set>
#include <utility>
#include <vector>

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("all memory comes back after a trim", "[memory]") {
  const Device own = with_each_preset(device);
  const Stream stream = own.create_stream();
  for (const Lifetime lifetime : {Lifetime::Transient, Lifetime::Persistent}) {
    for (const std::uint64_t count : {1, 1000, 3'000'000}) {
      stream.fill(stream.upload<float>(std::vector<float>(count), {count}, lifetime), 1);
    }
  }
  CHECK(own.memory_usage().total.bytes_in_use == 0);
  CHECK(own.memory_usage().total.bytes_reserved >= 12'000'000);
  if (GENERATE(false, true)) stream.synchronize();
  own.trim();
  CHECK(own.memory_usage().total.bytes_reserved == 0);
  CHECK(own.memory_usage().staging.bytes_reserved == 0);
}

DEVICE_TEST_CASE("out of memory is an error to recover from", "[memory]") {
  const Device own = with_each_preset(device, Room::Tight);
  const Stream stream = own.create_stream();
  Tensor held = filled(stream, {30 * mib}, 1);
  CHECK_THROWS_WITH(stream.allocate(90 * mib),
                    Catch::Matchers::ContainsSubstring("out of memory: requested 90 MiB"));
  CHECK(holds_only(stream, held.sliced(0, 0, 1000), 1));
  held = {};
  CHECK(holds_only(stream, filled(stream, {47 * mib}, 2).sliced(0, 47 * mib - 9, 47 * mib), 2));
  CHECK(own.memory_usage().total.peak_bytes_reserved <= tight_limit);
}

DEVICE_TEST_CASE("unmapping the gaps leaves their neighbours' data alone", "[memory]") {
  if (device.backend() == "hip") SKIP("it has no virtual memory");
  const Device own = with_each_preset(device, Room::Tight);
  const Stream stream = own.create_stream();
  std::vector<Tensor> tensors(4);
  for (int i = 0; Tensor & tensor : tensors) tensor = filled(stream, {10 * mib + 1}, i++);
  for (std::size_t i = 0; i < tensors.size(); i += 2) tensors[i] = {};
  const Tensor large = filled(stream, {12 * mib}, -1);
  for (std::size_t i = 1; i < tensors.size(); i += 2) {
    CHECK(holds_only(stream, tensors[i], static_cast<float>(i)));
  }
}

DEVICE_TEST_CASE("uploads that never synchronize take bounded memory", "[memory]") {
  const Device own = with_each_preset(device);
  const Stream stream = own.create_stream();
  std::vector<std::int32_t> values(mib / 4);
  const Tensor target = stream.allocate(DType::I32, {values.size()});
  const int uploads = 20'000 / slowdown;
  for (int upload = 0; upload < uploads; ++upload) {
    values.front() = values.back() = upload;
    stream.upload_into(target, std::as_bytes(std::span{values}));
    values.front() = values.back() = -1;
  }
  values.front() = values.back() = uploads - 1;
  CHECK((stream.download<std::int32_t>(target) == values));
  CHECK(own.memory_usage().staging.peak_bytes_in_use <= 129 * mib);
  CHECK(own.memory_usage().staging.peak_bytes_reserved <= 190 * mib);
  stream.synchronize();
  CHECK(own.memory_usage().staging.bytes_in_use == 0);
}

DEVICE_TEST_CASE("the flushing policy bounds the staging memory", "[memory]") {
  Config config = base_config(device.backend());
  config.drop_queue = {.max_bytes_count = 3};
  const Device own = Runtime{config}.device(device.id());
  const Stream stream = own.create_stream();
  const std::vector<float> values(100);
  const Tensor column = stream.allocate(DType::F32, {100, 2}).sliced(1, 0, 1);  // Always staged.
  for (int upload = 0; upload < 50; ++upload)
    stream.upload_into(column, std::as_bytes(std::span{values}));
  CHECK(own.memory_usage().staging.peak_allocations > 0);
  CHECK(own.memory_usage().staging.peak_allocations <= 6);
}

DEVICE_TEST_CASE("70,000 live allocations do not overlap", "[memory][many]") {
  const Device own = with_each_preset(device);
  const Stream stream = own.create_stream();
  constexpr std::uint64_t count = 70'000, size = 64;
  std::vector<Buffer> buffers;
  std::string refusal;
  try {
    while (buffers.size() < count) buffers.push_back(stream.allocate(size));
  } catch (const Error& error) {
    CHECK(error.code() == ErrorCode::OutOfMemory);
    refusal = error.what();
  }

  std::multiset<std::pair<std::uint64_t, std::uint64_t>> places;
  for (const Buffer& buffer : buffers) {
    places.emplace(buffer.placement().page, buffer.placement().offset);
  }
  const auto overlap = [&](const auto& first, const auto& next) {
    return first.first == next.first && first.second + size > next.second;
  };
  CHECK(std::ranges::adjacent_find(places, overlap) == places.end());
  CHECK(own.memory_usage().total.allocations == buffers.size());
  // A software device maps each page, and the process has no mappings left for the next test.
  buffers.clear();
  own.trim();

  // Only this preset asks the driver for each buffer, and a driver may cap their number.
  const auto* preset = std::get_if<MemoryPoolsPreset>(&own.config().memory.value().pools);
  if (*preset == MemoryPoolsPreset::ExclusivePages && !refusal.empty()) {
    SKIP("the driver stopped at " << places.size() << " allocations: " << refusal);
  }
  INFO(refusal);
  CHECK(places.size() == count);
}

}  // namespace
}  // namespace cubedock::test
