#include "execution/streams/stream_state.hpp"

#include "execution/foreign_memory.hpp"
#include "execution/streams/command_list.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/interrupt.hpp>

#include <chrono>
#include <thread>
#include <utility>

namespace cubedock::detail {
namespace {

/// Past the first of these, each command pauses for the device, though not for long, since it may
/// be a tiny one behind slow work. The second is below the 1024 or so launches that fill CUDA's
/// queue.
constexpr std::uint64_t many_commands_ahead = 512, max_commands_ahead = 768;
constexpr std::chrono::milliseconds longest_pause{100};

/// A plugin whose queue is full blocks where nothing can interrupt it, so the wait is made here.
void keep_pace(DeviceStream& device_stream) {
  InterruptScope::poll();
  const std::uint64_t end = device_stream.issued();
  const auto is_within = [&](std::uint64_t count) {
    return end <= count || device_stream.poll(end - count);
  };
  // To ask about a position puts a fence at the end. That is the one to wait for, a window later.
  if (is_within(many_commands_ahead / 2)) return;
  const auto deadline = std::chrono::steady_clock::now() + longest_pause;
  while (!is_within(many_commands_ahead) && std::chrono::steady_clock::now() < deadline) {
    InterruptScope::poll();
    std::this_thread::sleep_for(std::chrono::microseconds{50});
  }
  if (end > max_commands_ahead) device_stream.wait(end - max_commands_ahead);
}

Buffer share(Block* block) {
  block->references.fetch_add(1, std::memory_order_relaxed);
  return Access::make<Buffer>(block);
}

CommandSlots slots_of(const Driver& driver) {
  return {driver.table.copy, driver.transform ? driver.transform->transform : nullptr,
          driver.matmul ? driver.matmul->run : nullptr,
          driver.modules ? driver.modules->launch : nullptr};
}

}  // namespace

Command::Command(std::unique_lock<std::mutex> lock, const CommandSlots& own_slots,
                 DeviceStream& device_stream, const CommandLabel& label, TimelineRecorder* timeline)
    : slots(own_slots),
      stream(device_stream.handle()),
      position(device_stream.issued()),
      lock_(std::move(lock)),
      device_stream_(&device_stream) {
  if (label.name.empty()) return;
  device_stream.name_last_command(label.name);
  if (timeline != nullptr) [[unlikely]] {
    timeline->begin({&device_stream, position}, stream, label.name, label.detail);
    timeline_ = timeline;
  }
}

void Command::withdraw() {
  if (device_stream_ != nullptr) device_stream_->unname_last_command();
  if (TimelineRecorder* timeline = std::exchange(timeline_, nullptr))
    timeline->withdraw(device_stream_->id());
}

StreamState::StreamState(std::shared_ptr<DeviceContext> device, Mode mode)
    : device_(std::move(device)), slots_(slots_of(driver())) {
  if (mode == Mode::Run) {
    device_stream_ = &device_->streams.borrow();
    stream_id_ = device_stream_->id();
    return;
  }
  recording_ = std::make_unique<Recording>();
  if (records_list()) {
    slots_ = CommandList::slots();
    recording_->list = std::make_shared<CommandList>();
    return;
  }
  recording_->recorder = driver().create("record a graph", driver().table.destroy_stream,
                                         driver().graphs->create_recorder, driver().device());
}

StreamState::StreamState(std::shared_ptr<DeviceContext> device, void* native)
    : device_(std::move(device)),
      slots_(slots_of(driver())),
      device_stream_(&device_->streams.borrow_over(native)),
      stream_id_(device_stream_->id()) {}

StreamState::StreamState(std::shared_ptr<DeviceContext> device, void* native,
                         GuestAllocator allocate)
    : device_(std::move(device)),
      slots_(slots_of(driver())),
      guest_allocator_(std::move(allocate)) {
  if (!guest_allocator_) reject("a guest stream needs an allocator");
  const std::string api{driver().native_device().api};
  if (api == "host") {
    device_stream_ = &device_->streams.borrow();
    stream_id_ = device_stream_->id();
    return;
  }
  // With no fences, a command's memory objects and plan may be destroyed before it runs. Only these
  // are known to need neither once it has been issued.
  if (api != "cuda" && api != "hip") driver().fail_without("guest streams");
  recording_ = std::make_unique<Recording>();
  recording_->recorder = wrap_native_stream(driver(), native);
}

StreamState::~StreamState() {
  if (device_stream_ != nullptr) device_->streams.give_back(*device_stream_);
}

DeviceStream& StreamState::device_stream(std::string_view operation) const {
  if (device_stream_ == nullptr) {
    fail(ErrorCode::Unsupported, "{} cannot be {}", operation,
         guest_allocator_ ? "on a guest stream" : "recorded in a graph");
  }
  return *device_stream_;
}

Buffer StreamState::allocate_scratch(std::uint64_t size) {
  if (device_stream_ != nullptr || guest_allocator_) return allocate(size);
  const std::scoped_lock lock{recording_mutex_};
  Buffer& scratch = recording().scratch;
  if (scratch.size() < size) scratch = allocate(size);
  return scratch;
}

Command StreamState::begin(const CommandLabel& label, std::span<const BlockAccess> accesses) {
  check_not_forked();
  if (device_stream_ != nullptr) {
    if (!label.name.empty() && InterruptScope::is_active()) keep_pace(*device_stream_);
    TimelineRecorder* timeline = device_->timeline.get();
    if (timeline != nullptr) [[unlikely]] {
      timeline->collect_if_many();
    }
    return {device_->ordering.begin(*device_stream_, accesses), slots_, *device_stream_, label,
            timeline};
  }

  std::unique_lock lock{recording_mutex_};
  Recording& recorded = recording();
  for (const auto& [block, writes] : accesses) {
    if (guest_allocator_) {
      if (block->pool != nullptr || block->shared != nullptr)
        reject("a guest stream takes only guest tensors");
      continue;
    }
    const auto [entry, is_new] = recorded.written.try_emplace(block, writes);
    if (is_new) recorded.buffers.push_back(share(block));
    entry->second |= writes;
  }
  return {std::move(lock), slots_,
          recorded.list ? recorded.list->as_stream() : recorded.recorder.get()};
}

void StreamState::after_running(Sequel sequel) {
  if (device_stream_ != nullptr) return sequel(*this);
  if (guest_allocator_) {
    void* native = nullptr;
    driver().call("give a native stream", driver().native_handles->stream,
                  recording().recorder.get(), &native);
    StreamState ordinary{device_, native};
    return sequel(ordinary);
  }
  const std::scoped_lock lock{recording_mutex_};
  recording().sequels.push_back(std::move(sequel));
}

std::shared_ptr<GraphState> StreamState::finish_recording() {
  const std::scoped_lock lock{recording_mutex_};
  const std::unique_ptr<Recording> recorded = std::move(recording_);
  auto graph = std::make_shared<GraphState>();
  graph->device = device_;
  graph->list = std::move(recorded->list);
  if (!graph->list) {
    graph->graph = driver().create("record a graph", driver().graphs->destroy_graph,
                                   driver().graphs->finish_recording, recorded->recorder.get());
  }
  graph->kernels = std::move(recorded->kernels);
  graph->buffers = std::move(recorded->buffers);
  graph->sequels = std::move(recorded->sequels);
  for (const auto& [block, writes] : recorded->written) graph->accesses.push_back({block, writes});
  return graph;
}

void StreamState::abandon_recording() noexcept {
  const std::scoped_lock lock{recording_mutex_};
  recording_.reset();
}

StreamState::Recording& StreamState::recording() {
  if (!recording_) reject("this stream recorded a graph, and takes no more commands");
  return *recording_;
}

void replay(StreamState& stream, const GraphState& graph) {
  static_cast<void>(stream.device_stream("a replay"));
  stream.device().check_is(*graph.device, "the graph");
  const Driver& driver = stream.driver();
  if (const Command command = stream.begin({"graph"}, graph.accesses); graph.list) {
    graph.list->replay(driver, command.stream);
  } else {
    driver.call("replay a graph", driver.graphs->replay, command.stream, graph.graph.get());
  }
  for (const Sequel& sequel : graph.sequels) sequel(stream);
}

Owned<cubedock_timestamp> create_timestamp(StreamState& stream) {
  static_cast<void>(stream.device_stream("a timestamp"));
  stream.driver().require(stream.driver().timing, "timing");
  return create_timestamp(stream.driver(), stream.begin({}, {}).stream);
}

}  // namespace cubedock::detail
