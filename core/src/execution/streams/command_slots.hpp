#pragma once

#include <cubedock/plugin.h>

namespace cubedock::detail {

/// The slots of the commands that a graph can hold. One is null where its extension is missing.
struct CommandSlots {
  decltype(cubedock_plugin::copy) copy;
  decltype(cubedock_transform_extension::transform) transform;
  decltype(cubedock_matmul_extension::run) matmul;
  decltype(cubedock_modules_extension::launch) launch;
};

}  // namespace cubedock::detail
