// The header-only C++ SDK for backend plugins. Derive from the classes of sdk/backend.hpp, throw
// cubedock::Error on failure, and export the backend:
//
//   CUBEDOCK_PLUGIN(MyBackend, .name = "mine", .version = "1.0", .priority = 150)
//
// plugin.h states the rules for threads, ownership and ordering.
#pragma once

#include <cubedock/sdk/backend.hpp>
#include <cubedock/sdk/detail/exports.hpp>
#include <cubedock/sdk/matmul.hpp>
#include <cubedock/sdk/modules.hpp>
#include <cubedock/sdk/parameters.hpp>

/// `BackendType` is constructed from `(cubedock::sdk::Host, const cubedock::Parameters& options)`.
#define CUBEDOCK_PLUGIN(BackendType, ...)                                                          \
  extern "C" const cubedock_plugin* cubedock_plugin_entry(const cubedock_host*) {                  \
    static constexpr auto table = cubedock::sdk::detail::plugin_table<BackendType>({__VA_ARGS__}); \
    return &table;                                                                                 \
  }
