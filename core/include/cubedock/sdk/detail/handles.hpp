// The objects behind the ABI's opaque handles. Private to the SDK.
#pragma once

#include <cubedock/sdk/backend.hpp>
#include <cubedock/sdk/detail/abi.hpp>
#include <cubedock/sdk/detail/kernel_list.hpp>
#include <cubedock/sdk/modules.hpp>
#include <cubedock/sdk/operation.hpp>

#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace cubedock::sdk::detail {

/// A backend, with its device list in the ABI's form.
struct StartedBackend : Object {
  explicit StartedBackend(std::unique_ptr<Backend> started)
      : backend(std::move(started)), devices(backend->devices()) {
    for (const DeviceInfo& info : devices) {
      const auto [x, y, z] = info.max_cube_count;
      exported.push_back({sizeof(cubedock_device_info),
                          info.name.c_str(),
                          info.driver.c_str(),
                          static_cast<std::uint32_t>(info.kind),
                          info.plane_size,
                          info.memory_size,
                          info.max_allocation_size,
                          info.alignment,
                          info.cache_size,
                          info.multiprocessor_count,
                          {x, y, z},
                          info.max_units_per_cube,
                          info.max_shared_memory_size,
                          {info.max_cube_size.x, info.max_cube_size.y, info.max_cube_size.z},
                          info.argument_alignment,
                          info.host_memory_is_for_copies ? 1U : 0U});
    }
  }

  std::unique_ptr<Backend> backend;
  std::vector<DeviceInfo> devices;
  std::vector<cubedock_device_info> exported;
};

/// The kernels of one operation's extension.
struct OpenOperation : KernelList<OperationKernel> {
  OpenOperation(OperationKernels kernels, const cubedock_operation_extension& slots)
      : KernelList(std::move(kernels)), table(slots) {
    table.operation = reinterpret_cast<cubedock_operation*>(static_cast<Object*>(this));
  }

  cubedock_operation_extension table;
};

struct OpenDevice : Object {
  OpenDevice(std::unique_ptr<Device> opened, const cubedock_operation_extension& operation_slots)
      : device(std::move(opened)),
        extensions(device->extensions()),
        loader(device->create_module_loader()),
        kernels(device->create_matmul_kernels()) {
    const NativeDevice& own = extensions.native;
    native = {sizeof native,       own.api.c_str(), own.ordinal,     own.device,
              own.physical_device, own.instance,    own.queue_family};
    if (loader) {
      formats = loader->formats();
      target = loader->kernel_target();
    }
    for (const auto& [name, is_source, ending] : formats) {
      exported_formats.push_back(
          {sizeof(cubedock_code_format), name.c_str(), is_source ? 1U : 0U, ending.c_str()});
    }
    exported_target = {sizeof exported_target, target.target.c_str(),
                       target.format.c_str(),  target.prelude.c_str(),
                       target.level,           target.plane_size,
                       target.features,        target.max_argument_size};
    for (auto& [name, own] : device->create_operation_kernels()) {
      if (!own.empty()) operations.try_emplace(name, std::move(own), operation_slots);
    }
  }

  std::unique_ptr<Device> device;
  Extensions extensions;
  cubedock_native_device native{};
  std::shared_ptr<ModuleLoader> loader;
  std::vector<CodeFormat> formats;
  std::vector<cubedock_code_format> exported_formats;
  KernelTarget target;
  cubedock_kernel_target_extension exported_target{};
  KernelList<MatmulKernel> kernels;
  std::map<std::string, OpenOperation, std::less<>> operations;
};

/// Every handle is the address of an `Object`.
template <class Handle>
void give(std::unique_ptr<Object> object, Handle** handle) {
  *handle = reinterpret_cast<Handle*>(object.release());
}

template <class Type, class Handle>
Type& as(Handle* handle) {
  return static_cast<Type&>(*reinterpret_cast<Object*>(handle));
}

template <class Handle>
void destroy(Handle* handle) noexcept {
  delete reinterpret_cast<Object*>(handle);
}

inline Address from_abi(cubedock_address address) {
  return {address.memory != nullptr ? &as<Memory>(address.memory) : nullptr, address.offset};
}

}  // namespace cubedock::sdk::detail
