// The structs of DLPack 1.3, beyond those that nanobind has. Few distributions ship its header.
#pragma once

#include "binding.hpp"

#include <nanobind/ndarray.h>

#include <array>
#include <memory>

namespace cubedock::python {

using Sizes = std::vector<std::int64_t>;
/// DLPack's type of device, and its number.
using Place = std::tuple<std::int32_t, std::int32_t>;

struct LegacyTensor {
  static constexpr const char* name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";

  nb::dlpack::dltensor tensor{};
  void* context = nullptr;
  void (*deleter)(LegacyTensor*) = nullptr;
};

struct VersionedTensor {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";

  std::uint32_t major = 1;
  std::uint32_t minor = 1;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  std::uint64_t flags = 0;
  nb::dlpack::dltensor tensor{};
};

/// Each function needs the GIL, and gives -1 with a Python exception set where it fails.
struct ExchangeApi {
  std::uint32_t major;
  std::uint32_t minor;
  const void* earlier_version;
  const void* allocate;
  int (*from_array)(void* array, VersionedTensor** tensor);
  int (*to_array)(VersionedTensor* tensor, void** array);
  int (*view_array)(void* array, nb::dlpack::dltensor* tensor);  ///< May be null.
  int (*current_stream)(std::int32_t device_type, std::int32_t device_id, void** stream);
};

/// Null for a type of array that has none.
inline const ExchangeApi* exchange_api_of(nb::handle array_type) {
  constexpr const char* name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(array_type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), name));
  return api->major == 1 ? api : nullptr;
}

inline nb::dlpack::dtype to_dlpack(DType dtype) {
  using enum nb::dlpack::dtype_code;
  constexpr std::array codes{Float, Float, Bfloat, Float, Float8_E4M3FN, Int, Int,
                             Bool,  UInt,  UInt,   Int};
  static_assert(codes.size() == all_dtypes.size());
  return {static_cast<std::uint8_t>(codes.at(static_cast<std::size_t>(dtype))),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

inline std::optional<DType> from_dlpack(nb::dlpack::dtype dtype) {
  const auto* found = std::ranges::find(all_dtypes, dtype, &to_dlpack);
  return found != all_dtypes.end() ? std::optional{*found} : std::nullopt;
}

template <class Managed>
void destroy(void* pointer) noexcept {
  auto* managed = static_cast<Managed*>(pointer);
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

/// It keeps `owner` until its deleter is called.
template <class Managed>
Managed* create_managed(void* pointer, Place place, DType dtype, Sizes shape, Sizes strides,
                        nb::handle owner) {
  struct Exported : Managed {
    Sizes shape, strides;
    Owner owner;
  };
  auto* exported = new Exported{{}, std::move(shape), std::move(strides), share(owner.ptr())};
  exported->tensor = {.data = pointer,
                      .device = std::make_from_tuple<nb::dlpack::device>(place),
                      .ndim = static_cast<std::int32_t>(exported->shape.size()),
                      .dtype = to_dlpack(dtype),
                      .shape = exported->shape.data(),
                      .strides = exported->strides.data()};
  exported->deleter = [](Managed* managed) { delete static_cast<Exported*>(managed); };
  return exported;
}

/// Null unless the capsule has this kind of tensor, which no consumer has taken.
template <class Managed>
Managed* unused_tensor(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::name) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::name));
}

/// A capsule that owns `managed` until a consumer takes it.
template <class Managed>
nb::object seal(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, Managed::name, [](PyObject* self) {
    destroy<Managed>(unused_tensor<Managed>(self));
  });
  if (capsule != nullptr) return nb::steal(capsule);
  destroy<Managed>(managed);
  throw nb::python_error{};
}

}  // namespace cubedock::python
