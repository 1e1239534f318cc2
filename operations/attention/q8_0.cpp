#include "operations/attention/q8_0.hpp"

#include "lang/trace/operands.hpp"
#include "quantized/blocks.hpp"

namespace cubedock::operations::attention {

lang::Value<> read_q8_0(const lang::Tensor<>& bytes, const std::vector<lang::Index>& leading,
                        const lang::Index& row, const lang::Index& column, int width) {
  namespace quantized = detail::quantized;
  constexpr quantized::BlockInfo info = q8_0.info();
  const auto size = static_cast<int>(size_of(bytes.dtype()));
  const lang::Index number = column / info.values;
  const lang::Value<> scale = quantized::from_half_bits(
      quantized::Block{q8_0, bytes, bytes, leading, row, number}.field(0));

  const lang::Index first =
      number * (info.size() / size) + column % info.values / size + info.head_size / size;
  std::vector<lang::Operand> values;
  for (int i = 0; i < width; ++i) {
    const lang::Value<> element = bytes(leading[0], leading[1], row, first + i / size);
    const lang::Value<> bits = lang::value_of(DType::I32, lang::resolve(element)[0]);
    const lang::Index byte = width == 1 ? column % size : lang::Index{i % size};
    values.emplace_back(cast(bits << (24 - 8 * byte) >> 24, DType::F32) * scale);
  }
  return lang::vector(values);
}

}  // namespace cubedock::operations::attention
