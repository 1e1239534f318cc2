#pragma once

#include <cubedock/plugin.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace cubedock::test {

/// What the `wrapper` plugin is to do, and what it saw. Its option `faults` is this one's address.
struct Faults {
  std::string failing_slot{};
  std::uint64_t failing_call = 0;  ///< Of that slot, counted from 1.
  /// After `CUBEDOCK_DEVICE_LOST` every call fails.
  cubedock_status status = CUBEDOCK_INTERNAL;

  std::mutex mutex{};
  std::map<std::string, std::uint64_t> calls{};
  bool has_failed = false;
  std::set<std::string> slots{};              ///< All that can fail.
  std::multiset<cubedock_stream*> streams{};  ///< Once for each handle, recorders apart.
  std::atomic<int> live_objects{0};
};

}  // namespace cubedock::test
