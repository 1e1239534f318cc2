// What a backend implements. Pure virtual functions are required; the others belong to extensions.
#pragma once

#include <cubedock/error.hpp>
#include <cubedock/plugin.h>
#include <cubedock/vocabulary.hpp>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace cubedock::sdk {

class Device;
class MatmulKernel;
class ModuleLoader;
class OperationKernel;

/// The base of everything that the host holds by address.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

 protected:
  [[noreturn]] static void not_implemented(const char* what) {
    throw Error(ErrorCode::Unsupported, std::string{"the backend does not implement "} + what);
  }
};

/// The host's services. Copies stay valid while the backend lives.
class Host {
 public:
  explicit Host(const cubedock_host* host) : host_(host) {}

  void log(LogLevel level, const std::string& message) const {
    host_->log(host_->context, static_cast<std::uint32_t>(level), message.c_str());
  }

 private:
  const cubedock_host* host_;
};

enum class MemoryKind : std::uint32_t { Device, Host };

class Memory : public Object {
 public:
  /// Required for `MemoryKind::Host`. Device memory that has one is written without staging.
  [[nodiscard]] virtual void* host_pointer() { return nullptr; }
  /// For native handles: see `memory_address` and `memory_object`.
  [[nodiscard]] virtual std::uint64_t native_address() { return 0; }
  [[nodiscard]] virtual std::uint64_t native_object() { return 0; }

  /// For a range from `Device::reserve`.
  virtual void commit(std::uint64_t /*offset*/, std::uint64_t /*size*/) {
    not_implemented("virtual memory");
  }
  virtual void decommit(std::uint64_t /*offset*/, std::uint64_t /*size*/) {
    not_implemented("virtual memory");
  }
};

struct Address {
  Memory* memory = nullptr;  ///< Null for an operand that is absent.
  std::uint64_t offset = 0;
};

/// Indices or strides in elements, of which the first `rank` count.
using Extents = std::array<std::uint64_t, CUBEDOCK_MAX_RANK>;

struct Strided {
  Address address;
  DType dtype = DType::F32;
  Extents strides{};
};

/// See `cubedock_transform`.
struct Transform {
  std::uint64_t rank = 1;
  Extents shape{};
  Strided destination;
  Strided source;
  std::uint64_t fill_bits = 0;

  [[nodiscard]] bool is_fill() const { return source.address.memory == nullptr; }

  [[nodiscard]] std::uint64_t element_count() const {
    std::uint64_t count = 1;
    for (std::uint64_t axis = 0; axis < rank; ++axis) count *= shape[axis];
    return count;
  }
};

class Fence : public Object {
 public:
  [[nodiscard]] virtual bool reached() = 0;
  virtual void wait() = 0;
};

class Timestamp : public Object {
 public:
  [[nodiscard]] virtual double seconds_since(Timestamp& start) = 0;
};

class Graph : public Object {};

class Stream : public Object {
 public:
  virtual void copy(Address destination, Address source, std::uint64_t size) = 0;
  [[nodiscard]] virtual std::unique_ptr<Fence> create_fence() = 0;
  virtual void wait(Fence& fence) = 0;

  virtual void transform(const Transform& /*transform*/) { not_implemented("transforms"); }
  [[nodiscard]] virtual std::unique_ptr<Timestamp> create_timestamp() { not_implemented("timing"); }
  [[nodiscard]] virtual std::unique_ptr<Graph> finish_recording() { not_implemented("graphs"); }
  virtual void replay(Graph& /*graph*/) { not_implemented("graphs"); }
  [[nodiscard]] virtual void* native_handle() { not_implemented("native streams"); }
  /// From a device that `Device::connect` has accepted.
  virtual void copy_from_peer(Address /*destination*/, Device& /*peer*/, Address /*source*/,
                              std::uint64_t /*size*/) {
    not_implemented("peer copies");
  }
};

/// The extensions that a device offers. It offers an operation by having kernels, modules by having
/// a loader, and native handles by naming an API.
struct Extensions {
  bool transform = false;
  bool timing = false;
  bool graphs = false;
  std::uint64_t granule_size = 0;  ///< Of virtual memory; zero where there is none.
  std::uint64_t max_range_size = 0;
  NativeDevice native{};
  bool peer_copies = false;
};

using MatmulKernels = std::vector<std::shared_ptr<MatmulKernel>>;
using OperationKernels = std::vector<std::shared_ptr<OperationKernel>>;

class Device : public Object {
 public:
  [[nodiscard]] virtual std::unique_ptr<Memory> allocate(MemoryKind kind, std::uint64_t size) = 0;
  [[nodiscard]] virtual std::unique_ptr<Stream> create_stream() = 0;

  [[nodiscard]] virtual Extensions extensions() const { return {}; }
  [[nodiscard]] virtual std::unique_ptr<Memory> reserve(std::uint64_t /*size*/) {
    not_implemented("virtual memory");
  }
  [[nodiscard]] virtual std::unique_ptr<Stream> create_recorder() { not_implemented("graphs"); }
  /// Called once. The kernels are destroyed before the device.
  [[nodiscard]] virtual MatmulKernels create_matmul_kernels() { return {}; }
  /// The same for other operations, by the names of their extensions. See sdk/operation.hpp.
  [[nodiscard]] virtual std::map<std::string, OperationKernels> create_operation_kernels() {
    return {};
  }
  /// The same goes for the loader.
  [[nodiscard]] virtual std::shared_ptr<ModuleLoader> create_module_loader() { return nullptr; }

  /// For peer copies: see `connect`.
  [[nodiscard]] virtual bool connect(Device& /*peer*/) { return false; }

  /// For native handles: see `wrap_memory` and `wrap_stream`.
  [[nodiscard]] virtual std::unique_ptr<Memory> wrap_memory(std::uint64_t /*address*/,
                                                            std::uint64_t /*object*/,
                                                            std::uint64_t /*size*/) {
    not_implemented("wrapping memory");
  }
  [[nodiscard]] virtual std::unique_ptr<Stream> wrap_stream(void* /*native*/) {
    not_implemented("wrapping a stream");
  }
};

/// Its constructor checks the options and starts the driver, or throws `ErrorCode::Unavailable`.
class Backend : public Object {
 public:
  [[nodiscard]] virtual std::vector<DeviceInfo> devices() = 0;
  [[nodiscard]] virtual std::unique_ptr<Device> open(std::uint64_t index) = 0;
};

}  // namespace cubedock::sdk
