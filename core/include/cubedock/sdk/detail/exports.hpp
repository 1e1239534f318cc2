// The C tables over the classes of backend.hpp. Private to the SDK.
#pragma once

#include <cubedock/sdk/detail/handles.hpp>
#include <cubedock/sdk/detail/matmul_exports.hpp>
#include <cubedock/sdk/detail/modules_exports.hpp>
#include <cubedock/sdk/detail/operation_exports.hpp>

#include <array>
#include <memory>
#include <string_view>

namespace cubedock::sdk::detail {

inline constexpr cubedock_virtual_memory_extension virtual_memory_table{
    .struct_size = sizeof(cubedock_virtual_memory_extension),
    .granule_size = [](auto* device) { return as<OpenDevice>(device).extensions.granule_size; },
    .max_range_size = [](auto* device) { return as<OpenDevice>(device).extensions.max_range_size; },
    .reserve =
        [](auto* device, auto size, auto** range, auto* error) {
          return guarded(error, [&] { give(as<OpenDevice>(device).device->reserve(size), range); });
        },
    .commit =
        [](auto* range, auto offset, auto size, auto* error) {
          return guarded(error, [&] { as<Memory>(range).commit(offset, size); });
        },
    .decommit =
        [](auto* range, auto offset, auto size, auto* error) {
          return guarded(error, [&] { as<Memory>(range).decommit(offset, size); });
        },
    .host_pointer = [](auto* range) { return as<Memory>(range).host_pointer(); },
};

inline Strided from_abi(const cubedock_strided& side) {
  return {from_abi(side.address), static_cast<DType>(side.dtype), std::to_array(side.strides)};
}

inline constexpr cubedock_transform_extension transform_table{
    .struct_size = sizeof(cubedock_transform_extension),
    .transform =
        [](auto* stream, const cubedock_transform* given, auto* error) {
          return guarded(error, [&] {
            const cubedock_transform t = current(given);
            as<Stream>(stream).transform({t.rank, std::to_array(t.shape), from_abi(t.destination),
                                          from_abi(t.source), t.fill_bits});
          });
        },
};

inline constexpr cubedock_timing_extension timing_table{
    .struct_size = sizeof(cubedock_timing_extension),
    .create_timestamp =
        [](auto* stream, auto** timestamp, auto* error) {
          return guarded(error, [&] { give(as<Stream>(stream).create_timestamp(), timestamp); });
        },
    .destroy_timestamp = destroy<cubedock_timestamp>,
    .seconds_between =
        [](auto* start, auto* end, auto* seconds, auto* error) {
          return guarded(
              error, [&] { *seconds = as<Timestamp>(end).seconds_since(as<Timestamp>(start)); });
        },
};

inline constexpr cubedock_graphs_extension graphs_table{
    .struct_size = sizeof(cubedock_graphs_extension),
    .create_recorder =
        [](auto* device, auto** recorder, auto* error) {
          return guarded(error,
                         [&] { give(as<OpenDevice>(device).device->create_recorder(), recorder); });
        },
    .finish_recording =
        [](auto* recorder, auto** graph, auto* error) {
          return guarded(error, [&] { give(as<Stream>(recorder).finish_recording(), graph); });
        },
    .replay =
        [](auto* stream, auto* graph, auto* error) {
          return guarded(error, [&] { as<Stream>(stream).replay(as<Graph>(graph)); });
        },
    .destroy_graph = destroy<cubedock_graph>,
};

inline constexpr cubedock_peer_copies_extension peer_copies_table{
    .struct_size = sizeof(cubedock_peer_copies_extension),
    .connect =
        [](auto* device, auto* peer, auto* connected, auto* error) {
          return guarded(error, [&] {
            Device& other = *as<OpenDevice>(peer).device;
            *connected = as<OpenDevice>(device).device->connect(other) ? 1 : 0;
          });
        },
    .copy =
        [](auto* stream, auto destination, auto* peer, auto source, auto size, auto* error) {
          return guarded(error, [&] {
            as<Stream>(stream).copy_from_peer(from_abi(destination), *as<OpenDevice>(peer).device,
                                              from_abi(source), size);
          });
        },
};

inline constexpr cubedock_native_handles_extension native_handles_table{
    .struct_size = sizeof(cubedock_native_handles_extension),
    .device = [](auto* device) -> const cubedock_native_device* {
      return &as<OpenDevice>(device).native;
    },
    .memory_address = [](auto* memory) { return as<Memory>(memory).native_address(); },
    .memory_object = [](auto* memory) { return as<Memory>(memory).native_object(); },
    .stream =
        [](auto* stream, auto** native, auto* error) {
          return guarded(error, [&] { *native = as<Stream>(stream).native_handle(); });
        },
    .wrap_memory =
        [](auto* device, auto address, auto object, auto size, auto** memory, auto* error) {
          return guarded(error, [&] {
            give(as<OpenDevice>(device).device->wrap_memory(address, object, size), memory);
          });
        },
    .wrap_stream =
        [](auto* device, auto* native, auto** stream, auto* error) {
          return guarded(error,
                         [&] { give(as<OpenDevice>(device).device->wrap_stream(native), stream); });
        },
};

inline const void* find_extension(cubedock_device* device, const char* text) noexcept {
  const std::string_view name = text;
  const OpenDevice& open = as<OpenDevice>(device);
  if (name == CUBEDOCK_EXTENSION_MATMUL && !open.kernels.empty()) return &matmul_table;
  if (name == CUBEDOCK_EXTENSION_TRANSFORM && open.extensions.transform) return &transform_table;
  if (name == CUBEDOCK_EXTENSION_TIMING && open.extensions.timing) return &timing_table;
  if (name == CUBEDOCK_EXTENSION_GRAPHS && open.extensions.graphs) return &graphs_table;
  if (name == CUBEDOCK_EXTENSION_MODULES && open.loader) return &modules_table;
  if (name == CUBEDOCK_EXTENSION_KERNEL_TARGET && !open.target.target.empty()) {
    return &open.exported_target;
  }
  if (name == CUBEDOCK_EXTENSION_NATIVE_HANDLES && !open.extensions.native.api.empty()) {
    return &native_handles_table;
  }
  if (name == CUBEDOCK_EXTENSION_PEER_COPIES && open.extensions.peer_copies) {
    return &peer_copies_table;
  }
  if (name == CUBEDOCK_EXTENSION_VIRTUAL_MEMORY && open.extensions.granule_size != 0) {
    return &virtual_memory_table;
  }
  const auto operation = open.operations.find(name);
  return operation != open.operations.end() ? &operation->second.table : nullptr;
}

struct PluginDescription {
  const char* name = "";
  const char* version = "";
  std::int64_t priority = 0;
};

template <class BackendType>
constexpr cubedock_plugin plugin_table(PluginDescription description) {
  return {
      .struct_size = sizeof(cubedock_plugin),
      .abi_major = CUBEDOCK_ABI_MAJOR,
      .abi_minor = CUBEDOCK_ABI_MINOR,
      .name = description.name,
      .version = description.version,
      .priority = description.priority,
      .start =
          [](auto* host, auto* options, auto count, auto** backend, auto* error) {
            return guarded(error, [&] {
              auto started = std::make_unique<BackendType>(Host{host}, from_abi(options, count));
              give(std::make_unique<StartedBackend>(std::move(started)), backend);
            });
          },
      .stop = destroy<cubedock_backend>,
      .device_info = [](auto* backend, auto index) -> const cubedock_device_info* {
        const auto& devices = as<StartedBackend>(backend).exported;
        return index < devices.size() ? &devices[index] : nullptr;
      },
      .open_device =
          [](auto* backend, auto index, auto** device, auto* error) {
            return guarded(error, [&] {
              auto opened = as<StartedBackend>(backend).backend->open(index);
              give(std::make_unique<OpenDevice>(std::move(opened), operation_table), device);
            });
          },
      .close_device = destroy<cubedock_device>,
      .allocate =
          [](auto* device, auto kind, auto size, auto** memory, auto** host, auto* error) {
            return guarded(error, [&] {
              auto allocated = as<OpenDevice>(device).device->allocate(MemoryKind{kind}, size);
              *host = allocated->host_pointer();
              give(std::move(allocated), memory);
            });
          },
      .deallocate = [](auto*, auto* memory) { destroy(memory); },
      .create_stream =
          [](auto* device, auto** stream, auto* error) {
            return guarded(error,
                           [&] { give(as<OpenDevice>(device).device->create_stream(), stream); });
          },
      .destroy_stream = destroy<cubedock_stream>,
      .copy =
          [](auto* stream, auto destination, auto source, auto size, auto* error) {
            return guarded(error, [&] {
              as<Stream>(stream).copy(from_abi(destination), from_abi(source), size);
            });
          },
      .create_fence =
          [](auto* stream, auto** fence, auto* error) {
            return guarded(error, [&] { give(as<Stream>(stream).create_fence(), fence); });
          },
      .destroy_fence = destroy<cubedock_fence>,
      .query_fence =
          [](auto* fence, auto* reached, auto* error) {
            return guarded(error, [&] { *reached = as<Fence>(fence).reached() ? 1 : 0; });
          },
      .wait_for_fence =
          [](auto* fence, auto* error) { return guarded(error, [&] { as<Fence>(fence).wait(); }); },
      .stream_wait =
          [](auto* stream, auto* fence, auto* error) {
            return guarded(error, [&] { as<Stream>(stream).wait(as<Fence>(fence)); });
          },
      .extension = find_extension,
  };
}

}  // namespace cubedock::sdk::detail
