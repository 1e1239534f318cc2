#pragma once

#include <cubedock/error.hpp>

#include <fmt/format.h>

#include <utility>

namespace cubedock::detail {

template <class... Arguments>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  throw Error(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Fails with `ErrorCode::InvalidArgument`.
template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail(ErrorCode::InvalidArgument, format, std::forward<Arguments>(arguments)...);
}

}  // namespace cubedock::detail
