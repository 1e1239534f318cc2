// Reads untrusted bytes. Whatever lies outside them throws `ErrorCode::InvalidArgument`.
#pragma once

#include <cubedock/error.hpp>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace cubedock::gpu {

[[noreturn]] inline void refuse_code(const std::string& reason) {
  throw Error(ErrorCode::InvalidArgument, reason);
}

inline std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    refuse_code("it is truncated or damaged: a part of " + std::to_string(size) + " bytes at " +
                std::to_string(offset) + " does not fit in " + std::to_string(bytes.size()));
  }
  return bytes.substr(offset, size);
}

template <class T>
T read_at(std::string_view bytes, std::uint64_t offset) {
  T value;
  std::memcpy(&value, part_of(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace cubedock::gpu
