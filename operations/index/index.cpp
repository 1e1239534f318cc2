#include "operations/index/index.hpp"

#include "formula/typing.hpp"
#include "operation/calling.hpp"
#include "operations/index/pairing.hpp"
#include "operations/index/problem.hpp"
#include "support/fail.hpp"

#include <cubedock/words.hpp>

namespace cubedock::operations::index {
namespace {

using namespace detail;

/// An example's table has the shape [outer, length, inner], and its dense operand has `indices` in
/// place of `length`.
constexpr std::array fact_infos{
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "function", .words = words_of<Function>, .fallback = 0},
    FactInfo{.name = "length", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "indices", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "outer", .kind = FactKind::Size, .fallback = 1, .buckets = 1},
    FactInfo{.name = "inner", .kind = FactKind::Size, .fallback = 1, .buckets = 1}};

/// Gives the operands' layouts, with the values of `put` broadcast.
std::vector<std::optional<View>> checked_layouts(const Call& call, const Settings& settings) {
  const std::string_view name = settings.name();
  std::vector<std::optional<View>> layouts = layouts_of(call);
  const View& table = layouts[Table].value();
  View& dense = layouts[Dense].value();
  if (const std::optional<View>& start = layouts[Start]) {
    check_result_shape(name, table, start->extents());
    if (table.dtype != start->dtype) {
      reject("{}: the result is {}, and the tensor for it is {}", name, to_string(start->dtype),
             to_string(table.dtype));
    }
  }
  const View shape = settings.dense_shape(table, layouts[Indices].value());
  if (settings.takes()) {
    check_result_shape(name, dense, shape.extents());
    formula::check_stored_type(name, dense.dtype, table.dtype);
    return layouts;
  }
  formula::check_stored_type(name, table.dtype, dense.dtype);
  if (settings.function == Function::Put) {
    dense = broadcast(dense, shape.extents(), "put: the tensor of values");
  } else if (!std::ranges::equal(dense.extents(), shape.extents())) {
    reject("{}: the source has shape {}, where x and the indices call for {}", name,
           format_shape(dense.extents()), format_shape(shape.extents()));
  }
  return layouts;
}

class IndexOperation final : public Operation {
 public:
  constexpr IndexOperation() : Operation({"index", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    const std::vector<DType> dtypes{all_dtypes.begin(), all_dtypes.end()};
    const Parameters count{{"count", "The vectors that a unit moves"}};
    return {
        {"gather", "Takes elements, in vectors where it can", dtypes, count},
        {"search", "Puts in one launch, in which each unit looks for a repeat", dtypes, count},
        {"claim", "Puts after the last index for each place has claimed it", dtypes, count},
        {"sort", "Puts after sorting the indices to find the repeats", dtypes, count},
        {"serial", "Adds the slices one after another, where the type needs no wider sum", dtypes},
        {"sum",
         "Sorts the indices, and adds the slices for each place in a fixed order",
         dtypes,
         {{"width", "The elements of a vector"}}}};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const auto settings = std::bit_cast<Settings>(call.settings[0]);
    std::vector<std::optional<View>> layouts = checked_layouts(call, settings);
    const View &table = layouts[Table].value(), &dense = layouts[Dense].value();
    const std::size_t first = settings.first_axis, after = table.rank - first - settings.axis_count;
    Facts facts{info};
    facts.set("dtype", to_string(table.dtype))
        .set("function", settings.name())
        .set("length", axes_of(table, first, settings.axis_count).element_count())
        .set("indices", axes_of(dense, first, dense.rank - first - after).element_count())
        .set("inner", axes_of(dense, dense.rank - after, after).element_count())
        .set("outer", axes_of(dense, 0, first).element_count());
    const bool is_empty = (dense.element_count() == 0 && !layouts[Start]) ||
                          (table.element_count() == 0 && !settings.takes());
    return {.problem = make_problem(call, std::move(facts), std::move(layouts)),
            .is_empty = is_empty};
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const Settings settings{facts.as<Function>("function"), 1};
    const auto dtype = facts.as<DType>("dtype");
    const auto shape = [&](std::string_view along) {
      return Shape{facts.number("outer"), facts.number(along), facts.number("inner")};
    };
    const bool is_along = settings.function == Function::TakeAlongAxis;
    return {roles_of(settings.function),
            {TensorLayout{dtype, shape("length")}, TensorLayout{dtype, shape("indices")},
             TensorLayout{DType::I64, is_along ? shape("indices") : Shape{facts.number("indices")}},
             std::nullopt},
            {std::bit_cast<std::uint64_t>(settings)}};
  }
};

constexpr IndexOperation instance;

}  // namespace

std::span<const Role> roles_of(Function function) {
  using enum OperandUse;
  static constexpr Role indices{"the tensor of indices"}, x{"x"};
  static constexpr std::array taking{x, Role{"the result", Write}, indices, x};
  static constexpr std::array putting{Role{"x", Update}, Role{"the tensor of values"}, indices, x};
  static constexpr std::array adding{Role{"the result", Update}, Role{"the source"}, indices, x};
  return function == Function::IndexAdd ? adding : function == Function::Put ? putting : taking;
}

const detail::Operation& operation() { return instance; }

}  // namespace cubedock::operations::index
