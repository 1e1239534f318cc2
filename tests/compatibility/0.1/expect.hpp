#pragma once

#include <cubedock/cubedock.hpp>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

#define EXPECT(...)                                                                  \
  do {                                                                               \
    if (!(__VA_ARGS__)) {                                                            \
      std::fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
      std::exit(1);                                                                  \
    }                                                                                \
  } while (false)

using Floats = std::vector<float>;

template <class Function>
std::optional<cubedock::ErrorCode> error_of(const Function& function) {
  try {
    function();
    return std::nullopt;
  } catch (const cubedock::Error& error) {
    return error.code();
  }
}
