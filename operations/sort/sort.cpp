#include "operations/sort/sort.hpp"

#include "operation/calling.hpp"
#include "operation/rows.hpp"
#include "sorting/job.hpp"
#include "support/fail.hpp"

#include <cubedock/words.hpp>

#include <numeric>

namespace cubedock::operations::sort {
namespace {

using namespace detail;

constexpr std::array<std::string_view, 2> order_words{"ascending", "descending"};

/// Stands for a k that is not given, which depends on the function and the length.
constexpr std::uint64_t usual_k = unlimited;

/// An example has the shape [outer, length, inner], and is sorted along the second axis.
constexpr std::array fact_infos{
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "function", .words = words_of<Function>, .fallback = 0},
    FactInfo{.name = "order", .words = order_words},
    FactInfo{.name = "outer", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "length", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "inner", .kind = FactKind::Size, .fallback = 1, .buckets = 1},
    FactInfo{.name = "k", .kind = FactKind::Size, .fallback = usual_k, .buckets = 1}};

/// The operands with the sorted axis last, and the others joined as far as they can be.
std::vector<std::optional<View>> as_rows(const Call& call, std::size_t axis) {
  std::vector<std::optional<View>> layouts = layouts_of(call);
  std::vector<View*> present;
  for (const Operand operand : {X, Values, Indices}) {
    if (std::optional<View>& layout = layouts[operand]) present.push_back(&*layout);
  }
  arrange_as_rows(present, axis);
  return layouts;
}

class Sorting final : public Problem {
 public:
  Sorting(const Call& call, Facts own_facts, const Settings& settings)
      : Problem(call, std::move(own_facts), as_rows(call, settings.axis)),
        settings_(settings),
        x_(layouts[X].value()) {}

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    const auto bits = static_cast<std::uint16_t>(8 * size_of(x_.dtype));
    const DType carrier = sorting::carrier_of(x_.dtype);
    const sorting::Job job{.rows = {.rank = x_.rank - 1, .shape = x_.shape},
                           .length = x_.extents().back(),
                           .kept = settings_.kept,
                           .order = {x_.dtype, bits, settings_.descends},
                           .x = argument(X, carrier),
                           .values = argument(Values, carrier),
                           .positions = argument(Indices, {})};
    std::vector<PortableVariant> found;
    for (auto& [kernel, params, steps] : methods_for(job, StepList{driver})) {
      found.push_back(std::move(steps).finish(kernel, params));
    }
    return found;
  }

  [[nodiscard]] Expected expect(std::size_t output, const Extents& index,
                                const InputReader& input) const override {
    const std::size_t last = x_.rank - 1;
    Extents row = index;
    row[last] = 0;
    const auto element = [&](std::uint64_t position) {
      Extents at = row;
      at[last] = position;
      return input(X, at);
    };
    const auto& order = input.remembered<std::vector<std::uint64_t>>(row, [&] {
      std::vector<std::uint64_t> positions(x_.shape[last]);
      std::iota(positions.begin(), positions.end(), 0);
      std::vector<double> keys;  // A trial has no NaN.
      for (const std::uint64_t position : positions) {
        keys.push_back(settings_.descends ? -element(position) : element(position));
      }
      std::ranges::stable_sort(positions, {}, [&](std::uint64_t at) { return keys[at]; });
      return positions;
    });
    const std::uint64_t position = order[index[last]];
    return {.value = output == Values ? element(position) : static_cast<double>(position)};
  }

  /// Integers are spread over more than a digit.
  [[nodiscard]] double trial_value(std::size_t operand, double drawn) const override {
    if (!is_integer(x_.dtype)) return Problem::trial_value(operand, drawn);
    const bool has_sign = x_.dtype != DType::U8 && x_.dtype != DType::U32;
    return std::ldexp(has_sign ? drawn - 0.5 : drawn, static_cast<int>(8 * size_of(x_.dtype)));
  }

 private:
  [[nodiscard]] StepArgument argument(Operand operand, std::optional<DType> dtype) const {
    std::optional<View> layout = layouts[operand];
    if (!layout) return no_tensor;
    layout->dtype = dtype.value_or(layout->dtype);
    return OperandArgument{operand, layout};
  }

  Settings settings_;
  View x_;
};

void check_results(const Call& call, const Settings& settings) {
  const std::string_view name = to_string(settings.function);
  const View& x = *call.operands[X];
  if (const View* values = call.operands[Values]) {
    check_result_shape(name, *values, settings.result_shape(x));
    if (values->dtype != x.dtype) {
      reject("{}: the values are {}, and the tensor for them is {}", name, to_string(x.dtype),
             to_string(values->dtype));
    }
  }
  if (const View* indices = call.operands[Indices]) {
    check_result_shape(name, *indices, settings.result_shape(x));
    const std::uint64_t length = x.shape[settings.axis];
    if (indices->dtype != DType::I64 && (indices->dtype != DType::I32 || length > INT32_MAX)) {
      reject("{}: the tensor for the indices is {}, and must be i64, or i32 if that holds {}", name,
             to_string(indices->dtype), length);
    }
  }
}

class Sort final : public Operation {
 public:
  constexpr Sort() : Operation({"sort", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    const std::vector<DType> dtypes{all_dtypes.begin(), all_dtypes.end()};
    const Parameters count{{"count", "The elements that a unit holds at a time"}};
    return {{"network", "Sorts a short row in the registers of a cube, or of less", dtypes, count},
            {"radix", "Moves the elements once for each byte of the type", dtypes, count},
            {"select",
             "Sorts only the k blocks of a row that have the best elements",
             dtypes,
             {{"block", "The elements of a block"}}}};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const Settings settings = Settings::from(call.settings);
    check_results(call, settings);
    const View& x = *call.operands[X];
    const auto product = [](std::span<const std::uint64_t> extents) {
      return std::reduce(extents.begin(), extents.end(), std::uint64_t{1}, std::multiplies{});
    };
    Facts facts{info};
    facts.set("dtype", to_string(x.dtype))
        .set("function", to_string(settings.function))
        .set("order", order_words.at(settings.descends ? 1 : 0))
        .set("outer", product(x.extents().first(settings.axis)))
        .set("length", x.shape[settings.axis])
        .set("inner", product(x.extents().subspan(settings.axis + 1)))
        .set("k", settings.kept);
    return {.problem = std::make_shared<Sorting>(call, std::move(facts), settings),
            .is_empty = x.element_count() == 0 || settings.kept == 0};
  }

  void complete(Facts& facts) const override {
    const std::uint64_t length = facts.number("length");
    const bool keeps_all = facts.as<Function>("function") != Function::TopK;
    if (!facts.has("order")) facts.set("order", order_words.at(keeps_all ? 0 : 1));
    if (facts.number("k") == usual_k) {
      facts.set("k", keeps_all ? length : std::min<std::uint64_t>(50, length));
    }
    const std::uint64_t k = facts.number("k");
    if (keeps_all ? k != length : k > length) {
      fail(ErrorCode::Unsupported, "{}: k is {}, and must be {}the length, {}",
           facts.text("function"), k, keeps_all ? "" : "at most ", length);
    }
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const Settings settings{facts.as<Function>("function"), facts.number("order") != 0, 1,
                            facts.number("k")};
    const TensorLayout x{facts.as<DType>("dtype"),
                         {facts.number("outer"), facts.number("length"), facts.number("inner")}};
    const Shape shape = settings.result_shape(view_of(x));
    const auto words = settings.words();
    Example example{sort::roles,
                    {TensorLayout{x.dtype, shape}, TensorLayout{DType::I64, shape}, x},
                    {words.begin(), words.end()}};
    if (settings.function == Function::Sort) example.operands[Indices].reset();
    if (settings.function == Function::Argsort) example.operands[Values].reset();
    return example;
  }
};

constexpr Sort instance;

}  // namespace

Shape Settings::result_shape(const detail::View& x) const {
  Shape shape = shape_of(x);
  if (kept > shape[axis]) {
    reject("{}: k is {}, and axis {} has only {} elements", to_string(function), kept, axis,
           shape[axis]);
  }
  shape[axis] = kept;
  return shape;
}

const detail::Operation& operation() { return instance; }

}  // namespace cubedock::operations::sort
