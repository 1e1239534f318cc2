#include "lang/trace/indexing.hpp"

#include "lang/trace/operands.hpp"

#include <algorithm>
#include <limits>

namespace cubedock::lang {

Index as_offset(const Index& x) {
  Trace& trace = Trace::current();
  // Room is left for the constant steps within a cube's tile.
  constexpr std::int64_t narrow_most = narrow_limit + narrow_limit / 2;
  trace.code.refine(index_of(x, "an offset"),
                    {0, trace.signature.is_wide ? 2 * wide_limit : narrow_most});
  return x;
}

void assume(const Value<>& condition) {
  Trace::current().code.assume(scalar_of(condition, "a condition", Takes::Truths), true);
}

Value<> is_within(const Index& index, const Index& extent) {
  return value_of(DType::Bool,
                  Trace::current().code.apply(Op::LessUnsigned, index_of(index, "an index"),
                                              index_of(extent, "an extent")));
}

std::vector<Index> unravel(const Index& position, const Tensor<>& shape) {
  return unravel(position, shape, shape.rank());
}

std::vector<Index> unravel(const Index& position, const Tensor<>& shape, std::size_t rank) {
  std::vector<Index> index;
  Index rest = position;
  for (int axis = static_cast<int>(rank) - 1; axis > 0; --axis) {
    index.emplace_back(rest % shape.shape(axis));
    rest = rest / shape.shape(axis);
  }
  if (rank != 0) index.push_back(rest);
  return {index.rbegin(), index.rend()};
}

Tensor<> with_extents(const Tensor<>& tensor, std::span<const Index> extents) {
  TensorData data = detail::Access::data(tensor);
  std::ranges::transform(extents, data.shape.begin(),
                         [](const Index& extent) { return index_of(extent, "an extent"); });
  return detail::Access::tensor(data);
}

Tensor<> with_vectors(const Tensor<>& tensor, Vectors vectors) {
  TensorData data = detail::Access::data(tensor);
  data.vectors = vectors;
  return detail::Access::tensor(data);
}

Tensor<> streamed(const Tensor<>& tensor) {
  TensorData data = detail::Access::data(tensor);
  data.is_streamed = true;
  return detail::Access::tensor(data);
}

Value<> high_product(const Value<std::uint32_t>& a, const Value<std::uint32_t>& b) {
  return lift("high_product", Takes::Integers, {a, b}, [](ir::Builder& code, DType, const Ids& x) {
    return code.apply(Op::MultiplyHigh, x[0], x[1]);
  });
}

Value<> saturating_cast(const Value<>& x, DType dtype) {
  if (x.dtype() == dtype || !is_integer(x.dtype()) || !is_integer(dtype)) return cast(x, dtype);
  const auto end_of_range = [&](double side) {
    return visit_dtype(
        dtype, [&]<class T>(T) { return element_cast<std::int64_t>(element_cast<T>(side)); });
  };
  constexpr double far = std::numeric_limits<double>::infinity();
  const Value<> whole = cast(x, DType::I64);
  return cast(minimum(maximum(whole, end_of_range(-far)), end_of_range(far)), dtype);
}

}  // namespace cubedock::lang
