// Moving dense, row-major host data to and from any view: in place where the host can reach the
// memory and no stream uses it, else in pieces through pinned staging.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace cubedock::detail {

/// Returns once the source is no longer needed.
void write(StreamState& stream, const View& destination, std::span<const std::byte> source);
void read(StreamState& stream, std::span<std::byte> destination, const View& source);

/// Fills a stretch of bytes, given its offset in the dense data. Several threads may call it.
using DenseSource = std::function<void(std::span<std::byte> stretch, std::uint64_t offset)>;
void write_from(StreamState& stream, View destination, const DenseSource& produce);

/// The source is on another device, and has the destination's shape.
void copy_from_other_device(StreamState& stream, View destination, View source);

/// The state behind a `PendingDownload`.
class DownloadState {
 public:
  DownloadState(StreamState& stream, const View& source);

  [[nodiscard]] bool ready() const;
  void wait() const;
  void read(std::span<std::byte> destination) const;

  const View layout;  ///< With no block.

 private:
  std::shared_ptr<DeviceContext> device_;
  std::vector<Buffer> pieces_;
  DeviceStream& device_stream_;
  std::uint64_t end_ = 0;
};

}  // namespace cubedock::detail
