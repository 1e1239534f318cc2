// What the kernels that sort have in common: keys, and rows.
#pragma once

#include "sorting/job.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::sorting {

/// Turns elements into signed integers of `Order::bits` that ascend in the order wanted.
class Keys {
 public:
  explicit Keys(std::int64_t packed_order) : order_(std::bit_cast<Order>(packed_order)) {}

  [[nodiscard]] DType dtype() const { return size_of(order_.dtype) == 8 ? DType::I64 : DType::I32; }
  [[nodiscard]] int bits() const { return order_.bits; }
  [[nodiscard]] std::int64_t least() const { return INT64_MIN >> (64 - bits()); }
  [[nodiscard]] std::int64_t greatest() const { return ~least(); }

  /// Of an element in its carrier type.
  [[nodiscard]] lang::Value<> of(const lang::Value<>& element) const;

 private:
  Order order_;
};

/// One row of any tensor of a job. One past the last is out of bounds.
class Row {
 public:
  Row(const lang::Index& number, const lang::Tensor<>& rows);

  [[nodiscard]] lang::Element at(const lang::Tensor<>& tensor, const lang::Operand& position,
                                 std::size_t width = 1) const;

 private:
  std::vector<lang::Index> index_;
};

[[nodiscard]] inline bool is_given(const lang::Tensor<>& tensor) { return tensor.rank() != 0; }

/// Of what is known as the kernel is traced, such as `cube_size()`.
[[nodiscard]] inline int known(const lang::Index& number) {
  return static_cast<int>(std::get<std::int64_t>(number.constant().value()));
}

/// The `x` of the lane whose position differs in these bits.
[[nodiscard]] inline lang::Value<> from_partner(const lang::Value<>& x, const lang::Index& bits) {
  return plane_shuffle(x, (lang::lane_pos() ^ bits) & (lang::plane_size() - 1));
}

}  // namespace cubedock::sorting
