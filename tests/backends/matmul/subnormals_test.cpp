#include "matmul/subnormals.hpp"

#include "support/devices.hpp"

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("every kernel keeps subnormal f16 numbers", "[matmul][subnormals]") {
  if (!takes(device, DType::F16)) SKIP("the device has no kernel for f16");
  check_subnormals<Float16>(device, -20);
}

DEVICE_TEST_CASE("every kernel keeps subnormal f32 and f64 numbers", "[matmul][subnormals]") {
  if (device.backend() == "vulkan") SKIP("tests/vulkan has this, for the devices that can");
  if (takes(device, DType::F32)) check_subnormals<float>(device, -130);
  if (takes(device, DType::F64)) check_subnormals<double>(device, -1030);
}

}  // namespace
}  // namespace cubedock::test
