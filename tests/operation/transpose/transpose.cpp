// A toy operation: Y = Xᵀ, by the strided copies of a plugin's transform extension.
#include "operation/operation.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <cubedock/words.hpp>

#include <algorithm>
#include <array>

namespace cubedock::operations::transpose {
namespace {

using namespace detail;

enum Operand : std::uint8_t { X, Y };
constexpr std::array roles{Role{"X"}, Role{"Y", OperandUse::Write}};

constexpr std::array fact_infos{FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
                                FactInfo{.name = "rows", .kind = FactKind::Size, .buckets = 1},
                                FactInfo{.name = "columns", .kind = FactKind::Size, .buckets = 1}};

/// Copies the first `rows` of X, in strips of `height`.
class Strips final : public Plan {
 public:
  Strips(const View& x, const View& y, std::uint64_t rows, std::uint64_t height)
      : x_(x), y_(y), rows_(rows), height_(height) {}

  void launch(const Launch& launch) const override {
    const Driver& driver = launch.stream.driver();
    for (std::uint64_t top = 0; top < rows_; top += height_) {
      const auto side = [&](Operand operand, std::uint64_t down, std::uint64_t across) {
        cubedock_address address = launch.operands[operand];
        address.offset += top * down * size_of(x_.dtype);
        return cubedock_strided{address, static_cast<std::uint64_t>(x_.dtype), {down, across}};
      };
      const cubedock_transform copy{sizeof copy,
                                    2,
                                    {std::min(height_, rows_ - top), x_.shape[1]},
                                    side(Y, y_.strides[1], y_.strides[0]),
                                    side(X, x_.strides[0], x_.strides[1]),
                                    0};
      driver.call("transpose", driver.transform->transform, launch.command.stream, &copy);
    }
  }

 private:
  View x_, y_;
  std::uint64_t rows_, height_;
};

class Transposition final : public Problem {
 public:
  using Problem::Problem;

  [[nodiscard]] std::vector<KernelVariant> variants(const DeviceContext&,
                                                    const KernelRequest& request) const override {
    std::vector<KernelVariant> all{{"strips", {{"count", "1"}}, 1e-6},
                                   {"strips", {{"count", "2"}}, 2e-6},
                                   {"strips", {{"count", "4"}}, 3e-6},
                                   {"careless", {}, 4e-6}};
    std::erase_if(all, [&](const KernelVariant& variant) { return !agree(variant, request); });
    return all;
  }

  [[nodiscard]] std::unique_ptr<Plan> create_plan(const DeviceContext&,
                                                  const KernelVariant& variant) const override {
    const View &x = layouts[X].value(), &y = layouts[Y].value();
    const std::uint64_t rows = facts.number("rows");
    if (variant.kernel == "careless") return std::make_unique<Strips>(x, y, rows - 1, rows);
    const std::uint64_t count = std::stoul(variant.params.at("count"));
    return std::make_unique<Strips>(x, y, rows, divide_up(rows, count));
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader& input) const override {
    return {.value = input(X, {index[1], index[0]}), .tolerance = 0};
  }
};

class Transpose final : public Operation {
 public:
  constexpr Transpose() : Operation({"transpose", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> kernels(const DeviceContext& device) const override {
    if (!device.driver.transform) return {};
    const std::vector dtypes{DType::F32, DType::F16};
    return {{"strips", "A strided copy for each strip of rows", dtypes, {{"count", "1, 2 or 4"}}},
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
