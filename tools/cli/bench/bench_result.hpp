#pragma once

#include "bench/measure.hpp"
#include "bench/shape_list.hpp"

#include <cubedock/matmul.hpp>

#include <optional>
#include <string>

namespace cubedock::tool {

/// One variant on one shape.
struct BenchResult {
  const ShapeRow* shape = nullptr;
  MatmulVariant variant{};
  bool chosen = true;  ///< Whether it is the one that matmul would run. Each shape has one.
  Measurement own{};
  Measurement peer{};
  std::optional<double> launch_seconds{};  ///< The host's, for an empty kernel.
  std::optional<unsigned> clock_megahertz{};

  /// The peer's time over ours.
  [[nodiscard]] std::optional<double> speedup() const {
    if (!own.seconds || !peer.seconds) return {};
    return *peer.seconds / *own.seconds;
  }

  /// Operations a second.
  [[nodiscard]] double rate(double seconds) const {
    return operation_count(shape->problem) / seconds;
  }
};

/// What the results were measured on.
struct BenchSetting {
  std::string device_id{};
  DeviceInfo device{};
  std::string types{};  ///< Such as "f16 to f32"; empty where the rows differ.
  std::string peer{};   ///< Its description; empty without one.

  [[nodiscard]] std::string title() const {
    return (types.empty() ? "Several types" : types) + " on " + device_id + ", " + device.name;
  }

  [[nodiscard]] std::string label(const Problem& problem) const {
    return format_shape(problem) +
           (types.empty() ? " " + std::string{to_string(problem.dtype)} : "");
  }
};

}  // namespace cubedock::tool
