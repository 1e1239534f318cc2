#pragma once

#include <cubedock/sdk/modules.hpp>

#include <cstdint>
#include <string>

namespace cubedock::vulkan {

/// The file of the library that compiles GLSL.
[[nodiscard]] std::string find_shaderc();

/// A compute shader's GLSL as SPIR-V for the given version of Vulkan. The first call loads shaderc.
std::string compile_glsl(const sdk::Code& source, std::uint32_t vulkan_version);

}  // namespace cubedock::vulkan
