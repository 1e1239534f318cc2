#include "api/device_state.hpp"
#include "execution/tensors/tensor_state.hpp"
#include "matmul/call.hpp"
#include "matmul/checks.hpp"
#include "support/access.hpp"

#include <cubedock/matmul.hpp>

namespace cubedock {

using namespace detail;

namespace {

template <class Select>
MatmulSelection select_for_layouts(const DeviceState& device, const TensorLayout& d,
                                   const TensorLayout& a, const TensorLayout& b,
                                   const MatmulOptions& options, const Select& select) {
  const MatmulCall call = make_call(device, view_of(d), view_of(a), view_of(b), options);
  if (call.is_empty) return {.reason = "D has no element"};
  return select(call);
}

}  // namespace

Tensor matmul(const Stream& stream, const Tensor& a, const Tensor& b,
              const MatmulOptions& options) {
  const View product = product_of(view_of(a, "matmul: A"), view_of(b, "matmul: B"), options);
  Tensor d = stream.allocate(product.dtype, {product.extents().begin(), product.extents().end()});
  matmul_into(stream, d, a, b, options);
  return d;
}

void matmul_into(const Stream& stream, const Tensor& d, const Tensor& a, const Tensor& b,
                 const MatmulOptions& options) {
  StreamState& state = *Access::state(stream);
  const Operands operands{&view_of(a, "matmul: A"),     &view_of(b, "matmul: B"),
                          view_or_null(options.c),      &view_of(d, "matmul: D"),
                          view_or_null(options.bias),   view_or_null(options.scale_a),
                          view_or_null(options.scale_b)};
  device_of(state).matmul.run(state, operands, options);
}

TensorLayout product_layout(const TensorLayout& a, const TensorLayout& b,
                            const MatmulOptions& options) {
  View product = product_of(view_of(a), view_of(b), options);
  product.set_dense_strides();
  return layout_of(product);
}

MatmulSelection explain_matmul(const Device& device, const TensorLayout& d, const TensorLayout& a,
                               const TensorLayout& b, const MatmulOptions& options) {
  DeviceState& state = *Access::state(device);
  return select_for_layouts(state, d, a, b, options, [&](const MatmulCall& call) {
    return state.matmul.explain(call, options);
  });
}

MatmulSelection tune_matmul(const Device& device, const TensorLayout& d, const TensorLayout& a,
                            const TensorLayout& b, const MatmulOptions& options) {
  const std::shared_ptr<DeviceState>& state = Access::state(device);
  return select_for_layouts(*state, d, a, b, options, [&](const MatmulCall& call) {
    return state->matmul.tune(state, call.problem);
  });
}

}  // namespace cubedock
