#pragma once

#include "bench/measure.hpp"
#include "bench/shape_list.hpp"

#include <cubedock/operation.hpp>

#include <optional>
#include <string>

namespace cubedock::tool {

/// One variant on one shape.
struct BenchResult {
  const ShapeRow* shape = nullptr;
  OperationWork work{};
  KernelVariant variant{};
  bool chosen = true;  ///< Whether it is the one that a program would run. Each shape has one.
  Measurement own{};
  Measurement peer{};
  std::optional<double> launch_seconds{};  ///< The host's, for an empty kernel.
  std::optional<unsigned> clock_megahertz{};

  /// The peer's time over ours.
  [[nodiscard]] std::optional<double> speedup() const {
    if (!own.seconds || !peer.seconds) return {};
    return *peer.seconds / *own.seconds;
  }

  /// Whether the operation counts its arithmetic. Any other is measured by its bytes.
  [[nodiscard]] bool has_flops() const { return work.operation_count != 0; }
  [[nodiscard]] const char* rate_unit() const { return has_flops() ? "TFLOPS" : "GB/s"; }
  /// In that unit, of a run that did not fail.
  [[nodiscard]] double rate() const {
    return (has_flops() ? work.operation_count / 1e12 : work.byte_count / 1e9) /
           own.seconds.value();
  }
};

/// What the results were measured on.
struct BenchSetting {
  std::string sizes{};  ///< Their names, such as "m x n x k".
  std::string device_id{};
  DeviceInfo device{};
  std::string types{};  ///< Such as "f16 to f32"; empty where the rows differ.
  std::string peer{};   ///< Its description; empty without one.

  [[nodiscard]] std::string title() const {
    return (types.empty() ? "Several types" : types) + " on " + device_id + ", " + device.name;
  }

  [[nodiscard]] std::string label(const Facts& facts) const {
    return format_shape(facts) + (types.empty() ? " " + facts.text("dtype") : "");
  }
};

}  // namespace cubedock::tool
