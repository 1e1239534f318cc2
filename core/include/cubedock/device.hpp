#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/export.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/vocabulary.hpp>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace cubedock {

struct BackendConfig;

namespace detail {
struct DeviceState;
}

/// An open device. It stays open while any of its handles lives, with or without the runtime.
class CUBEDOCK_API Device {
 public:
  /// Such as "vulkan:0".
  [[nodiscard]] const std::string& id() const;
  [[nodiscard]] const std::string& backend() const;
  [[nodiscard]] const DeviceInfo& info() const;
  /// The settings that apply to it, with every section set.
  [[nodiscard]] const BackendConfig& config() const;
  /// The plugin ABI's extensions that it offers, such as "cubedock.graphs".
  [[nodiscard]] std::vector<std::string> extensions() const;
  [[nodiscard]] const std::vector<MatmulKernelInfo>& matmul_kernels() const;
  /// What a `Module` can be made from, such as "ptx".
  [[nodiscard]] std::vector<std::string> code_formats() const;

  [[nodiscard]] Stream create_stream() const;
  /// Records the copies, fills, matmuls and launches that `commands` issues on the stream it is
  /// given, without running them. That stream refuses other commands, and all of them afterwards.
  [[nodiscard]] Graph record(const std::function<void(const Stream&)>& commands) const;
  /// Waits for every stream.
  void synchronize() const;

  [[nodiscard]] MemoryUsage memory_usage() const;
  /// Returns all free memory to the driver, waiting for streams that still use some of it.
  void trim() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend detail::Access;
  explicit Device(std::shared_ptr<detail::DeviceState> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::DeviceState> state_;
};

}  // namespace cubedock
