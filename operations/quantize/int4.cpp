// From the arrays of GPTQ and AWQ to blocks: an f16 scale, a zero point in two bytes, and the
// nibbles of each 32 values as Q4_0 has them.
#include "quantized/formats.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <cstring>

namespace cubedock {
namespace {

class Int4Reader {
 public:
  Int4Reader(const Int4Arrays& arrays, std::uint64_t n) : arrays_(arrays), n_(n) {}

  [[nodiscard]] std::uint32_t code(std::uint64_t output, std::uint64_t input) const {
    if (is_awq()) return across_outputs(arrays_.weights, input, output);
    return nibble(arrays_.weights[input / 8 * n_ + output], input % 8);
  }

  [[nodiscard]] std::uint32_t zero(std::uint64_t output, std::uint64_t group) const {
    const std::uint32_t stored = across_outputs(arrays_.zeros, group, output);
    return arrays_.order == Int4Arrays::Order::Gptq ? (stored + 1) % 16 : stored;
  }

 private:
  [[nodiscard]] bool is_awq() const { return arrays_.order == Int4Arrays::Order::Awq; }

  static std::uint32_t nibble(std::int32_t word, std::uint64_t which) {
    return (static_cast<std::uint32_t>(word) >> (4 * which)) & 15U;
  }

  /// AWQ has the even outputs in the low half of a word.
  [[nodiscard]] std::uint32_t across_outputs(std::span<const std::int32_t> words, std::uint64_t row,
                                             std::uint64_t output) const {
    const std::uint64_t own = output % 8;
    return nibble(words[(row * n_ + output) / 8], is_awq() ? own / 2 + own % 2 * 4 : own);
  }

  const Int4Arrays& arrays_;
  std::uint64_t n_;
};

/// The values that share a scale.
std::uint64_t checked_group_size(const Int4Arrays& arrays, std::uint64_t n, std::uint64_t k) {
  using detail::reject;
  const std::string_view name = to_string(arrays.order);
  if (n == 0 || n % 8 != 0) reject("{}: n is {}, and must be a positive multiple of 8", name, n);
  const std::uint64_t groups = arrays.scales.size() / n;
  if (groups == 0 || arrays.scales.size() % n != 0 || k == 0 || k % (groups * 32) != 0) {
    reject("{}: {} scales do not give each of {} rows of {} values groups of a multiple of 32",
           name, arrays.scales.size(), n, k);
  }
  const std::uint64_t words = detail::saturating_multiply(n / 8, k);
  if (arrays.weights.size() != words || arrays.zeros.size() != groups * n / 8) {
    reject("{}: the weights and the zeros have {} and {} words, and must have {} and {}", name,
           arrays.weights.size(), arrays.zeros.size(), words, groups * n / 8);
  }
  return k / groups;
}

}  // namespace

QuantizedTensor QuantizedTensor::from_int4(const Stream& stream, const Int4Arrays& arrays,
                                           std::uint64_t n, std::uint64_t k, Packing packing) {
  const std::uint64_t group_size = checked_group_size(arrays, n, k);
  const BlockFormat format = group_size % 128 == 0  ? BlockFormat::Int4G128
                             : group_size % 64 == 0 ? BlockFormat::Int4G64
                                                    : BlockFormat::Int4G32;
  const detail::quantized::BlockInfo info = detail::quantized::info_of(format);
  const Int4Reader reader{arrays, n};
  const std::uint64_t count = k / info.values;
  std::vector<std::byte> blocks(n * count * info.size());
  for (std::uint64_t number = 0; number < count; ++number) {
    const std::uint64_t first = number * info.values, group = first / group_size;
    for (std::uint64_t output = 0; output < n; ++output) {
      std::byte* block = &blocks[(output * count + number) * info.size()];
      std::memcpy(block, &arrays.scales[group * n + output], 2);
      block[2] = static_cast<std::byte>(reader.zero(output, group));
      for (int byte = 0; byte < info.body_size; ++byte) {
        const std::uint64_t input = first + static_cast<std::uint64_t>(byte / 16 * 32 + byte % 16);
        block[info.head_size + byte] = static_cast<std::byte>(
            reader.code(output, input) | (reader.code(output, input + 16) << 4U));
      }
    }
  }
  return from_blocks(stream, blocks, format, {n, k}, packing);
}

}  // namespace cubedock
