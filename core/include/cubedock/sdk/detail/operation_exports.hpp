// The C table of an operation's extension, over a device's kernels. Private to the SDK.
#pragma once

#include <cubedock/sdk/detail/handles.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace cubedock::sdk::detail {

inline void run_plan(const OperationPlan& plan, Stream& stream,
                     const cubedock_operation_arguments& given) {
  // No operation has so many operands, and a plan was refused for any that it does not know.
  std::array<Address, 16> operands;
  const std::size_t count = std::min<std::size_t>(given.operand_count, operands.size());
  for (std::size_t index = 0; index < count; ++index) {
    operands[index] = from_abi(given.operands[index]);
  }
  plan.run(
      stream,
      {{operands.data(), count}, {given.scalars, given.scalar_count}, from_abi(given.scratch)});
}

inline constexpr cubedock_operation_extension operation_table{
    .struct_size = sizeof(cubedock_operation_extension),
    .operation = nullptr,
    .kernel = [](auto* operation,
                 auto index) { return as<OpenOperation>(operation).exported(index); },
    .variants =
        [](auto* operation, auto* given, auto* request, auto add, auto* context, auto* error) {
          return guarded(error, [&] {
            const OperationProblem problem{given};
            if (problem.dtype() > DType::I64) refuse("the type is newer than this plugin");
            as<OpenOperation>(operation).list_variants(problem, problem.dtype(), request, add,
                                                       context);
          });
        },
    .create_plan =
        [](auto* operation, auto* problem, auto* variant, auto** plan, auto* error) {
          return guarded(error, [&] {
            give(as<OpenOperation>(operation).create_plan(OperationProblem{problem}, variant),
                 plan);
          });
        },
    .destroy_plan = destroy<cubedock_operation_plan>,
    .run =
        [](auto* stream, auto* plan, auto* given, auto* error) {
          return guarded(error, [&] {
            run_plan(as<OperationPlan>(plan), as<Stream>(stream), current(given));
          });
        },
};

}  // namespace cubedock::sdk::detail
