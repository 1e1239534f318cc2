#include <cubedock/cubedock.hpp>

#include <vector>

int main() {
  cubedock::Runtime runtime;  // or Runtime{cubedock::Config::load("cubedock.yaml")}
  cubedock::Device device = runtime.device();  // the best one; or runtime.device("vulkan:0")
  cubedock::Stream stream = device.create_stream();

  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  cubedock::Tensor a = stream.upload<float>(values, {2, 3});
  cubedock::Tensor d = cubedock::matmul(stream, a, a.transposed(), {.alpha = 2.0});
  return stream.download<float>(d) == std::vector<float>{28, 64, 64, 154} ? 0 : 1;
}
