// Where commands go: to a stream of the device, or into a graph.
#pragma once

#include "execution/device_context.hpp"
#include "execution/streams/command_slots.hpp"
#include "execution/streams/ordering.hpp"
#include "execution/timeline/clock.hpp"

#include <cubedock/buffer.hpp>
#include <cubedock/guest.hpp>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace cubedock::detail {

class CommandList;

struct CommandLabel {
  std::string_view name{};    ///< Outlives the device. Empty where nothing runs.
  std::string_view detail{};  ///< For the timeline.
};

/// The right to issue one command to a plugin's stream, or to a list that stands in for one.
class Command {
 public:
  Command(std::unique_lock<std::mutex> lock, const CommandSlots& own_slots,
          cubedock_stream* recorder)
      : slots(own_slots), stream(recorder), lock_(std::move(lock)) {}
  Command(std::unique_lock<std::mutex> lock, const CommandSlots& own_slots,
          DeviceStream& device_stream, const CommandLabel& label, TimelineRecorder* timeline);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command() {
    if (timeline_ != nullptr) timeline_->end(device_stream_->id(), stream);
  }

  /// For one that the plugin refused, so that no timeline or message names it.
  void withdraw();

  /// A command that a graph can hold goes through these, and never through the driver's tables.
  const CommandSlots& slots;
  cubedock_stream* const stream;
  const std::uint64_t position = 0;

 private:
  std::unique_lock<std::mutex> lock_;
  TimelineRecorder* timeline_ = nullptr;
  DeviceStream* device_stream_ = nullptr;
};

class StreamState;

/// Work for the host once some commands have been issued to a stream that runs them.
using Sequel = std::function<void(StreamState&)>;

struct GraphState {
  std::shared_ptr<DeviceContext> device;
  std::set<std::shared_ptr<const void>> kernels;
  std::vector<Buffer> buffers;
  std::vector<Sequel> sequels;
  Block turn;  ///< Each replay writes it, so that no two run at once.
  std::vector<BlockAccess> accesses{{&turn, true}};
  Owned<cubedock_graph> graph;
  std::shared_ptr<const CommandList> list;  ///< In its place, where the plugin has no graphs.
};

/// The state behind a `Stream`. It has a `DeviceStream` on loan, or else records a graph. A guest
/// on a GPU is a recording that never ends, and whose commands go to someone else's stream.
class StreamState {
 public:
  enum class Mode : std::uint8_t { Run, Record };

  StreamState(std::shared_ptr<DeviceContext> device, Mode mode);
  /// Over someone else's stream.
  StreamState(std::shared_ptr<DeviceContext> device, void* native);
  /// See `guest_stream`.
  StreamState(std::shared_ptr<DeviceContext> device, void* native, GuestAllocator allocate);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  [[nodiscard]] DeviceContext& device() const { return *device_; }
  [[nodiscard]] const std::shared_ptr<DeviceContext>& shared_device() const { return device_; }
  [[nodiscard]] const Driver& driver() const { return device_->driver; }
  /// Throws, naming `operation`, on a stream that records.
  [[nodiscard]] DeviceStream& device_stream(std::string_view operation) const;
  /// Whether it records for a plugin that has no graphs, and so has no stream of the plugin's.
  [[nodiscard]] bool records_list() const {
    return device_stream_ == nullptr && !driver().graphs && !guest_allocator_;
  }
  /// Empty unless it is a guest.
  [[nodiscard]] const GuestAllocator& guest_allocator() const { return guest_allocator_; }

  [[nodiscard]] Buffer allocate(std::uint64_t size, Lifetime lifetime = Lifetime::Transient) const {
    if (guest_allocator_) [[unlikely]] {
      return guest_allocator_(DType::U8, {size}).buffer();
    }
    return device_->memory.allocate(size, stream_id_, lifetime);
  }
  /// Memory for one command's own use. The commands of a graph share theirs.
  [[nodiscard]] Buffer allocate_scratch(std::uint64_t size);

  /// No block of `accesses` is null.
  [[nodiscard]] Command begin(const CommandLabel& label, std::span<const BlockAccess> accesses);
  /// On a stream that records, has the graph keep a kernel or plan that the command launches.
  template <class Kernel>
  void keep_in_graph(const Command& /*held*/, const std::shared_ptr<Kernel>& kernel) {
    if (device_stream_ == nullptr) recording_->kernels.insert(kernel);
  }

  /// Calls it now, or on a stream that records, after each replay.
  void after_running(Sequel sequel);

  /// Either of these ends a recording, after which the stream refuses every command.
  [[nodiscard]] std::shared_ptr<GraphState> finish_recording();
  void abandon_recording() noexcept;

 private:
  struct Recording {
    std::set<std::shared_ptr<const void>> kernels;
    Owned<cubedock_stream> recorder;
    std::shared_ptr<CommandList> list;
    std::map<Block*, bool> written;
    std::vector<Buffer> buffers;
    Buffer scratch;
    std::vector<Sequel> sequels;
  };

  [[nodiscard]] Recording& recording();

  std::shared_ptr<DeviceContext> device_;
  CommandSlots slots_;
  DeviceStream* device_stream_ = nullptr;
  StreamId stream_id_ = 0;
  std::mutex recording_mutex_;
  std::unique_ptr<Recording> recording_;
  GuestAllocator guest_allocator_;
};

void replay(StreamState& stream, const GraphState& graph);

[[nodiscard]] Owned<cubedock_timestamp> create_timestamp(StreamState& stream);

}  // namespace cubedock::detail
