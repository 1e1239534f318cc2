// The functions of <cubedock/attention.hpp>.
#include "execution/tensors/tensor_state.hpp"
#include "operation/calling.hpp"
#include "operations/attention/q8_0.hpp"
#include "operations/attention/variants.hpp"
#include "support/fail.hpp"

#include <cubedock/attention.hpp>
#include <cubedock/words.hpp>

#include <cmath>

namespace cubedock {
namespace operations::attention {
namespace {

using namespace detail;

constexpr std::array roles{Role{"the result", OperandUse::Write},
                           Role{"q"},
                           Role{"k"},
                           Role{"v"},
                           Role{"the mask"},
                           Role{"sinks"},
                           Role{"kv_lengths"},
                           Role{"block_table"}};

constexpr std::array<std::string_view, 2> truths{"false", "true"};

/// `group` heads of queries share each of the `kv_heads`. A window or a page size of 0 is none.
constexpr std::array fact_infos{
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "batch", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "kv_heads", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "group", .kind = FactKind::Size},
    FactInfo{.name = "queries", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "keys", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "head_size", .kind = FactKind::Size, .max = max_head_size},
    FactInfo{.name = "value_size", .max = max_head_size},
    FactInfo{.name = "causal", .words = truths, .fallback = 0},
    FactInfo{.name = "mask", .words = words_of<MaskKind>, .fallback = 0},
    FactInfo{.name = "window", .fallback = 0, .buckets = 1},
    FactInfo{.name = "softcap", .words = truths, .fallback = 0},
    FactInfo{.name = "sinks", .words = truths, .fallback = 0},
    FactInfo{.name = "kv_lengths", .words = truths, .fallback = 0},
    FactInfo{.name = "page_size", .fallback = 0},
    FactInfo{.name = "cache", .words = words_of<CacheKind>, .fallback = 0}};

void check_heads(const View& heads, Operand operand) {
  const std::string_view name = roles[operand].name;
  if (heads.dtype != DType::F32 && heads.dtype != DType::F16 && heads.dtype != DType::BF16) {
    reject("attention: {} is {}, and must be f32, f16 or bf16", name, to_string(heads.dtype));
  }
  if (heads.rank != 4) {
    reject("attention: {} has the shape {}, and must be [batch, heads, length, size]", name,
           format_shape(heads.extents()));
  }
  if (heads.shape[3] == 0 || heads.shape[3] > max_head_size) {
    reject("attention: the heads of {} have the size {}, which must be 1 to {}", name,
           heads.shape[3], max_head_size);
  }
}

Shape result_shape(const View& q, const View& v) {
  check_heads(q, Q);
  check_heads(v, V);
  return {q.shape[0], q.shape[1], q.shape[2], v.shape[3]};
}

void check_shapes(const Call& call) {
  const View& q = *call.operands[Q];
  const View k = as_values(*call.operands[K]), v = as_values(*call.operands[V]);
  check_result_shape("attention", *call.operands[Y], result_shape(q, v));
  check_heads(k, K);
  check_heads(*call.operands[Y], Y);
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    reject("attention: q is {}, k is {} and v is {}, but {}", format_shape(q.extents()),
           format_shape(k.extents()), format_shape(v.extents()), rule);
  };
  require(std::ranges::equal(k.extents().first(3), v.extents().first(3)),
          "k and v may differ only in their last axis");
  require(q.shape[3] == k.shape[3], "the heads of q and k must have one size");
  require(k.shape[1] == 0 ? q.shape[1] == 0 : q.shape[1] % k.shape[1] == 0,
          "the heads of q must be a multiple of those of k");
  if (call.operands[Table] == nullptr) {
    require(q.shape[0] == k.shape[0], "without a block_table they must have one batch");
  } else {
    require(k.shape[2] != 0, "a page must hold a key");
  }
}

void check_options(const Call& call) {
  const Extents& q = call.operands[Q]->shape;
  const auto require = [&](Operand operand, std::string_view wanted, const auto& holds) {
    const View* given = call.operands[operand];
    if (given == nullptr || holds(*given)) return;
    reject("attention: {} is {} of shape {}, and must be {}", roles[operand].name,
           to_string(given->dtype), format_shape(given->extents()), wanted);
  };
  require(Mask, "bool or floats", [](const View& x) { return !is_integer(x.dtype); });
  require(Sinks, "a float for each head of q",
          [&](const View& x) { return is_float(x.dtype) && x.rank == 1 && x.shape[0] == q[1]; });
  require(Lengths, "integers", [](const View& x) { return is_integer(x.dtype); });
  require(Table, "a row of integers for each sequence",
          [&](const View& x) { return is_integer(x.dtype) && x.rank == 2 && x.shape[0] == q[0]; });
}

class Attention final : public ExtensibleOperation {
 public:
  constexpr Attention() : ExtensibleOperation({"attention", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override { return list_kernels(); }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    check_shapes(call);
    check_options(call);
    return {.problem = std::make_shared<Attending>(call),
            .is_empty = call.operands[Y]->element_count() == 0};
  }

  void complete(Facts& facts) const override {
    if (!facts.has("value_size")) facts.set("value_size", facts.number("head_size"));
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const auto of = [&](std::string_view name) { return facts.number(name); };
    const auto dtype = facts.as<DType>("dtype");
    const std::uint64_t batch = of("batch"), heads = of("kv_heads") * of("group");
    const std::uint64_t queries = of("queries"), page_size = of("page_size");
    const std::uint64_t length = page_size != 0 ? page_size : of("keys");
    const std::uint64_t pages = page_size != 0 ? divide_up(of("keys"), page_size) : 1;
    const auto with = [&](std::string_view fact, DType type, const Shape& shape) {
      return of(fact) != 0 ? std::optional{TensorLayout{type, shape}} : std::nullopt;
    };
    const auto cache = [&](std::string_view size) {
      const Shape shape{batch * pages, of("kv_heads"), length, of(size)};
      if (facts.as<CacheKind>("cache") == CacheKind::Floats) return TensorLayout{dtype, shape};
      return TensorLayout{DType::U8, q8_0.bytes_shape(shape)};
    };
    const DType mask = facts.as<MaskKind>("mask") == MaskKind::Boolean ? DType::Bool : dtype;

    const auto keys = static_cast<double>(of("keys"));
    const double rows = std::min(static_cast<double>(queries), keys);
    double pairs =
        of("causal") != 0 ? rows * (keys - rows / 2) : static_cast<double>(queries) * keys;
    if (of("window") != 0) {
      pairs = std::min(pairs, static_cast<double>(queries * of("window") * (2 - of("causal"))));
    }
    return {roles,
            {TensorLayout{dtype, {batch, heads, queries, of("value_size")}},
             TensorLayout{dtype, {batch, heads, queries, of("head_size")}}, cache("head_size"),
             cache("value_size"), with("mask", mask, {queries, pages * length}),
             with("sinks", DType::F32, {heads}), with("kv_lengths", DType::I32, {batch}),
             with("page_size", DType::I32, {batch, pages})},
            {of("causal"), of("window"), of("softcap")},
            2 * pairs * static_cast<double>(batch * heads * (of("head_size") + of("value_size")))};
  }
};

constexpr Attention instance;

const View& view_of_cache(const AttentionCache& cache, Operand operand) {
  const std::string_view name = roles[operand].name;
  const auto* blocks = std::get_if<QuantizedTensor>(&cache);
  if (blocks == nullptr) {
    const View& heads = view_of(std::get<Tensor>(cache), name);
    check_heads(heads, operand);  // Or its u8 would pass for blocks.
    return heads;
  }
  if (blocks->format() != BlockFormat::Q8_0) {
    reject("attention: {} is {}, and a quantised cache must be q8_0", name,
           to_string(blocks->format()));
  }
  if (blocks->is_transposed()) {
    reject("attention: {} is transposed, and a quantised cache must not be", name);
  }
  if (blocks->packing() != Packing::Plain) {
    reject("attention: {} is repacked; make a cache with repack=False (Packing::Plain)", name);
  }
  return view_of(blocks->bytes(), name);
}

void run_into(const Stream& stream, const View& y, const View& q, const View& k, const View& v,
              const AttentionOptions& options) {
  check_heads(q, Q);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape[3])));
  if (!std::isfinite(element_cast<float>(scale))) reject("attention: the scale is {}", scale);
  if (const double cap = options.softcap.value_or(1);
      !(cap > 0) || !std::isnormal(element_cast<float>(cap))) {
    reject("attention: softcap is {}, and must be positive and finite", cap);
  }
  if (options.window == 0U) reject("attention: the window is 0, and must hold a key");
  run(stream, {instance, roles,
               std::array{&y, &q, &k, &v, view_or_null(options.mask), view_or_null(options.sinks),
                          view_or_null(options.kv_lengths), view_or_null(options.block_table)},
               std::array<std::uint64_t, 3>{options.causal, options.window.value_or(0),
                                            options.softcap.has_value()},
               scalars_for(scale, options.softcap)});
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::attention

void attention_into(const Stream& stream, const Tensor& y, const Tensor& q, const AttentionCache& k,
                    const AttentionCache& v, const AttentionOptions& options) {
  using namespace operations::attention;
  run_into(stream, detail::view_of(y, "the result"), detail::view_of(q, "q"), view_of_cache(k, K),
           view_of_cache(v, V), options);
}

Tensor attention(const Stream& stream, const Tensor& q, const AttentionCache& k,
                 const AttentionCache& v, const AttentionOptions& options) {
  using namespace operations::attention;
  const Shape shape = result_shape(detail::view_of(q, "q"), as_values(view_of_cache(v, V)));
  Tensor y = stream.allocate(q.dtype(), shape);
  attention_into(stream, y, q, k, v, options);
  return y;
}

}  // namespace cubedock
