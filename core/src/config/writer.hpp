// Pieces that config files and tuning files write alike.
#pragma once

#include <cubedock/vocabulary.hpp>

#include <yaml-cpp/emitter.h>

namespace cubedock::detail {

/// In quotes, unless no reader could take it for anything else.
void write_word(YAML::Emitter& out, std::string_view word);
/// A mapping that `Value::parameters` reads back unchanged.
void write_parameters(YAML::Emitter& out, const Parameters& parameters);

}  // namespace cubedock::detail
