// The operation behind <cubedock/sort.hpp>.
#pragma once

#include "operation/operation.hpp"

namespace cubedock::operations::sort {

enum class Function : std::uint8_t { Sort, Argsort, TopK };

constexpr std::string_view to_string(Function function) {
  return detail::name_of(function, "sort", "argsort", "top_k");
}

/// Either result may be absent.
enum Operand : std::uint8_t { Values, Indices, X };
inline constexpr std::array roles{
    detail::Role{"the tensor for the values", detail::OperandUse::Write},
    detail::Role{"the tensor for the indices", detail::OperandUse::Write}, detail::Role{"x"}};

struct Settings {
  Function function{};
  bool descends = false;
  std::size_t axis = 0;
  std::uint64_t kept = 0;  ///< The results' extent along the axis.

  [[nodiscard]] std::array<std::uint64_t, 4> words() const {
    return {static_cast<std::uint64_t>(function), descends ? 1U : 0U, axis, kept};
  }
  [[nodiscard]] static Settings from(std::span<const std::uint64_t> words) {
    return {static_cast<Function>(words[0]), words[1] != 0, words[2], words[3]};
  }

  /// Throws where x has too few elements.
  [[nodiscard]] Shape result_shape(const detail::View& x) const;
};

[[nodiscard]] const detail::Operation& operation();

}  // namespace cubedock::operations::sort
