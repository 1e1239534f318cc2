#include "driver/api.hpp"

#include <cubedock/error.hpp>

#include <string>

namespace cubedock::vulkan {

void check(VkResult result, std::string_view action) {
  if (result >= VK_SUCCESS) return;
  const auto failure = [&](ErrorCode code, const std::string& cause) {
    return Error(code, std::string{"cannot "}.append(action).append(": ").append(cause));
  };
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: throw failure(ErrorCode::OutOfMemory, "out of host memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      throw failure(ErrorCode::OutOfMemory, "out of device memory");
    case VK_ERROR_TOO_MANY_OBJECTS:
      throw failure(ErrorCode::OutOfMemory, "the driver allows no more objects");
    case VK_ERROR_DEVICE_LOST: throw failure(ErrorCode::DeviceLost, "the device was lost");
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      throw failure(ErrorCode::Unavailable, "no Vulkan driver was found");
    case VK_ERROR_INITIALIZATION_FAILED:
      throw failure(ErrorCode::Unavailable, "the Vulkan driver failed to initialize");
    default: throw failure(ErrorCode::Internal, "VkResult " + std::to_string(result));
  }
}

void reject(const std::string& reason) { throw Error(ErrorCode::InvalidArgument, reason); }

}  // namespace cubedock::vulkan
