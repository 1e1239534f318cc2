#pragma once

#include <cubedock/error.hpp>

#include <fmt/format.h>

namespace cubedock::detail {

template <class... Arguments>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Arguments&...> format,
                       const Arguments&... arguments) {
  throw Error(code, fmt::format(format, arguments...));
}

/// Fails with `ErrorCode::InvalidArgument`.
template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<const Arguments&...> format,
                         const Arguments&... arguments) {
  fail(ErrorCode::InvalidArgument, format, arguments...);
}

}  // namespace cubedock::detail
