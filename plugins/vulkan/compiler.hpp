#pragma once

#include <cubedock/sdk/modules.hpp>

#include <cstdint>
#include <string>

namespace cubedock::vulkan {

/// A compute shader's GLSL as SPIR-V for the given version of Vulkan. The first call loads shaderc.
/// An empty source gives the path of that library, by which the host keys its cache.
std::string compile_glsl(const sdk::Code& source, std::uint32_t vulkan_version);

}  // namespace cubedock::vulkan
