// One use of an operation, in the form that all operations share.
#pragma once

#include "execution/tensors/view.hpp"

#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace cubedock::detail {

class Operation;

enum class OperandUse : std::uint8_t {
  Read,
  ReadInPlace,  ///< It may be exactly an output, though it may overlap none in part.
  Write,        ///< Every element is written, and none is read.
  Update,       ///< Read and written.
};

/// What an operand is to its operation.
struct Role {
  std::string_view name;  ///< For messages, such as "the bias".
  OperandUse use = OperandUse::Read;

  [[nodiscard]] constexpr bool is_output() const { return use >= OperandUse::Write; }
};

/// A value that a kernel is given at each launch, and that no plan depends on.
using Scalar = std::variant<double, std::int64_t>;

inline constexpr std::size_t max_operands = 64;

inline const Parameters no_parameters;

/// It refers to the caller's data. Calls that agree in all but their operands' addresses and their
/// scalars share one plan.
struct Call {
  const Operation& operation;
  /// One for each operand. The operation and the settings decide them.
  std::span<const Role> roles;
  /// Null for one that is absent. A view with no block is checked as a layout.
  std::span<const View* const> operands;
  /// The options that a plan depends on, in words of the operation's own choosing.
  std::span<const std::uint64_t> settings{};
  std::span<const Scalar> scalars{};

  /// What the caller asks for, ahead of the config's rules.
  std::string_view kernel{};
  const Parameters& params = no_parameters;
  /// It takes the place of the caller's own call, so no rule or tuning is meant for it.
  bool is_stand_in = false;
};

}  // namespace cubedock::detail
