// Tensors' shapes, and the arrays that a kernel declares.
#include "lang/trace/operands.hpp"
#include "support/arithmetic.hpp"

#include <utility>

namespace cubedock::lang {

using detail::Access;

namespace {

Index along_axis(const Ids& values, int axis, Where where) {
  const auto rank = static_cast<int>(values.size());
  if (axis < -rank || axis >= rank) {
    Trace::current(where).refuse("a tensor of rank {} has no axis {}", rank, axis);
  }
  return value_of(DType::I64, values[axis < 0 ? axis + rank : axis]);
}

TensorData declare(ir::Space space, DType dtype, const std::vector<Operand>& shape, Where where) {
  Trace& trace = Trace::current(where);
  ir::Builder& code = trace.code;
  TensorData tensor{dtype, 0, Ids(shape.size()), Ids(shape.size()), code.integer(Type::I64, 0)};
  std::uint64_t count = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const auto extent = code.known(index_of(shape[axis], "an array's extent"));
    if (!extent) trace.refuse("an array's extent must be known as the kernel is traced");
    if (*extent < 1) trace.refuse("an array's extent must be positive, not {}", *extent);
    tensor.shape[axis] = code.integer(Type::I64, *extent);
    tensor.strides[axis] = code.integer(Type::I64, static_cast<std::int64_t>(count));
    count = cubedock::detail::saturating_multiply(count, *extent);
    if (count >= narrow_limit) trace.refuse("an array must have under 2^30 elements");
  }
  const auto element_size = static_cast<std::uint32_t>(
      space == ir::Space::Local ? ir::size_of(type_of(dtype)) : size_of(dtype));
  tensor.memory = trace.add_memory({space, element_size, count * element_size});
  return tensor;
}

}  // namespace

DType Tensor<>::dtype() const { return Access::data(*this).dtype; }

std::size_t Tensor<>::rank() const { return Access::data(*this).shape.size(); }

Index Tensor<>::shape(int axis, Where where) const {
  return along_axis(Access::data(*this).shape, axis, where);
}

Index Tensor<>::stride(int axis, Where where) const {
  return along_axis(Access::data(*this).strides, axis, where);
}

Index Tensor<>::size() const {
  Index count = 1;
  for (const Id extent : Access::data(*this).shape) count *= value_of(DType::I64, extent);
  Trace& trace = Trace::current();
  trace.code.refine(index_of(count, "a size"),
                    {0, trace.signature.is_wide ? wide_limit : narrow_limit - 1});
  return count;
}

Tensor<> Tensor<>::transposed(Where where) const {
  TensorData tensor = Access::data(*this);
  if (rank() < 2) Trace::current(where).refuse("a tensor of rank {} cannot be transposed", rank());
  for (Ids* values : {&tensor.shape, &tensor.strides}) std::swap(values->back(), values->end()[-2]);
  return Access::tensor(tensor);
}

void Tensor<>::expect(DType wanted, Where where) const {
  if (dtype() == wanted) return;
  Trace::current(where).refuse("this is a tensor of {}, not of {}", to_string(dtype()),
                               to_string(wanted));
}

Tensor<> shared(DType dtype, const std::vector<Operand>& shape, Where where) {
  return Access::tensor(declare(ir::Space::Shared, dtype, shape, where));
}

Tensor<> local(DType dtype, const std::vector<Operand>& shape, Where where) {
  const Tensor<> array = Access::tensor(declare(ir::Space::Local, dtype, shape, where));
  TensorData row = Access::data(array);
  row.shape = {index_of(array.size(), "a size")};
  row.strides = {Trace::current().code.integer(Type::I64, 1)};
  const Tensor<> flat = Access::tensor(row);
  const Value<> zero = cast(0, dtype);
  // Constant indices let an array of a size that registers can hold stay in them.
  if (const auto count = std::get<std::int64_t>(flat.size().constant().value_or(0)); count <= 256) {
    for (std::int64_t i = 0; i < count; ++i) flat(i) = zero;
  } else {
    for_range(count, [&](const Value<>& i) { flat(i) = zero; });
  }
  return array;
}

}  // namespace cubedock::lang
