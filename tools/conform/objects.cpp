#include "objects.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace cubedock::conform {

Bytes pattern(std::uint64_t size, std::uint64_t seed) {
  Bytes bytes(size);
  std::uint64_t state = seed * 0x9e3779b97f4a7c15;
  for (std::byte& byte : bytes) {
    state = state * 6364136223846793005 + 1442695040888963407;
    byte = static_cast<std::byte>(state >> 56);
  }
  return bytes;
}

void expect_equal(const Bytes& actual, const Bytes& expected, std::string_view what) {
  if (actual == expected) return;
  std::uint64_t count = 0, first = 0, last = 0;
  for (std::uint64_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    if (count++ == 0) first = i;
    last = i;
  }
  throw Failure{
      fmt::format("{}: {} of {} bytes are wrong, from {} to {}; the first is {:#04x}, "
                  "not {:#04x}",
                  what, count, actual.size(), first, last, static_cast<int>(actual[first]),
                  static_cast<int>(expected[first]))};
}

Memory::Memory(const Subject& subject, std::uint32_t kind, std::uint64_t size) {
  cubedock_memory* made = nullptr;
  void* pointer = nullptr;
  subject.plugin.allocate(subject.device, kind, size, &made, &pointer);
  if (kind == on_host && pointer == nullptr) {
    throw Failure{"allocate left host_pointer NULL", "Host memory has a host pointer."};
  }
  *this = {subject, made, size, pointer};
}

Memory::Memory(const Subject& subject, cubedock_memory* made, std::uint64_t size, void* host)
    : handle(made, [&subject](auto* memory) { subject.plugin.deallocate(subject.device, memory); }),
      size(size),
      host(static_cast<std::byte*>(host)) {
  require(made != nullptr, "the new memory is NULL, which stands for an absent operand");
}

void Memory::store(const Bytes& bytes, std::uint64_t offset) const {
  std::memcpy(host + offset, bytes.data(), bytes.size());
}

Bytes Memory::load(std::uint64_t count, std::uint64_t offset) const {
  return {host + offset, host + offset + count};
}

Marker::Marker(const Subject& subject) : subject_(subject), words_(subject, on_host, 128) {
  words_.store(Bytes(words_.size));
}

void Marker::queue(cubedock_stream* stream) {
  ++serial_;
  std::memcpy(words_.host + 64, &serial_, sizeof serial_);
  subject_.plugin.copy(stream, words_.at(0), words_.at(64), sizeof serial_);
}

bool Marker::has_arrived() const {
  return std::atomic_ref{*reinterpret_cast<std::uint64_t*>(words_.host)} == serial_;
}

bool Marker::arrives_within(double seconds) const {
  for (int slept = 0; slept < seconds * 1000 && !has_arrived(); ++slept) usleep(1000);
  return has_arrived();
}

Stream::Stream(const Subject& subject)
    : Stream(subject,
             subject.plugin.create_stream.create(subject.plugin.destroy_stream, subject.device)) {}

Stream::Stream(const Subject& subject, Owned<cubedock_stream> made)
    : subject_(subject), marker_(subject), handle_(std::move(made)) {}

void Stream::copy(cubedock_address destination, cubedock_address source, std::uint64_t size) const {
  subject_.plugin.copy(handle_, destination, source, size);
}

Fence Stream::fence() const {
  return subject_.plugin.create_fence.create(subject_.plugin.destroy_fence, handle_);
}

void Stream::wait(cubedock_fence* fence) const { subject_.plugin.stream_wait(handle_, fence); }

void Stream::finish() const { subject_.plugin.wait_for_fence(fence()); }

void Stream::write(cubedock_address destination, const Bytes& bytes) {
  staging(bytes.size()).store(bytes);
  copy(destination, staging_.at(), bytes.size());
  finish_checked();
}

Memory Stream::upload(const Bytes& bytes, std::uint32_t kind) {
  Memory memory{subject_, kind, bytes.size()};
  write(memory.at(), bytes);
  return memory;
}

Bytes Stream::read(cubedock_address source, std::uint64_t size) {
  // The staging memory may still hold the very bytes that are expected.
  std::memset(staging(size).host, 0x5a, size);
  copy(staging_.at(), source, size);
  finish_checked();
  return staging_.load(size);
}

void Stream::expect(cubedock_address source, const Bytes& expected, std::string_view what) {
  expect_equal(read(source, expected.size()), expected, what);
}

const Memory& Stream::staging(std::uint64_t size) {
  if (staging_.size <= size) staging_ = {subject_, on_host, std::bit_ceil(size + 4096)};
  return staging_;
}

/// Every case stands on copies and fences. So a fault of theirs is named here, and not laid to the
/// case that happened to meet it.
void Stream::finish_checked() {
  marker_.queue(handle_);
  finish();
  if (marker_.has_arrived()) return;
  finish();
  if (marker_.arrives_within(1)) {
    throw Failure{"a copy arrived only after wait_for_fence had returned", rules::fence};
  }
  throw Failure{"a copy of 8 bytes within host memory never arrived", rules::copy};
}

bool is_reached(const Subject& subject, cubedock_fence* fence) {
  std::uint32_t reached = 0;
  subject.plugin.query_fence(fence, &reached);
  return reached != 0;
}

}  // namespace cubedock::conform
