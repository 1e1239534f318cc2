// The functions of <cubedock/matmul.hpp>.
#include "config/operation_sections.hpp"
#include "execution/tensors/copy.hpp"
#include "execution/tensors/tensor_state.hpp"
#include "operation/device_state.hpp"
#include "operations/matmul/checks.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/matmul.hpp>

#include <bit>

namespace cubedock {

using namespace operations::matmul;

namespace {

/// What a call refers to. Making it checks what no plan depends on.
class Arguments {
 public:
  Arguments(const View& d, const View& a, const View& b, const MatmulOptions& options)
      : options_(options),
        operands_{&a,
                  &b,
                  view_or_null(options.c),
                  &d,
                  view_or_null(options.bias),
                  view_or_null(options.scale_a),
                  view_or_null(options.scale_b)},
        setting_(std::bit_cast<std::uint64_t>(Settings{options.activation, options.precision})),
        factors_{options.alpha, beta_of(options)} {
    const double beta = beta_of(options);
    if (options.out_dtype && d.dtype != *options.out_dtype) {
      reject("matmul: D is {}, but out_dtype is {}", to_string(d.dtype),
             to_string(*options.out_dtype));
    }
    if (options.alpha != 1 || beta != 0) check_factors(a.dtype, options.alpha, beta);
    if (beta != 0 && !options.c) reject("matmul: beta is {}, but there is no C", beta);
    if (beta == 0 && options.c) {
      static_cast<void>(as_addend(C, *operands_[C], d));  // It is not read, but must fit.
      operands_[C] = nullptr;
    }
  }

  [[nodiscard]] Call call() const {
    return {operation(), roles,           operands_,       {&setting_, 1},
            factors_,    options_.kernel, options_.params, is_stand_in_};
  }

  /// Whether D has elements, and k or alpha is zero.
  [[nodiscard]] bool has_no_terms() const {
    const View& a = *operands_[A];
    return (options_.alpha == 0 || (a.rank != 0 && a.shape[a.rank - 1] == 0)) &&
           operands_[D]->element_count() != 0;
  }

  /// Makes the sum over no terms the product of two zeros, which every kernel can do. It has no
  /// factors, since one that is not finite would make it NaN. The views must outlive this object.
  void substitute_zeros(View& a, View& b, Block* zero) {
    const auto zeros_like = [&](const View& view, std::size_t depth_axis) {
      View zeros{zero, 0, view.dtype, view.rank, view.shape};
      zeros.shape[depth_axis] = 1;
      return zeros;
    };
    a = zeros_like(*operands_[A], operands_[A]->rank - 1);
    b = zeros_like(*operands_[B], std::max<std::size_t>(operands_[B]->rank, 2) - 2);
    operands_[A] = &a;
    operands_[B] = &b;
    operands_[ScaleA] = operands_[ScaleB] = nullptr;
    factors_[Alpha] = 1.0;
    is_stand_in_ = true;
  }

 private:
  const MatmulOptions& options_;
  std::array<const View*, operand_count> operands_;
  std::uint64_t setting_;
  std::array<Scalar, 2> factors_;
  bool is_stand_in_ = false;
};

void run_without_terms(StreamState& stream, Arguments arguments) {
  Planner& planner = device_of(stream).planner;
  planner.check(arguments.call());
  const Buffer zero = stream.allocate(16);
  fill(stream, bytes_of(zero, 0, zero.size()), 0);
  View a, b;
  arguments.substitute_zeros(a, b, Access::block(zero));
  planner.run(stream, arguments.call());
}

template <class Select>
MatmulSelection select_for_layouts(const Planner& planner, const TensorLayout& d,
                                   const TensorLayout& a, const TensorLayout& b,
                                   const MatmulOptions& options, const Select& select) {
  const View output = view_of(d), left = view_of(a), right = view_of(b);
  Arguments arguments{output, left, right, options};
  View left_zeros, right_zeros;
  if (arguments.has_no_terms()) {
    planner.check(arguments.call());
    arguments.substitute_zeros(left_zeros, right_zeros, nullptr);
  }
  KernelSelection selection = select(arguments.call());
  return {std::move(selection.chosen), std::move(selection.reason), std::move(selection.candidates),
          typed_condition(selection.condition)};
}

}  // namespace

Tensor matmul(const Stream& stream, const Tensor& a, const Tensor& b,
              const MatmulOptions& options) {
  const View product = product_of(view_of(a, "matmul: A"), view_of(b, "matmul: B"));
  Tensor d = stream.allocate(options.out_dtype.value_or(product.dtype),
                             {product.extents().begin(), product.extents().end()});
  matmul_into(stream, d, a, b, options);
  return d;
}

void matmul_into(const Stream& stream, const Tensor& d, const Tensor& a, const Tensor& b,
                 const MatmulOptions& options) {
  StreamState& state = *Access::state(stream);
  const View &left = view_of(a, "matmul: A"), &right = view_of(b, "matmul: B");
  const Arguments arguments{view_of(d, "matmul: D"), left, right, options};
  if (arguments.has_no_terms()) return run_without_terms(state, arguments);
  device_of(state).planner.run(state, arguments.call());
}

TensorLayout product_layout(const TensorLayout& a, const TensorLayout& b,
                            const MatmulOptions& options) {
  View product = product_of(view_of(a), view_of(b));
  product.dtype = options.out_dtype.value_or(product.dtype);
  product.set_dense_strides();
  return layout_of(product);
}

MatmulSelection explain_matmul(const Device& device, const TensorLayout& d, const TensorLayout& a,
                               const TensorLayout& b, const MatmulOptions& options) {
  Planner& planner = Access::state(device)->planner;
  return select_for_layouts(planner, d, a, b, options,
                            [&](const Call& call) { return planner.explain(call); });
}

MatmulSelection tune_matmul(const Device& device, const TensorLayout& d, const TensorLayout& a,
                            const TensorLayout& b, const MatmulOptions& options) {
  const std::shared_ptr<DeviceState>& state = Access::state(device);
  return select_for_layouts(state->planner, d, a, b, options,
                            [&](const Call& call) { return state->planner.tune(state, call); });
}

const std::vector<MatmulKernelInfo>& Device::matmul_kernels() const {
  return held(state_)->planner.selector.kernels(operation()).list();
}

}  // namespace cubedock
