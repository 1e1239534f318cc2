#include "cases/attention_reference.hpp"
#include "cases/operation.hpp"
#include "matmul/problem.hpp"

#include <numeric>

namespace cubedock::conform {
namespace {

namespace attention = operations::attention;

/// Draws a plain call, to which a family adds its options.
class AttentionDraw {
 public:
  explicit AttentionDraw(std::mt19937_64& random) : random_(random) {}

  void order_keys() {
    settings_.is_causal = among({0, 1, 1});
    settings_.window = std::min<std::uint64_t>(among({0, 1, 70}), keys_);
  }

  void cap_scores() {
    settings_.has_softcap = 1;
    fill(attention::Sinks, among({DType::F32, dtype_}), {heads_}, [&] { return 2 + real(); });
  }

  /// It hides whole tiles too, and the same key from all rows. That key and its value are NaN.
  void mask() {
    const DType dtype = among({DType::Bool, dtype_, DType::F32});
    const Shape shape{among({one, batch_}), among({one, heads_}), queries_, keys_};
    std::uint64_t index = 0;
    TensorLayout& layout = fill(attention::Mask, dtype, shape, [&] {
      const std::uint64_t key = index++ % keys_;
      const bool is_seen = key != 1 && key / 128 != 1 && real() < 0.6;
      return dtype == DType::Bool ? is_seen : is_seen ? real() : -HUGE_VAL;
    });
    for (const std::size_t axis : {0, 1}) layout.strides[axis] *= shape[axis] > 1;
    layout.shape = {batch_, heads_, queries_, keys_};
    is_poisoned_ = [](std::uint64_t, std::uint64_t key) { return key == 1; };
  }

  /// What lies past a length is NaN.
  void limit_lengths() {
    std::vector<double> lengths;
    fill(attention::Lengths, among({DType::I32, DType::I64}), {batch_}, [&] {
      return lengths.emplace_back(std::round((0.6 + 0.7 * real()) * static_cast<double>(keys_)));
    });
    is_poisoned_ = [=](std::uint64_t batch, std::uint64_t key) {
      return static_cast<double>(key) >= lengths[batch];
    };
  }

  void cut_into_pages() {
    page_size_ = among({5, 16, 64});
    const std::uint64_t count = keys_ / page_size_ + 1;
    std::vector<double> pages(batch_ * count);
    std::iota(pages.begin(), pages.end(), 0);
    std::ranges::shuffle(pages, random_);
    keys_ = count * page_size_;
    fill(attention::Table, among({DType::I32, DType::I64}), {batch_, count},
         [next = pages.begin()]() mutable { return *next++; });
  }

  void quantize() { is_quantized_ = true; }

  [[nodiscard]] OperationCall finish() {
    const std::uint64_t size = is_quantized_ ? among({32, 64, 128}) : among({24, 64, 128, 256});
    const std::uint64_t value_size = among({size, size, std::uint64_t{96}});
    call_.dtype = among({dtype_, dtype_, DType::F32});
    fill(attention::Q, call_.dtype, {batch_, heads_, queries_, size}, [&] { return 4 * real(); });
    fill_cache(attention::K, size);
    fill_cache(attention::V, value_size);
    fill(attention::Y, call_.dtype, {batch_, heads_, queries_, value_size}, [] { return NAN; });

    const double softcap = settings_.has_softcap != 0 ? 2 : 1;
    call_.scalars = {{.real = among({1.0, 0.5}) / std::sqrt(size) / softcap}, {.real = softcap}};
    call_.settings = std::make_shared<cubedock_attention_settings>(settings_);
    call_.options = fmt::format("causal {}, window {}, softcap {}", settings_.is_causal,
                                settings_.window, settings_.has_softcap);
    std::vector<const std::byte*> starts;
    for (const auto& [layout, bytes] : call_.operands)
      starts.push_back(bytes.data() + layout.offset);
    const auto operands = call_.abi_operands();
    call_.expected = expect_all(
        attention::reference_for(operands.data(), starts, settings_, call_.scalars.data()),
        operands[0]);
    return call_;
  }

 private:
  static constexpr std::uint64_t one = 1;

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  double real() { return std::uniform_real_distribution{-1.0, 1.0}(random_); }

  TensorLayout& fill(attention::Operand operand, DType dtype, const Shape& shape,
                     const std::function<double()>& next) {
    HostTensor& tensor = call_.operands[operand];
    tensor = HostTensor::filled(lay_out(dtype, shape, {.pitch = pitch_}), nan_byte);
    std::vector<double> values(element_count(shape));
    std::ranges::generate(values, next);
    tensor.store(values);
    return tensor.layout;
  }

  void fill_cache(attention::Operand operand, std::uint64_t size) {
    const std::uint64_t length = page_size_ != 0 ? page_size_ : keys_;
    const std::uint64_t columns = is_quantized_ ? size / 32 * 34 : size;
    std::uint64_t index = 0;
    fill(operand, is_quantized_ ? DType::U8 : dtype_,
         {batch_ * keys_ / length, kv_heads_, length, columns}, [&]() -> double {
           const std::uint64_t column = index % columns, line = index++ / columns;
           // The second byte of a block makes its scale about 1/128.
           if (is_quantized_) return column % 34 == 1 ? 0x1f : static_cast<int>(random_() % 256);
           return is_poisoned_(line / length / kv_heads_, line % length) ? NAN : real();
         });
  }

  std::mt19937_64& random_;
  DType dtype_ = among({DType::F16, DType::BF16, DType::F32});
  Pitch pitch_ = among({Pitch::Padded, Pitch::Padded, Pitch::Dense, Pitch::Odd});
  std::uint64_t queries_ = among({1, 3, 18, 70});
  std::uint64_t batch_ = queries_ > 20 ? 1 : 2, kv_heads_ = queries_ > 3 ? 1 : 2;
  std::uint64_t heads_ = kv_heads_ * (queries_ > 3 ? among({1, 2}) : among({1, 4, 7}));
  std::uint64_t keys_ = among({9, 128, 300}), page_size_ = 0;
  bool is_quantized_ = false;
  std::function<bool(std::uint64_t batch, std::uint64_t key)> is_poisoned_ = [](auto, auto) {
    return false;
  };
  cubedock_attention_settings settings_{sizeof settings_};
  OperationCall call_{.operands = std::vector<HostTensor>(CUBEDOCK_ATTENTION_OPERAND_COUNT)};
};

CallFamily attention_family(const char* name, const char* rule, void (AttentionDraw::*add)()) {
  return {name, rule, [=](std::mt19937_64& random) {
            AttentionDraw draw{random};
            if (add != nullptr) (draw.*add)();
            draw.order_keys();
            return draw.finish();
          }};
}

}  // namespace

Cases attention_cases() {
  return operation_cases(
      "attention",
      {attention_family("positions", "The last query has the position of the last key.", nullptr),
       attention_family("masks", "A hidden key has no effect, and a query that sees none gives 0.",
                        &AttentionDraw::mask),
       attention_family("scores", "A softcap bounds the scores, and a sink joins only the total.",
                        &AttentionDraw::cap_scores),
       attention_family("lengths", "Lengths are clamped, and what lies past one has no effect.",
                        &AttentionDraw::limit_lengths),
       attention_family("pages", "A sequence's keys are in the pages that its table names.",
                        &AttentionDraw::cut_into_pages),
       attention_family("q8_0", "A cache of u8 holds blocks of Q8_0.", &AttentionDraw::quantize)});
}

}  // namespace cubedock::conform
