#include "operations/quantized_matmul/preparation.hpp"

#include "lang/trace/indexing.hpp"

namespace cubedock::operations::quantized_matmul {

void round_to_int8(const Array& rounded, const Array& x, const Array& strips) {
  using detail::quantized::strip_size;
  lang::when(lang::absolute_pos() >= strips.size(), [] { lang::leave(); });
  const std::vector<Index> at = lang::unravel(lang::absolute_pos(), strips);
  std::vector<Real> values;
  Real largest = lang::cast(0, DType::F32);
  for (int first = 0; first < strip_size; first += 8) {
    const Real run = cast(x.vector(8, at[0], at[1], at[2] * strip_size + first), DType::F32);
    for (const Real& value : elements_of(run))
      largest = maximum(largest, abs(values.emplace_back(value)));
  }
  // With a scale that is not zero or subnormal, its inverse is finite.
  const Real scale = maximum(largest / 127, 0x1p-126), factor = 1 / scale;

  std::vector<lang::Operand> words;
  const auto add = [&](const Real& word) { words.emplace_back(bit_cast(word, rounded.dtype())); };
  std::vector<Real> sums(2, lang::cast(0, DType::F32));
  for (int first = 0; first < strip_size; first += 4) {
    lang::Value<> word = lang::cast(0, DType::I32);
    for (int i = 0; i < 4; ++i) {
      const Real code = round(values[first + i] * factor);
      sums[first / 16] += code;
      word = word | (cast(code, DType::I32) & 0xFF) << 8 * i;
    }
    add(word);
  }
  add(scale);
  for (const Real& sum : {sums[0], sums[1], sums[0] + sums[1]}) add(sum * scale);
  rounded.vector(rounded_strip_size, at[0], at[1], at[2] * rounded_strip_size) =
      lang::vector(words);
}

/// The lines before an expert's tell where its tiles start, so no cube waits for another. A line's
/// place among its expert's is left to chance, since its result does not depend on that.
void sort_by_expert(const Array& order, const Array& experts, const Index& count, int rows) {
  const Index own = lang::cube_pos(), unit = lang::unit_pos();
  const auto for_each_line = [&](const auto& visit) {
    lang::for_range(unit, experts.size(), lang::cube_size(), [&](const Index& line) {
      const Index id = cast(experts(line / experts.shape(1), line % experts.shape(1)), DType::I64);
      visit(line, select(id >= 0 && id < count, id, count));
    });
  };
  const Array placed = lang::shared<int>({1});
  lang::when(unit == 0, [&] { placed(0) = 0; });
  lang::Variable<int> earlier = 0;
  for_each_line([&](const Index&, const Index& id) { earlier += cast(id < own, DType::I32); });
  const Index before = lang::as_offset(cast(lang::cube_sum(earlier), DType::I64));
  const auto put = [&](const Index& place, const lang::Operand& line) {
    order(before / rows + own + place / rows, place % rows) = lang::cast(line, DType::I32);
  };
  lang::barrier();
  for_each_line([&](const Index& line, const Index& id) {
    lang::when(id == own, [&] { put(cast(lang::atomic_add(placed(0), 1), DType::I64), line); });
  });
  lang::barrier();
  const Index taken = lang::as_offset(cast(placed(0), DType::I64));
  const Index room = ((before + taken) / rows + 1 - before / rows) * rows;
  lang::for_range(taken + unit, room, lang::cube_size(),
                  [&](const Index& place) { put(place, -1); });
}

}  // namespace cubedock::operations::quantized_matmul
