// Both products are collective. They wait for the stream, and give every rank the whole of D.
// Shards may have any sizes, zero included, and each rank may use any backend. What one rank
// refuses or lacks the memory for, every rank throws, and the next call works.
#pragma once

#include <cubedock/matmul.hpp>
#include <cubedock/mpi/detail/agreement.hpp>
#include <cubedock/mpi/detail/collectives.hpp>

#include <mpi.h>

#include <string>

namespace cubedock::mpi {

namespace detail {

inline Tensor converted(const Stream& stream, const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor copy = stream.allocate(dtype, tensor.shape());
  stream.copy(copy, tensor);
  return copy;
}

/// This rank's term of alpha · A·B + beta · C + bias, unrounded. Only rank 0's has the addends.
inline Tensor partial_sums(const Stream& stream, MPI_Comm ranks, const Tensor& a, const Tensor& b,
                           MatmulOptions options, DType output) {
  const DType wide = output == DType::F64 || output == DType::I32 ? output : DType::F32;
  const bool adds = rank_in(ranks) == 0;
  const auto addend = [&](const std::string& name, const Tensor& tensor) {
    if (tensor && tensor.dtype() != output) {
      throw Error(ErrorCode::InvalidArgument, "matmul: " + name + " is " +
                                                  std::string{to_string(tensor.dtype())} +
                                                  ", but D is " + std::string{to_string(output)});
    }
    return tensor && adds ? converted(stream, tensor, wide) : Tensor{};
  };
  options.beta = cubedock::detail::beta_of(options);
  options.c = options.beta != 0 ? addend("C", options.c) : Tensor{};
  options.bias = addend("the bias", options.bias);
  if (!adds) options.beta = 0;
  options.activation = Activation::None;
  options.out_dtype = wide;

  // MPI adds up one run of elements, so the rows may not be padded.
  const TensorLayout layout = product_layout(a.layout(), b.layout(), options);
  Tensor sums{stream.allocate(wide, layout.shape).buffer(), layout};
  matmul_into(stream, sums, a, b, options);
  return sums;
}

/// A product with nothing along K leaves only its epilogue.
inline void activate(const Stream& stream, const Tensor& sums, Activation activation) {
  if (activation == Activation::None || sums.element_count() == 0) return;
  const Tensor d = as_matrix(sums);
  const DType input = d.dtype() == DType::I32 ? DType::I8 : d.dtype();
  matmul_into(stream, d, stream.allocate(input, {d.shape()[0], 0}),
              stream.allocate(input, {0, d.shape()[1]}),
              {.beta = 1, .c = d, .activation = activation});
}

}  // namespace detail

/// Each rank has all of A and some columns of B, in the ranks' order. Its C, bias and `scale_b`
/// are those of its own columns.
[[nodiscard]] inline Tensor matmul_by_columns(const Stream& stream, MPI_Comm ranks, const Tensor& a,
                                              const Tensor& b, const MatmulOptions& options = {}) {
  Tensor part;
  detail::all_or_none(ranks, [&] {
    if (b.rank() < 2) {
      throw Error(ErrorCode::InvalidArgument,
                  "matmul: B is sharded by columns, but has none: " + detail::describe(b.layout()));
    }
    part = matmul(stream, a, b, options);
  });
  return detail::gather_columns(stream, ranks, part);
}

/// Each rank has some columns of A and the matching rows of B, and passes the same options. The
/// sums are joined as f32, f64 or i32; the epilogue, and the rounding to D's type, happen once.
[[nodiscard]] inline Tensor matmul_along_k(const Stream& stream, MPI_Comm ranks, const Tensor& a,
                                           const Tensor& b, const MatmulOptions& options = {}) {
  Tensor sums;
  Tensor d;
  detail::all_or_none(ranks, [&] {
    // An empty product checks the options that the partial one lacks, and tells D's type.
    const Tensor empty = stream.allocate(a.dtype(), {0, 0});
    const MatmulOptions last{.activation = options.activation, .out_dtype = options.out_dtype};
    const DType output = matmul(stream, empty, empty, last).dtype();
    sums = detail::partial_sums(stream, ranks, a, b, options, output);
    d = output == sums.dtype() ? sums : stream.allocate(output, sums.shape());
  });
  detail::check_parts_fit(detail::gather_shapes(ranks, sums), 0);
  detail::add_up(stream, ranks, sums);
  detail::activate(stream, sums, options.activation);
  if (d.dtype() != sums.dtype()) stream.copy(d, sums);
  return d;
}

}  // namespace cubedock::mpi
