// What the kernel language's two parts share.
#pragma once

#include "binding.hpp"

#include <cubedock/lang.hpp>

#include <nanobind/stl/variant.h>

namespace cubedock::python {

inline lang::Number to_number(nb::handle number) {
  if (nb::isinstance<nb::bool_>(number)) return nb::cast<bool>(number);
  if (nb::isinstance<nb::float_>(number)) return nb::cast<double>(number);
  if (std::int64_t whole = 0; nb::try_cast(number, whole)) return whole;
  throw Error(ErrorCode::InvalidArgument, nb::repr(number).c_str() + std::string{" is no i64"});
}

}  // namespace cubedock::python
