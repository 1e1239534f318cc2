// A toy operation: Y = Xᵀ, by a kernel of the language.
#include "operation/portable.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <cubedock/lang.hpp>
#include <cubedock/words.hpp>

#include <array>

namespace cubedock::operations::transpose {
namespace {

using namespace detail;

enum Operand : std::uint8_t { X, Y };
constexpr std::array roles{Role{"X"}, Role{"Y", OperandUse::Write}};

constexpr std::array fact_infos{FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
                                FactInfo{.name = "rows", .kind = FactKind::Size, .buckets = 1},
                                FactInfo{.name = "columns", .kind = FactKind::Size, .buckets = 1}};

/// Each unit moves a strip of `count` rows of one column, and stops at `end`.
void move_strips(const lang::Tensor<>& y, const lang::Tensor<>& x, const lang::Index& end,
                 int count) {
  const lang::Index top = lang::absolute_pos() / x.shape(1) * count;
  const lang::Index column = lang::absolute_pos() % x.shape(1);
  lang::for_range(top, minimum(top + count, end),
                  [&](const lang::Index& row) { y(column, row) = x(row, column); });
}

class Transposition final : public Problem {
 public:
  using Problem::Problem;

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    const std::uint64_t rows = facts.number("rows"), columns = facts.number("columns");
    const auto step = [&](std::uint64_t end, std::uint64_t count) {
      return Step{built_in<move_strips>("transpose"),
                  unit_for_each(divide_up(rows, count) * columns, driver.info),
                  {OperandArgument{Y}, OperandArgument{X}, end, count}};
    };
    return {{{"strips", {{"count", "1"}}, 1e-6}, {step(rows, 1)}},
            {{"strips", {{"count", "2"}}, 2e-6}, {step(rows, 2)}},
            {{"strips", {{"count", "4"}}, 3e-6}, {step(rows, 4)}},
            {{"careless", {}, 4e-6}, {step(rows - 1, 1)}}};
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader& input) const override {
    return {.value = input(X, {index[1], index[0]}), .tolerance = 0};
  }
};

class Transpose final : public Operation {
 public:
  constexpr Transpose() : Operation({"transpose", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    const std::vector dtypes{DType::F32, DType::F16};
    return {{"strips", "Each unit moves a strip of rows", dtypes, {{"count", "1, 2 or 4"}}},
            {"careless", "Leaves out the last row, so that the tests have a wrong kernel", dtypes}};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const View &x = *call.operands[X], &y = *call.operands[Y];
    if (x.rank != 2 || y.rank != 2 || x.shape[0] != y.shape[1] || x.shape[1] != y.shape[0] ||
        x.dtype != y.dtype) {
      reject("transpose: Y must have X's type, and X's two axes the other way round");
    }
    Facts facts{info};
    facts.set("dtype", to_string(x.dtype)).set("rows", x.shape[0]).set("columns", x.shape[1]);
    return {.problem = std::make_shared<Transposition>(call, facts, layouts_of(call)),
            .is_empty = y.element_count() == 0};
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const auto dtype = facts.as<DType>("dtype");
    const std::uint64_t rows = facts.number("rows"), columns = facts.number("columns");
    return {
        .roles = roles,
        .operands = {TensorLayout{dtype, {rows, columns}}, TensorLayout{dtype, {columns, rows}}},
        .operation_count = static_cast<double>(rows) * static_cast<double>(columns)};
  }
};

constexpr Transpose instance;

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace cubedock::operations::transpose
