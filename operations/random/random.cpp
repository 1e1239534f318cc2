// The functions of <cubedock/random.hpp>.
#include "execution/tensors/tensor_state.hpp"
#include "lang/trace/indexing.hpp"
#include "operation/calling.hpp"
#include "operation/step_list.hpp"
#include "operations/random/sequence.hpp"
#include "support/fail.hpp"

#include <cubedock/lang.hpp>
#include <cubedock/random.hpp>
#include <cubedock/words.hpp>

namespace cubedock {
namespace operations::random {
namespace {

using namespace detail;

enum Operand : std::uint8_t { Y, DeviceOffset };
constexpr std::array roles{Role{"the result", OperandUse::Write}, Role{"the offset"}};

constexpr std::array fact_infos{
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "function", .words = words_of<Distribution>, .fallback = 0},
    FactInfo{.name = "length", .kind = FactKind::Size, .buckets = 1}};

/// In halves, since a scalar of 64 bits would make the kernel index in 64 bits.
std::array<Scalar, 4> scalars_of(std::uint64_t seed, std::uint64_t offset) {
  const auto half = [](std::uint64_t x) { return static_cast<std::int64_t>(x & UINT32_MAX); };
  return {half(seed), half(seed >> 32U), half(offset), half(offset >> 32U)};
}

/// The elements of a vector: whole blocks, of 16 bytes where those are not too many.
std::uint32_t width_for(const Sequence& sequence, DType dtype) {
  return std::min(static_cast<std::uint32_t>(16 / size_of(dtype)), 2 * sequence.block_size());
}

/// So many elements from a position on, which need not be the start of a block.
lang::Value<> vector_at(const Sequence& sequence, const std::array<lang::Value<>, 2>& key,
                        const lang::Index& position, std::uint32_t width, DType dtype) {
  const std::uint32_t size = sequence.block_size();
  std::vector<lang::Value<>> values;
  const auto add_block = [&] {
    std::ranges::copy(sequence.block_at(key, position + values.size()), std::back_inserter(values));
  };
  const auto from = [&](const std::vector<lang::Value<>>& elements) {
    return lang::vector(std::vector<lang::Operand>(elements.begin(), elements.begin() + width));
  };
  while (values.size() < width) add_block();
  lang::Variable<> vector{from(values)};

  const lang::Value<> skipped = lang::cast<int>(position) & (size - 1);
  lang::when(skipped != 0, [&] {
    add_block();
    std::vector<lang::Value<>> moved = values;
    for (std::uint32_t step = 1; step < size; step *= 2) {
      for (std::size_t i = 0; i + step < moved.size(); ++i) {
        moved[i] = select((skipped & step) != 0, moved[i + step], moved[i]);
      }
    }
    vector = from(moved);
  });
  return cast(vector, dtype);
}

/// A unit writes `count` vectors. `slots` is their shape, with the axis `fastest` moved to the end.
void draw_blocks(const lang::Tensor<>& y, const lang::Tensor<>& slots, const lang::Tensor<>& added,
                 const lang::Value<>& seed_low, const lang::Value<>& seed_high,
                 const lang::Value<>& offset_low, const lang::Value<>& offset_high,
                 Distribution distribution, int fastest, int count) {
  using lang::cast;
  const Sequence sequence{distribution, y.dtype()};
  const std::uint32_t width = width_for(sequence, y.dtype());
  lang::Index offset = cast<std::int64_t>(offset_high) << 32 | cast<std::int64_t>(offset_low);
  if (added.rank() == 0) offset = offset + cast<std::int64_t>(added());

  const lang::Index first = lang::cube_pos() * lang::cube_size() * count;
  const lang::Index end = minimum(first + lang::cube_size() * count, slots.size());
  lang::for_range(first + lang::unit_pos(), end, lang::cube_size(), [&](const lang::Index& slot) {
    std::vector<lang::Index> index = unravel(lang::as_offset(slot), slots);
    std::rotate(index.begin() + fastest, index.end() - 1, index.end());
    index.back() = lang::as_offset(index.back() * width);
    lang::Index position = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      position = lang::as_offset(position * y.shape(static_cast<int>(axis)) + index[axis]);
    }
    y.at(std::vector<lang::Operand>(index.begin(), index.end()), width) =
        vector_at(sequence, {seed_low, seed_high}, offset + position, width, y.dtype());
  });
}

class Drawing final : public Problem {
 public:
  using Problem::Problem;

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    const View& y = layouts[Y].value();
    const std::uint32_t width = width_for(sequence(), y.dtype);
    const std::span strides{y.strides.data(), y.rank};
    const std::ptrdiff_t fastest = std::ranges::min_element(strides) - strides.begin();
    View slots = y;
    slots.shape[y.rank - 1] = divide_up(y.shape[y.rank - 1], std::uint64_t{width});
    std::rotate(slots.shape.begin() + fastest, slots.shape.begin() + fastest + 1,
                slots.shape.begin() + y.rank);

    std::vector<PortableVariant> found;
    for (const std::uint64_t count : {1U, 4U, 16U}) {
      const std::uint64_t each = distribution() == Distribution::Normal ? 40 : 15;
      StepList steps{driver};
      steps.add_for_each(built_in<draw_blocks>("random"), divide_up(slots.element_count(), count),
                         {OperandArgument{Y}, ShapeArgument{slots}, OperandArgument{DeviceOffset},
                          ScalarArgument{0, DType::U32}, ScalarArgument{1, DType::U32},
                          ScalarArgument{2, DType::U32}, ScalarArgument{3, DType::U32},
                          distribution(), fastest, count},
                         {.instructions = 40 + each * count * width, .bytes = y.dense_size()});
      found.push_back(std::move(steps).finish("blocks", {{"count", std::to_string(count)}}));
    }
    return found;
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader& input) const override {
    View dense = layouts[Y].value();
    dense.set_dense_strides();
    const auto added =
        layouts[DeviceOffset] ? static_cast<std::int64_t>(input(DeviceOffset, {})) : 0;
    return sequence().expect(trial_seed,
                             trial_offset + added + offset_of(dense, index) / size_of(dense.dtype));
  }

  [[nodiscard]] std::vector<Scalar> trial_scalars() const override {
    const std::array scalars = scalars_of(trial_seed, trial_offset);
    return {scalars.begin(), scalars.end()};
  }

 private:
  static constexpr std::uint64_t trial_seed = 0x9876543210, trial_offset = (1ULL << 40U) - 1024;

  [[nodiscard]] Distribution distribution() const { return facts.as<Distribution>("function"); }
  [[nodiscard]] Sequence sequence() const { return {distribution(), layouts[Y].value().dtype}; }
};

class Random final : public Operation {
 public:
  constexpr Random() : Operation({"random", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    return {{"blocks",
             "Each unit turns whole blocks of Philox into vectors",
             {DType::F32, DType::F64, DType::F16, DType::BF16, DType::E4M3},
             {{"count", "The vectors of a unit: 1, 4 or 16"}}}};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const std::string_view name = to_string(static_cast<Distribution>(call.settings[0]));
    std::vector<std::optional<View>> views = layouts_of(call);
    View& y = views[Y].value();
    if (!is_float(y.dtype)) reject("{} gives floats, not {}", name, to_string(y.dtype));
    if (std::optional<View>& offset = views[DeviceOffset]) {
      if (!is_integer(offset->dtype) || offset->element_count() != 1) {
        reject("{}: the offset must be one integer, and is {} of shape {}", name,
               to_string(offset->dtype), format_shape(offset->extents()));
      }
      offset->rank = 0;
    }
    collapse(std::array{&y});
    Facts facts{info};
    facts.set("dtype", to_string(y.dtype)).set("function", name).set("length", y.element_count());
    return {.problem = std::make_shared<Drawing>(call, std::move(facts), views),
            .is_empty = y.element_count() == 0};
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    return {roles,
            {TensorLayout{facts.as<DType>("dtype"), {facts.number("length")}}, std::nullopt},
            {static_cast<std::uint64_t>(facts.as<Distribution>("function"))}};
  }
};

constexpr Random instance;

void draw_into(const Stream& stream, const Tensor& y, Distribution distribution,
               const RandomOptions& options) {
  run(stream,
      {instance, roles, std::array{&view_of(y, roles[Y].name), view_or_null(options.device_offset)},
       std::array{static_cast<std::uint64_t>(distribution)},
       scalars_of(options.seed, options.offset)});
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::random

void random_uniform_into(const Stream& stream, const Tensor& y, const RandomOptions& options) {
  operations::random::draw_into(stream, y, operations::random::Distribution::Uniform, options);
}

void random_normal_into(const Stream& stream, const Tensor& y, const RandomOptions& options) {
  operations::random::draw_into(stream, y, operations::random::Distribution::Normal, options);
}

Tensor random_uniform(const Stream& stream, const Shape& shape, const RandomOptions& options,
                      DType dtype) {
  Tensor y = stream.allocate(dtype, shape);
  random_uniform_into(stream, y, options);
  return y;
}

Tensor random_normal(const Stream& stream, const Shape& shape, const RandomOptions& options,
                     DType dtype) {
  Tensor y = stream.allocate(dtype, shape);
  random_normal_into(stream, y, options);
  return y;
}

}  // namespace cubedock
