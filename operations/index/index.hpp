// The operation behind <cubedock/index.hpp>.
#pragma once

#include "operation/operation.hpp"

namespace cubedock::operations::index {

enum class Function : std::uint8_t { Take, TakeAlongAxis, Put, IndexAdd };

constexpr std::string_view to_string(Function function) {
  return detail::name_of(function, "take", "take_along_axis", "put", "index_add");
}

enum Operand : std::uint8_t {
  Table,    ///< What the indices point into.
  Dense,    ///< What has a slice for each index: what is taken, put or added.
  Indices,  ///< Of any integer type.
  Start,    ///< What `index_add` copies into the table first, unless it works in place.
};

[[nodiscard]] std::span<const detail::Role> roles_of(Function function);

struct Settings {
  Function function{};
  /// The table's axes that an index counts through: one, or all.
  std::uint8_t first_axis = 0;
  std::uint16_t axis_count = 1;
  std::uint32_t unused = 0;

  [[nodiscard]] std::string_view name() const { return to_string(function); }
  [[nodiscard]] bool takes() const { return function <= Function::TakeAlongAxis; }
  /// Throws where the indices do not suit the table.
  [[nodiscard]] detail::View dense_shape(const detail::View& table,
                                         const detail::View& indices) const;
};

[[nodiscard]] const detail::Operation& operation();

}  // namespace cubedock::operations::index
