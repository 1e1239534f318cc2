// Builds a variant of several steps: it hands out scratch memory, and adds up a rough time.
#pragma once

#include "operation/portable.hpp"
#include "operation/workload.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace cubedock::detail {

/// In place of a tensor that a kernel can do without. The kernel sees one of rank 0.
inline constexpr ShapeArgument no_tensor{};

[[nodiscard]] inline bool is_tensor(const StepArgument& argument) {
  return !std::holds_alternative<ShapeArgument>(argument);
}

class StepList {
 public:
  explicit StepList(const Driver& driver) : driver_(&driver) {}

  /// Whether units are the lanes of a processor's vectors, and so gain nothing from their own.
  [[nodiscard]] bool is_processor() const { return device().kind == DeviceKind::Cpu; }
  [[nodiscard]] const DeviceInfo& device() const { return driver_->info; }
  [[nodiscard]] std::uint64_t plane_size() const {
    return driver_->kernel_target.value().plane_size;
  }
  /// So many units, or the greatest power of two that the device's cubes can have.
  [[nodiscard]] std::uint64_t units_up_to(std::uint64_t wanted) const {
    return std::min<std::uint64_t>(wanted, std::bit_floor(max_units_of(device())));
  }
  [[nodiscard]] bool has_shared_memory(std::uint64_t size) const {
    const std::uint64_t limit = device().max_shared_memory_size;
    return size <= 64 * kib && (limit == 0 || size <= limit);
  }

  /// A dense tensor of that shape, which no other shares memory with.
  [[nodiscard]] ScratchArgument scratch(DType dtype, const View& shape) {
    View layout{nullptr, scratch_size_, dtype, shape.rank, shape.shape};
    layout.set_dense_strides();
    scratch_size_ += align_up(layout.span(), max_alignment);
    return {layout};
  }

  void add(Step step, const Workload& work) {
    seconds_ += work.seconds(step.options, *driver_) + host_seconds;
    steps_.push_back(std::move(step));
  }
  void add(const SharedDefinition& kernel, std::uint64_t cubes, std::uint64_t units,
           std::vector<StepArgument> arguments, const Workload& work) {
    add({kernel, {{cubes}, {static_cast<std::uint32_t>(units)}}, std::move(arguments)}, work);
  }
  /// With `lang::absolute_pos()` counting to at least `count`.
  void add_for_each(const SharedDefinition& kernel, std::uint64_t count,
                    std::vector<StepArgument> arguments, const Workload& work) {
    const std::uint64_t units = units_up_to(256);
    add(kernel, divide_up(count, units), units, std::move(arguments), work);
  }

  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] PortableVariant finish(std::string kernel, Parameters params = {}) && {
    return {{std::move(kernel), std::move(params), seconds_}, std::move(steps_)};
  }

 private:
  /// Outside a graph, the host too takes time for each launch.
  static constexpr double host_seconds = 1e-6;

  const Driver* driver_;
  std::vector<Step> steps_;
  std::uint64_t scratch_size_ = 0;
  double seconds_ = 0;
};

}  // namespace cubedock::detail
