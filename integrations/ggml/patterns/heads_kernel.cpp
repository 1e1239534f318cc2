#include "patterns/heads_kernel.hpp"

#include <cubedock/lang.hpp>

#include <bit>

namespace cubedock::ggml {
namespace {

using Real = lang::Value<float>;

/// What the kernel is traced for, of one set.
struct SetForm {
  std::uint16_t heads;
  bool has_bias, has_norm, has_weight, is_turned, saturates, has_rows;
};

/// The same, of all.
struct HeadsForm {
  std::uint16_t size, pairs;
  bool is_interleaved, has_divisors, has_ramp, is_one_sequence;
};

/// Hands out a kernel's parameters in order.
class ParameterQueue {
 public:
  explicit ParameterQueue(std::span<const lang::Parameter> all) : next_(all.begin()) {}

  lang::Tensor<> tensor() { return std::get<lang::Tensor<>>(*next_++); }
  Real real() { return std::get<lang::Value<>>(*next_++); }
  template <class Form>
  Form form() {
    return std::bit_cast<Form>(std::get<std::int64_t>(std::get<lang::Number>(*next_++)));
  }

 private:
  std::span<const lang::Parameter>::iterator next_;
};

/// A cube has one head of one token, and a unit has two of its elements.
class HeadsKernel {
 public:
  explicit HeadsKernel(std::span<const lang::Parameter> all) : given_(all) {
    int first_head = 0;
    for (std::size_t set = 0; set < most_head_sets; ++set) first_head += trace_set(first_head);
  }

 private:
  /// Gives the set's count of heads.
  int trace_set(int first_head) {
    const auto form = given_.form<SetForm>();
    const lang::Tensor<> x = given_.tensor(), y = given_.tensor(), bias = given_.tensor(),
                         weight = given_.tensor(), rows = given_.tensor();
    const Real eps = given_.real();
    if (form.heads == 0) return 0;
    const lang::Index head = lang::cube_pos(0) - first_head;
    lang::when(head >= 0 && head < form.heads, [&] {
      std::vector<Real> pair;
      for (const lang::Index& at : places_) {
        const Real value = lang::cast<float>(x(sequence_, token_, head, at));
        pair.push_back(form.has_bias ? Real{value + bias(head, at)} : value);
      }
      if (form.has_norm) {
        const Real squares = lang::cube_sum(pair[0] * pair[0] + pair[1] * pair[1]);
        const Real scale = lang::rsqrt(squares / form_.size + eps);
        for (Real& value : pair) value = value * scale;
      }
      for (std::size_t i = 0; i < 2 && form.has_weight; ++i) pair[i] = pair[i] * weight(places_[i]);
      if (form.is_turned) turn(pair[0], pair[1]);
      for (std::size_t i = 0; i < 2 && form.saturates; ++i)
        pair[i] = lang::minimum(lang::maximum(pair[i], -65504), 65504);

      const lang::Index row = form.has_rows ? lang::cast<std::int64_t>(rows(token_)) : token_;
      const auto store = [&] {
        for (std::size_t i = 0; i < 2; ++i) y(sequence_, row, head, places_[i]) = pair[i];
      };
      form.has_rows ? lang::when(row >= 0 && row < y.shape(1), store) : store();
    });
    return form.heads;
  }

  void turn(Real& a, Real& b) const {
    const Real first = a;
    a = lang::select(is_paired_, first * cosine_ - b * sine_, first);
    b = lang::select(is_paired_, first * sine_ + b * cosine_, b);
  }

  [[nodiscard]] Real angle() const {
    const Real pair = lang::cast<float>(unit_);
    Real frequency = lang::exp2(pair * log2_ratio_);
    if (form_.has_divisors)
      frequency = frequency / divisors_(lang::minimum(unit_, form_.pairs - 1));
    Real scale = position_scale_;
    if (form_.has_ramp) {
      const Real along = lang::minimum(lang::maximum((pair - ramp_start_) / ramp_length_, 0), 1);
      scale = scale + (1 - scale) * (1 - along) * unscaled_share_;
    }
    return lang::cast<float>(positions_(token_)) * frequency * scale;
  }

  [[nodiscard]] lang::Index place(int second) const {
    const lang::Index neighbour = 2 * unit_ + second;
    if (form_.is_interleaved) return neighbour;
    return lang::select(is_paired_, unit_ + second * form_.pairs, neighbour);
  }

  ParameterQueue given_;
  HeadsForm form_ = given_.form<HeadsForm>();
  lang::Tensor<> positions_ = given_.tensor(), divisors_ = given_.tensor();
  Real log2_ratio_ = given_.real(), position_scale_ = given_.real(), magnitude_ = given_.real();
  Real unscaled_share_ = given_.real(), ramp_start_ = given_.real(), ramp_length_ = given_.real();

  lang::Index unit_ = lang::unit_pos(), token_ = lang::cube_pos(1);
  lang::Index sequence_ = form_.is_one_sequence ? lang::Index{0} : lang::cube_pos(2);
  lang::Value<> is_paired_ = unit_ < form_.pairs;
  std::array<lang::Index, 2> places_{place(0), place(1)};
  Real angle_ = angle();
  Real cosine_ = lang::cos(angle_) * magnitude_, sine_ = lang::sin(angle_) * magnitude_;
};

lang::Definition heads_definition() {
  using enum lang::ParameterType::Kind;
  const lang::ParameterType form{Constant, DType::I64}, tensor{Tensor}, real{Value, DType::F32};
  std::vector types{form, tensor, tensor, real, real, real, real, real, real};
  for (std::size_t set = 0; set < most_head_sets; ++set)
    types.insert(types.end(), {form, tensor, tensor, tensor, tensor, tensor, real});
  return {"prepare heads",
          std::move(types),
          [](std::span<const lang::Parameter> given) { HeadsKernel{given}; },
          {.check_bounds = false}};
}

}  // namespace

void prepare_heads(const Stream& stream, std::span<const HeadSet> sets, const Rotation& rotation) {
  static const lang::Kernel kernel{heads_definition()};
  const Shape& shape = sets.front().x.shape();
  // It stands in for the tensors that are absent, and so never read.
  const Tensor& positions = rotation.positions;
  const auto any = [&](const Tensor& tensor) {
    return lang::Argument{tensor ? tensor : positions};
  };

  const HeadsForm form{static_cast<std::uint16_t>(shape[3]),
                       static_cast<std::uint16_t>(rotation.pairs),
                       rotation.is_interleaved,
                       bool{rotation.divisors},
                       rotation.unscaled_share != 0,
                       shape[0] == 1};
  std::vector<lang::Argument> arguments{std::bit_cast<std::int64_t>(form),
                                        positions,
                                        any(rotation.divisors),
                                        rotation.log2_ratio,
                                        rotation.position_scale,
                                        rotation.magnitude,
                                        rotation.unscaled_share,
                                        rotation.ramp_start,
                                        rotation.ramp_length};
  const HeadSet none;
  std::uint64_t all_heads = 0;
  for (std::size_t index = 0; index < most_head_sets; ++index) {
    const HeadSet& set = index < sets.size() ? sets[index] : none;
    const SetForm own{static_cast<std::uint16_t>(set.x ? set.x.shape()[2] : 0),
                      bool{set.bias},
                      set.eps.has_value(),
                      bool{set.weight},
                      set.is_turned,
                      set.saturates,
                      bool{set.rows}};
    arguments.insert(arguments.end(),
                     {std::bit_cast<std::int64_t>(own), any(set.x), any(set.y), any(set.bias),
                      any(set.weight), any(set.rows), set.eps.value_or(0)});
    all_heads += own.heads;
  }
  kernel.launch(stream,
                {.cube_count = {all_heads, shape[1], shape[0]}, .cube_size = {form.size / 2U}},
                arguments);
}

}  // namespace cubedock::ggml
