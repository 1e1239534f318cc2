#include "operations/rope/kernel.hpp"

#include "lang/trace/indexing.hpp"
#include "operations/rope/angles.hpp"

#include <cubedock/lang.hpp>

#include <fmt/format.h>

#include <bit>

namespace cubedock::operations::rope {
namespace {

using lang::Index;
using lang::Value;

/// What the code depends on, beside its arguments' types.
struct Form {
  std::uint32_t width = 1, count = 1;
  bool interleaved = false;
  bool has_frequencies = false;
  bool has_rest = false;         ///< Not all of a head is turned.
  bool shares_position = false;  ///< The heads of a unit do.
};

enum Argument : std::uint8_t { Rows = Frequencies + 1, PairSlots, RestSlots, Copies, Constants };

/// A unit's slot along a head stands for two vectors. The slots of pairs come first.
class Turner {
 public:
  Turner(const Form& form, std::span<const lang::Parameter> given)
      : form_(form), given_(given), row_(unravel(lang::as_offset(row_slot()), tensor(Rows))) {}

  void run() const {
    const Index pair_slots = lang::as_offset(value(PairSlots));
    lang::when(
        slot_ < pair_slots, [&] { turn(pair_slots); },
        [&] {
          if (!form_.has_rest) return;
          const Index rest_slots = lang::as_offset(value(RestSlots));
          lang::when(value(Copies) && slot_ < pair_slots + rest_slots,
                     [&] { copy(slot_ + pair_slots, rest_slots); });
        });
  }

 private:
  /// Neighbouring cubes take neighbouring rows.
  static Index row_slot() { return lang::cube_pos(0) * lang::cube_size(1) + lang::unit_pos(1); }

  [[nodiscard]] const lang::Tensor<>& tensor(std::size_t at) const {
    return std::get<lang::Tensor<>>(given_[at]);
  }
  [[nodiscard]] const Value<>& value(std::size_t at) const { return std::get<Value<>>(given_[at]); }

  [[nodiscard]] std::vector<lang::Operand> head_index(std::uint32_t head) const {
    std::vector<lang::Operand> index(row_.begin(), row_.end());
    index.back() = lang::as_offset(row_.back() * form_.count + head);
    return index;
  }

  [[nodiscard]] lang::Element vector_of(Operand operand, std::uint32_t head, const Index& slot,
                                        std::uint32_t width) const {
    std::vector<lang::Operand> index = head_index(head);
    index.emplace_back(lang::as_offset(slot * width));
    return tensor(operand).at(index, width);
  }

  void copy(const Index& first, const Index& apart) const {
    for (std::uint32_t head = 0; head < form_.count; ++head) {
      for (const Index& slot : {first, Index{first + apart}}) {
        vector_of(Y, head, slot, form_.width) = vector_of(X, head, slot, form_.width);
      }
    }
  }

  /// The elements of the unit's pairs. They alternate, or all the first ones come first.
  [[nodiscard]] Value<> load(std::uint32_t head, const Index& apart) const {
    if (form_.interleaved) return vector_of(X, head, slot_, 2 * form_.width);
    return lang::vector(
        {vector_of(X, head, slot_, form_.width), vector_of(X, head, slot_ + apart, form_.width)});
  }

  [[nodiscard]] std::vector<Pair> find_rates() const {
    std::vector<Pair> constants;
    for (std::size_t at = Constants; at < given_.size(); at += 2) {
      constants.push_back({value(at), value(at + 1)});
    }
    if (!form_.has_frequencies) return rates_from(constants, slot_, form_.width);
    const Value<> frequencies = tensor(Frequencies).vector(form_.width, slot_ * form_.width);
    std::vector<Pair> rates;
    for (std::uint32_t i = 0; i < form_.width; ++i) {
      rates.push_back(times(constants.front(), split(frequencies.element(i), real_)));
    }
    return rates;
  }

  void turn(const Index& apart) const {
    // All loads come before any store, so that they are in flight together though y may be x.
    std::vector<Value<>> heads, positions;
    for (std::uint32_t head = 0; head < form_.count; ++head) {
      heads.push_back(load(head, apart));
      const bool is_known = form_.shares_position && head != 0;
      positions.push_back(is_known ? positions.front() : tensor(Positions).at(head_index(head)));
    }
    const std::vector<Pair> rates = find_rates();

    for (std::uint32_t head = 0; head < form_.count; ++head) {
      const Value<> x = cast(heads[head], real_);
      std::vector<lang::Operand> first, second;
      for (std::uint32_t i = 0; i < form_.width; ++i) {
        // The language computes equal values once, and so do heads of one position their angles.
        const auto [cosine, sine] = rotation_by(times(split(positions[head], real_), rates[i]));
        const Value<> a = x.element(form_.interleaved ? 2 * i : i);
        const Value<> b = x.element(form_.interleaved ? 2 * i + 1 : form_.width + i);
        first.emplace_back(fma(a, cosine, -(b * sine)));
        (form_.interleaved ? first : second).emplace_back(fma(a, sine, b * cosine));
      }
      vector_of(Y, head, slot_, static_cast<std::uint32_t>(first.size())) = lang::vector(first);
      if (!second.empty()) vector_of(Y, head, slot_ + apart, form_.width) = lang::vector(second);
    }
  }

  Form form_;
  std::span<const lang::Parameter> given_;
  std::vector<Index> row_;
  Index slot_ = lang::as_offset(lang::cube_pos(1) * lang::cube_size(0) + lang::unit_pos(0));
  DType real_ = real_for(tensor(X).dtype());
};

}  // namespace

detail::Step turning_step(const detail::Problem& problem, const Geometry& geometry) {
  using namespace detail;
  const View &x = problem.layouts[X].value(), &positions = problem.layouts[Positions].value();
  const std::uint64_t width = geometry.width, rest = x.extents().back() - 2 * geometry.pairs;
  const Form form{geometry.width,
                  geometry.count,
                  geometry.interleaved,
                  problem.layouts[Frequencies].has_value(),
                  rest != 0,
                  positions.strides[positions.rank - 1] == 0};

  View rows = positions;
  rows.shape[rows.rank - 1] = divide_up(rows.shape[rows.rank - 1], std::uint64_t{geometry.count});
  const std::uint64_t pair_slots = geometry.pairs / width, rest_slots = divide_up(rest, 2 * width);
  std::vector<StepArgument> arguments{
      OperandArgument{Y},
      OperandArgument{X},
      OperandArgument{Positions},
      OperandArgument{Frequencies},
      ShapeArgument{rows},
      lang::Argument{static_cast<std::int64_t>(pair_slots), DType::I64},
      lang::Argument{static_cast<std::int64_t>(rest_slots), DType::I64},
      ScalarArgument{0, DType::Bool}};
  const std::size_t constants = 1 + (form.has_frequencies ? 0 : power_count(geometry.pairs));
  for (std::size_t scalar = 1; scalar <= 2 * constants; ++scalar) {
    arguments.emplace_back(ScalarArgument{scalar, real_for(x.dtype)});
  }

  const std::uint64_t slots = pair_slots + rest_slots;
  const std::uint64_t group = std::min<std::uint64_t>(std::bit_ceil(slots), geometry.units);
  const std::uint64_t cube_rows = geometry.units / group;
  return {std::make_shared<const lang::Definition>(
              lang::Definition{"rope", std::vector<lang::ParameterType>(arguments.size()),
                               [form](auto given) { Turner{form, given}.run(); }}),
          {{divide_up(rows.element_count(), cube_rows), divide_up(slots, group)},
           {static_cast<std::uint32_t>(group), static_cast<std::uint32_t>(cube_rows)}},
          arguments,
          fmt::format("rope {} {} {} {} {} {} {}", form.width, form.count, form.interleaved,
                      form.has_frequencies, form.has_rest, form.shares_position, constants)};
}

}  // namespace cubedock::operations::rope
