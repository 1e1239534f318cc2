// The functions of <cubedock/scan.hpp>.
#include "formula/typing.hpp"
#include "operation/calling.hpp"
#include "operation/rows.hpp"
#include "operations/scan/variants.hpp"
#include "support/fail.hpp"

#include <cubedock/scan.hpp>
#include <cubedock/words.hpp>

#include <cmath>

namespace cubedock {
namespace operations::scan {
namespace {

using namespace detail;

constexpr std::string_view function_name = "cumulative_sum";

constexpr std::array roles{Role{"the result", OperandUse::Write},
                           Role{"x", OperandUse::ReadInPlace}};

/// An example has the shape [outer, length, inner], and is summed along the second axis.
constexpr std::array fact_infos{
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "outer", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "length", .kind = FactKind::Size, .buckets = 2},
    FactInfo{.name = "inner", .kind = FactKind::Size, .fallback = 1, .buckets = 1}};

struct Settings {
  std::uint32_t axis = 0;
  std::uint16_t terms = 0;    ///< A `DType`
  std::uint16_t initial = 0;  ///< The zeros that a row starts with

  [[nodiscard]] DType dtype() const { return static_cast<DType>(terms); }
  [[nodiscard]] Shape result_shape(const View& x) const {
    Shape shape = shape_of(x);
    shape[axis] += initial;
    return shape;
  }
};

Settings settings_of(const View& x, const ScanOptions& options) {
  if (!options.axis && x.rank > 1) {
    reject("{}: a tensor of rank {} needs an axis", function_name, x.rank);
  }
  return {static_cast<std::uint32_t>(axis_of(function_name, options.axis.value_or(0), x.rank)),
          static_cast<std::uint16_t>(formula::result_type(Reduction::Sum, x.dtype, options.dtype)),
          static_cast<std::uint16_t>(options.include_initial)};
}

class Scanning final : public Problem {
 public:
  Scanning(const Call& call, Facts own_facts, std::vector<std::optional<View>> views, Types types)
      : Problem(call, std::move(own_facts), std::move(views)), types_(types) {}

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    return variants_for(*this, types_, driver);
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader& input) const override {
    const View &x = layouts[X].value(), &y = layouts[Y].value();
    const std::size_t last = x.rank - 1;
    const std::uint64_t count = index[last] + 1 - (y.shape[last] - x.shape[last]);
    long double sum = 0, sizes = 0;
    Extents at = index;
    for (at[last] = 0; at[last] < count; ++at[last]) {
      const double term = visit_dtype(types_.terms, [&]<class T>(T) {
        return static_cast<double>(element_cast<T>(input(X, at)));
      });
      sum += term;
      sizes += std::abs(term);
    }
    if (is_float(types_.terms)) {
      const double unit = types_.terms == DType::F64 ? 0x1p-53 : 0x1p-24;
      return {static_cast<double>(sum), 16 * unit * static_cast<double>(sizes)};
    }
    return {visit_dtype(types_.terms, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        return static_cast<double>(static_cast<T>(static_cast<std::int64_t>(sum)));
      }
      return 0.0;
    })};
  }

  [[nodiscard]] std::string tuning_note() const override {
    return std::string{to_string(types_.terms)};
  }

 private:
  Types types_;
};

class Scan final : public Operation {
 public:
  constexpr Scan() : Operation({"scan", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override { return kernel_infos(); }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const auto settings = std::bit_cast<Settings>(call.settings[0]);
    std::vector<std::optional<View>> views = layouts_of(call);
    View &y = views[Y].value(), &x = views[X].value();
    check_result_shape(function_name, y, settings.result_shape(x));
    formula::check_stored_type(function_name, y.dtype, settings.dtype());
    arrange_as_rows(std::array{&y, &x}, settings.axis);

    // The sizes follow the result's memory, as the speed does.
    std::uint64_t outer = 1, inner = 1;
    for (std::size_t axis = 0; axis + 1 < y.rank; ++axis) {
      (y.strides[axis] < y.strides[y.rank - 1] ? inner : outer) *= y.shape[axis];
    }
    Facts facts{info};
    facts.set("dtype", to_string(x.dtype)).set("length", x.extents().back());
    facts.set("outer", outer).set("inner", inner);
    return {.problem =
                std::make_shared<Scanning>(call, std::move(facts), views, Types{settings.dtype()}),
            .is_empty = y.element_count() == 0};
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const TensorLayout x{facts.as<DType>("dtype"),
                         {facts.number("outer"), facts.number("length"), facts.number("inner")}};
    if (x.shape[1] == 1 && x.shape[0] > 1 && x.shape[2] > 1) {
      fail(ErrorCode::Unsupported,
           "scan: with a length of 1, outer and inner are one axis; give only one of them");
    }
    const Settings settings = settings_of(view_of(x), {.axis = 1});
    return {roles,
            {TensorLayout{settings.dtype(), x.shape}, x},
            {std::bit_cast<std::uint64_t>(settings)}};
  }
};

constexpr Scan instance;

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::scan

void cumulative_sum_into(const Stream& stream, const Tensor& y, const Tensor& x,
                         const ScanOptions& options) {
  using namespace operations::scan;
  const detail::View& given = detail::view_of(x, "x");
  run(stream, detail::Call{instance, roles, std::array{&detail::view_of(y, "the result"), &given},
                           std::array{std::bit_cast<std::uint64_t>(settings_of(given, options))}});
}

Tensor cumulative_sum(const Stream& stream, const Tensor& x, const ScanOptions& options) {
  const detail::View& given = detail::view_of(x, "x");
  const auto settings = operations::scan::settings_of(given, options);
  Tensor y = stream.allocate(settings.dtype(), settings.result_shape(given));
  cumulative_sum_into(stream, y, x, options);
  return y;
}

}  // namespace cubedock
