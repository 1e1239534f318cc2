#pragma once

#include "presets.hpp"

#include <chrono>

namespace cubedock::test {

/// Keeps a stream busy for a while, so that a missing wait shows.
class Delay {
 public:
  explicit Delay(const Stream& stream)
      : stream_(stream),
        side_(stream.device().info().kind <= DeviceKind::Integrated ? 2048 : 128),
        a_(filled(stream, {side_, side_}, 1)),
        d_(matmul(stream, a_, a_)) {
    stream.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (; std::chrono::steady_clock::now() - start < std::chrono::milliseconds{50}; ++products_) {
      matmul_into(stream, d_, a_, a_);
      stream.synchronize();
    }
  }

  void queue() const {
    for (int i = 0; i < products_; ++i) matmul_into(stream_, d_, a_, a_);
  }

 private:
  Stream stream_;
  std::uint64_t side_;
  Tensor a_;
  Tensor d_;
  int products_ = 0;
};

}  // namespace cubedock::test
