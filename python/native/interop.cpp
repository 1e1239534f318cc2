// Native handles, and DLPack's capsules. The protocol around those is in _foreign.py.
#include "dlpack.hpp"
#include "torch_allocator.hpp"

#include <bit>

namespace cubedock::python {
namespace {

template <class Managed>
Record<"Capsule"> consume(nb::handle capsule, Managed& managed, std::uint64_t flags) {
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  const nb::capsule owner{&managed, &destroy<Managed>};
  const nb::dlpack::dltensor& tensor = managed.tensor;
  const auto list = [&](const std::int64_t* sizes) {
    return sizes != nullptr ? Sizes{sizes, sizes + tensor.ndim} : Sizes{};
  };
  const std::optional<DType> dtype = from_dlpack(tensor.dtype);
  return Record<"Capsule">::of(std::bit_cast<Address>(tensor.data) + tensor.byte_offset,
                               dtype ? std::optional{to_string(*dtype)} : std::nullopt,
                               list(tensor.shape), list(tensor.strides), flags, owner);
}

Record<"Capsule"> open_capsule(nb::handle capsule) {
  if (auto* legacy = unused_tensor<LegacyTensor>(capsule.ptr()))
    return consume(capsule, *legacy, 0);
  auto* versioned = unused_tensor<VersionedTensor>(capsule.ptr());
  if (versioned == nullptr) throw nb::buffer_error("__dlpack__ gave no unused DLPack capsule");
  if (versioned->major != 1) throw nb::buffer_error("the capsule is not of DLPack's version 1");
  return consume(capsule, *versioned, versioned->flags);
}

template <class Managed>
nb::object create_capsule(Address pointer, Place place, std::string_view dtype, Sizes shape,
                          Sizes strides, [[maybe_unused]] std::uint64_t flags, nb::handle owner) {
  auto* managed = create_managed<Managed>(std::bit_cast<void*>(pointer), place, parse_dtype(dtype),
                                          std::move(shape), std::move(strides), owner);
  if constexpr (std::is_same_v<Managed, VersionedTensor>) managed->flags = flags;
  return seal(managed);
}

template <class Memory>
Record<"NativeBuffer"> describe_memory(const Memory& memory) {
  const NativeBuffer native = native_buffer(memory);
  return Record<"NativeBuffer">::of(std::bit_cast<Address>(native.pointer), native.size,
                                    native.object, native.offset);
}

Record<"NativeDevice"> describe_device(const Device& device) {
  const NativeDevice native = native_device(device);
  return Record<"NativeDevice">::of(native.api, native.ordinal,
                                    std::bit_cast<Address>(native.device),
                                    std::bit_cast<Address>(native.physical_device),
                                    std::bit_cast<Address>(native.instance), native.queue_family);
}

Buffer wrap_memory(const Device& device, Address pointer, std::uint64_t size, std::uint64_t object,
                   std::uint64_t offset, const nb::tuple& owners) {
  Owner owner = share(owners.ptr());
  const ReleasedGil released;
  return wrap_owned(device, {std::bit_cast<void*>(pointer), size, object, offset},
                    std::move(owner));
}

/// A command that does nothing, but is ordered, and keeps memory from reuse, as if it touched it.
Address touch(const Stream& stream, const std::vector<Access>& accesses) {
  void* native = nullptr;
  run_native(stream, map_each(accesses, to_access), [&](void* handle) { native = handle; });
  return std::bit_cast<Address>(native);
}

}  // namespace

void bind_interop(nb::module_& module) {
  module.def("native_device", &describe_device);
  module.def("native_buffer", &describe_memory<Buffer>);
  module.def("native_tensor", &describe_memory<Tensor>);
  module.def(
      "native_stream",
      [](const Stream& stream) { return std::bit_cast<Address>(native_stream(stream)); },
      without_gil);
  module.def("wrap_buffer", &wrap_memory);
  module.def(
      "wrap_stream",
      [](const Device& device, Address native, const nb::tuple& /*owners*/) {
        return wrap_stream(device, std::bit_cast<void*>(native));
      },
      nb::keep_alive<0, 3>(), without_gil);
  module.def("touch", &touch, without_gil);

  module.def("open_capsule", &open_capsule);
  module.def("create_legacy_capsule", &create_capsule<LegacyTensor>);
  module.def("create_versioned_capsule", &create_capsule<VersionedTensor>);
  module.def("start_torch_allocator", &start_torch_allocator);
}

}  // namespace cubedock::python
