// Drawn products with quantised weights and with experts.
#include "cases/operation.hpp"
#include "matmul/problem.hpp"
#include "quantized/block_values.hpp"

#include <cubedock/plugin_quantized_matmul.h>

#include <random>

namespace cubedock::conform {
namespace {

using BlockArrangement = detail::quantized::Arrangement;
using detail::quantized::Decoded;
using detail::quantized::value_in_block;

struct QuantizedForm {
  std::optional<BlockArrangement> arrangement{};  ///< Without one, the weights are plain.
  DType x;
  std::uint64_t precision;
  std::uint64_t outer, inner, n, k;
  std::uint64_t experts = 0;
};

HostTensor guarded_tensor(DType dtype, const Shape& shape) {
  return HostTensor::filled(lay_out(dtype, shape, dense), nan_byte);
}

class QuantizedCall : public OperationCall {
 public:
  QuantizedCall(const QuantizedForm& form, std::mt19937_64& random) : form_(form), random_(random) {
    const BlockArrangement arrangement = form.arrangement.value_or(BlockArrangement{});
    options = fmt::format("{} in groups of {}, x {} [{}, {}, {}], n {}, {} experts, precision {}",
                          form.arrangement ? to_string(arrangement.format) : "plain weights",
                          arrangement.group_rows, to_string(form.x), form.outer, form.inner, form.k,
                          form.n, form.experts, form.precision);
    dtype = form.x;
    scalars = {{alpha}, {beta}};
    settings =
        std::make_shared<cubedock_quantized_matmul_settings>(cubedock_quantized_matmul_settings{
            sizeof(cubedock_quantized_matmul_settings),
            static_cast<std::uint32_t>(arrangement.format), arrangement.group_rows,
            arrangement.chunk_size, CUBEDOCK_ACTIVATION_RELU, form.precision});
    operands.resize(CUBEDOCK_QUANTIZED_OPERAND_COUNT);
    const Shape shape{form.outer, form.inner, form.n};
    operands[CUBEDOCK_QUANTIZED_D] = guarded_tensor(form.x, shape);
    const std::uint64_t matrices = form.experts != 0 ? form.experts : form.outer;
    const std::vector<Decoded> weights =
        form.arrangement ? draw_blocks(matrices) : draw_plain(matrices);
    const auto x = draw(CUBEDOCK_QUANTIZED_X, form.x, {form.outer, form.inner, form.k}, -1, 1);
    const auto c = draw(CUBEDOCK_QUANTIZED_C, form.x, shape, -8, 8);
    const auto bias = draw(CUBEDOCK_QUANTIZED_BIAS, DType::F32,
                           form.experts != 0 ? Shape{matrices, 1, form.n} : shape, -8, 8);
    const auto count = static_cast<double>(matrices);
    const auto ids = form.experts != 0 ? draw(CUBEDOCK_QUANTIZED_EXPERTS, DType::I32,
                                              {form.outer, form.inner}, -2, count + 1)
                                       : std::vector<double>{};

    for (std::uint64_t at = 0; at < c.size(); ++at) {
      const std::uint64_t line = at / form.n, column = at % form.n;
      if (!ids.empty() && (ids[line] < 0 || ids[line] >= count)) {
        expected.emplace_back();
        continue;
      }
      const auto matrix = ids.empty() ? line / form.inner : static_cast<std::uint64_t>(ids[line]);
      const std::uint64_t row = matrix * form.n + column;
      const auto [sum, error] = dot(&x[line * form.k], &weights[row * form.k]);
      const double y = alpha * sum + beta * c[at] + bias[ids.empty() ? at : row];
      expected.push_back({std::max(y, 0.0), alpha * error + 1e-4});
    }
  }

 private:
  static constexpr double alpha = 0.5, beta = 2;

  /// Gives the values as the operand holds them.
  std::vector<double> draw(std::size_t operand, DType type, const Shape& shape, double low,
                           double high) {
    HostTensor& tensor = operands[operand] = guarded_tensor(type, shape);
    std::vector<double> values = tensor.load(shape);
    for (double& value : values) value = std::uniform_real_distribution{low, high}(random_);
    tensor.store(values);
    return tensor.load(shape);
  }

  std::vector<Decoded> draw_plain(std::uint64_t matrices) {
    std::vector<Decoded> weights;
    const DType type = form_.x == DType::F32 ? DType::BF16 : form_.x;
    for (const double value :
         draw(CUBEDOCK_QUANTIZED_WEIGHTS, type, {matrices, form_.n, form_.k}, -1, 1)) {
      weights.push_back({value, std::abs(value)});
    }
    return weights;
  }

  std::vector<Decoded> draw_blocks(std::uint64_t matrices) {
    const BlockArrangement arrangement = form_.arrangement.value();
    const std::uint64_t rows = arrangement.group_rows, groups = (form_.n + rows - 1) / rows;
    const std::uint64_t values = arrangement.info().values, stride = arrangement.stride();
    const std::uint64_t group_size = form_.k / values * stride;
    HostTensor& tensor = operands[CUBEDOCK_QUANTIZED_WEIGHTS] =
        guarded_tensor(DType::U8, {matrices, groups, group_size});
    // Any two of these bytes make an f16 below 1 / 8.
    std::vector<double> bytes(matrices * groups * group_size);
    for (double& byte : bytes) {
      const bool is_exponent = arrangement.format == BlockFormat::MXFP4;
      byte = static_cast<double>(is_exponent ? 112 + random_() % 20 : random_() & 0xAF);
    }
    tensor.store(bytes);
    std::vector<Decoded> weights;
    for (std::uint64_t at = 0; at < matrices * form_.n * form_.k; ++at) {
      const std::uint64_t i = at % form_.k, row = at / form_.k % form_.n;
      const std::uint64_t group = at / form_.k / form_.n * groups + row / rows;
      const double* block = &bytes[group * group_size + i / values * stride];
      weights.push_back(
          value_in_block(arrangement.format, static_cast<int>(i % values), [&](int byte) {
            return static_cast<int>(
                block[arrangement.position(static_cast<int>(row % rows), byte)]);
          }));
    }
    return weights;
  }

  /// Roundings are independent from strip to strip, so their errors add as squares do.
  [[nodiscard]] detail::Expected dot(const double* x, const Decoded* weights) const {
    double sum = 0, squares = 0;
    for (std::uint64_t first = 0; first < form_.k; first += 16) {
      double reach = 0;
      for (std::uint64_t i = first; i < first + 16; ++i) {
        sum += x[i] * weights[i].value;
        reach += std::abs(x[i]) * (weights[i].magnitude + 0x1p-8);
      }
      squares += reach * reach;
    }
    const bool rounds = form_.x != DType::F32 || form_.precision != CUBEDOCK_ROUNDING_FULL;
    return {sum, std::sqrt(squares) * (rounds ? 0x1p-6 : 0x1p-18)};
  }

  QuantizedForm form_;
  std::mt19937_64& random_;
};

/// Without a format, the weights are plain.
OperationCall draw_product(std::mt19937_64& random, std::optional<BlockFormat> format,
                           bool has_experts) {
  const auto among = [&]<class T>(std::initializer_list<T> all) {
    return all.begin()[random() % all.size()];
  };
  QuantizedForm form{.x = among({DType::F32, DType::F16, DType::BF16}),
                     .precision = random() % 4,
                     .outer = has_experts ? among({1U, 11U}) : among({1U, 2U}),
                     .inner = has_experts ? 2 : among({1U, 3U, 37U}),
                     .n = among({31U, 64U}),
                     .k = among({48U, 448U}),
                     .experts = has_experts ? 3U : 0U};
  if (format) {
    form.arrangement = among({BlockArrangement{*format}, BlockArrangement{*format, 16, 4},
                              BlockArrangement{*format, 32, 16}});
    form.k = form.arrangement->info().values > 64 ? 768 : 448;
  }
  const OperationCall& call = QuantizedCall{form, random};
  return call;
}

}  // namespace

Cases quantized_matmul_cases() {
  constexpr auto rule =
      "D = activation(alpha * (x times the weights) + beta * C + bias), and nothing else is "
      "written.";
  const auto any_format = [](std::mt19937_64& random) {
    return random() % 2 == 0 ? BlockFormat::Q8_0
                             : static_cast<BlockFormat>(random() % (CUBEDOCK_FORMAT_INT4_G128 + 1));
  };
  std::vector<CallFamily> families{
      {"experts", "A line's expert picks its weights and bias, and one out of range gives zeros.",
       [=](std::mt19937_64& random) { return draw_product(random, any_format(random), true); }},
      {"plain", rule, [](std::mt19937_64& random) {
         return draw_product(random, std::nullopt, random() % 2 == 0);
       }}};
  for (std::uint32_t number = 0; number <= CUBEDOCK_FORMAT_INT4_G128; ++number) {
    const BlockFormat format{number};
    families.push_back({std::string{to_string(format)}, rule, [=](std::mt19937_64& random) {
                          return draw_product(random, format, false);
                        }});
  }
  return operation_cases("quantized_matmul", families);
}

}  // namespace cubedock::conform
