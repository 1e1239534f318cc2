// Memory that is shared with other code in the process.
#include "support.hpp"

namespace cubedock::test {
namespace {

TEST_CASE("an allocation of more than 4 GiB is wrapped to its last byte", "[cuda][hip]") {
  constexpr std::uint64_t size = (std::uint64_t{5} << 30) + 256;
  const Cards cards;
  const Device first = cards[0], second = cards[1];
  auto* theirs = static_cast<char*>(driver().allocate(1, size));
  CHECK(wrap_buffer(second, {theirs, size}).size() == size);
  CHECK(wrap_buffer(second, {theirs + size - 16, 16}).size() == 16);
  check_refusal([&] { return wrap_buffer(second, {theirs + 16, size}); }, "16 bytes past the end");
  check_refusal([&] { return wrap_buffer(first, {theirs, 16}); }, "on device 1, not on device 0");
  driver().free(theirs);
}

TEST_CASE("other code that enables peer access can reach the pools' memory", "[cuda][hip]") {
  const Cards cards;
  const Buffer buffer = cards[0].create_stream().allocate(16 << 20);
  driver().enable_access(1, 0);
  auto* first = static_cast<char*>(native_buffer(buffer).pointer);
  CHECK(driver().can_access(1, first));
  CHECK(driver().can_access(1, first + buffer.size() - 1));
}

TEST_CASE("virtual memory can be exported wherever the card allows it", "[cuda]") {
  const bool is_allowed = GENERATE(true, false);
  const Cards cards{{.can_export_memory = is_allowed}};
  const Buffer buffer = cards[0].create_stream().allocate(16 << 20);
  CHECK(driver().can_export(native_buffer(buffer).pointer) == is_allowed);
}

TEST_CASE("memory that is still in use survives a trim", "[cuda][hip]") {
  const Cards cards;
  const Device device = cards[0];
  const Stream stream = device.create_stream();
  const Tensor kept = stream.allocate(DType::F32, {1024});
  driver().hold(true);
  stream.copy(kept, filled(stream, {4 << 20}, 3).sliced(0, 0, 1024));
  device.trim();
  CHECK(holds_only(stream, kept, 3));
}

}  // namespace
}  // namespace cubedock::test
