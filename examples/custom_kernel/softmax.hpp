#pragma once

#include <cubedock/cubedock.hpp>

/// A kernel of our own, in whichever language the device takes.
class Softmax {
 public:
  explicit Softmax(const cubedock::Device& device);

  /// Replaces each row of an f32 matrix by its softmax.
  void operator()(const cubedock::Stream& stream, const cubedock::Tensor& matrix) const;

 private:
  cubedock::Kernel kernel_;
};
