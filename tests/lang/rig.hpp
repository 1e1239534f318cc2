#pragma once

#include "refusal.hpp"
#include "support/devices.hpp"

#include <cubedock/lang.hpp>

#include <numeric>
#include <vector>

namespace cubedock::test {

using Longs = std::vector<std::int64_t>;
using Floats = std::vector<float>;

/// A stream, with short ways to move test data.
struct Rig {
  explicit Rig(const Device& device) : stream(device.create_stream()) {}

  template <class T>
  [[nodiscard]] Tensor put(const std::vector<T>& values, const Shape& shape = {}) const {
    return stream.upload<T>(values, shape.empty() ? Shape{values.size()} : shape);
  }

  template <class T>
  [[nodiscard]] Tensor blank(const Shape& shape) const {
    return put(std::vector<T>(std::reduce(shape.begin(), shape.end(), 1UL, std::multiplies{})),
               shape);
  }

  template <class T>
  [[nodiscard]] std::vector<T> get(const Tensor& tensor) const {
    return stream.download<T>(tensor);
  }

  /// What `function(out, arguments...)` leaves in `count` zeros.
  template <class T, class Function, class... Arguments>
  [[nodiscard]] std::vector<T> run(std::uint64_t count, const lang::LaunchOptions& options,
                                   Function function, const Arguments&... arguments) const {
    const Tensor out = blank<T>({count});
    lang::Kernel{"test", function}(stream, options, out, arguments...);
    return get<T>(out);
  }

  [[nodiscard]] std::int64_t plane_size() const {
    return run<std::int64_t>(1, {},
                             [](const lang::Tensor<>& out) { out(0) = lang::plane_size(); })[0];
  }

  Stream stream;
};

/// 0, 1, 2 and so on.
template <class T>
std::vector<T> counting(std::size_t count) {
  std::vector<T> values;
  for (std::size_t i = 0; i < count; ++i) values.push_back(static_cast<T>(static_cast<double>(i)));
  return values;
}

}  // namespace cubedock::test
