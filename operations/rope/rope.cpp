// The functions of <cubedock/rope.hpp>.
#include "execution/tensors/overlap.hpp"
#include "execution/tensors/tensor_state.hpp"
#include "operation/calling.hpp"
#include "operations/rope/kernel.hpp"
#include "operations/rope/problem.hpp"
#include "support/fail.hpp"

#include <cubedock/rope.hpp>
#include <cubedock/words.hpp>

#include <cmath>

namespace cubedock {
namespace operations::rope {
namespace {

using namespace detail;

constexpr std::array roles{Role{"the result", OperandUse::Write},
                           Role{"x", OperandUse::ReadInPlace}, Role{"the positions"},
                           Role{"the frequencies"}};

/// `heads` have one position, and `tokens` counts such sets.
constexpr std::array fact_infos{
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "pairs", .words = words_of<Pairing>, .fallback = 0},
    FactInfo{.name = "tokens", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "heads", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "head_size", .kind = FactKind::Size},
    FactInfo{.name = "rotary_size"}};

void check_operands(const Call& call, std::uint64_t rotary_size) {
  const View &y = *call.operands[Y], &x = *call.operands[X];
  if (!is_float(x.dtype) || !is_float(y.dtype)) {
    reject("rope takes and gives floats, not {}", to_string(is_float(x.dtype) ? y.dtype : x.dtype));
  }
  check_result_shape("rope", y, x.extents());
  if (call.operands[Positions]->dtype == DType::Bool) {
    reject("rope: the positions are bool, and must be integers or floats");
  }
  if (rotary_size % 2 != 0 || rotary_size > x.extents().back()) {
    reject("rope: rotary_size is {}, and must be even and at most the head's {}", rotary_size,
           x.extents().back());
  }
  const View* frequencies = call.operands[Frequencies];
  if (frequencies != nullptr && (!is_float(frequencies->dtype) || frequencies->rank != 1 ||
                                 frequencies->shape[0] != rotary_size / 2)) {
    reject("rope: the frequencies must be floats of shape [{}], and are {} of shape {}",
           rotary_size / 2, to_string(frequencies->dtype), format_shape(frequencies->extents()));
  }
}

/// A call's settings are its rotary size and its pairing.
class Rope final : public Operation {
 public:
  constexpr Rope() : Operation({"rope", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    return {{"pairs",
             "Each unit turns a few pairs in heads that share their angles",
             {DType::F32, DType::F64, DType::F16, DType::BF16, DType::E4M3},
             {{"width", "A unit's pairs in one head: 1, 2, 4 or 8"},
              {"count", "A unit's heads: 1, 2, 4 or 8"}}}};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    check_operands(call, call.settings[0]);
    return {.problem = problem_for(call, call.settings[0], static_cast<Pairing>(call.settings[1])),
            .is_empty = call.operands[Y]->element_count() == 0};
  }

  void complete(Facts& facts) const override {
    if (!facts.has("rotary_size")) facts.set("rotary_size", facts.number("head_size") / 2 * 2);
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const std::uint64_t tokens = facts.number("tokens");
    const TensorLayout x{facts.as<DType>("dtype"),
                         {tokens, facts.number("heads"), facts.number("head_size")}};
    return {roles,
            {x, x, TensorLayout{DType::I32, {tokens, 1}}, std::nullopt},
            {facts.number("rotary_size"), static_cast<std::uint64_t>(facts.as<Pairing>("pairs"))}};
  }
};

constexpr Rope instance;

void run_into(const Stream& stream, const View& y, const View& x, const View& positions,
              const RopeOptions& options) {
  if (x.rank == 0) reject("rope: x has rank 0, and so no head");
  if (!(options.base > 0) || !std::isfinite(options.base)) {
    reject("rope: the base is {}, and must be positive and finite", options.base);
  }
  if (!std::isfinite(options.scale)) reject("rope: the scale is {}", options.scale);
  const std::uint64_t rotary_size = options.rotary_size.value_or(x.extents().back());
  const Pairing pairing = options.interleaved ? Pairing::Interleaved : Pairing::Halves;
  run(stream,
      {instance, roles, std::array{&y, &x, &positions, view_or_null(options.frequencies)},
       std::array{rotary_size, static_cast<std::uint64_t>(pairing)},
       scalars_for(!same_elements(y, x), options.base, options.scale, rotary_size / 2, x.dtype)});
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::rope

void rope_into(const Stream& stream, const Tensor& y, const Tensor& x, const Tensor& positions,
               const RopeOptions& options) {
  using detail::view_of;
  operations::rope::run_into(stream, view_of(y, "the result"), view_of(x, "x"),
                             view_of(positions, "the positions"), options);
}

Tensor rope(const Stream& stream, const Tensor& x, const Tensor& positions,
            const RopeOptions& options) {
  Tensor y = stream.allocate(detail::view_of(x, "x").dtype, x.shape());
  rope_into(stream, y, x, positions, options);
  return y;
}

}  // namespace cubedock
