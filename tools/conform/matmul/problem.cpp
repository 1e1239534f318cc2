#include "matmul/problem.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <numeric>

namespace cubedock::conform {
namespace {

Shape with_matrix(Shape batch, std::uint64_t rows, std::uint64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

std::uint64_t pitch_of(std::uint64_t length, Pitch pitch, DType dtype) {
  if (pitch == Pitch::Dense) return length;
  if (pitch == Pitch::Odd) return (length + 1) | 1;
  const std::uint64_t step = 16 / size_of(dtype);
  return (length / step + 1) * step;
}

std::string describe_operand(std::string_view name, const Shape& shape, DType dtype,
                             const Storage& storage) {
  const TensorLayout layout = lay_out(dtype, shape, storage);
  return fmt::format("\n  {} {} strides {} offset {} bytes", name, shape, layout.strides,
                     layout.offset);
}

}  // namespace

DType Problem::output() const { return out_dtype.value_or(outputs_of(dtype).front()); }

Shape Problem::a_shape() const { return with_matrix(a_batch, m, k); }

Shape Problem::b_shape() const { return with_matrix(b_batch, k, n); }

Shape Problem::shape(Extent extent) const {
  switch (extent) {
    case Extent::Absent:
    case Extent::Scalar: return {};
    case Extent::Row: return {n};
    case Extent::Column: return {m, 1};
    case Extent::Matrix: return {m, n};
    case Extent::Full: break;
  }
  const bool a_is_longer = a_batch.size() >= b_batch.size();
  Shape batch = a_is_longer ? a_batch : b_batch;
  const Shape& shorter = a_is_longer ? b_batch : a_batch;
  for (std::size_t i = 1; i <= shorter.size(); ++i) {
    if (batch[batch.size() - i] == 1) batch[batch.size() - i] = shorter[shorter.size() - i];
  }
  return with_matrix(batch, m, n);
}

std::string Problem::describe() const {
  constexpr std::array value_names{"integers", "positive integers", "ones", "reals"};
  std::string text =
      fmt::format("{} -> {}, m {} n {} k {}, {}, alpha {} beta {}{}, activation {}, precision {}",
                  to_string(dtype), to_string(output()), m, n, k,
                  value_names.at(static_cast<std::size_t>(values)), alpha, beta,
                  c_is_d ? " (C is D)" : "", to_string(activation), to_string(precision));
  text += describe_operand("A", a_shape(), dtype, a);
  text += describe_operand("B", b_shape(), dtype, b);
  text += describe_operand("D", shape(), output(), d);
  if (c != Extent::Absent) text += describe_operand("C", shape(c), output(), addends);
  if (bias != Extent::Absent) text += describe_operand("bias", shape(bias), output(), addends);
  if (scale_a != Extent::Absent) text += fmt::format("\n  scale_a {}", shape(scale_a));
  if (scale_b != Extent::Absent) text += fmt::format("\n  scale_b {}", shape(scale_b));
  return text;
}

TensorLayout lay_out(DType dtype, const Shape& shape, const Storage& storage) {
  TensorLayout layout{dtype, shape, storage.strides, guard_size + storage.offset * size_of(dtype)};
  if (!layout.strides.empty()) return layout;

  const std::size_t rank = shape.size();
  std::vector<std::size_t> fastest_first(rank);
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (storage.by_columns && rank >= 2) std::swap(fastest_first[0], fastest_first[1]);
  layout.strides.resize(rank);
  std::uint64_t stride = 1;
  for (const std::size_t axis : fastest_first) {
    layout.strides[axis] = stride;
    stride *= std::max<std::uint64_t>(shape[axis], 1);
    if (axis == fastest_first[0]) stride = pitch_of(stride, storage.pitch, dtype);
  }
  return layout;
}

std::uint64_t guarded_size(const TensorLayout& layout) {
  std::uint64_t span = 1;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    span += (std::max<std::uint64_t>(layout.shape[axis], 1) - 1) * layout.strides[axis];
  }
  return layout.offset + span * size_of(layout.dtype) + guard_size;
}

std::uint64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies{});
}

DType accumulator_of(DType input) { return outputs_of(input).back(); }

std::vector<DType> outputs_of(DType input) {
  switch (input) {
    case DType::F16:
    case DType::BF16: return {input, DType::F32};
    case DType::E4M3: return {DType::BF16, DType::F16, DType::F32};
    case DType::I8: return {DType::I32};
    default: return {input};
  }
}

}  // namespace cubedock::conform
