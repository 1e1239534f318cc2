// The functions of <cubedock/normalize.hpp> that take tensors.
#include "execution/tensors/tensor_state.hpp"
#include "formula/problem.hpp"
#include "formula/term.hpp"
#include "operation/calling.hpp"
#include "support/fail.hpp"

#include <cubedock/normalize.hpp>

namespace cubedock {
namespace operations::normalize {
namespace {

using namespace detail;

enum class Function : std::uint32_t { Softmax, LogSoftmax, LayerNorm, RmsNorm };

constexpr std::string_view to_string(Function function) {
  return name_of(function, "softmax", "log_softmax", "layer_norm", "rms_norm");
}

enum Operand : std::uint8_t { Y, X, Weight, Bias };
constexpr std::array roles{Role{"the result", OperandUse::Write},
                           Role{"x", OperandUse::ReadInPlace}, Role{"the weight"},
                           Role{"the bias"}};

/// A call's settings are its function and its axis.
class Normalize final : public formula::FormulaOperation {
 public:
  constexpr Normalize() : FormulaOperation({"normalize", formula::fact_infos<Function>}) {}

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const auto function = static_cast<Function>(call.settings[0]);
    const std::string_view name = to_string(function);
    const View &y = *call.operands[Y], &given = *call.operands[X];
    const formula::Tracer tracer;
    const auto operand = [&](Operand which) -> std::optional<Expression> {
      const View* view = call.operands[which];
      if (view == nullptr) return std::nullopt;
      static_cast<void>(
          broadcast(*view, given.extents(), fmt::format("{}: {}", name, roles[which].name)));
      return tracer.tensor(which, view->dtype);
    };
    const Expression x = tracer.tensor(X, given.dtype), eps = tracer.number(0);
    const Expression result = function == Function::Softmax      ? softmax(x)
                              : function == Function::LogSoftmax ? log_softmax(x)
                              : function == Function::RmsNorm
                                  ? rms_norm(x, operand(Weight), eps)
                                  : layer_norm(x, operand(Weight), operand(Bias), eps);
    check_result_shape(name, y, given.extents());
    formula::check_stored_type(name, y.dtype, result.dtype());
    return lower_formula(call, name, tracer.finish(result), given.extents(), 1U << call.settings[1],
                         layouts_of(call));
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const auto function = facts.as<Function>("function");
    const TensorLayout x{facts.as<DType>("dtype"), formula::example_shape(facts)};
    const std::optional row = TensorLayout{x.dtype, {x.shape[1], 1}};
    return {roles,
            {x, x, function >= Function::LayerNorm ? row : std::nullopt,
             function == Function::LayerNorm ? row : std::nullopt},
            {static_cast<std::uint64_t>(function), 1}};
  }
};

constexpr Normalize instance;

struct Arguments {
  Function function;
  int axis = -1;
  const Tensor& weight = {};
  const Tensor& bias = {};
  double eps = 0;
};

void run_into(const Stream& stream, const Tensor& y, const Tensor& x, const Arguments& arguments) {
  const std::string_view name = to_string(arguments.function);
  const View& given = view_of(x, roles[X].name);
  if (!(arguments.eps >= 0)) reject("{}: eps is {}, and must not be negative", name, arguments.eps);
  const std::array<std::uint64_t, 2> settings{static_cast<std::uint64_t>(arguments.function),
                                              axis_of(name, arguments.axis, given.rank)};
  const std::array operands{&view_of(y, roles[Y].name), &given, view_or_null(arguments.weight),
                            view_or_null(arguments.bias)};
  run(stream, {instance, roles, operands, settings, std::array<Scalar, 1>{arguments.eps}});
}

Tensor like(const Stream& stream, const Tensor& x) {
  return stream.allocate(view_of(x, roles[X].name).dtype, x.shape());
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::normalize

using namespace operations::normalize;

void softmax_into(const Stream& stream, const Tensor& y, const Tensor& x,
                  const SoftmaxOptions& options) {
  run_into(stream, y, x, {Function::Softmax, options.axis});
}

void log_softmax_into(const Stream& stream, const Tensor& y, const Tensor& x,
                      const SoftmaxOptions& options) {
  run_into(stream, y, x, {Function::LogSoftmax, options.axis});
}

void layer_norm_into(const Stream& stream, const Tensor& y, const Tensor& x, const Tensor& weight,
                     const Tensor& bias, const NormOptions& options) {
  run_into(stream, y, x, {Function::LayerNorm, -1, weight, bias, options.eps});
}

void rms_norm_into(const Stream& stream, const Tensor& y, const Tensor& x, const Tensor& weight,
                   const NormOptions& options) {
  run_into(stream, y, x, {Function::RmsNorm, -1, weight, {}, options.eps});
}

Tensor softmax(const Stream& stream, const Tensor& x, const SoftmaxOptions& options) {
  Tensor y = like(stream, x);
  softmax_into(stream, y, x, options);
  return y;
}

Tensor log_softmax(const Stream& stream, const Tensor& x, const SoftmaxOptions& options) {
  Tensor y = like(stream, x);
  log_softmax_into(stream, y, x, options);
  return y;
}

Tensor layer_norm(const Stream& stream, const Tensor& x, const Tensor& weight, const Tensor& bias,
                  const NormOptions& options) {
  Tensor y = like(stream, x);
  layer_norm_into(stream, y, x, weight, bias, options);
  return y;
}

Tensor rms_norm(const Stream& stream, const Tensor& x, const Tensor& weight,
                const NormOptions& options) {
  Tensor y = like(stream, x);
  rms_norm_into(stream, y, x, weight, options);
  return y;
}

}  // namespace cubedock
