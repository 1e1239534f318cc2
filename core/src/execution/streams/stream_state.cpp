#include "execution/streams/stream_state.hpp"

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
void keep_pace(Queue& queue) {
  InterruptScope::poll();
  const std::uint64_t end = queue.issued();
  const auto is_within = [&](std::uint64_t count) {
    return end <= count || queue.poll(end - count);
  };
  // To ask about a position puts a fence at the end. That is the one to wait for, a window later.
  if (is_within(many_commands_ahead / 2)) return;
  const auto deadline = std::chrono::steady_clock::now() + longest_pause;
  while (!is_within(many_commands_ahead) && std::chrono::steady_clock::now() < deadline) {
    InterruptScope::poll();
    std::this_thread::sleep_for(std::chrono::microseconds{50});
  }
  if (end > max_commands_ahead) queue.wait(end - max_commands_ahead);
}

Buffer share(Block* block) {
  block->references.fetch_add(1, std::memory_order_relaxed);
  return Access::make<Buffer>(block);
}

}  // namespace

Command::Command(std::unique_lock<std::mutex> lock, Queue& queue, const CommandLabel& label,
                 Tracer* tracer)
    : stream(queue.stream()), position(queue.issued()), lock_(std::move(lock)), queue_(&queue) {
  if (label.name.empty()) return;
  queue.name_last_command(label.name);
  if (tracer != nullptr) [[unlikely]] {
    tracer->begin({&queue, position}, stream, label.name, label.detail);
    tracer_ = tracer;
  }
}

void Command::withdraw() {
  if (queue_ != nullptr) queue_->unname_last_command();
  if (Tracer* tracer = std::exchange(tracer_, nullptr)) tracer->withdraw(queue_->lane());
}

StreamState::StreamState(std::shared_ptr<DeviceContext> device, Mode mode)
    : device_(std::move(device)) {
  if (mode == Mode::Run) {
    queue_ = &device_->queues.borrow();
    lane_ = queue_->lane();
    return;
  }
  const auto& graphs = driver().require(driver().graphs, "graphs");
  recording_ = std::make_unique<Recording>();
  recording_->recorder = driver().create("record a graph", driver().table.destroy_stream,
                                         graphs.create_recorder, driver().device());
}

StreamState::StreamState(std::shared_ptr<DeviceContext> device, void* native)
    : device_(std::move(device)),
      queue_(&device_->queues.borrow_over(native)),
      lane_(queue_->lane()) {}

StreamState::~StreamState() {
  if (queue_ != nullptr) device_->queues.give_back(*queue_);
}

Queue& StreamState::queue(std::string_view operation) const {
  if (queue_ == nullptr) {
    fail(ErrorCode::Unsupported, "{} cannot be recorded in a graph", operation);
  }
  return *queue_;
}

Buffer StreamState::allocate_scratch(std::uint64_t size) {
  if (queue_ != nullptr) return allocate(size);
  const std::scoped_lock lock{recording_mutex_};
  Buffer& scratch = recording().scratch;
  if (scratch.size() < size) scratch = allocate(size);
  return scratch;
}

Command StreamState::begin(const CommandLabel& label, std::span<const BlockAccess> accesses) {
  check_not_forked();
  if (queue_ != nullptr) {
    if (!label.name.empty() && InterruptScope::is_active()) keep_pace(*queue_);
    Tracer* tracer = device_->tracer.get();
    if (tracer != nullptr) [[unlikely]] {
      tracer->collect_if_many();
    }
    return {device_->ordering.begin(*queue_, accesses), *queue_, label, tracer};
  }

  std::unique_lock lock{recording_mutex_};
  Recording& recorded = recording();
  for (const auto& [block, writes] : accesses) {
    const auto [entry, is_new] = recorded.written.try_emplace(block, writes);
    if (is_new) recorded.buffers.push_back(share(block));
    entry->second |= writes;
  }
  return {std::move(lock), recorded.recorder.get()};
}

std::shared_ptr<GraphState> StreamState::finish_recording() {
  const std::scoped_lock lock{recording_mutex_};
  const std::unique_ptr<Recording> recorded = std::move(recording_);
  auto graph = std::make_shared<GraphState>();
  graph->device = device_;
  graph->graph = driver().create("record a graph", driver().graphs->destroy_graph,
                                 driver().graphs->finish_recording, recorded->recorder.get());
  graph->kernels = std::move(recorded->kernels);
  graph->buffers = std::move(recorded->buffers);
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
  static_cast<void>(stream.queue("a replay"));
  stream.device().check_is(*graph.device, "the graph");
  const Command command = stream.begin({"graph"}, graph.accesses);
  stream.driver().call("replay a graph", stream.driver().graphs->replay, command.stream,
                       graph.graph.get());
}

Owned<cubedock_timestamp> create_timestamp(StreamState& stream) {
  static_cast<void>(stream.queue("a timestamp"));
  stream.driver().require(stream.driver().timing, "timing");
  return create_timestamp(stream.driver(), stream.begin({}, {}).stream);
}

}  // namespace cubedock::detail
