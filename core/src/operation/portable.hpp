// Variants whose kernels are written in the language, and so run on any device that has a target.
#pragma once

#include "execution/kernels/built_in.hpp"
#include "operation/operation.hpp"

#include <memory>
#include <optional>
#include <variant>
#include <vector>

namespace cubedock::detail {

/// An operand as a tensor. One that is absent has rank 1 and no element.
struct OperandArgument {
  std::size_t operand;
  /// In place of the problem's own: another arrangement of the same elements.
  std::optional<View> layout{};
};

/// A tensor in the call's scratch memory, at the layout's offset. Steps pass results on in these.
struct ScratchArgument {
  View layout;
};

/// A tensor of which the kernel uses only the shape.
struct ShapeArgument {
  View layout;
};

/// One of the call's scalars, as a value of this type. An i64 makes the kernel index in 64 bits.
struct ScalarArgument {
  std::size_t scalar;
  DType dtype;
};

/// Or a number, which is the same at every launch.
using StepArgument =
    std::variant<OperandArgument, ScratchArgument, ShapeArgument, ScalarArgument, lang::Argument>;

/// One launch of a kernel.
struct Step {
  SharedDefinition kernel;
  lang::LaunchOptions options;
  std::vector<StepArgument> arguments;
  /// For a kernel that is made for its problem. Those of one identity are compiled as one.
  std::string identity{};
};

struct PortableVariant {
  KernelVariant variant;  ///< Its scratch size is raised to that of the steps.
  std::vector<Step> steps;
  /// In their place, where there are so many variants that to list all their steps would be slow.
  std::function<std::vector<Step>()> make_steps{};
};

[[nodiscard]] std::uint64_t scratch_size_of(const std::vector<Step>& steps);

/// Compiles each step's kernel for the problem's layouts.
[[nodiscard]] std::unique_ptr<Plan> plan_steps(const std::shared_ptr<DeviceContext>& device,
                                               const Problem& problem, std::vector<Step> steps);

}  // namespace cubedock::detail
