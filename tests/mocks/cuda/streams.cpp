// Streams, events, copies and graphs.
#include "cuda/entry.hpp"

using namespace cubedock::mock;

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return in_context([&](Machine& m) { give(stream, m.objects.create<Stream>(current_device())); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return releasing([&](Machine& m) { m.objects.destroy<Stream>(stream); });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return in_context([&](Machine& m) { *context = context_of(m.stream(stream).device); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return in_context([&](Machine& m) { m.wait(m.stream(stream), m.objects.get<Event>(event)); });
}

CUresult cuMemcpyAsync(CUdeviceptr destination, CUdeviceptr source, std::size_t size,
                       CUstream stream) {
  return in_context(
      [&](Machine& m) { m.copy(m.stream(stream), destination, source, size, false); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr destination, CUcontext to, CUdeviceptr source,
                           CUcontext from, std::size_t size, CUstream stream) {
  return in_context([&](Machine& m) {
    require(m.memory.region_at(destination).physical->device == device_of(to) &&
                m.memory.region_at(source).physical->device == device_of(from),
            "each side is of the context that is named");
    m.copy(m.stream(stream), destination, source, size, true);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr destination, unsigned char value, std::size_t size,
                         CUstream stream) {
  return in_context([&](Machine& m) { m.fill(m.stream(stream), destination, value, size); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return in_context([&](Machine& m) {
    auto& created = m.objects.create<Event>(current_device());
    created.has_timing = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    give(event, created);
  });
}

CUresult cuEventDestroy(CUevent event) {
  return releasing([&](Machine& m) { m.objects.destroy<Event>(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&](Machine& m) { m.record(m.objects.get<Event>(event), m.stream(stream)); });
}

CUresult cuEventQuery(CUevent event) {
  return in_context([&](Machine& m) { m.query(m.objects.get<Event>(event)); });
}

CUresult cuEventSynchronize(CUevent event) {
  return in_context([&](Machine& m) { m.synchronize(m.objects.get<Event>(event)); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context([&](Machine& m) {
    *milliseconds = m.milliseconds_between(m.objects.get<Event>(start), m.objects.get<Event>(end));
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return in_context([&](Machine& m) { m.begin_capture(m.objects.get<Stream>(stream)); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return in_context([&](Machine& m) {
    *status =
        m.stream(stream).captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return releasing([&](Machine& m) { give(graph, m.end_capture(m.stream(stream))); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return releasing([&](Machine& m) { m.objects.destroy<Graph>(graph); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return in_context(
      [&](Machine& m) { give(executable, m.instantiate(m.objects.get<Graph>(graph))); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return releasing([&](Machine& m) { m.objects.destroy<Executable>(executable); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return in_context(
      [&](Machine& m) { m.replay(m.stream(stream), m.objects.get<Executable>(executable)); });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* handles, std::size_t* count) {
  return in_context([&](Machine& m) {
    const std::vector<Node>& nodes = m.objects.get<Graph>(graph).nodes;
    *count = std::min(*count, nodes.size());
    // No order is promised, so this is not that of the capture.
    for (std::size_t index = 0; index < *count; ++index) {
      handles[index] = std::bit_cast<CUgraphNode>(&nodes[nodes.size() - 1 - index]);
    }
  });
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* parameters) {
  return in_context([&](Machine&) {
    *parameters = {};
    parameters->func = std::bit_cast<CUfunction>(std::bit_cast<const Node*>(node)->function);
    require(parameters->func != nullptr, "the node is a kernel's");
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode original,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return in_context([&](Machine& m) {
    auto& executable = m.objects.get<Executable>(handle);
    const std::size_t index = std::bit_cast<const Node*>(original) - executable.originals;
    require(index < executable.nodes.size(), "the node is of the executable's graph");
    Node& node = executable.nodes[index];
    require(node.function == &m.objects.get<Function>(parameters->func),
            "the node keeps its kernel");
    node.launch.arguments = copy_arguments(node.function->kernel, parameters->kernelParams);
  });
}
