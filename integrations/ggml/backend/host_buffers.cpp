// ggml's buffers of pinned host memory. llama.cpp keeps a graph's inputs and its logits in them.
#include "backend/interface.hpp"

namespace cubedock::ggml {
namespace {

void free_host_buffer(ggml_backend_buffer_t buffer) {
  Accelerator& accelerator = *accelerator_of(buffer->buft->device);
  insist(accelerator, [&] {
    std::erase_if(accelerator.pinned, [&](const PinnedMemory& memory) {
      return memory.bytes().data() == buffer->context;
    });
  });
}

/// It is one of the CPU backend's in all but its memory. Where none can be pinned, any will do.
ggml_backend_buffer_t allocate_host_buffer(ggml_backend_buffer_type_t type, std::size_t size) {
  Accelerator* accelerator = accelerator_of(type->device);
  void* start = nullptr;
  const auto pin = [&] {
    start = accelerator->pinned.emplace_back(accelerator->device, size).bytes().data();
  };
  if (accelerator == nullptr || attempt(*accelerator, pin) != GGML_STATUS_SUCCESS)
    return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
  ggml_backend_buffer_t buffer = ggml_backend_cpu_buffer_from_ptr(start, size);
  buffer->buft = type;
  buffer->iface.free_buffer = free_host_buffer;
  return buffer;
}

}  // namespace

ggml_backend_buffer_type host_buffer_type_for(ggml_backend_dev_t device) {
  ggml_backend_buffer_type_i table = ggml_backend_cpu_buffer_type()->iface;
  table.get_name = [](ggml_backend_buffer_type_t) { return "CUBEDOCK_Host"; };
  table.alloc_buffer = allocate_host_buffer;
  return {table, device, nullptr};
}

}  // namespace cubedock::ggml
