#pragma once

#include <cubedock/error.hpp>

#include <catch2/catch_test_macros.hpp>

#include <string>

namespace cubedock::test {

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
