#include "matmul/checks.hpp"

#include "support/fail.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace cubedock::detail {
namespace {

DType default_output(DType input) {
  switch (input) {
    case DType::E4M3: return DType::BF16;
    case DType::I8: return DType::I32;
    case DType::I32:
      fail(ErrorCode::Unsupported,
           "matmul: i32 operands are not supported; the types are f32, f16, bf16, f64, e4m3, i8");
    default: return input;
  }
}

void check_output_type(DType input, DType output) {
  const bool widens = input == DType::F16 || input == DType::BF16 || input == DType::E4M3;
  if (output == default_output(input) || (widens && output == DType::F32) ||
      (input == DType::E4M3 && output == DType::F16)) {
    return;
  }
  fail(ErrorCode::Unsupported, "matmul: the product of {} operands is {}{}{}, not {}",
       to_string(input), input == DType::E4M3 ? "f16, " : "", to_string(default_output(input)),
       widens ? " or f32" : "", to_string(output));
}

[[noreturn]] void reject_shapes(const View& a, const View& b, const std::string& cause) {
  reject("matmul: cannot multiply A of shape {} by B of shape {}: {}", format_shape(a.extents()),
         format_shape(b.extents()), cause);
}

void check_integer_epilogue(const MatmulOptions& options) {
  for (const double factor : {options.alpha, beta_of(options)}) {
    if (factor != element_cast<std::int32_t>(factor)) {
      reject("matmul: with i8 operands, alpha and beta are 32-bit integers, and {} is not", factor);
    }
  }
  if (options.activation > Activation::Relu) {
    fail(ErrorCode::Unsupported, "matmul: with i8 operands the activation is none or relu, not {}",
         to_string(options.activation));
  }
}

void check_fits_f32(DType input, const char* name, double factor) {
  const auto rounded = static_cast<float>(factor);
  if ((rounded == 0 && factor != 0) || (std::isinf(rounded) && !std::isinf(factor))) {
    reject("matmul: {} operands are summed in f32, where {} = {} would become {}", to_string(input),
           name, factor, rounded == 0 ? "zero" : "infinite");
  }
}

}  // namespace

View product_of(const View& a, const View& b, const MatmulOptions& options) {
  if (a.dtype != b.dtype) {
    reject("matmul: A is {} and B is {}; they must have one type", to_string(a.dtype),
           to_string(b.dtype));
  }
  if (a.rank == 0 || b.rank == 0) reject_shapes(a, b, "a scalar is not a matrix");
  const std::uint64_t columns = a.shape[a.rank - 1];
  const std::uint64_t rows = b.shape[b.rank == 1 ? 0 : b.rank - 2];
  if (columns != rows) {
    reject_shapes(a, b, fmt::format("A has {} columns and B has {} rows", columns, rows));
  }

  View d{.dtype = options.out_dtype.value_or(default_output(a.dtype))};
  // Axes are counted from the end, where the operands' shapes line up.
  for (std::size_t back = std::max(a.rank, b.rank); back > 2; --back) {
    const std::uint64_t of_a = back <= a.rank ? a.shape[a.rank - back] : 1;
    const std::uint64_t of_b = back <= b.rank ? b.shape[b.rank - back] : 1;
    if (of_a != of_b && of_a != 1 && of_b != 1) {
      reject_shapes(a, b, fmt::format("batches of {} and {} do not broadcast", of_a, of_b));
    }
    d.shape[d.rank++] = of_a == 1 ? of_b : of_a;
  }
  if (a.rank > 1) d.shape[d.rank++] = a.shape[a.rank - 2];
  if (b.rank > 1) d.shape[d.rank++] = b.shape[b.rank - 1];
  return d;
}

void check_factors(DType input, const MatmulOptions& options) {
  if (input == DType::I8) return check_integer_epilogue(options);
  if (input == DType::F64) return;
  check_fits_f32(input, "alpha", options.alpha);
  check_fits_f32(input, "beta", beta_of(options));
}

void check_output(const View& d, const View& a, const View& b, const MatmulOptions& options) {
  const View product = product_of(a, b, options);
  if (!std::ranges::equal(d.extents(), product.extents())) {
    reject("matmul: D has shape {}, but the product of {} and {} has shape {}",
           format_shape(d.extents()), format_shape(a.extents()), format_shape(b.extents()),
           format_shape(product.extents()));
  }
  if (options.out_dtype && d.dtype != *options.out_dtype) {
    reject("matmul: D is {}, but out_dtype is {}", to_string(d.dtype), to_string(product.dtype));
  }
  check_output_type(a.dtype, d.dtype);

  if (options.activation > Activation::Silu || options.precision > Precision::Split) {
    reject("matmul: the activation or the precision is none of its enumerators");
  }
  check_factors(a.dtype, options);
  if (beta_of(options) != 0 && !options.c)
    reject("matmul: beta is {}, but there is no C", beta_of(options));
  if ((options.scale_a || options.scale_b) && a.dtype != DType::E4M3) {
    fail(ErrorCode::Unsupported, "matmul: scales are for e4m3 operands, not {}",
         to_string(a.dtype));
  }
  if (options.kernel.empty() && !options.params.empty()) {
    reject("matmul: params belong to a kernel, and none is named");
  }
}

}  // namespace cubedock::detail
