// What the parts of cubedock._native share. It stays close to the C++ API; the package's Python
// source gives it defaults, arrays and documentation.
#pragma once

#include "gil.hpp"
#include "owner.hpp"

#include <cubedock/cubedock.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>

namespace cubedock::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_runtime(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_compute(nb::module_& module);
void bind_creation(nb::module_& module);
void bind_formulas(nb::module_& module);
void bind_index(nb::module_& module);
void bind_interop(nb::module_& module);
void bind_exchange(nb::module_& module);
void bind_guest(nb::module_& module);
void bind_lang(nb::module_& module);
void bind_lang_kernel(nb::module_& module);
void bind_random(nb::module_& module);
void bind_quantized(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_rope(nb::module_& module);
void bind_scan(nb::module_& module);

using Address = std::uintptr_t;

inline Buffer wrap_owned(const Device& device, const NativeBuffer& memory, Owner owner) {
  return wrap_buffer(device, memory, [owner = std::move(owner)]() mutable { owner.reset(); });
}

/// For every call that may wait.
inline const nb::call_guard<ReleasedGil> without_gil;

/// The bytes of an object that has them in one piece.
class HostBytes {
 public:
  HostBytes(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error{};
  }
  HostBytes(const HostBytes&) = delete;
  HostBytes& operator=(const HostBytes&) = delete;
  ~HostBytes() { PyBuffer_Release(&view_); }

  [[nodiscard]] std::span<std::byte> span() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

template <std::size_t Size>
struct ClassName {
  constexpr ClassName(const char (&name)[Size]) {  // NOLINT(google-explicit-constructor)
    std::copy_n(name, Size, text);
  }
  char text[Size]{};
};

/// An instance of a class in _records.py.
template <ClassName Class>
struct Record : nb::object {
  static constexpr auto Name =
      nb::detail::const_name("cubedock._records.") + nb::detail::const_name(Class.text);

  using nb::object::object;

  template <class... Fields>
  static Record of(const Fields&... fields) {
    const nb::object type = nb::module_::import_("cubedock._records").attr(Class.text);
    return nb::steal<Record>(type(fields...).release());
  }
};

template <class Range, class Convert>
auto map_each(const Range& range, const Convert& convert) {
  std::vector<decltype(convert(*range.begin()))> results;
  for (const auto& item : range) results.push_back(convert(item));
  return results;
}

inline nb::tuple tuple_of(const std::vector<std::uint64_t>& values) {
  return nb::tuple{nb::cast(values)};
}

inline DType parse_dtype(std::string_view word) { return from_string<DType>("dtype", word); }

inline Record<"TensorLayout"> to_record(const TensorLayout& layout) {
  return Record<"TensorLayout">::of(to_string(layout.dtype), tuple_of(layout.shape),
                                    tuple_of(layout.strides), layout.offset);
}

/// For a `CubeCount` or a `CubeSize`.
using Extents = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;

/// For a `BufferAccess`.
using Access = std::tuple<Buffer, std::uint64_t, bool>;

inline BufferAccess to_access(const Access& access) {
  const auto& [buffer, offset, is_written] = access;
  return {buffer, offset, is_written};
}

}  // namespace cubedock::python
