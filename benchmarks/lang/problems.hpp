#pragma once

#include <cubedock/cubedock.hpp>
#include <cubedock/lang.hpp>

#include <functional>
#include <random>
#include <string>
#include <vector>

namespace cubedock::bench {

/// Issues one run, into `out`.
using Run = std::function<void(const Stream&, const Tensor& out)>;

/// A kernel of the language on dense tensors of drawn sizes.
struct Problem {
  std::string name;
  /// A length; rows and columns of the input; or m, n and k.
  std::vector<std::uint32_t> sizes;
  std::vector<Tensor> inputs;
  DType out_dtype = DType::F32;
  Shape out_shape;
  lang::LaunchOptions options;
  lang::Kernel kernel;
};

/// "axpy", "softmax", "transpose", "histogram" or "product". Its input has between a quarter and
/// the whole of `elements`.
[[nodiscard]] Problem draw_problem(const std::string& name, const Stream& stream,
                                   std::uint64_t elements, std::mt19937_64& random);

/// The same algorithm, written by hand for the device. Empty where there is none.
[[nodiscard]] Run twin_of(const Problem& problem, const Device& device);

}  // namespace cubedock::bench
