// A formula: elementwise functions and reductions along a row, as a list of typed nodes.
//
// The elementwise, reducing, normalising and fused operations are all formulas, and share the
// kernels of this folder. A *row* is all the elements that a reduction combines.
#pragma once

#include <cubedock/dtype.hpp>

#include <boost/container/static_vector.hpp>

#include <cstdint>
#include <span>
#include <vector>

namespace cubedock::formula {

inline constexpr std::size_t max_nodes = 1000;

/// Narrow floats are computed in f32, and rounded only where they are stored or converted.
[[nodiscard]] constexpr DType computed_as(DType dtype) {
  return is_float(dtype) && size_of(dtype) < 4 ? DType::F32 : dtype;
}

enum class Reducer : std::uint8_t {
  Sum,
  Product,
  Minimum,
  Maximum,
  ArgMinimum,
  ArgMaximum,
  /// The mean, which is exact for a constant row. A `Spread` node gives its second result.
  Moments,
  /// Of (x, exp(x − max x)), the sum of the second. A row that is read in pieces finds it from the
  /// first, in the same pass as the maximum.
  Exponentials,
};

struct Node {
  enum class Kind : std::uint8_t {
    Tensor,    ///< The call's operand `bits`.
    Number,    ///< The call's scalar `bits`.
    Constant,  ///< `bits`, as the alternative `code` of a `lang::Number`.
    Length,    ///< Of a row.
    Convert,   ///< As `element_cast` does.
    Map,       ///< The `Elementwise` function `code`.
    Reduce,    ///< By the `Reducer` `code`. `bits` is 1 where an empty row is an error.
    Spread,    ///< The sum of the squared distances from its operand, a mean of `Moments`.
  };

  Kind kind = Kind::Constant;
  DType dtype = DType::F32;
  std::uint8_t code = 0;
  DType operand_type = DType::F32;  ///< What a map or a reduction casts its operands to.
  std::uint64_t bits = 0;
  boost::container::static_vector<std::size_t, 3> operands{};  ///< Earlier nodes.

  [[nodiscard]] Reducer reducer() const { return static_cast<Reducer>(code); }
};

struct Formula {
  std::vector<Node> nodes{};
  std::vector<std::size_t> results{};  ///< The nodes for the call's first operands.

  [[nodiscard]] bool reduces() const;
  /// Whether a reduction's result depends on the order of a row's elements.
  [[nodiscard]] bool counts_positions() const;

  /// The operand that a reduction reads, where its rows are held whole or read in pieces.
  [[nodiscard]] static std::size_t reduced_operand(const Node& node, bool is_held);
  /// For each node, how many passes over a row must have ended before it is known.
  [[nodiscard]] std::vector<std::size_t> stages(bool is_held) const;

  /// Equal formulas have equal words.
  [[nodiscard]] std::vector<std::uint64_t> to_words() const;
  [[nodiscard]] static Formula from_words(std::span<const std::uint64_t> words);
};

}  // namespace cubedock::formula
