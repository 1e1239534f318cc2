// ggml's buffer type for a device, and its buffers.
#include "backend/interface.hpp"
#include "backend/memory.hpp"

namespace cubedock::ggml {
namespace {

template <class Work>
void with_memory(ggml_backend_buffer_t buffer, const Work& work) {
  Memory& memory = *static_cast<Memory*>(buffer->context);
  insist(memory.accelerator, [&] { work(memory); });
}

bool copy_tensor(ggml_backend_buffer_t buffer, Node source, ggml_tensor* destination) {
  // Weights go by way of the host, where they are repacked.
  const bool is_weights = ggml_is_quantized(source->type) && source->view_src == nullptr;
  if (root_of(source)->buffer->buft != buffer->buft || is_weights) return false;
  with_memory(buffer, [&](Memory& memory) {
    const std::size_t size = ggml_nbytes(source);
    memory.accelerator.stream().copy(memory.bytes(destination, 0, size),
                                     Memory::of(source).bytes(source, 0, size));
  });
  return true;
}

ggml_backend_buffer_i buffer_functions() {
  using Handle = ggml_backend_buffer_t;
  ggml_backend_buffer_i table{};
  table.free_buffer = [](Handle buffer) {
    with_memory(buffer, [](Memory& memory) {
      const std::unique_ptr<Memory> owned{&memory};
      owned->accelerator.forget_graphs();
    });
  };
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  table.get_base = [](Handle) { return reinterpret_cast<void*>(Memory::base); };
  table.memset_tensor = [](Handle buffer, ggml_tensor* tensor, std::uint8_t value,
                           std::size_t offset, std::size_t size) {
    with_memory(buffer, [&](Memory& memory) {
      memory.accelerator.stream().fill(memory.bytes(tensor, offset, size), value);
    });
  };
  table.set_tensor = [](Handle buffer, ggml_tensor* tensor, const void* data, std::size_t offset,
                        std::size_t size) {
    with_memory(buffer, [&](Memory& memory) {
      memory.write(tensor, offset, {static_cast<const std::byte*>(data), size});
    });
  };
  table.get_tensor = [](Handle buffer, Node tensor, void* data, std::size_t offset,
                        std::size_t size) {
    with_memory(buffer, [&](Memory& memory) {
      memory.read(tensor, offset, {static_cast<std::byte*>(data), size});
    });
  };
  table.cpy_tensor = copy_tensor;
  table.clear = [](Handle buffer, std::uint8_t value) {
    with_memory(buffer, [&](Memory& memory) { memory.clear(value); });
  };
  return table;
}

ggml_backend_buffer_t allocate_buffer(ggml_backend_buffer_type_t type, std::size_t size) {
  Accelerator* accelerator = accelerator_of(type->device);
  std::unique_ptr<Memory> memory;
  const auto allocate = [&] { memory = std::make_unique<Memory>(*accelerator, size); };
  if (accelerator == nullptr || attempt(*accelerator, allocate) != GGML_STATUS_SUCCESS)
    return nullptr;
  return ggml_backend_buffer_init(type, buffer_functions(), memory.release(), size);
}

}  // namespace

ggml_backend_buffer_type buffer_type_for(ggml_backend_dev_t device) {
  using Handle = ggml_backend_buffer_type_t;
  ggml_backend_buffer_type_i table{};
  table.get_name = [](Handle type) { return ggml_backend_dev_name(type->device); };
  table.alloc_buffer = allocate_buffer;
  table.get_alignment = [](Handle) { return Memory::alignment; };
  table.get_max_size = [](Handle type) -> std::size_t {
    const Accelerator* accelerator = accelerator_of(type->device);
    const std::size_t limit =
        accelerator != nullptr ? accelerator->device.info().max_allocation_size : 0;
    return limit != 0 ? limit : SIZE_MAX;
  };
  table.get_alloc_size = [](Handle type, Node tensor) -> std::size_t {
    const Accelerator* accelerator = accelerator_of(type->device);
    return accelerator != nullptr ? Memory::size_for(accelerator->device, tensor)
                                  : ggml_nbytes(tensor);
  };
  return {table, device, nullptr};
}

}  // namespace cubedock::ggml
