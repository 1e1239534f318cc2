// Loads the backend as llama.cpp does, for the first device that CUBEDOCK_TEST_DEVICES names.
#pragma once

#include <ggml-backend.h>

#include <filesystem>
#include <string>

namespace cubedock::test {

/// The config's `memory.limit`.
inline constexpr std::size_t memory_limit = std::size_t{256} << 20;

/// CUBEDOCK0. It skips the test if that may be missing, and is.
[[nodiscard]] ggml_backend_dev_t loaded_device();

/// What ggml and llama.cpp have logged since the last call.
std::string take_log();

/// It is removed as the program ends.
[[nodiscard]] const std::filesystem::path& temporary_folder();

}  // namespace cubedock::test
