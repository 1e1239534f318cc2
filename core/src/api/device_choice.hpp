// Which of a backend's devices an id or the config means, and which is preferred.
#pragma once

#include <cubedock/config.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::detail {

/// A device, with its place in the config's preferences.
struct Candidate {
  std::string backend;
  std::size_t index;
  DeviceInfo info;
  /// The first of the config's `backends` that selects it, or else their count.
  std::size_t entry = 0;
  /// A software device, unless that entry names it.
  bool is_last_resort = false;

  [[nodiscard]] std::string id() const;
  /// `device` is an index, a part of the name in any case, or empty for every device.
  [[nodiscard]] bool is_selected_by(std::string_view device) const;
};

/// A backend's devices that `device` selects, the preferred one first. Throws where there is none.
[[nodiscard]] std::vector<Candidate> select_devices(const Config& config,
                                                    const std::string& backend,
                                                    std::span<const DeviceInfo> devices,
                                                    std::string_view device = {});

/// Keeps the order of those that are equally good.
void sort_by_preference(const Config& config, std::vector<Candidate>& candidates);

}  // namespace cubedock::detail
