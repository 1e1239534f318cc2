// The functions of <cubedock/elementwise.hpp>: a formula of one map.
#include "formula/problem.hpp"
#include "formula/term.hpp"
#include "operation/calling.hpp"
#include "support/fail.hpp"

#include <bit>

namespace cubedock {
namespace operations::elementwise {
namespace {

using namespace detail;

constexpr std::array roles{Role{"the result", OperandUse::Write},
                           Role{"the first operand", OperandUse::ReadInPlace},
                           Role{"the second operand", OperandUse::ReadInPlace},
                           Role{"the third operand", OperandUse::ReadInPlace}};

/// A call's settings are the function, and one of these for each operand. It counts for a number.
struct NumberSetting {
  DType dtype = DType::F32;
  std::uint16_t is_weak = 1;
  std::uint16_t halves = 0;  ///< Of an exponent for which `pow` is quick: 1/2, 2 or 3.
};

class Map final : public formula::FormulaOperation {
 public:
  constexpr Map() : FormulaOperation({"elementwise", formula::last_axis_fact_infos<Elementwise>}) {}

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const auto function = static_cast<Elementwise>(call.settings[0]);
    const std::string_view name = to_string(function);
    const formula::Tracer tracer;
    std::vector<Expression> operands;
    for (std::size_t i = 1; i < call.operands.size(); ++i) {
      const auto number = std::bit_cast<NumberSetting>(call.settings[i]);
      operands.push_back(call.operands[i] != nullptr ? tracer.tensor(i, call.operands[i]->dtype)
                         : number.halves != 0
                             ? Expression{number.halves / 2.0}
                             : tracer.number(i - 1, {number.dtype, number.is_weak != 0}));
    }
    const Expression result = cubedock::elementwise(function, operands);
    const View &y = *call.operands[0], shape = common_shape(name, call.operands.subspan(1));
    check_result_shape(name, y, shape.extents());
    formula::check_stored_type(name, y.dtype, result.dtype());
    return lower_formula(call, name, tracer.finish(result), shape.extents(), {}, layouts_of(call));
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const auto function = facts.as<Elementwise>("function");
    const Shape shape = formula::example_shape(facts);
    const std::size_t count = formula::operand_count(function);
    std::vector<formula::OperandType> types(count, {facts.as<DType>("dtype")});
    Example example{std::span{roles}.first(1 + count),
                    {TensorLayout{formula::typing_of(function, types).result, shape}},
                    {static_cast<std::uint64_t>(function)}};
    example.operands.resize(1 + count, TensorLayout{types[0].dtype, shape});
    example.settings.resize(1 + count);
    return example;
  }
};

constexpr Map instance;

/// What a call refers to.
class Arguments {
 public:
  Arguments(Elementwise function, std::span<const TensorOrNumber> given)
      : name_(words_of<Elementwise>.at(static_cast<std::size_t>(function))),
        count_(given.size()),
        settings_{static_cast<std::uint64_t>(function)} {
    if (count_ != formula::operand_count(function)) {
      reject("{} takes {} operands, not {}", name_, formula::operand_count(function), count_);
    }
    std::array<formula::OperandType, 3> types;
    for (std::size_t i = 0; i < count_; ++i) {
      if (given[i].tensor != nullptr) views_[1 + i] = &view_of(*given[i].tensor, roles[1 + i].name);
      types[i] = formula::type_of(given[i]);
    }
    if (views_ == decltype(views_){}) reject("{}: at least one operand must be a tensor", name_);
    const formula::Typing typing = formula::typing_of(function, std::span{types}.first(count_));
    result_type_ = typing.result;
    for (std::size_t i = 0; i < count_; ++i) {
      if (given[i].tensor != nullptr) continue;
      scalars_[i] = scalar_of(given[i]);
      NumberSetting number{types[i].dtype, types[i].is_weak};
      for (const std::uint16_t halves : {1, 4, 6}) {
        const bool is_it =
            std::visit([&](auto x) { return static_cast<double>(x) == halves / 2.0; }, scalars_[i]);
        if (function == Elementwise::Pow && i == 1 && is_it && is_float(views_[1]->dtype))
          number.halves = halves;
      }
      settings_[1 + i] = std::bit_cast<std::uint64_t>(number);
    }
  }

  [[nodiscard]] Tensor allocate(const Stream& stream) const {
    return stream.allocate(result_type_, shape_of(common_shape(name_, views_)));
  }

  void run_into(const Stream& stream, const Tensor& y) {
    views_[0] = &view_of(y, roles[0].name);
    run(stream, {instance, std::span{roles}.first(1 + count_), std::span{views_}.first(1 + count_),
                 std::span{settings_}.first(1 + count_), scalars_});
  }

 private:
  std::string_view name_;
  std::size_t count_;
  std::array<std::uint64_t, 4> settings_;
  std::array<const View*, 4> views_{};
  std::array<Scalar, 3> scalars_{};
  DType result_type_{};
};

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::elementwise

Tensor elementwise(const Stream& stream, Elementwise function,
                   std::span<const TensorOrNumber> operands) {
  operations::elementwise::Arguments arguments{function, operands};
  Tensor y = arguments.allocate(stream);
  arguments.run_into(stream, y);
  return y;
}

void elementwise_into(const Stream& stream, const Tensor& y, Elementwise function,
                      std::span<const TensorOrNumber> operands) {
  operations::elementwise::Arguments{function, operands}.run_into(stream, y);
}

}  // namespace cubedock
