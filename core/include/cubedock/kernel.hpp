// The program's own kernels, on the runtime's memory and streams.
//
//   const Kernel scale = Module{device, Code::load("scale.cu")}.kernel("scale");
//   launch(stream, scale, {.cube_count = {cubes}, .cube_size = {256}}, writes(y), reads(x), 2.0F);
#pragma once

#include <cubedock/argument.hpp>
#include <cubedock/cube.h>
#include <cubedock/device.hpp>
#include <cubedock/export.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/vocabulary.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace cubedock {

namespace detail {

struct KernelState;
class ModuleState;

/// What a callable's parameter takes.
struct CallableParameter {
  std::uint64_t size = 0;  ///< Of a scalar; zero for a buffer.
  bool writes = false;
};

}  // namespace detail

struct CUBEDOCK_API Code {
  /// One of `Device::code_formats()`: "cuda", "ptx", "cubin"; "glsl", "spirv"; "hip", "hsaco";
  /// "shared_object".
  std::string format{};
  /// Source text or a binary's bytes; for a shared object, its path.
  std::string content{};
  std::string name{};  ///< For messages.
  /// For a source: macros, and the names and text of the headers that it includes.
  Parameters definitions{};
  Parameters headers{};
  std::vector<std::string> options{};  ///< For the compiler of a source, one word each.

  /// The format goes by the ending: .cu .ptx .cubin .fatbin; .comp .glsl .spv; .hip .hsaco .co; .so
  [[nodiscard]] static Code load(const std::filesystem::path& file);
  /// This one also knows the endings of the device's own formats.
  [[nodiscard]] static Code load(const std::filesystem::path& file, const Device& device);
};

/// What a kernel that runs on the host is told of its cube.
using Cube = cubedock_cube;

/// A function that a device can launch. It keeps its module alive, and so do its launches.
class CUBEDOCK_API Kernel {
 public:
  /// For a device that lists the format "callable". `function(cube, arguments...)` is called for
  /// each cube, on several threads. It takes buffers as pointers and scalars by value.
  template <class Function>
  Kernel(const Device& device, const std::string& name, Function function)
      : Kernel(adapt(device, name, std::function{std::move(function)})) {}

  [[nodiscard]] const std::string& name() const;

 private:
  friend detail::Access;
  explicit Kernel(std::shared_ptr<detail::KernelState> state) : state_(std::move(state)) {}

  static Kernel from_callable(const Device& device, const std::string& name,
                              std::function<void(const Cube&)> function,
                              std::vector<detail::CallableParameter> parameters);

  template <class T>
  static T unpack(void* argument) {
    if constexpr (std::is_pointer_v<T>) {
      return static_cast<T>(argument);
    } else {
      return *static_cast<const std::remove_reference_t<T>*>(argument);
    }
  }

  template <class T>
  static constexpr detail::CallableParameter parameter() {
    if constexpr (std::is_pointer_v<T>) {
      return {0, !std::is_const_v<std::remove_pointer_t<T>>};
    } else {
      return {sizeof(T), false};
    }
  }

  template <class... Types>
  static Kernel adapt(const Device& device, const std::string& name,
                      std::function<void(const Cube&, Types...)> function) {
    auto call = [function = std::move(function)](const Cube& cube) {
      [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        function(cube, unpack<Types>(cube.arguments[Index])...);
      }(std::index_sequence_for<Types...>{});
    };
    return from_callable(device, name, std::move(call), {parameter<Types>()...});
  }

  std::shared_ptr<detail::KernelState> state_;
};

/// Code that is loaded on a device.
class CUBEDOCK_API Module {
 public:
  /// A source is compiled, or found in the cache. A compile error carries the compiler's log.
  Module(const Device& device, const Code& code);

  /// In CUDA and HIP source a kernel must be `extern "C"`. In GLSL it is "main".
  [[nodiscard]] Kernel kernel(const std::string& name) const;

 private:
  std::shared_ptr<detail::ModuleState> state_;
};

struct LaunchOptions {
  /// A `CubeCountSelection` converts to it. With no cube, nothing runs.
  CubeCount cube_count{};
  CubeSize cube_size{};
  /// Bytes for each cube, beyond what the kernel declares.
  std::uint64_t shared_memory_size = 0;
};

/// Queues a launch. One that is past a limit of the device or of the kernel is refused.
CUBEDOCK_API void launch_with(const Stream& stream, const Kernel& kernel,
                              const LaunchOptions& options,
                              std::span<const KernelArgument> arguments);

/// Each argument is `reads(x)`, `writes(x)`, or a scalar of exactly the type that the kernel takes.
template <class... Arguments>
void launch(const Stream& stream, const Kernel& kernel, const LaunchOptions& options,
            Arguments&&... arguments) {
  launch_with(stream, kernel, options,
              std::array<KernelArgument, sizeof...(Arguments)>{
                  KernelArgument{std::forward<Arguments>(arguments)}...});
}

}  // namespace cubedock
