// Pieces that config files and tuning files write alike.
#pragma once

#include <cubedock/vocabulary.hpp>

#include <yaml-cpp/emitter.h>

namespace cubedock::detail {

/// A mapping on one line, which `Value::parameters` reads back unchanged.
void write_parameters(YAML::Emitter& out, const Parameters& parameters);

}  // namespace cubedock::detail
