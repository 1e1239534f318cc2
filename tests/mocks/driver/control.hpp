// What a test can set and see of a mock driver, beside the vendor's own functions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cubedock::mock {

struct Settings {
  /// A card for each, such as "sm_90" or "gfx942". By default there are two.
  std::vector<std::string> targets{};
  int version = 0;  ///< As the vendor numbers it. By default that of the toolchain.
  std::uint64_t memory_size = std::uint64_t{16} << 30;
  bool has_peer_links = true;
  bool has_too_many_peers = false;  ///< The links are there, and their use is refused.
  bool can_export_memory = true;    ///< To network cards and to other processes.
  /// CUDA: of a fatbin that has PTX, the code for later cards than this is left out.
  unsigned newest_code = 1000;
  /// HIP: every card loads the code of this target in place of its own.
  std::string code_target{};
};

struct Launch {
  std::string kernel;
  int device = 0;
  std::uint64_t cubes = 0, units = 0, shared_memory_size = 0;
  unsigned cluster_size = 1;
  bool starts_early = false;
  std::vector<std::string> arguments{};  ///< The bytes of each.
};

/// The bytes that copies have moved.
struct Traffic {
  std::uint64_t with_host = 0;  ///< Also those between two cards that have no access to each other.
  std::uint64_t between_peers = 0;
};

class Control {
 public:
  /// Starts afresh. Nothing of the old machine may be in use.
  virtual void reset(const Settings& settings) = 0;

  /// While held, a command runs only once the host blocks on it, or on one that follows it. That is
  /// the latest that the rules allow, so a missing wait gives a wrong result every time.
  virtual void hold(bool is_held) = 0;
  /// As if a kernel had gone astray. Every later call fails.
  virtual void fault() = 0;

  /// These are what another library in the process would do or see.
  [[nodiscard]] virtual void* allocate(int device, std::uint64_t size) = 0;
  virtual void free(void* pointer) = 0;
  virtual void enable_access(int device, int owner) = 0;
  [[nodiscard]] virtual bool can_access(int device, const void* pointer) = 0;
  [[nodiscard]] virtual bool can_export(const void* pointer) = 0;
  /// The calling thread's: the device, which is -1 without a context, and HIP's last error.
  [[nodiscard]] virtual int& current_device() = 0;
  [[nodiscard]] virtual int& last_error() = 0;

  /// The latest that have run, since this was last called.
  [[nodiscard]] virtual std::vector<Launch> take_launches() = 0;
  [[nodiscard]] virtual Traffic take_traffic() = 0;
  /// Allocations, mappings, streams, events, graphs and modules.
  [[nodiscard]] virtual std::uint64_t live_objects() = 0;

 protected:
  ~Control() = default;
};

}  // namespace cubedock::mock

extern "C" [[gnu::visibility("default")]] cubedock::mock::Control* cubedock_mock();
