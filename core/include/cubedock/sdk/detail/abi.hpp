// Passing values over the C ABI. Private to the SDK and the core.
#pragma once

#include <cubedock/error.hpp>
#include <cubedock/plugin.h>
#include <cubedock/vocabulary.hpp>

#include <algorithm>
#include <cstring>
#include <new>
#include <span>
#include <vector>

namespace cubedock::sdk::detail {

/// Today's form of a struct that may be shorter or longer. Missing fields are zero.
template <class Struct>
Struct current(const Struct* other) {
  Struct result{};
  std::memcpy(&result, other, std::min<std::size_t>(other->struct_size, sizeof result));
  result.struct_size = sizeof result;
  return result;
}

inline Parameters from_abi(const cubedock_parameter* entries, std::uint64_t count) {
  Parameters parameters;
  for (const auto& entry : std::span{entries, count}) parameters.emplace(entry.name, entry.value);
  return parameters;
}

/// The result points into `parameters`.
inline std::vector<cubedock_parameter> to_abi(const Parameters& parameters) {
  std::vector<cubedock_parameter> entries;
  entries.reserve(parameters.size());
  for (const auto& [name, value] : parameters) entries.push_back({name.c_str(), value.c_str()});
  return entries;
}

/// Code with no definitions, headers or options.
inline cubedock_code plain_code(const char* format, const char* name, const void* content,
                                std::uint64_t size) {
  return {sizeof(cubedock_code), format, name, content, size, nullptr, 0, nullptr, 0, nullptr, 0};
}

/// The target that a plugin's table names.
inline KernelTarget from_abi(const cubedock_kernel_target_extension& table) {
  return {.target = table.target,
          .format = table.format,
          .prelude = table.prelude != nullptr ? table.prelude : "",
          .level = static_cast<std::uint32_t>(table.level),
          .plane_size = static_cast<std::uint32_t>(std::max<std::uint64_t>(table.plane_size, 1)),
          .features = static_cast<std::uint32_t>(table.features),
          .max_argument_size = table.max_argument_size};
}

/// Runs `body`, and turns what it throws into a status and a message.
template <class Body>
cubedock_status guarded(cubedock_error* error, const Body& body) noexcept {
  const auto fail = [error](cubedock_status status, const char* message) {
    error->set_message(error, message);
    return status;
  };
  try {
    body();
    return CUBEDOCK_OK;
  } catch (const Error& failure) {
    return fail(static_cast<cubedock_status>(failure.code()), failure.what());
  } catch (const std::bad_alloc&) {
    return fail(CUBEDOCK_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& failure) {
    return fail(CUBEDOCK_INTERNAL, failure.what());
  } catch (...) {
    return fail(CUBEDOCK_INTERNAL, "unknown exception");
  }
}

}  // namespace cubedock::sdk::detail
