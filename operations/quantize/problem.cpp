#include "operations/quantize/problem.hpp"

#include "lang/trace/indexing.hpp"
#include "operation/step_list.hpp"
#include "operations/quantize/encode.hpp"
#include "quantized/decode.hpp"
#include "quantized/reference.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::operations::quantize {
namespace {

using namespace detail;
using namespace detail::quantized;

constexpr int run_length = 8;
/// Up to so many rows, each unit looks through the later ones for a repeat of its own.
constexpr std::uint64_t max_searched_rows = 64;

using Line = std::vector<lang::Operand>;

lang::Index row_at(const lang::Tensor<>& indices, const Line& line) {
  return cast(indices.at(line), DType::I64);
}

/// Leaves at each row that is named the position of the last index that names it. Any of them
/// claims it first, so that `claims` need not be cleared.
void claim_rows(const lang::Tensor<>& claims, const lang::Tensor<>& indices, bool outbids) {
  lang::when(lang::absolute_pos() >= indices.size(), [] { lang::leave(); });
  const std::vector<lang::Index> at = lang::unravel(lang::absolute_pos(), indices);
  Line line(at.begin(), at.end());
  const lang::Value<> own = cast(at.back(), claims.dtype());
  const lang::Index row = row_at(indices, line);
  lang::when(row < 0, [] { lang::leave(); });
  line.back() = row;
  if (outbids) {
    atomic_max(claims.at(line), own);
  } else {
    claims.at(line) = own;
  }
}

/// Whether no later index names the same row. Without `claims`, it searches.
lang::Value<> is_last_for_row(const lang::Tensor<>& indices, const lang::Tensor<>& claims,
                              Line line, const lang::Index& row) {
  const lang::Index own{line.back()};
  if (claims.rank() != 0) {
    line.back() = row;
    return cast(claims.at(line), DType::I64) == own;
  }
  lang::Variable<bool> is_last = true;
  lang::for_range(own + 1, indices.shape(-1), [&](const lang::Index& later) {
    line.back() = later;
    is_last = is_last && row_at(indices, line) != row;
  });
  return is_last;
}

/// The strip with that one of its runs in the first place.
Strip with_run_first(const Strip& strip, const lang::Index& run) {
  Strip moved = strip;
  for (std::size_t other = 1; other < strip_size / run_length; ++other) {
    for (const std::size_t word : {0, 1})
      moved.codes[word] = select(run == other, strip.codes[2 * other + word], moved.codes[word]);
  }
  moved.scales.front() = select(run < 2, strip.scales.front(), strip.scales.back());
  return moved;
}

/// A unit for each `length` values, which `grid` counts. Those are a block that is encoded, or a
/// strip or a run that is decoded.
void convert(const lang::Tensor<>& values, const lang::Tensor<>& bodies,
             const lang::Tensor<>& heads, const lang::Tensor<>& indices,
             const lang::Tensor<>& claims, const lang::Tensor<>& grid, const lang::Index& n,
             Direction direction, std::int64_t packed_arrangement, int length) {
  const auto arrangement = std::bit_cast<Arrangement>(packed_arrangement);
  const BlockInfo info = arrangement.info();
  lang::when(lang::absolute_pos() >= grid.size(), [] { lang::leave(); });
  std::vector<lang::Index> leading = lang::unravel(lang::absolute_pos(), grid);
  const lang::Index part = leading.back();
  leading.pop_back();
  const std::vector<lang::Operand> line(leading.begin(), leading.end());
  lang::Index row = leading.back();
  leading.pop_back();
  const bool has_indices = is_integer(indices.dtype());
  if (has_indices) row = row_at(indices, line);
  // A read counts from the end, as `take` does. To a write, -1 is a slot of padding.
  if (has_indices && direction != Direction::Quantize) row = select(row < 0, row + n, row);
  const auto run_at = [&](int first) {
    std::vector<lang::Operand> at = line;
    at.emplace_back(part * length + first);
    return values.at(at, run_length);
  };

  const auto encode = [&] {
    std::vector<lang::Value<>> given;
    for (int first = 0; first < info.values; first += run_length) {
      const lang::Value<> run = cast(run_at(first), DType::F32);
      for (int i = 0; i < run_length; ++i) given.push_back(run.element(i));
    }
    const Encoded<InKernel> encoded{arrangement.format, given};
    quantized::Block{arrangement, bodies, heads, leading, lang::as_offset(row), part}.store(
        encoded.fields, encoded.body);
  };
  const auto expand = [&] {
    const int sharers = strip_size / length;
    const quantized::Block block{
        arrangement, bodies, heads, leading, lang::as_offset(row), part / sharers / info.strips()};
    const Strip strip = decode(block, part / sharers % info.strips());
    const std::vector<lang::Value<>> found =
        (sharers == 1 ? strip : with_run_first(strip, part % sharers)).values(0, length);
    for (int first = 0; first < length; first += run_length) {
      const auto from = found.begin() + first;
      run_at(first) = lang::vector(std::vector<lang::Operand>(from, from + run_length));
    }
  };
  const auto clear = [&] {
    for (int first = 0; first < length; first += run_length) run_at(first) = 0;
  };
  const lang::Value<> is_inside = row >= 0 && row < n;
  if (direction != Direction::Quantize) return lang::when(is_inside, expand, clear);
  lang::when(is_inside, [&] {
    lang::when(has_indices ? is_last_for_row(indices, claims, line, row) : lang::Value<>{true},
               encode);
  });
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
    const Workload work{.instructions = 200, .bytes = grid.dense_size()};
    // A card's stores are quick where those of neighbouring units lie side by side.
    const int decoded = driver.info.kind == DeviceKind::Cpu ? strip_size : run_length;
    const int length = encodes() ? arrangement_.info().values : decoded;
    grid.shape[grid.rank - 1] /= length;
    StepList steps{driver};
    const StepArgument claims = add_claims(steps);
    steps.add_for_each(
        built_in<convert>("quantize", {.check_bounds = false}), grid.element_count(),
        {OperandArgument{Values}, OperandArgument{Blocks, as_bodies(bytes, arrangement_)},
         OperandArgument{Blocks, as_heads(bytes, arrangement_)}, OperandArgument{Indices}, claims,
         ShapeArgument{grid}, n_, facts.as<Direction>("function"),
         std::bit_cast<std::int64_t>(arrangement_), length},
        work);
    return {std::move(steps).finish("blocks")};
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

  [[nodiscard]] StepArgument add_claims(StepList& steps) const {
    const std::optional<View>& indices = layouts[Indices];
    if (!encodes() || !indices || indices->extents().back() <= max_searched_rows) return no_tensor;
    View rows = *indices;
    rows.shape[rows.rank - 1] = n_;
    const ScratchArgument claims = steps.scratch(DType::U32, rows);
    for (const bool outbids : {false, true}) {
      steps.add_for_each(built_in<claim_rows>("claim_rows"), indices->element_count(),
                         {claims, OperandArgument{Indices}, outbids},
                         {.instructions = 30, .trips = 2});
    }
    return claims;
  }

  [[nodiscard]] std::uint64_t row_for(const Extents& line, const InputReader& input) const {
    if (!layouts[Indices]) return line[rank_ - 2];
    const auto given = static_cast<std::int64_t>(input(Indices, line));
    return static_cast<std::uint64_t>(given) + (given < 0 && !encodes() ? n_ : 0);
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

    std::vector<float> values;
    for (int i = 0; i < info.values; ++i) {
      sources.back()[rank_ - 1] = number * info.values + i;
      values.push_back(static_cast<float>(input(Values, sources.back())));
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
