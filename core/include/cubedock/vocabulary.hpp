// Plain types that programs and plugins share. Enumerators have the plugin ABI's values.
#pragma once

#include <cubedock/cube_count.hpp>
#include <cubedock/dtype.hpp>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock {

/// Named values as text: a backend's options, or a kernel's parameters.
using Parameters = std::map<std::string, std::string, std::less<>>;

enum class LogLevel : std::uint32_t { Debug, Info, Warning, Error, Off };

/// In order of preference. `Software` is a GPU emulated on the processor.
enum class DeviceKind : std::uint32_t { Discrete, Integrated, Cpu, Software };

enum class Activation : std::uint32_t { None, Relu, Gelu, GeluTanh, Silu };

/// What a product of f32 operands permits. A backend may always be more exact than asked.
enum class Precision : std::uint32_t {
  Full,
  Tf32,   ///< Operands may be cut to 10 bits of mantissa.
  Split,  ///< Operands may be split into pieces for the matrix units, at f32's accuracy.
};

/// How many register fragments of the right operand a partition keeps. With two, the next one
/// loads while the current one multiplies. Both add in the same order and give the same bits.
enum class PartitionBuffering : std::uint32_t { Single, Double };

/// A limit on bytes or on units is zero where there is none.
struct DeviceInfo {
  std::string name{};
  std::string driver{};
  DeviceKind kind = DeviceKind::Cpu;
  std::uint32_t plane_size = 1;
  std::uint64_t memory_size = 0;
  std::uint64_t max_allocation_size = 0;
  std::uint64_t alignment = 16;  ///< Of every allocation: a power of two, at least 16.
  std::uint64_t cache_size = 0;  ///< Of the last level.
  std::uint64_t multiprocessor_count = 1;
  CubeCount max_cube_count{~0U, ~0U, ~0U};
  std::uint64_t max_units_per_cube = 0;
  std::uint64_t max_shared_memory_size = 0;
  CubeSize max_cube_size{~0U, ~0U, ~0U};
  std::uint64_t argument_alignment = 1;    ///< Of the buffers that a module's kernel is given.
  bool host_memory_is_for_copies = false;  ///< No kernel can reach pinned host memory.
};

/// What a device can do itself in a kernel of the language. Each is a bit.
enum KernelFeature : std::uint32_t {
  kernel_f64 = 1,
  kernel_i64_atomics = 2,
  kernel_f32_atomic_add = 4,
  kernel_packed_dot = 8,
  kernel_quick_exp2 = 16,
  kernel_f16_tiles = 32,
  kernel_bf16_tiles = 64,
};

/// The code that a device wants from the kernel language. See `cubedock_kernel_target_extension`.
struct KernelTarget {
  std::string target{};  ///< Empty where there is none.
  std::string format{};
  std::string prelude{};
  std::uint32_t level = 0;
  std::uint32_t plane_size = 1;
  std::uint32_t features = 0;
  std::uint64_t max_argument_size = 0;

  [[nodiscard]] bool has(KernelFeature feature) const { return (features & feature) != 0; }
};

/// A device as its own API knows it. A field that the API has no use for is zero.
struct NativeDevice {
  std::string api{};                ///< "host", "cuda", "hip" or "vulkan"
  std::uint64_t ordinal = 0;        ///< The number that the API knows it by.
  void* device = nullptr;           ///< CUcontext, VkDevice
  void* physical_device = nullptr;  ///< VkPhysicalDevice
  void* instance = nullptr;         ///< VkInstance
  std::uint64_t queue_family = 0;
};

struct MatmulKernelInfo {
  std::string name{};
  std::string description{};
  std::vector<DType> dtypes{};  ///< The input types that it takes.
  Parameters params{};          ///< Each value describes the parameter.
};

namespace detail {

template <class Enum, class... Names>
constexpr std::string_view name_of(Enum value, Names... names) {
  return std::array{std::string_view{names}...}.at(static_cast<std::size_t>(value));
}

}  // namespace detail

constexpr std::string_view to_string(LogLevel level) {
  return detail::name_of(level, "debug", "info", "warning", "error", "off");
}

constexpr std::string_view to_string(DeviceKind kind) {
  return detail::name_of(kind, "discrete", "integrated", "cpu", "software");
}

constexpr std::string_view to_string(Activation activation) {
  return detail::name_of(activation, "none", "relu", "gelu", "gelu_tanh", "silu");
}

constexpr std::string_view to_string(Precision precision) {
  return detail::name_of(precision, "full", "tf32", "split");
}

constexpr std::string_view to_string(PartitionBuffering buffering) {
  return detail::name_of(buffering, "single", "double");
}

}  // namespace cubedock
