// The objects behind the ABI's opaque handles. Private to the SDK.
#pragma once

#include <cubedock/sdk/backend.hpp>
#include <cubedock/sdk/detail/abi.hpp>
#include <cubedock/sdk/matmul.hpp>
#include <cubedock/sdk/modules.hpp>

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

/// A kernel, with its description in the ABI's form.
struct ListedKernel : Object {
  explicit ListedKernel(std::shared_ptr<MatmulKernel> listed)
      : kernel(std::move(listed)),
        info(kernel->info()),
        parameters(to_abi(info.params)),
        exported{sizeof exported,   info.name.c_str(), info.description.c_str(), 0,
                 parameters.data(), parameters.size()} {
    for (const DType dtype : info.dtypes) {
      exported.input_dtypes |= 1ULL << static_cast<unsigned>(dtype);
    }
  }

  std::shared_ptr<MatmulKernel> kernel;
  MatmulKernelInfo info;
  std::vector<cubedock_parameter> parameters;
  cubedock_matmul_kernel exported;
};

struct OpenDevice : Object {
  explicit OpenDevice(std::unique_ptr<Device> opened)
      : device(std::move(opened)),
        extensions(device->extensions()),
        loader(device->create_module_loader()) {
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
    for (auto& kernel : device->create_matmul_kernels()) {
      kernels.push_back(std::make_unique<ListedKernel>(std::move(kernel)));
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
  std::vector<std::unique_ptr<ListedKernel>> kernels;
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
