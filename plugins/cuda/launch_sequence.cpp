#include "launch_sequence.hpp"

#include <algorithm>

namespace cubedock::gpu {
namespace {

/// By then the launches that a graph would have saved have cost about as much as making it.
constexpr unsigned runs_before_recording = 8;
constexpr std::size_t max_streams = 16;

void launch_each(Stream& stream, std::span<LaunchSequence::Step> steps) {
  for (auto& [function, shape, argument] : steps) stream.launch_with(function, shape, &argument);
}

/// By a recorder, or by the owner of a wrapped stream.
bool is_captured(const Stream& stream) {
  CUstreamCaptureStatus status{};
  stream.device().context().driver.get_capture_status(stream.handle(), &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

void LaunchSequence::run(Stream& stream, std::span<Step> steps) {
  const Context::Scope scope{stream.device().context()};
  Recording* const recording = recording_for(stream, steps);
  recording != nullptr ? recording->replay(stream, steps) : launch_each(stream, steps);
}

LaunchSequence::Recording* LaunchSequence::recording_for(const Stream& stream,
                                                         std::span<Step> steps) {
  if (steps.size() == 1 || is_captured(stream)) return nullptr;
  const std::scoped_lock lock{mutex_};
  if (histories_.size() == max_streams && !histories_.contains(&stream)) return nullptr;
  auto& [runs, recording] = histories_[&stream];
  if (!recording && ++runs > runs_before_recording) {
    Recorder recorder{stream.device()};
    launch_each(recorder, steps);
    recording = std::make_unique<Recording>(recorder, steps);
  }
  return recording.get();
}

LaunchSequence::Recording::Recording(Recorder& recorder, std::span<const Step> steps)
    : graph_(recorder.end_capture()), executable_(instantiate(graph_)), nodes_(steps.size()) {
  const Driver& driver = graph_.context().driver;
  std::size_t count = steps.size();
  std::vector<CUgraphNode> handles(count);
  driver.get_nodes(graph_.get(), handles.data(), &count);
  for (CUgraphNode handle : handles) {
    Node node{handle};
    driver.get_kernel_node(handle, &node.parameters);
    nodes_.at(std::ranges::find(steps, node.parameters.func, &Step::function) - steps.begin()) =
        node;
  }
}

void LaunchSequence::Recording::replay(const Stream& stream, std::span<Step> steps) {
  const Driver& driver = graph_.context().driver;
  // Replays that are already queued keep the arguments that they had.
  for (std::size_t index = 0; index < steps.size(); ++index) {
    auto& [handle, parameters] = nodes_[index];
    parameters.kernelParams = &steps[index].argument;
    driver.set_kernel_node(executable_.get(), handle, &parameters);
  }
  driver.launch_graph(executable_.get(), stream.handle());
}

}  // namespace cubedock::gpu
