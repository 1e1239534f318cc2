// The modules extension. A backend compiles, loads and launches; the host caches what was compiled,
// checks the device's limits, orders the launches and keeps a module until they have finished.
#pragma once

#include <cubedock/sdk/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::sdk {

/// See `cubedock_code_format`.
struct CodeFormat {
  std::string name;
  bool is_source = false;
  std::string ending{};
};

/// See `cubedock_code`. The content is valid during the call.
struct Code {
  std::string format;
  std::string name;
  std::string_view content;
  Parameters definitions;
  Parameters headers;
  std::vector<std::string> options{};
};

struct Binary {
  std::string format;
  std::string content;
};

/// See `cubedock_argument`.
struct Argument {
  const void* value = nullptr;  ///< Null for a buffer.
  std::uint64_t size = 0;
  Address address;
  bool writes = false;

  [[nodiscard]] bool is_buffer() const { return value == nullptr; }
};

/// See `cubedock_launch`.
class Launch {
 public:
  explicit Launch(const cubedock_launch& launch)
      : cube_count{launch.cube_count[0], launch.cube_count[1], launch.cube_count[2]},
        cube_size{launch.cube_size[0], launch.cube_size[1], launch.cube_size[2]},
        shared_memory_size(launch.shared_memory_size),
        arguments_(launch.arguments, launch.argument_count) {}

  [[nodiscard]] std::size_t argument_count() const { return arguments_.size(); }
  [[nodiscard]] Argument argument(std::size_t index) const {
    const auto& [kind, size, value, address] = arguments_[index];
    if (kind == CUBEDOCK_ARGUMENT_SCALAR) return {value, size, {}, false};
    auto* memory = static_cast<Memory*>(reinterpret_cast<Object*>(address.memory));
    return {nullptr, size, {memory, address.offset}, kind == CUBEDOCK_ARGUMENT_WRITE};
  }

  CubeCount cube_count;
  CubeSize cube_size;
  std::uint64_t shared_memory_size;

 private:
  std::span<const cubedock_argument> arguments_;
};

class Kernel : public Object {
 public:
  virtual void launch(Stream& stream, const Launch& launch) = 0;
};

class Module : public Object {
 public:
  [[nodiscard]] virtual std::unique_ptr<Kernel> create_kernel(const std::string& name) = 0;
};

class ModuleLoader : public Object {
 public:
  [[nodiscard]] virtual std::vector<CodeFormat> formats() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Module> load(const Code& binary) = 0;
  /// Throws `ErrorCode::InvalidArgument` with the compiler's log.
  [[nodiscard]] virtual Binary compile(const Code& /*source*/) { not_implemented("compiling"); }
  /// The absolute path of the compiler, unless that is part of the plugin or the driver. Throws
  /// `ErrorCode::Unavailable` where it is missing.
  [[nodiscard]] virtual std::string find_compiler(const std::string& /*format*/) { return {}; }
  /// Naming one gives the device the kernel language, and all that is written in it.
  [[nodiscard]] virtual KernelTarget kernel_target() const { return {}; }
};

}  // namespace cubedock::sdk
