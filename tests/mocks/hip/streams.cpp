// Streams, events, copies and graphs.
#include "hip/entry.hpp"

using namespace cubedock::mock;

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
  return on_device([&](Machine& m) { give(stream, m.objects.create<Stream>(current_device())); });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return at_any_time([&](Machine& m) { m.objects.destroy<Stream>(stream); });
}

int hipGetStreamDeviceId(hipStream_t stream) {
  int device = -1;
  static_cast<void>(status_of([&](Machine& m) { device = m.stream(stream).device; }));
  return device;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned) {
  return on_device([&](Machine& m) { m.wait(m.stream(stream), m.objects.get<Event>(event)); });
}

hipError_t hipMemcpyAsync(void* destination, const void* source, std::size_t size, hipMemcpyKind,
                          hipStream_t stream) {
  return on_device([&](Machine& m) {
    m.copy(m.stream(stream), address_of(destination), address_of(source), size, true);
  });
}

hipError_t hipMemcpyPeerAsync(void* destination, int, const void* source, int, std::size_t size,
                              hipStream_t stream) {
  return hipMemcpyAsync(destination, source, size, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemsetAsync(void* destination, int value, std::size_t size, hipStream_t stream) {
  return on_device(
      [&](Machine& m) { m.fill(m.stream(stream), address_of(destination), value, size); });
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return on_device([&](Machine& m) {
    auto& created = m.objects.create<Event>(current_device());
    created.has_timing = (flags & hipEventDisableTiming) == 0;
    give(event, created);
  });
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return at_any_time([&](Machine& m) { m.objects.destroy<Event>(event); });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return on_device([&](Machine& m) { m.record(m.objects.get<Event>(event), m.stream(stream)); });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return on_device([&](Machine& m) { m.query(m.objects.get<Event>(event)); });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return on_device([&](Machine& m) { m.synchronize(m.objects.get<Event>(event)); });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return on_device([&](Machine& m) {
    *milliseconds = m.milliseconds_between(m.objects.get<Event>(start), m.objects.get<Event>(end));
  });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
  return on_device([&](Machine& m) { m.begin_capture(m.objects.get<Stream>(stream)); });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return at_any_time([&](Machine& m) { give(graph, m.end_capture(m.stream(stream))); });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return at_any_time([&](Machine& m) { m.objects.destroy<Graph>(graph); });
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long) {
  return on_device(
      [&](Machine& m) { give(executable, m.instantiate(m.objects.get<Graph>(graph))); });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  return at_any_time([&](Machine& m) { m.objects.destroy<Executable>(executable); });
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  return on_device(
      [&](Machine& m) { m.replay(m.stream(stream), m.objects.get<Executable>(executable)); });
}
