#pragma once

#include "loader/backend.hpp"
#include "loader/call.hpp"

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::detail {

/// An open device of a plugin, with the tables to call it through. An extension that is present
/// has all the slots of its first version.
class Driver {
 public:
  Driver(std::shared_ptr<const Backend> backend, std::size_t index, const Log& log);

  template <class Slot, class... Arguments>
  void call(std::string_view operation, Slot slot, Arguments... arguments) const {
    call_plugin(id, operation, slot, arguments...);
  }

  template <class Handle, class Slot, class... Arguments>
  [[nodiscard]] Owned<Handle> create(std::string_view operation, void (*destroy)(Handle*),
                                     Slot slot, Arguments... arguments) const {
    return create_in_plugin(id, operation, destroy, slot, arguments...);
  }

  /// Throws, naming `purpose`, where the device lacks the extension.
  template <class Table>
  const Table& require(const std::optional<Table>& extension, std::string_view purpose) const {
    if (!extension) fail_without(purpose);
    return *extension;
  }

  [[noreturn]] void fail_without(std::string_view purpose) const;

  [[nodiscard]] cubedock_device* device() const { return device_.get(); }
  /// Throws where the device has no native handles.
  [[nodiscard]] NativeDevice native_device() const;
  /// Tells devices, drivers and builds of the plugin apart, for what is cached on disk.
  [[nodiscard]] std::uint64_t fingerprint() const;

  const std::shared_ptr<const Backend> backend;
  const cubedock_plugin& table;
  const DeviceInfo& info;
  const std::string backend_name;
  const std::string id;

  std::vector<std::string> extension_names;
  std::optional<cubedock_virtual_memory_extension> virtual_memory;
  std::optional<cubedock_transform_extension> transform;
  std::optional<cubedock_timing_extension> timing;
  std::optional<cubedock_graphs_extension> graphs;
  std::optional<cubedock_matmul_extension> matmul;
  std::optional<cubedock_modules_extension> modules;
  std::optional<cubedock_native_handles_extension> native_handles;
  std::optional<cubedock_peer_copies_extension> peer_copies;
  std::optional<KernelTarget> kernel_target;

 private:
  template <class Table, class... Slots>
  std::optional<Table> find_extension(const Log& log, const char* name, Slots... required);

  Owned<cubedock_device> device_;
  mutable std::mutex fingerprint_mutex_;
  mutable std::optional<std::uint64_t> fingerprint_;
};

}  // namespace cubedock::detail
