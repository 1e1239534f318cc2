#pragma once

#include "cpu/command_queue.hpp"

#include <cubedock/sdk/backend.hpp>

namespace cubedock::cpu {

/// A strided copy, conversion or fill, between any two types. Large ones use all threads.
Command transform_command(const sdk::Transform& transform);

}  // namespace cubedock::cpu
