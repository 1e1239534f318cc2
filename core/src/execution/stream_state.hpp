// Where commands go: to a queue, or into a graph.
#pragma once

#include "execution/device_context.hpp"
#include "execution/ordering.hpp"

#include <cubedock/buffer.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

namespace cubedock::detail {

struct GraphState {
  std::shared_ptr<DeviceContext> device;
  std::vector<Buffer> buffers;
  std::vector<BlockAccess> accesses;
  Owned<cubedock_graph> graph;
};

/// The state behind a `Stream`.
class StreamState {
 public:
  enum class Mode : std::uint8_t { Run, Record };

  StreamState(std::shared_ptr<DeviceContext> device, Mode mode);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  [[nodiscard]] DeviceContext& device() const { return *device_; }
  [[nodiscard]] const std::shared_ptr<DeviceContext>& shared_device() const { return device_; }
  [[nodiscard]] const Driver& driver() const { return device_->driver; }
  /// Throws, naming `operation`, on a stream that records.
  [[nodiscard]] Queue& queue(std::string_view operation) const;

  [[nodiscard]] Buffer allocate(std::uint64_t size, Lifetime lifetime = Lifetime::Transient) const {
    return device_->memory.allocate(size, lane_, lifetime);
  }
  /// Memory for one command's own use. The commands of a graph share theirs.
  [[nodiscard]] Buffer allocate_scratch(std::uint64_t size);

  /// No block of `accesses` is null.
  [[nodiscard]] Command begin(std::span<const BlockAccess> accesses);

  /// Either of these ends a recording, after which the stream refuses every command.
  [[nodiscard]] std::shared_ptr<GraphState> finish_recording();
  void abandon_recording() noexcept;

 private:
  struct Recording {
    Owned<cubedock_stream> recorder;
    std::map<Block*, bool> written;
    std::vector<Buffer> buffers;
    Buffer scratch;
  };

  [[nodiscard]] Recording& recording();

  std::shared_ptr<DeviceContext> device_;
  Queue* queue_ = nullptr;
  Lane lane_ = 0;
  std::mutex recording_mutex_;
  std::unique_ptr<Recording> recording_;
};

void replay(StreamState& stream, const GraphState& graph);

[[nodiscard]] Owned<cubedock_timestamp> create_timestamp(StreamState& stream);
[[nodiscard]] double seconds_between(const Driver& driver, cubedock_timestamp* start,
                                     cubedock_timestamp* end);

}  // namespace cubedock::detail
