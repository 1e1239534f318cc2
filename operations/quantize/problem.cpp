#include "operations/quantize/problem.hpp"

#include "lang/trace/indexing.hpp"
#include "operation/portable.hpp"
#include "operations/quantize/encode.hpp"
#include "quantized/decode.hpp"
#include "quantized/reference.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::operations::quantize {
namespace {

using namespace detail;
using namespace detail::quantized;

constexpr int run_length = 8;

/// A unit for each strip that is decoded, or for each block that is encoded: `grid` counts those.
void convert(const lang::Tensor<>& values, const lang::Tensor<>& bodies,
             const lang::Tensor<>& heads, const lang::Tensor<>& indices, const lang::Tensor<>& grid,
             const lang::Index& n, Direction direction, std::int64_t packed_arrangement) {
  const auto arrangement = std::bit_cast<Arrangement>(packed_arrangement);
  const BlockInfo info = arrangement.info();
  lang::when(lang::absolute_pos() >= grid.size(), [] { lang::leave(); });
  std::vector<lang::Index> leading = lang::unravel(lang::absolute_pos(), grid);
  const lang::Index part = leading.back();
  leading.pop_back();
  const std::vector<lang::Operand> line(leading.begin(), leading.end());
  lang::Index row = leading.back();
  leading.pop_back();
  if (is_integer(indices.dtype())) {
    const lang::Index given = cast(indices.at(line), DType::I64);
    row = select(given < 0, given + n, given);
  }
  const auto run_at = [&](int length, int first) {
    std::vector<lang::Operand> at = line;
    at.emplace_back(part * length + first);
    return values.at(at, run_length);
  };

  const auto encode = [&] {
    std::vector<lang::Value<>> given;
    for (int first = 0; first < info.values; first += run_length) {
      const lang::Value<> run = cast(run_at(info.values, first), DType::F32);
      for (int i = 0; i < run_length; ++i) given.push_back(run.element(i));
    }
    const Encoded<InKernel> encoded{arrangement.format, given};
    quantized::Block{arrangement, bodies, heads, leading, lang::as_offset(row), part}.store(
        encoded.fields, encoded.body);
  };
  const auto expand = [&] {
    const quantized::Block block{arrangement,         bodies, heads, leading, lang::as_offset(row),
                                 part / info.strips()};
    const std::vector<lang::Value<>> found = decode(block, part % info.strips()).values();
    for (int first = 0; first < strip_size; first += run_length) {
      const auto from = found.begin() + first;
      run_at(strip_size, first) = lang::vector(std::vector<lang::Operand>(from, from + run_length));
    }
  };
  const auto clear = [&] {
    for (int first = 0; first < strip_size; first += run_length) run_at(strip_size, first) = 0;
  };
  const lang::Value<> is_inside = row >= 0 && row < n;
  if (direction == Direction::Quantize) return lang::when(is_inside, encode);
  lang::when(is_inside, expand, clear);
}

class Conversion final : public Problem {
 public:
  Conversion(const Call& call, Facts own_facts, std::vector<std::optional<View>> views,
             Arrangement arrangement, std::uint64_t n)
      : Problem(call, std::move(own_facts), std::move(views)), arrangement_(arrangement), n_(n) {}

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    const View& bytes = layouts[Blocks].value();
    View grid = layouts[Values].value();
    const double seconds = 3e-6 + static_cast<double>(grid.dense_size()) / 1e11;
    grid.shape[grid.rank - 1] /= encodes() ? arrangement_.info().values : strip_size;
    Step step{built_in<convert>("quantize", {.check_bounds = false}),
              unit_for_each(grid.element_count(), driver.info),
              {OperandArgument{Values}, OperandArgument{Blocks, as_bodies(bytes, arrangement_)},
               OperandArgument{Blocks, as_heads(bytes, arrangement_)}, OperandArgument{Indices},
               ShapeArgument{grid}, n_, facts.as<Direction>("function"),
               std::bit_cast<std::int64_t>(arrangement_)}};
    return {{{"blocks", {}, seconds}, {std::move(step)}}};
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader& input) const override {
    if (encodes()) return expect_byte(index, input);
    Extents source = index;
    source[rank_ - 2] = row_for(index, input);
    if (source[rank_ - 2] >= n_) return {};
    return {static_cast<float>(value_at(input, Blocks, rank_, arrangement_, source).value)};
  }

  [[nodiscard]] double trial_value(std::size_t operand, double drawn) const override {
    if (operand == Indices) return std::floor(drawn * static_cast<double>(n_));
    return operand == Blocks ? trial_byte(arrangement_.format, drawn)
                             : Problem::trial_value(operand, drawn);
  }

 private:
  [[nodiscard]] bool encodes() const { return roles[Blocks].is_output(); }

  [[nodiscard]] std::uint64_t row_for(const Extents& line, const InputReader& input) const {
    if (!layouts[Indices]) return line[rank_ - 2];
    const auto given = static_cast<std::int64_t>(input(Indices, line));
    return static_cast<std::uint64_t>(given) + (given < 0 ? n_ : 0);
  }

  [[nodiscard]] Expected expect_byte(const Extents& index, const InputReader& input) const {
    const BlockInfo info = arrangement_.info();
    const std::uint64_t number = index[rank_ - 1] / arrangement_.stride();
    const auto position = static_cast<int>(index[rank_ - 1] % arrangement_.stride());
    int place = 0;
    while (arrangement_.position(place / info.size(), place % info.size()) != position) ++place;
    const std::uint64_t row = index[rank_ - 2] * arrangement_.group_rows + place / info.size();

    std::vector<Extents> sources;
    Extents line = index;
    for (line[rank_ - 2] = 0; line[rank_ - 2] < layouts[Values].value().shape[rank_ - 2];
         ++line[rank_ - 2]) {
      if (row < n_ && row_for(line, input) == row) sources.push_back(line);
    }
    if (sources.empty()) return {input(Blocks, index)};
    if (sources.size() > 1) return {0, 255};  // A mix of them.

    std::vector<float> values;
    for (int i = 0; i < info.values; ++i) {
      sources[0][rank_ - 1] = number * info.values + i;
      values.push_back(static_cast<float>(input(Values, sources[0])));
    }
    const Encoded<OnHost> encoded{arrangement_.format, values};
    const int byte = place % info.size(), in_body = byte - info.head_size;
    const std::uint32_t word = in_body < 0 ? encoded.fields[byte / 2] >> (byte % 2 * 8)
                                           : encoded.body[in_body / 4] >> (in_body % 4 * 8);
    return {static_cast<double>(word & 0xFFU)};
  }

  Arrangement arrangement_;
  std::uint64_t n_;
  std::size_t rank_ = layouts[Values].value().rank;
};

}  // namespace

std::shared_ptr<const Problem> problem_for(const Call& call, Direction direction,
                                           Arrangement arrangement, std::uint64_t n) {
  const View& values = *call.operands[Values];
  const std::uint64_t k = values.extents().back();
  Facts facts{call.operation.info};
  facts.set("function", to_string(direction)).set("dtype", to_string(values.dtype));
  facts.set("format", to_string(arrangement.format));
  facts.set("packing", to_string(arrangement.packing()));
  facts.set("rows", k == 0 ? 0 : values.element_count() / k).set("k", k);
  return std::make_shared<Conversion>(call, std::move(facts), layouts_of(call), arrangement, n);
}

}  // namespace cubedock::operations::quantize
