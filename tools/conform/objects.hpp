// Memory, streams and fences of the subject, with no pool or ordering of the core in between.
#pragma once

#include "subject.hpp"

#include <cstddef>
#include <string_view>
#include <vector>

namespace cubedock::conform {

using Bytes = std::vector<std::byte>;
using Fence = Owned<cubedock_fence>;

inline constexpr std::uint32_t on_device = CUBEDOCK_MEMORY_DEVICE, on_host = CUBEDOCK_MEMORY_HOST;
inline constexpr std::uint64_t mebibyte = 1 << 20;

[[nodiscard]] constexpr std::string_view name_of_kind(std::uint32_t kind) {
  return kind == on_host ? "host" : "device";
}

/// Bytes that differ from place to place, and from seed to seed.
[[nodiscard]] Bytes pattern(std::uint64_t size, std::uint64_t seed);
/// Fails with the place of the first difference.
void expect_equal(const Bytes& actual, const Bytes& expected, std::string_view what);

struct Memory {
  Memory() = default;
  Memory(const Subject& subject, std::uint32_t kind, std::uint64_t size);
  /// Takes over what an extension made.
  Memory(const Subject& subject, cubedock_memory* made, std::uint64_t size, void* host = nullptr);

  [[nodiscard]] cubedock_address at(std::uint64_t offset = 0) const { return {handle, offset}; }
  /// Both go through the host pointer.
  void store(const Bytes& bytes, std::uint64_t offset = 0) const;
  [[nodiscard]] Bytes load(std::uint64_t count, std::uint64_t offset = 0) const;

  Owned<cubedock_memory> handle;
  std::uint64_t size = 0;
  std::byte* host = nullptr;
};

/// A small copy whose arrival the host can watch with no call into the plugin.
class Marker {
 public:
  explicit Marker(const Subject& subject);

  /// The last one must have finished.
  void queue(cubedock_stream* stream);
  [[nodiscard]] bool has_arrived() const;
  [[nodiscard]] bool arrives_within(double seconds) const;

 private:
  const Subject& subject_;
  Memory words_;
  std::uint64_t serial_ = 0;
};

/// Its work must have finished when it goes, as that of memory must. All that transfers waits.
class Stream {
 public:
  explicit Stream(const Subject& subject);
  Stream(const Subject& subject, Owned<cubedock_stream> made);

  operator cubedock_stream*() const { return handle_; }  // NOLINT(google-explicit-constructor)

  void copy(cubedock_address destination, cubedock_address source, std::uint64_t size) const;
  [[nodiscard]] Fence fence() const;
  void wait(cubedock_fence* fence) const;
  void finish() const;
  /// Also makes sure, with one more copy, that the fence has told the truth.
  void finish_checked();

  void write(cubedock_address destination, const Bytes& bytes);
  [[nodiscard]] Memory upload(const Bytes& bytes, std::uint32_t kind = on_device);
  [[nodiscard]] Bytes read(cubedock_address source, std::uint64_t size);
  void expect(cubedock_address source, const Bytes& expected, std::string_view what);

 private:
  const Memory& staging(std::uint64_t size);

  const Subject& subject_;
  Memory staging_;
  Marker marker_;
  Owned<cubedock_stream> handle_;
};

[[nodiscard]] bool is_reached(const Subject& subject, cubedock_fence* fence);

}  // namespace cubedock::conform
