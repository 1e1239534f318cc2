#include "support/devices.hpp"

#include <algorithm>
#include <vector>

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("parts of pinned memory go to a buffer and back", "[transfer]") {
  const Stream stream = device.create_stream();
  const PinnedMemory pinned{device, 1000};
  const std::span<std::byte> bytes = pinned.bytes();
  REQUIRE(bytes.size() == 1000);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i % 251);
  const std::vector<std::byte> expected(bytes.begin() + 3, bytes.begin() + 304);

  const Buffer buffer = stream.allocate(400);
  pinned.upload_into(stream, buffer, bytes.subspan(3, 301), 7);
  std::ranges::fill(bytes, std::byte{});
  pinned.download_into(stream, bytes.last(301), buffer, 7);
  CHECK(std::ranges::equal(bytes.last(301), expected));
  CHECK(std::ranges::count(bytes.first(699), std::byte{}) == 699);

  CHECK_THROWS_AS(pinned.upload_into(stream, buffer, expected), Error);
  CHECK_THROWS_AS(pinned.download_into(stream, bytes.first(301), buffer, 100), Error);
  CHECK(PinnedMemory(device, 0).bytes().empty());
}

}  // namespace
}  // namespace cubedock::test
