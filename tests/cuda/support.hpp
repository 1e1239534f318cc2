#pragma once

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

/// The call throws that code, with a message that holds the words.
inline void check_refusal(const auto& call, const std::string& words,
                          ErrorCode code = ErrorCode::InvalidArgument) {
  try {
    call();
    FAIL_CHECK("no refusal with '" << words << "'");
  } catch (const Error& error) {
    INFO("expected '" << words << "' in: " << error.what());
    CHECK(error.code() == code);
    CHECK(std::string{error.what()}.find(words) != std::string::npos);
  }
}

}  // namespace cubedock::test
