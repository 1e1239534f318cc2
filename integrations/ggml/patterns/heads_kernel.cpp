#include "patterns/heads_kernel.hpp"

#include <cubedock/lang.hpp>

#include <bit>
#include <numeric>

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
  std::uint8_t cube_heads;
  bool is_interleaved, has_divisors, has_ramp;
};

struct TracedSet {
  SetForm form;
  lang::Tensor<> x, y, bias, weight, rows;
  Real eps;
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

/// A cube has a few heads of one token, and a unit has two elements of each.
class HeadsKernel {
 public:
  explicit HeadsKernel(std::span<const lang::Parameter> all) : given_(all) {
    int first_head = 0;
    for (std::size_t index = 0; index < most_head_sets; ++index) {
      const TracedSet set{given_.form<SetForm>(), given_.tensor(), given_.tensor(), given_.tensor(),
                          given_.tensor(),        given_.tensor(), given_.real()};
      if (set.form.heads == 0) continue;
      const lang::Index head = lang::cube_pos(0) * form_.cube_heads - first_head;
      lang::when(head >= 0 && head < set.form.heads, [&] { prepare(set, head); });
      first_head += set.form.heads;
    }
  }

 private:
  using Pair = std::array<Real, 2>;

  /// All are loaded first, since y may be x.
  void prepare(const TracedSet& set, const lang::Index& first_head) const {
    std::vector<Pair> pairs;
    pairs.reserve(form_.cube_heads);
    for (int head = 0; head < form_.cube_heads; ++head)
      pairs.push_back({load(set, first_head + head, 0), load(set, first_head + head, 1)});
    for (Pair& pair : pairs) {
      if (set.form.has_norm) normalize(set, pair);
      if (set.form.is_turned) turn(pair[0], pair[1]);
    }
    const lang::Index row = set.form.has_rows ? lang::cast<std::int64_t>(set.rows(token_)) : token_;
    lang::when(row >= 0 && row < set.y.shape(1), [&] {
      for (int head = 0; head < form_.cube_heads; ++head) {
        for (const int i : {0, 1}) {
          const Real& value = pairs[head][i];
          set.y(sequence_, row, first_head + head, places_[i]) =
              set.form.saturates ? Real{lang::minimum(lang::maximum(value, -65504), 65504)} : value;
        }
      }
    });
  }

  [[nodiscard]] Real load(const TracedSet& set, const lang::Index& head, int i) const {
    const Real value = lang::cast<float>(set.x(sequence_, token_, head, places_[i]));
    return set.form.has_bias ? Real{value + set.bias(head, places_[i])} : value;
  }

  void normalize(const TracedSet& set, Pair& pair) const {
    const Real squares = lang::cube_sum(pair[0] * pair[0] + pair[1] * pair[1]);
    const Real scale = lang::rsqrt(squares / form_.size + set.eps);
    for (const int i : {0, 1})
      pair[i] = set.form.has_weight ? pair[i] * scale * set.weight(places_[i]) : pair[i] * scale;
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

  lang::Index unit_ = lang::unit_pos(), token_ = lang::cube_pos(1), sequence_ = lang::cube_pos(2);
  lang::Value<> is_paired_ = unit_ < form_.pairs;
  std::array<lang::Index, 2> places_{place(0), place(1)};
  Real angle_ = angle();
  Real cosine_ = lang::cos(angle_) * magnitude_, sine_ = lang::sin(angle_) * magnitude_;
};

/// They share its angles. With few tokens, the device has room for a cube for each.
std::uint8_t heads_for_a_cube(std::span<const HeadSet> sets) {
  std::uint64_t count = sets.front().x.shape()[1] >= 64 ? 4 : 1;
  for (const HeadSet& set : sets) count = std::gcd(count, set.x.shape()[2]);
  return static_cast<std::uint8_t>(count);
}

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
                       heads_for_a_cube(sets),
                       rotation.is_interleaved,
                       bool{rotation.divisors},
                       rotation.unscaled_share != 0};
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
                {.cube_count = {all_heads / form.cube_heads, shape[1], shape[0]},
                 .cube_size = {form.size / 2U}},
                arguments);
}

}  // namespace cubedock::ggml
