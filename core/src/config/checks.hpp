// Rules on values, for settings from a file and from C++ alike. Each throws
// `ErrorCode::InvalidConfig` with a message that starts with any `where`.
#pragma once

#include "config/operation_sections.hpp"

#include <cubedock/config.hpp>

#include <span>
#include <string_view>

namespace cubedock::detail {

void check(const PoolConfig& pool, std::string_view where);
void check(const MemoryConfig& memory, std::string_view where);
void check(const KernelRule& rule, const OperationInfo& operation, std::string_view where);
void check_backend_count(std::size_t count, std::string_view where);
/// An entry of `backends` that follows `earlier`, but for its sections.
void check(const BackendConfig& backend, std::span<const BackendConfig> earlier,
           std::string_view where);
/// No trace or timeline may lead to a file of the config, nor one to the other.
void check_outputs(const Config& config);
/// All of the above.
void check(const Config& config, OperationList operations);

}  // namespace cubedock::detail
