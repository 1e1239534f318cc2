#include "operations/matmul/matmul.hpp"

#include "operations/matmul/checks.hpp"
#include "operations/matmul/lowering.hpp"
#include "operations/matmul/portable.hpp"
#include "operations/matmul/problem.hpp"

#include <cubedock/words.hpp>

#include <bit>

namespace cubedock::operations::matmul {
namespace {

constexpr auto dtype_words = std::span{words_of<DType>}.first(product_dtypes.size());

// A program's row count changes from call to call, while its n and k are mostly those of a few
// layers, which deserve a result each.
constexpr std::array fact_infos{
    FactInfo{
        .name = "dtype", .words = dtype_words, .fallback = static_cast<std::uint64_t>(DType::BF16)},
    FactInfo{.name = "out_dtype", .words = dtype_words},
    FactInfo{.name = "precision", .words = words_of<Precision>, .fallback = 0},
    FactInfo{.name = "layout", .words = words_of<MatmulLayout>, .fallback = 0},
    FactInfo{.name = "batch", .kind = FactKind::Size, .fallback = 1, .buckets = 1},
    FactInfo{.name = "m", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "n", .kind = FactKind::Size, .buckets = 4},
    FactInfo{.name = "k", .kind = FactKind::Size, .buckets = 4},
    FactInfo{.name = "alignment", .kind = FactKind::Derived, .max = max_alignment}};

class Matmul final : public Operation {
 public:
  constexpr Matmul() : Operation({"matmul", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> kernels(const DeviceContext& device) const override {
    return plugin_kernels(device.driver);
  }

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    return {portable_kernel()};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const BatchedProduct product = lower_to_one_batch(call);
    return {std::make_shared<Product>(call, product.problem), product.outer, product.is_empty};
  }

  void complete(Facts& facts) const override {
    if (facts.has("out_dtype")) return;
    facts.set("out_dtype", to_string(default_output(facts.as<DType>("dtype"))));
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const std::uint64_t batch = facts.number("batch");
    const std::uint64_t m = facts.number("m"), n = facts.number("n"), k = facts.number("k");
    const auto matrices = [&](std::string_view type, std::uint64_t rows, std::uint64_t columns,
                              char letter) {
      return TensorLayout{
          facts.as<DType>(type),
          {batch, rows, columns},
          letter == 'T' ? Strides{rows * columns, 1, rows} : Strides{rows * columns, columns, 1}};
    };
    const std::string letters = facts.text("layout");
    const Settings settings{.precision = facts.as<Precision>("precision")};
    Example example{.roles = roles,
                    .operands = std::vector<std::optional<TensorLayout>>(operand_count),
                    .settings = {std::bit_cast<std::uint64_t>(settings)},
                    .operation_count = 2.0 * batch * m * n * k};
    example.operands[A] = matrices("dtype", m, k, letters[0]);
    example.operands[B] = matrices("dtype", k, n, letters[1]);
    example.operands[D] = matrices("out_dtype", m, n, 'N');
    return example;
  }
};

constexpr Matmul instance;

}  // namespace

const Operation& operation() { return instance; }

}  // namespace cubedock::operations::matmul
