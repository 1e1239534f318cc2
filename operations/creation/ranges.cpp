// `arange`: element i is `start + i * step`.
#include "lang/trace/indexing.hpp"
#include "operation/calling.hpp"
#include "operation/portable.hpp"
#include "support/fail.hpp"

#include <cubedock/creation.hpp>
#include <cubedock/lang.hpp>
#include <cubedock/words.hpp>

#include <array>
#include <cmath>

namespace cubedock {
namespace operations::creation {
namespace {

using namespace detail;

constexpr std::array roles{Role{"the result", OperandUse::Write}};

/// What the start and the step are, and so what the elements are computed in.
enum Numbers : std::uint8_t { Integers, Floats };
constexpr std::array<std::string_view, 2> numbers_words{"integers", "floats"};

constexpr std::array fact_infos{FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
                                FactInfo{.name = "numbers", .words = numbers_words, .fallback = 0},
                                FactInfo{.name = "length", .kind = FactKind::Size, .buckets = 1}};

/// Each unit writes `width` neighbours.
void count_up(const lang::Tensor<>& y, const lang::Value<>& start, const lang::Value<>& step,
              int width) {
  const lang::Index first = lang::absolute_pos() * width;
  std::vector<lang::Operand> elements;
  elements.reserve(width);
  for (int next = 0; next < width; ++next) {
    const lang::Value<> value = start + lang::cast(first + next, step.dtype()) * step;
    elements.emplace_back(saturating_cast(value, y.dtype()));
  }
  y.vector(width, first) = lang::vector(elements);
}

class Counting final : public Problem {
 public:
  using Problem::Problem;

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    const DType real = has_kernels_for(driver, DType::F64) ? DType::F64 : DType::F32;
    const DType computed = has_floats() ? real : DType::I64;
    const auto variant = [&](std::uint64_t width, double seconds) {
      const Step step{
          built_in<count_up>("arange"),
          unit_for_each(divide_up(facts.number("length"), width), driver.info),
          {OperandArgument{0}, ScalarArgument{0, computed}, ScalarArgument{1, computed}, width}};
      return PortableVariant{{"range", {{"width", std::to_string(width)}}, seconds}, {step}};
    };
    // A processor's units are the lanes of a vector already.
    const bool is_cpu = driver.info.kind == DeviceKind::Cpu;
    const double seconds = 2e-6 + static_cast<double>(facts.number("length")) * 1e-12;
    return {variant(1, seconds), variant(max_alignment / size_of(facts.as<DType>("dtype")),
                                         is_cpu ? 2 * seconds : seconds / 2)};
  }

  [[nodiscard]] std::vector<Scalar> trial_scalars() const override {
    if (has_floats()) return {-5.0, 0.375};
    return {std::int64_t{-5}, std::int64_t{1}};
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader&) const override {
    const auto position = static_cast<double>(index[0]);
    if (!has_floats()) return {.value = position - 5};
    // Up to here, even a device with no f64 is exact.
    return {.value = 0.375 * position - 5, .tolerance = position < 0x1p22 ? 0 : position * 0x1p-23};
  }

 private:
  [[nodiscard]] bool has_floats() const { return facts.number("numbers") == Floats; }
};

class Creation final : public Operation {
 public:
  constexpr Creation() : Operation({"creation", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    std::vector<DType> dtypes{all_dtypes.begin(), all_dtypes.end()};
    std::erase(dtypes, DType::Bool);
    return {{"range",
             "Each unit writes neighbouring elements of an arange",
             dtypes,
             {{"width", "1, or the elements in 16 bytes"}}}};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const View& y = *call.operands[0];
    if (y.dtype == DType::Bool) reject("arange makes numbers, not bool");
    Facts facts{info};
    facts.set("dtype", to_string(y.dtype)).set("numbers", numbers_words.at(call.settings[0]));
    facts.set("length", y.shape[0]);
    return {.problem = std::make_shared<Counting>(call, facts, layouts_of(call)),
            .is_empty = y.shape[0] == 0};
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    return {roles,
            {TensorLayout{facts.as<DType>("dtype"), {facts.number("length")}}},
            {facts.number("numbers")}};
  }
};

constexpr Creation instance;

struct Progression {
  Numbers numbers;
  std::array<Scalar, 2> start_and_step;
  std::uint64_t length;
};

Progression range_of_integers(std::int64_t start, std::int64_t stop, std::int64_t step) {
  const auto bits = [](std::int64_t number) { return static_cast<std::uint64_t>(number); };
  // A distance may pass 2^63.
  std::uint64_t length = 0;
  if (step > 0 && start < stop) length = (bits(stop) - bits(start) - 1) / bits(step) + 1;
  if (step < 0 && start > stop) length = (bits(start) - bits(stop) - 1) / -bits(step) + 1;
  return {Integers, {start, step}, length};
}

Progression range_of_floats(double start, double stop, double step) {
  const double steps = (stop - start) / step;
  if (!std::isfinite(start) || !(std::abs(steps) < 0x1p63)) {
    reject("arange: the steps of {} from {} to {} cannot be counted", step, start, stop);
  }
  const bool has_start = step > 0 ? start < stop : start > stop;
  const double length = has_start ? std::max(std::ceil(steps), 1.0) : 0;
  // An infinite step would make the only element NaN.
  return {Floats, {start, length > 1 ? step : 0.0}, static_cast<std::uint64_t>(length)};
}

Progression range_of(const TensorOrNumber& start, const TensorOrNumber& stop,
                     const TensorOrNumber& step) {
  bool has_float = false;
  for (const TensorOrNumber* given : {&start, &stop, &step}) {
    if (given->tensor != nullptr) reject("arange takes numbers, not tensors");
    has_float = has_float || std::holds_alternative<double>(given->number);
  }
  const auto real = [](const TensorOrNumber& given) {
    return std::visit([](auto number) { return static_cast<double>(number); }, given.number);
  };
  const auto whole = [](const TensorOrNumber& given) {
    return std::get<std::int64_t>(scalar_of(given));
  };
  if (real(step) == 0) reject("arange: the step is 0");
  return has_float ? range_of_floats(real(start), real(stop), real(step))
                   : range_of_integers(whole(start), whole(stop), whole(step));
}

void check_ends_fit(const Progression& range, DType dtype) {
  if (range.numbers == Floats || !is_integer(dtype) || range.length == 0) return;
  const auto start = std::get<std::int64_t>(range.start_and_step[0]);
  const auto step = std::get<std::int64_t>(range.start_and_step[1]);
  const auto last = static_cast<std::int64_t>(start + (range.length - 1) * step);
  for (const std::int64_t end : {start, last}) {
    const bool fits = visit_dtype(
        dtype, [&]<class T>(T) { return static_cast<std::int64_t>(element_cast<T>(end)) == end; });
    if (!fits) reject("arange: {} does not fit {}", end, to_string(dtype));
  }
}

void write_range(const Stream& stream, const Tensor& y, const Progression& range) {
  const View& view = view_of(y, "the result");
  check_result_shape("arange", view, {&range.length, 1});
  check_ends_fit(range, view.dtype);
  const std::uint64_t numbers = range.numbers;
  run(stream, {instance, roles, std::array{&view}, {&numbers, 1}, range.start_and_step});
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::creation

Tensor arange(const Stream& stream, const TensorOrNumber& start, const TensorOrNumber& stop,
              const TensorOrNumber& step, std::optional<DType> dtype) {
  using namespace operations::creation;
  const Progression range = range_of(start, stop, step);
  Tensor y = stream.allocate(dtype.value_or(range.numbers == Floats ? DType::F32 : DType::I64),
                             {range.length});
  write_range(stream, y, range);
  return y;
}

void arange_into(const Stream& stream, const Tensor& y, const TensorOrNumber& start,
                 const TensorOrNumber& stop, const TensorOrNumber& step) {
  operations::creation::write_range(stream, y, operations::creation::range_of(start, stop, step));
}

}  // namespace cubedock
