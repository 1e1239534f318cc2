#include "loader/driver.hpp"

#include "support/fail.hpp"
#include "support/files.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <utility>

namespace cubedock::detail {

template <class Table, class... Slots>
std::optional<Table> Driver::find_extension(const Log& log, const char* name, Slots... required) {
  const void* given = table.extension(device(), name);
  if (given == nullptr) return std::nullopt;
  const Table extension = sdk::detail::current(static_cast<const Table*>(given));
  if (((extension.*required == nullptr) || ...)) {
    log(LogLevel::Warning, "{}: not using {}: its table lacks a slot", id, name);
    return std::nullopt;
  }
  extension_names.emplace_back(name);
  return extension;
}

Driver::Driver(std::shared_ptr<const Backend> started, std::size_t index, const Log& log)
    : backend(std::move(started)),
      table(backend->plugin().table),
      info(backend->devices().at(index)),
      backend_name(table.name),
      id(fmt::format("{}:{}", backend_name, index)),
      device_(create("open the device", table.close_device, table.open_device, backend->handle(),
                     index)) {
  using Virtual = cubedock_virtual_memory_extension;
  virtual_memory = find_extension<Virtual>(log, CUBEDOCK_EXTENSION_VIRTUAL_MEMORY,
                                           &Virtual::granule_size, &Virtual::max_range_size,
                                           &Virtual::reserve, &Virtual::commit, &Virtual::decommit);
  using Transform = cubedock_transform_extension;
  transform = find_extension<Transform>(log, CUBEDOCK_EXTENSION_TRANSFORM, &Transform::transform);
  using Timing = cubedock_timing_extension;
  timing = find_extension<Timing>(log, CUBEDOCK_EXTENSION_TIMING, &Timing::create_timestamp,
                                  &Timing::destroy_timestamp, &Timing::seconds_between);
  using Graphs = cubedock_graphs_extension;
  graphs =
      find_extension<Graphs>(log, CUBEDOCK_EXTENSION_GRAPHS, &Graphs::create_recorder,
                             &Graphs::finish_recording, &Graphs::replay, &Graphs::destroy_graph);
  using Matmul = cubedock_matmul_extension;
  matmul =
      find_extension<Matmul>(log, CUBEDOCK_EXTENSION_MATMUL, &Matmul::kernel, &Matmul::variants,
                             &Matmul::create_plan, &Matmul::destroy_plan, &Matmul::run);
  using Modules = cubedock_modules_extension;
  modules = find_extension<Modules>(log, CUBEDOCK_EXTENSION_MODULES, &Modules::format,
                                    &Modules::load, &Modules::unload, &Modules::create_kernel,
                                    &Modules::destroy_kernel, &Modules::launch);
  using Native = cubedock_native_handles_extension;
  native_handles = find_extension<Native>(log, CUBEDOCK_EXTENSION_NATIVE_HANDLES, &Native::device,
                                          &Native::memory_address, &Native::memory_object);
  using Peer = cubedock_peer_copies_extension;
  peer_copies =
      find_extension<Peer>(log, CUBEDOCK_EXTENSION_PEER_COPIES, &Peer::connect, &Peer::copy);
  using Target = cubedock_kernel_target_extension;
  if (const auto target = find_extension<Target>(log, CUBEDOCK_EXTENSION_KERNEL_TARGET,
                                                 &Target::target, &Target::format)) {
    kernel_target = sdk::detail::from_abi(*target);
  }
}

NativeDevice Driver::native_device() const {
  const auto own = sdk::detail::current(require(native_handles, "native handles").device(device()));
  return {own.api, own.ordinal, own.device, own.physical_device, own.instance, own.queue_family};
}

std::uint64_t Driver::fingerprint() const {
  const std::scoped_lock lock{fingerprint_mutex_};
  if (!fingerprint_) {
    fingerprint_ = std::hash<std::string>{}(
        fmt::format("{}\n{}\n{}", info.name, info.driver, read_file(backend->plugin().path)));
  }
  return *fingerprint_;
}

void Driver::fail_without(std::string_view purpose) const {
  fail(ErrorCode::Unsupported, "{} does not support {}", id, purpose);
}

}  // namespace cubedock::detail
