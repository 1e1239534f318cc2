#pragma once

#include "sample.hpp"
#include "sized.hpp"
#include "tables.hpp"

#include <mutex>
#include <optional>
#include <string>

namespace cubedock::conform {

/// A loaded plugin, and how to start it.
struct Target {
  std::string file{};
  cubedock_plugin table{};
  Parameters options{};
  std::optional<std::uint64_t> index{};  ///< By default the best device.
  LogLevel log_level = LogLevel::Warning;
};

/// The backend declined, with good manners, to start or to open the device. That is no verdict.
struct Refusal {
  ErrorCode code;
  std::string message;
};

/// The host's services. They print what the plugin logs, and keep its errors.
class HostServices {
 public:
  HostServices(LogLevel level, Sizing sizing);

  [[nodiscard]] const cubedock_host* get() const { return host_; }
  void expect_no_error();

 private:
  static void log(void* context, std::uint32_t level, const char* message);

  LogLevel level_;
  Sized<cubedock_host> host_;
  std::mutex mutex_;
  std::string errors_;
};

/// The open device under test. Any thread may use it.
class Subject {
 public:
  /// Starts a backend of its own, unless it is given one.
  Subject(Target target, Sample sample, Trail& trail, Sizing host_sizing = Sizing::Exact,
          const Owned<cubedock_backend>* started = nullptr);

  /// Another device of the same started backend, or null if that declines to open.
  [[nodiscard]] std::unique_ptr<Subject> open_sibling(std::uint64_t sibling) const;

  /// Says where the case has got to, in case it fails there. For the case's own thread.
  template <class... Arguments>
  void note(fmt::format_string<const Arguments&...> step, const Arguments&... arguments) const {
    plugin.trail->step.set(fmt::format(step, arguments...));
  }

  template <class Struct>
  [[nodiscard]] Sized<Struct> sized(const Struct& value) const {
    return {value, sizing};
  }

  /// Closes the device and stops the backend. The next case then gets a new subject.
  void close();
  [[nodiscard]] bool is_closed() const { return closed_; }

  const Target target;
  const Sample sample;
  Sizing sizing = Sizing::Exact;
  std::size_t thread_count = 1;  ///< For slow work that a case can share out.
  double patience_seconds = 5;   ///< For a small command to finish.
  HostServices host;

  const PluginSlots plugin;
  Owned<cubedock_backend> backend;
  const std::uint64_t index;
  const cubedock_device_info info;
  Owned<cubedock_device> device;

  const VirtualMemorySlots virtual_memory;
  const TransformSlots transforms;
  const TimingSlots timing;
  const GraphsSlots graphs;
  const PeerCopiesSlots peer_copies;
  const MatmulSlots matmul;
  const ModulesSlots modules;
  const KernelTargetSlots kernel_target;
  const NativeHandlesSlots native_handles;

 private:
  [[nodiscard]] Owned<cubedock_backend> start() const;
  [[nodiscard]] std::uint64_t choose_device() const;
  [[nodiscard]] Owned<cubedock_device> open() const;
  template <class Extension>
  [[nodiscard]] Extension find(const char* name) const;

  bool closed_ = false;
};

}  // namespace cubedock::conform
