// A host that runs far ahead of the device, and what a long run leaves behind.
#include "fixture.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <random>

namespace cubedock::test {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// The validation layer is slow, and keeps memory of its own.
Device without_validation(const Device& device) {
  need_vulkan(device);
  Config config = base_config("vulkan");
  config.backends[0].options["validation"] = "false";
  return Runtime{config}.device(device.id());
}

Kernel increment(const Device& device) {
  const Code code{"glsl", R"(#version 460
layout(binding = 0) buffer Y { float y[]; };
void main() { y[0] += 1; })"};
  return Module{device, code}.kernel("main");
}

Tensor ones(const Stream& stream, DType dtype, const Shape& shape) {
  const Tensor tensor = stream.allocate(dtype, shape);
  stream.fill(tensor, 1);
  return tensor;
}

double resident_mib_after_trim(const Device& device) {
  device.synchronize();
  device.trim();
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

DEVICE_TEST_CASE("70,000 launches fit in a graph, and leave no memory behind", "[backlog]") {
  const Device own = without_validation(device);
  const Stream stream = own.create_stream();
  const Kernel kernel = increment(own);
  const Tensor y = upload(stream, {0});
  const auto launches = [&](const Stream& on, int count) {
    for (int i = 0; i < count; ++i) launch(on, kernel, {}, writes(y));
  };
  launches(stream, 5000);
  const double before = resident_mib_after_trim(own);

  stream.replay(own.record([&](const Stream& recorder) { launches(recorder, 70'000); }));
  launches(stream, 70'000);
  CHECK(stream.download<float>(y) == Floats{145'000});
  CHECK(resident_mib_after_trim(own) < before + 8);
}

DEVICE_TEST_CASE("streams, events and graphs leave no memory behind", "[backlog]") {
  const Device own = without_validation(device);
  const auto work = [&](std::size_t stream_count) {
    std::vector<Stream> streams;
    while (streams.size() < stream_count) streams.push_back(own.create_stream());
    for (const Stream& stream : streams) {
      const Tensor a = ones(stream, DType::F32, {256, 256});
      const Tensor corner = matmul(stream, a, a).sliced(0, 0, 1);
      for (int i = 0; i < 500; ++i) {
        stream.replay(own.record([&](const Stream& recorder) { recorder.fill(corner, i); }));
        static_cast<void>(stream.create_event());
      }
      CHECK(stream.download<float>(corner) == Floats(256, 499));
    }
  };
  work(4);
  const double before = resident_mib_after_trim(own);
  work(16);
  CHECK(resident_mib_after_trim(own) < before + 8);
}

DEVICE_TEST_CASE("no command waits for long work ahead of it", "[backlog]") {
  const Device own = without_validation(device);
  const Stream stream = own.create_stream(), other = own.create_stream();
  const std::uint64_t side = own.info().kind == DeviceKind::Software ? 256 : 4096;
  const Tensor a = ones(stream, DType::F32, {side, side}), d = matmul(stream, a, a);
  const Tensor y = ones(stream, DType::F32, {1});
  stream.synchronize();
  int products = 0;
  for (const auto start = Clock::now(); Clock::now() - start < Seconds{0.1}; ++products) {
    matmul_into(stream, d, a, a);
    stream.synchronize();
  }

  for (int i = 0; i < 20 * products; ++i) matmul_into(stream, d, a, a);
  Seconds longest{};
  for (int i = 0; i < 3000; ++i) {
    const auto start = Clock::now();
    (i % 2 == 0 ? stream : other).fill(y, i);
    longest = std::max<Seconds>(longest, Clock::now() - start);
  }
  CHECK(longest.count() < 0.2);
  CHECK(stream.download<float>(y) == Floats{2999});

  // Nor does one whose pipeline has yet to be built.
  const Tensor other_type = stream.allocate(DType::I8, {1});
  for (int i = 0; i < 40 * products; ++i) matmul_into(stream, d, a, a);
  const Event end = stream.create_event();
  stream.fill(other_type, 1);
  CHECK_FALSE(end.reached());
  stream.synchronize();
}

/// A little of everything, on streams that come and go.
class MixedWork {
 public:
  explicit MixedWork(const Device& device) : device_(device), kernel_(increment(device)) {
    while (streams_.size() < 4) streams_.push_back(device.create_stream());
  }

  void run_for(Seconds length) {
    for (const auto start = Clock::now(); Clock::now() - start < length;) step();
  }

  /// With all that it can draw, so that no pipeline is left to build.
  void warm_up() {
    for (std::uint64_t shape = 0; shape < shape_count; ++shape) static_cast<void>(product(shape));
    for (int i = 0; i < 20; ++i) step();
  }

 private:
  static constexpr std::uint64_t shape_count = 48;

  const Stream& any_stream() { return streams_[random_() % streams_.size()]; }

  /// Each of its elements is 64.
  Tensor product(std::uint64_t shape) {
    const DType dtype = shape % 2 == 0 ? DType::F32 : DType::F16;
    const Tensor a = ones(any_stream(), dtype, {32 + 8 * shape, 64});
    return matmul(any_stream(), a, a.transposed(), {.out_dtype = DType::F32});
  }

  void step() {
    streams_[random_() % streams_.size()] = device_.create_stream();
    const Floats batch(1 + random_() % (2U << random_() % 20), 3);
    const PendingDownload echo = any_stream().download_async(upload(any_stream(), batch));

    const Tensor d = product(random_() % shape_count);
    const Kernel kernel = random_() % 64 == 0 ? increment(device_) : kernel_;
    const std::uint64_t count = 1 + random_() % (2U << random_() % 11);
    const auto launches = [&](const Stream& stream) {
      for (std::uint64_t i = 0; i < count; ++i) launch(stream, kernel, {}, writes(d));
    };
    const Stream& stream = any_stream();
    const Timestamp start = stream.create_timestamp();
    launches(stream);
    any_stream().replay(device_.record(launches));
    for (std::uint64_t i = 0; i < count / 4; ++i) {
      stream.fill(d.sliced(0, 1, 2), 5);
      any_stream().wait(stream.create_event());
    }

    REQUIRE(stream.create_timestamp().seconds_since(start) >= 0);
    REQUIRE(any_stream().download<float>(d).front() == static_cast<float>(64 + 2 * count));
    REQUIRE((echo.get<float>() == batch));
  }

  Device device_;
  Kernel kernel_;
  std::vector<Stream> streams_;
  std::mt19937 random_{1};
};

DEVICE_TEST_CASE("mixed work ends with the resident memory of its first tenth", "[endurance]") {
  const std::vector<std::string> given = environment_list("CUBEDOCK_TEST_SECONDS");
  const Seconds length{given.empty() ? 2 : std::stod(given.front())};
  const Device own = without_validation(device);
  MixedWork work{own};
  work.warm_up();
  work.run_for(length / 10);
  const double first = resident_mib_after_trim(own);
  work.run_for(length * 0.9);
  const double last = resident_mib_after_trim(own);
  if (!given.empty()) WARN("resident after trim: " << first << " MiB, then " << last << " MiB");
  CHECK(last < 1.1 * first);
}

}  // namespace
}  // namespace cubedock::test
