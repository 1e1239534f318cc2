// Waits under an `InterruptScope`. tests/python/test_interrupts.py times them, with real signals.
#include "delay.hpp"

#include <numeric>
#include <vector>

namespace cubedock::test {
namespace {

struct Stop {};

DEVICE_TEST_CASE("an interrupted call leaves the stream usable", "[interrupt]") {
  const Stream stream = device.create_stream();
  const Delay delay{stream};
  const Tensor small = filled(stream, {4}, 1);
  // Enough pieces for several threads, and for the drop queue to wait.
  const Tensor large = stream.allocate(DType::I8, {160 * mib});
  std::vector<std::byte> bytes(large.element_count());

  const std::vector<std::function<void()>> calls{
      [&] { stream.synchronize(); },
      [&] { device.synchronize(); },
      [&] { stream.create_event().wait(); },
      [&] { stream.download_into(bytes, large); },
      [&] {
        stream.fill(large, 0);
        stream.upload_into(large, bytes);
      },
      [&] {
        const Timestamp now = stream.create_timestamp();
        static_cast<void>(now.seconds_since(now));
      },
  };
  for (std::size_t index = 0; index < calls.size(); ++index) {
    CAPTURE(index);
    for (int i = 0; i < 6; ++i) delay.queue();
    {
      const InterruptScope scope{[] { throw Stop{}; }};
      CHECK_THROWS_AS(calls[index](), Stop);
    }
    stream.fill(small, static_cast<double>(index));
    CHECK(holds_only(stream, small, static_cast<float>(index)));
  }
}

DEVICE_TEST_CASE("a check may use the stream, and the call then goes on", "[interrupt]") {
  const Stream stream = device.create_stream();
  const Delay delay{stream};
  std::vector<std::int32_t> values(40 * mib / slowdown);
  std::iota(values.begin(), values.end(), 0);
  const Tensor tensor = stream.allocate(DType::I32, {values.size()});
  for (int i = 0; i < 6; ++i) delay.queue();
  stream.fill(tensor, 0);

  int checks = 0;
  const InterruptScope scope{[&] {
    ++checks;
    stream.synchronize();
  }};
  stream.upload_into(tensor, std::as_bytes(std::span{values}));
  CHECK((stream.download<std::int32_t>(tensor) == values));
  CHECK(checks > 0);
}

}  // namespace
}  // namespace cubedock::test
