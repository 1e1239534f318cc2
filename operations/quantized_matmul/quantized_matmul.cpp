// The functions of <cubedock/quantized_matmul.hpp>.
#include "execution/tensors/tensor_state.hpp"
#include "operation/calling.hpp"
#include "operations/quantized_matmul/problem.hpp"
#include "support/fail.hpp"

#include <cubedock/words.hpp>

#include <bit>

namespace cubedock {
namespace operations::quantized_matmul {
namespace {

using namespace detail;
using Words = std::array<std::uint64_t, 2>;

constexpr std::array roles{
    Role{"D", OperandUse::Write},       Role{"x"},        Role{"the weights"},
    Role{"C", OperandUse::ReadInPlace}, Role{"the bias"}, Role{"the experts"}};

/// The formats of blocks, and then the types of plain weights.
constexpr auto format_words = [] {
  constexpr auto blocks = words_of<BlockFormat>;
  std::array<std::string_view, blocks.size() + 3> words{};
  std::ranges::copy(std::array{"f16", "bf16", "f32"}, std::ranges::copy(blocks, words.begin()).out);
  return words;
}();

constexpr std::array<std::string_view, 2> function_words{"matmul", "grouped_matmul"};

/// For matmul, `experts` counts the matrices of a batch. For grouped_matmul, m counts tokens.
constexpr std::array fact_infos{
    FactInfo{.name = "function", .words = function_words},
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "format", .words = format_words, .fallback = 0},
    FactInfo{.name = "packing", .words = words_of<quantized::PackedFor>, .fallback = 1},
    FactInfo{.name = "precision", .words = words_of<Rounding>, .fallback = 0},
    FactInfo{.name = "m", .kind = FactKind::Size, .buckets = 2},
    FactInfo{.name = "n", .kind = FactKind::Size, .buckets = 2},
    FactInfo{.name = "k", .kind = FactKind::Size, .buckets = 2},
    FactInfo{.name = "experts", .kind = FactKind::Size, .fallback = 1, .buckets = 1},
    FactInfo{.name = "slots", .kind = FactKind::Size, .fallback = 1, .buckets = 1}};

void check_real(std::string_view role, DType dtype) {
  if (dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16) return;
  fail(ErrorCode::Unsupported, "quantized_matmul: {} must be f32, f16 or bf16, not {}", role,
       to_string(dtype));
}

class QuantizedMatmul final : public ExtensibleOperation {
 public:
  constexpr QuantizedMatmul() : ExtensibleOperation({"quantized_matmul", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override { return kernel_infos(); }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const auto settings = std::bit_cast<Settings>(Words{call.settings[0], call.settings[1]});
    for (const Operand operand : {X, D, C, Bias}) {
      if (const View* view = call.operands[operand]) check_real(roles[operand].name, view->dtype);
    }
    const View* experts = call.operands[Experts];
    if (experts != nullptr && (!is_integer(experts->dtype) || experts->dtype == DType::Bool)) {
      reject("grouped_matmul: the experts are integers, not {}", to_string(experts->dtype));
    }
    if (settings.activation > Activation::Silu || settings.precision > Rounding::Int8) {
      reject("quantized_matmul: the activation or the precision is none of its enumerators");
    }
    return lower_product(call, settings);
  }

  void complete(Facts& facts) const override {
    const bool has_slots = facts.number("slots") != 1;
    if (!facts.has("function"))
      facts.set("function", has_slots || facts.number("experts") > 1 ? 1 : 0);
    if (has_slots && facts.text("function") == "matmul")
      reject("quantized_matmul: only grouped_matmul has slots");
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const std::uint64_t m = facts.number("m"), n = facts.number("n"), k = facts.number("k");
    const std::uint64_t count = facts.number("experts"), slots = facts.number("slots");
    Settings settings{.precision = facts.as<Rounding>("precision")};
    TensorLayout w{DType::U8, {count, n, k}};
    if (facts.number("format") < words_of<BlockFormat>.size()) {
      settings.arrangement = quantized::Arrangement::of(
          facts.as<BlockFormat>("format"), facts.as<quantized::PackedFor>("packing"), n);
      w.shape = settings.arrangement.bytes_shape(w.shape);
    } else {
      w.dtype = from_string<DType>("format", facts.text("format"));
    }
    const auto dtype = facts.as<DType>("dtype");
    const bool is_grouped = facts.text("function") == "grouped_matmul";
    const std::uint64_t outer = is_grouped ? m : count, inner = is_grouped ? slots : m;
    const auto words = std::bit_cast<Words>(settings);
    Example example{
        roles,
        {TensorLayout{dtype, {outer, inner, n}}, TensorLayout{dtype, {outer, inner, k}}, w},
        {words.begin(), words.end()},
        2.0 * static_cast<double>(outer * inner) * static_cast<double>(n * k)};
    example.operands.resize(operand_count);
    if (is_grouped) example.operands[Experts] = TensorLayout{DType::I32, {m, slots}};
    return example;
  }
};

constexpr QuantizedMatmul instance;

/// A call's operands, with the axes that `lower_product` takes. Making it checks their shapes.
class Arguments {
 public:
  Arguments(const Tensor& x, const Weights& w, const Tensor* experts)
      : name_(experts != nullptr ? "grouped_matmul" : "matmul"), x_(view_of(x, "x")) {
    if (experts != nullptr) experts_ = view_of(*experts, "the experts");
    std::visit([this](const auto& weights) { take_weights(weights); }, w);
    if (x_.rank == 0 || x_.extents().back() != k_) {
      reject("{}: x has the shape {}, and the weights have k = {}", name_,
             format_shape(x_.extents()), k_);
    }
    experts_ ? arrange_tokens() : arrange_batches();
  }

  [[nodiscard]] Tensor allocate(const Stream& stream, const QuantizedMatmulOptions& options) const {
    return stream.allocate(options.out_dtype.value_or(x_.dtype), shape_);
  }

  void run_into(const Stream& stream, const Tensor& result,
                const QuantizedMatmulOptions& options) const {
    View d = view_of(result, "D");
    check_result_shape(name_, d, shape_);
    if (options.out_dtype && d.dtype != *options.out_dtype) {
      reject("{}: D is {}, but out_dtype is {}", name_, to_string(d.dtype),
             to_string(*options.out_dtype));
    }
    const double beta = options.beta.value_or(options.c ? 1 : 0);
    if (beta != 0 && !options.c) reject("{}: beta is {}, but there is no C", name_, beta);
    std::optional<View> c, bias;
    if (options.c) c = broadcast(view_of(options.c, "C"), shape_, "C");
    if (options.bias) {
      const Shape shape = experts_ ? Shape{w_.shape[0], n_} : shape_;
      bias = broadcast(view_of(options.bias, "the bias"), shape, "the bias");
    }
    const auto with_lines = [&](View* view) {
      if (view != nullptr && view->rank < x_.rank) view->insert_axis(view->rank - 1);
      return static_cast<const View*>(view);
    };
    const std::array operands{with_lines(&d),
                              &x_,
                              &w_,
                              with_lines(beta != 0 ? &c.value() : nullptr),
                              with_lines(bias ? &*bias : nullptr),
                              experts_ ? &*experts_ : nullptr};
    run(stream,
        {instance, roles, operands,
         std::bit_cast<Words>(Settings{arrangement_, options.activation, options.precision}),
         std::array<Scalar, 2>{options.alpha, beta}, options.kernel, options.params});
  }

 private:
  void take_weights(const QuantizedTensor& w) {
    if (w.is_transposed() == experts_.has_value()) {
      reject("{}: blocks run along k, so the weights of shape {} must {}be transposed", name_,
             format_shape(w.shape()), experts_ ? "not " : "");
    }
    w_ = view_of(w.bytes(), "the weights");
    arrangement_ = QuantizedAccess::arrangement(w);
    const Shape shape = w.shape();
    n_ = shape.end()[experts_ ? -2 : -1];
    k_ = shape.end()[experts_ ? -1 : -2];
  }

  void take_weights(const Tensor& w) {
    w_ = view_of(w, "the weights");
    check_real("the weights", w_.dtype);
    if (w_.rank < 2) reject("{}: the weights have the shape {}", name_, format_shape(w_.extents()));
    if (!experts_) w_ = view_of(w.transposed(), "the weights");
    n_ = w_.shape[w_.rank - 2];
    k_ = w_.shape[w_.rank - 1];
  }

  void arrange_tokens() {
    const View& ids = experts_.value();
    if (w_.rank != 3 || ids.rank != 2 || x_.rank < 2 || x_.rank > 3) {
      reject(
          "grouped_matmul: x has rank 2 or 3, the weights 3 and the experts 2, not {}, {} and {}",
          x_.rank, w_.rank, ids.rank);
    }
    if (x_.rank == 2) x_.insert_axis(1);
    x_ = broadcast(x_, std::array{ids.shape[0], ids.shape[1], k_}, "grouped_matmul: x");
    shape_ = {ids.shape[0], ids.shape[1], n_};
  }

  void arrange_batches() {
    const bool is_vector = x_.rank == 1;
    if (is_vector) x_.insert_axis(0);
    View of_x = x_, of_w = w_;
    of_x.rank -= 2;
    of_w.rank -= 2;
    shape_ = shape_of(common_shape(name_, std::array<const View*, 2>{&of_x, &of_w}));
    for (View* view : {&x_, &w_}) {
      Shape shape = shape_;
      shape.insert(shape.end(), view->extents().end() - 2, view->extents().end());
      *view = broadcast(*view, shape, name_);
    }
    if (!is_vector) shape_.push_back(x_.shape[x_.rank - 2]);
    shape_.push_back(n_);
  }

  std::string_view name_;
  View x_, w_;
  std::optional<View> experts_;
  quantized::Arrangement arrangement_;
  std::uint64_t n_ = 0, k_ = 0;
  Shape shape_;  ///< Of the result.
};

Tensor run_into_new(const Stream& stream, const Arguments& arguments,
                    const QuantizedMatmulOptions& options) {
  Tensor d = arguments.allocate(stream, options);
  arguments.run_into(stream, d, options);
  return d;
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::quantized_matmul

Tensor matmul(const Stream& stream, const Tensor& x, const Weights& w,
              const QuantizedMatmulOptions& options) {
  return operations::quantized_matmul::run_into_new(stream, {x, w, nullptr}, options);
}

void matmul_into(const Stream& stream, const Tensor& d, const Tensor& x, const Weights& w,
                 const QuantizedMatmulOptions& options) {
  operations::quantized_matmul::Arguments{x, w, nullptr}.run_into(stream, d, options);
}

Tensor grouped_matmul(const Stream& stream, const Tensor& x, const Weights& weights,
                      const Tensor& experts, const QuantizedMatmulOptions& options) {
  return operations::quantized_matmul::run_into_new(stream, {x, weights, &experts}, options);
}

void grouped_matmul_into(const Stream& stream, const Tensor& d, const Tensor& x,
                         const Weights& weights, const Tensor& experts,
                         const QuantizedMatmulOptions& options) {
  operations::quantized_matmul::Arguments{x, weights, &experts}.run_into(stream, d, options);
}

}  // namespace cubedock
