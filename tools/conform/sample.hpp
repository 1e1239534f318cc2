#pragma once

#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <string>

namespace cubedock::conform {

/// Which problems and variants the matmul cases run. The same sample always gives the same ones.
struct Sample {
  bool all_variants = false;
  std::uint32_t seed = 1;
  std::string kernel{};  ///< If given, only this kernel, with these parameters.
  Parameters params{};
};

}  // namespace cubedock::conform
