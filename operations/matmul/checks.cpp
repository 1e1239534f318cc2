#include "operations/matmul/checks.hpp"

#include "support/fail.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace cubedock::operations::matmul {
namespace {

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

void check_type(Operand operand, const View& view, DType dtype) {
  if (view.dtype == dtype) return;
  reject("{} is {}, and must be {}", name_of(operand), to_string(view.dtype), to_string(dtype));
}

void check_whole(double factor) {
  if (factor != element_cast<std::int32_t>(factor)) {
    reject("matmul: with i8 operands, alpha and beta are 32-bit integers, and {} is not", factor);
  }
}

[[noreturn, gnu::noinline]] void reject_factor(DType input, const char* name, double factor) {
  reject("matmul: {} operands are summed in f32, where {} = {} would become {}", to_string(input),
         name, factor, std::abs(factor) < 1 ? "zero" : "infinite");
}

void check_fits_f32(DType input, const char* name, double factor) {
  const auto rounded = static_cast<float>(factor);
  if ((rounded == 0 && factor != 0) || (std::isinf(rounded) && !std::isinf(factor))) {
    reject_factor(input, name, factor);
  }
}

}  // namespace

DType default_output(DType input) {
  if (input == DType::E4M3) return DType::BF16;
  return input == DType::I8 ? DType::I32 : input;
}

View product_of(const View& a, const View& b) {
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

  if (!is_float(a.dtype) && a.dtype != DType::I8) {
    fail(ErrorCode::Unsupported,
         "matmul: {} operands are not supported; the types are f32, f16, bf16, f64, e4m3, i8",
         to_string(a.dtype));
  }

  View d{.dtype = default_output(a.dtype)};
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

void check_product(const Call& call, Settings settings) {
  const View &a = *call.operands[A], &b = *call.operands[B], &d = *call.operands[D];
  const View product = product_of(a, b);
  if (!std::ranges::equal(d.extents(), product.extents())) {
    reject("matmul: D has shape {}, but the product of {} and {} has shape {}",
           format_shape(d.extents()), format_shape(a.extents()), format_shape(b.extents()),
           format_shape(product.extents()));
  }
  check_output_type(a.dtype, d.dtype);

  if (settings.activation > Activation::Silu || settings.precision > Precision::Split) {
    reject("matmul: the activation or the precision is none of its enumerators");
  }
  if (a.dtype == DType::I8 && settings.activation > Activation::Relu) {
    fail(ErrorCode::Unsupported, "matmul: with i8 operands the activation is none or relu, not {}",
         to_string(settings.activation));
  }
  for (const Operand operand : {ScaleA, ScaleB}) {
    const View* scale = call.operands[operand];
    if (scale == nullptr) continue;
    if (a.dtype != DType::E4M3) {
      fail(ErrorCode::Unsupported, "matmul: scales are for e4m3 operands, not {}",
           to_string(a.dtype));
    }
    check_type(operand, *scale, DType::F32);
  }
}

void check_factors(DType input, double alpha, double beta) {
  if (input == DType::I8) {
    check_whole(alpha);
    check_whole(beta);
  } else if (input != DType::F64) {
    check_fits_f32(input, "alpha", alpha);
    check_fits_f32(input, "beta", beta);
  }
}

View as_addend(Operand operand, const View& view, const View& d) {
  check_type(operand, view, d.dtype);
  return broadcast(view, d.extents(), name_of(operand));
}

std::string name_of(Operand operand) { return fmt::format("matmul: {}", roles[operand].name); }

}  // namespace cubedock::operations::matmul
