// The functions of <cubedock/reduce.hpp>: a formula whose result has an element for each row.
#include "formula/problem.hpp"
#include "formula/term.hpp"
#include "operation/calling.hpp"
#include "support/fail.hpp"

#include <bit>

namespace cubedock {
namespace operations::reduce {
namespace {

using namespace detail;
using formula::AxisSet;

constexpr std::array roles{Role{"the result", OperandUse::Write}, Role{"x"}};

struct Settings {
  Reduction reduction{};
  std::uint16_t axes = 0;  ///< A bit for each.
  std::uint8_t keepdims = 0;
  std::uint8_t dtype_plus_one = 0;

  [[nodiscard]] std::optional<DType> dtype() const {
    return dtype_plus_one != 0 ? std::optional{static_cast<DType>(dtype_plus_one - 1)}
                               : std::nullopt;
  }

  [[nodiscard]] Shape result_shape(const View& x, bool keeps_axes) const {
    Shape shape;
    for (std::size_t axis = 0; axis < x.rank; ++axis) {
      const bool is_reduced = AxisSet{axes}[axis];
      if (!is_reduced || keeps_axes) shape.push_back(is_reduced ? 1 : x.shape[axis]);
    }
    return shape;
  }
};

Settings settings_of(Reduction reduction, const View& x, const ReduceOptions& options) {
  const std::string_view name = to_string(reduction);
  AxisSet axes{options.axis.listed ? 0U : (1U << x.rank) - 1};
  for (const int listed : options.axis.listed.value_or(std::vector<int>{})) {
    const std::size_t axis = axis_of(name, listed, x.rank);
    if (axes[axis]) reject("{}: axis {} is named twice", name, axis);
    axes.set(axis);
  }
  if (options.correction != 0 && reduction != Reduction::Var && reduction != Reduction::Std) {
    reject("{} takes no correction", name);
  }
  return {reduction, static_cast<std::uint16_t>(axes.to_ulong()), options.keepdims,
          static_cast<std::uint8_t>(options.dtype ? static_cast<int>(*options.dtype) + 1 : 0)};
}

Expression result_of(const Settings& settings, const formula::Tracer& tracer, DType given) {
  const Reduction reduction = settings.reduction;
  const DType dtype = formula::result_type(reduction, given, settings.dtype());
  Expression x = tracer.tensor(1, given);
  if (settings.dtype().value_or(given) != given) x = astype(x, settings.dtype().value());
  return formula::retyped(reduce_rows(reduction, x, tracer.number(0)), dtype);
}

class Reduce final : public formula::FormulaOperation {
 public:
  constexpr Reduce() : FormulaOperation({"reduce", formula::fact_infos<Reduction>}) {}

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const auto settings = std::bit_cast<Settings>(call.settings[0]);
    const std::string_view name = to_string(settings.reduction);
    const View& x = *call.operands[1];
    const formula::Tracer tracer;
    const Expression result = result_of(settings, tracer, x.dtype);

    std::vector<std::optional<View>> views = layouts_of(call);
    View& y = views[0].value();
    check_result_shape(name, y, settings.result_shape(x, settings.keepdims != 0));
    formula::check_stored_type(name, y.dtype, result.dtype());
    for (std::size_t axis = 0; axis < x.rank && settings.keepdims == 0; ++axis) {
      if (AxisSet{settings.axes}[axis]) y.insert_axis(axis);
    }
    return lower_formula(call, name, tracer.finish(result), x.extents(), settings.axes,
                         std::move(views));
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const Settings settings{facts.as<Reduction>("function"), 0b010};
    const TensorLayout x{facts.as<DType>("dtype"), formula::example_shape(facts)};
    return {roles,
            {TensorLayout{formula::result_type(settings.reduction, x.dtype, {}),
                          settings.result_shape(view_of(x), false)},
             x},
            {std::bit_cast<std::uint64_t>(settings)}};
  }
};

constexpr Reduce instance;

void run_into(const Stream& stream, const Tensor& y, const View& x, const Settings& settings,
              Scalar correction) {
  const auto setting = std::bit_cast<std::uint64_t>(settings);
  run(stream, {instance,
               roles,
               std::array{&view_of(y, "the result"), &x},
               {&setting, 1},
               {&correction, 1}});
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::reduce

Tensor reduce(const Stream& stream, Reduction reduction, const Tensor& x,
              const ReduceOptions& options) {
  const detail::View& view = detail::view_of(x, "x");
  const auto settings = operations::reduce::settings_of(reduction, view, options);
  Tensor y = stream.allocate(formula::result_type(reduction, view.dtype, options.dtype),
                             settings.result_shape(view, options.keepdims));
  operations::reduce::run_into(stream, y, view, settings, options.correction);
  return y;
}

void reduce_into(const Stream& stream, const Tensor& y, Reduction reduction, const Tensor& x,
                 const ReduceOptions& options) {
  const detail::View& view = detail::view_of(x, "x");
  operations::reduce::run_into(stream, y, view,
                               operations::reduce::settings_of(reduction, view, options),
                               options.correction);
}

}  // namespace cubedock
