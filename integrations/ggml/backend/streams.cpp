// What ggml calls a backend: a handle through which graphs run on a device.
#include "backend/interface.hpp"
#include "graph/order.hpp"

namespace cubedock::ggml {
namespace {

Accelerator& accelerator_behind(ggml_backend_t backend) {
  return *static_cast<Accelerator*>(backend->context);
}

ggml_backend_i backend_functions() {
  ggml_backend_i table{};
  table.get_name = [](ggml_backend_t backend) { return ggml_backend_dev_name(backend->device); };
  table.free = [](ggml_backend_t backend) { delete backend; };
  // It does wait. But without it, ggml would wait once for the graph and again for the download.
  table.get_tensor_async = [](ggml_backend_t, Node tensor, void* data, std::size_t offset,
                              std::size_t size) {
    ggml_backend_tensor_get(tensor, data, offset, size);
  };
  table.synchronize = [](ggml_backend_t backend) {
    Accelerator& accelerator = accelerator_behind(backend);
    insist(accelerator, [&] { accelerator.finish(); });
  };
  table.graph_compute = [](ggml_backend_t backend, ggml_cgraph* graph) {
    Accelerator& accelerator = accelerator_behind(backend);
    return attempt(accelerator, [&] { accelerator.compute(*graph); });
  };
#if GGML_BACKEND_API_VERSION < 3
  table.graph_optimize = [](ggml_backend_t, ggml_cgraph* graph) { gather_products(*graph); };
#else
  table.graph_optimize = [](ggml_backend_t, ggml_cgraph* graph,
                            ggml_backend_graph_optimize_params*) { gather_products(*graph); };
#endif
  return table;
}

}  // namespace

ggml_backend_t new_backend(ggml_backend_dev_t device) {
  static ggml_guid guid{'c', 'u', 'b', 'e', 'd', 'o', 'c', 'k', 0x5e, 0x91, 0x27, 0xc4, 0x0b, 0xd3};
  Accelerator* accelerator = accelerator_of(device);
  if (accelerator == nullptr) return nullptr;
  return new ggml_backend{&guid, backend_functions(), device, accelerator};
}

}  // namespace cubedock::ggml
