#pragma once

#include "refusal.hpp"
#include "uniform.hpp"

#include <cubedock/cubedock.hpp>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace cubedock::test {

/// Skips the test where there is no card.
inline Device open_card() {
  try {
    return Runtime{Config{}}.device("cuda");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unavailable) throw;
    SKIP("skipped: " << error.what());
    throw;
  }
}

}  // namespace cubedock::test
