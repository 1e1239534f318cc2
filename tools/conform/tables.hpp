// The tables of plugin.h, with a `Slot` for each function.
#pragma once

#include "slot.hpp"

#include <cubedock/plugin_operation.h>

namespace cubedock::conform {

template <class Table>
struct Slots {
  Table table;  ///< In today's form. All zero for an extension that the device lacks.
  Trail* trail;

  [[nodiscard]] bool present() const { return table.struct_size != 0; }
};

#define CUBEDOCK_SLOT(name) const Slot<decltype(table.name)> name = {#name, table.name, trail}

struct PluginSlots : Slots<cubedock_plugin> {
  CUBEDOCK_SLOT(start);
  CUBEDOCK_SLOT(stop);
  CUBEDOCK_SLOT(device_info);
  CUBEDOCK_SLOT(open_device);
  CUBEDOCK_SLOT(close_device);
  CUBEDOCK_SLOT(allocate);
  CUBEDOCK_SLOT(deallocate);
  CUBEDOCK_SLOT(create_stream);
  CUBEDOCK_SLOT(destroy_stream);
  CUBEDOCK_SLOT(copy);
  CUBEDOCK_SLOT(create_fence);
  CUBEDOCK_SLOT(destroy_fence);
  CUBEDOCK_SLOT(query_fence);
  CUBEDOCK_SLOT(wait_for_fence);
  CUBEDOCK_SLOT(stream_wait);
  CUBEDOCK_SLOT(extension);
};

struct VirtualMemorySlots : Slots<cubedock_virtual_memory_extension> {
  CUBEDOCK_SLOT(granule_size);
  CUBEDOCK_SLOT(max_range_size);
  CUBEDOCK_SLOT(reserve);
  CUBEDOCK_SLOT(commit);
  CUBEDOCK_SLOT(decommit);
  CUBEDOCK_SLOT(host_pointer);
};

struct TransformSlots : Slots<cubedock_transform_extension> {
  CUBEDOCK_SLOT(transform);
};

struct TimingSlots : Slots<cubedock_timing_extension> {
  CUBEDOCK_SLOT(create_timestamp);
  CUBEDOCK_SLOT(destroy_timestamp);
  CUBEDOCK_SLOT(seconds_between);
};

struct GraphsSlots : Slots<cubedock_graphs_extension> {
  CUBEDOCK_SLOT(create_recorder);
  CUBEDOCK_SLOT(finish_recording);
  CUBEDOCK_SLOT(replay);
  CUBEDOCK_SLOT(destroy_graph);
};

struct PeerCopiesSlots : Slots<cubedock_peer_copies_extension> {
  CUBEDOCK_SLOT(connect);
  CUBEDOCK_SLOT(copy);
};

struct MatmulSlots : Slots<cubedock_matmul_extension> {
  CUBEDOCK_SLOT(kernel);
  CUBEDOCK_SLOT(variants);
  CUBEDOCK_SLOT(create_plan);
  CUBEDOCK_SLOT(destroy_plan);
  CUBEDOCK_SLOT(run);
};

struct OperationSlots : Slots<cubedock_operation_extension> {
  CUBEDOCK_SLOT(kernel);
  CUBEDOCK_SLOT(variants);
  CUBEDOCK_SLOT(create_plan);
  CUBEDOCK_SLOT(destroy_plan);
  CUBEDOCK_SLOT(run);
};

struct ModulesSlots : Slots<cubedock_modules_extension> {
  CUBEDOCK_SLOT(format);
  CUBEDOCK_SLOT(compile);
  CUBEDOCK_SLOT(load);
  CUBEDOCK_SLOT(unload);
  CUBEDOCK_SLOT(create_kernel);
  CUBEDOCK_SLOT(destroy_kernel);
  CUBEDOCK_SLOT(launch);
};

struct KernelTargetSlots : Slots<cubedock_kernel_target_extension> {};

struct NativeHandlesSlots : Slots<cubedock_native_handles_extension> {
  CUBEDOCK_SLOT(device);
  CUBEDOCK_SLOT(memory_address);
  CUBEDOCK_SLOT(memory_object);
  CUBEDOCK_SLOT(stream);
  CUBEDOCK_SLOT(wrap_memory);
  CUBEDOCK_SLOT(wrap_stream);
};

#undef CUBEDOCK_SLOT

}  // namespace cubedock::conform
