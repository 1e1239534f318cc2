// Host memory that a device copies to and from directly.
#pragma once

#include <cubedock/device.hpp>

#include <cstddef>
#include <memory>
#include <span>

namespace cubedock {

namespace detail {
struct PinnedState;
}

/// A stream's own uploads and downloads copy their data once more, on the host. These do not.
/// Copies of the handle share the memory, which `memory.limit` does not cover.
class CUBEDOCK_API PinnedMemory {
 public:
  /// The contents are arbitrary.
  PinnedMemory(const Device& device, std::uint64_t size);

  [[nodiscard]] std::span<std::byte> bytes() const;
  /// Whether `part` lies within those.
  [[nodiscard]] bool contains(std::span<const std::byte> part) const;

  /// Like a stream's functions of these names, for a part of `bytes`. Both wait for the copy.
  void upload_into(const Stream& stream, const Buffer& destination, std::span<const std::byte> part,
                   std::uint64_t offset = 0) const;
  void download_into(const Stream& stream, std::span<std::byte> part, const Buffer& source,
                     std::uint64_t offset = 0) const;

 private:
  void transfer(const Stream& stream, const Buffer& buffer, std::span<const std::byte> part,
                std::uint64_t offset, bool is_upload) const;

  std::shared_ptr<const detail::PinnedState> state_;
};

}  // namespace cubedock
