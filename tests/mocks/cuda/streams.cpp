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
  return in_context([&](Machine& m) { unsafely(m).query(m.objects.get<Event>(event)); });
}

CUresult cuEventSynchronize(CUevent event) {
  return in_context([&](Machine& m) { unsafely(m).synchronize(m.objects.get<Event>(event)); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context([&](Machine& m) {
    *milliseconds = m.milliseconds_between(m.objects.get<Event>(start), m.objects.get<Event>(end));
  });
}

CUresult cuCtxSynchronize() {
  return in_context([&](Machine& m) { unsafely(m).run_all(); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return in_context([&](Machine& m) {
    m.begin_capture(m.objects.get<Stream>(stream), mode == CU_STREAM_CAPTURE_MODE_RELAXED);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

// Until the capture ends, the stream's handle stands for its graph.
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode**, const CUgraphEdgeData**,
                                std::size_t*) {
  const CUresult result = cuStreamIsCapturing(stream, status);
  if (result != CUDA_SUCCESS || *status == CU_STREAM_CAPTURE_STATUS_NONE) return result;
  return in_context([&](Machine& m) {
    *id = m.stream(stream).capture_id;
    give(graph, m.stream(stream));
  });
}

CUresult cuUserObjectCreate(CUuserObject* handle, void* pointer, CUhostFn destroy, unsigned count,
                            unsigned flags) {
  return in_context([&](Machine& m) {
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "a user object has the one flag");
    require(count == 1, "the mock's user objects have one reference", Status::NotSupported);
    auto& object = m.objects.create<UserObject>(current_device());
    object.reference = {pointer, destroy};
    give(handle, object);
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned, unsigned flags) {
  return in_context([&](Machine& m) {
    require(flags == CU_GRAPH_USER_OBJECT_MOVE, "the reference moves", Status::NotSupported);
    auto& captured = m.objects.get<Stream>(graph).captured;
    require(captured.has_value(), "the graph is being captured", Status::NotSupported);
    captured->push_back({[kept = m.objects.get<UserObject>(object).reference] {}});
    m.objects.destroy<UserObject>(object);
  });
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
