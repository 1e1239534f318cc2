// Attention for a plugin on the processor, which has none of its own: the reference, run on the
// caller's thread, with one of its options falsified. It cannot be recorded.
#pragma once

#include "tools/conform/cases/attention_reference.hpp"

#include <bit>
#include <span>
#include <string_view>

namespace faulty_attention {

namespace attention = cubedock::operations::attention;

struct Host {
  const cubedock_native_handles_extension* handles;
  std::string_view fault;
};

struct Plan {
  const Host& host;
  std::vector<cubedock_operand> operands;
  cubedock_attention_settings settings;
};

inline void attend(const Plan& plan, const cubedock_operation_arguments& given) {
  std::vector<const std::byte*> starts;
  for (const auto [memory, offset] : std::span{given.operands, given.operand_count}) {
    const std::uint64_t base = memory != nullptr ? plan.host.handles->memory_address(memory) : 0;
    starts.push_back(std::bit_cast<std::byte*>(base + offset));
  }
  auto reference =
      attention::reference_for(plan.operands.data(), starts, plan.settings, given.scalars);
  const std::string_view fault = plan.host.fault;
  if (fault == "attention_from_first_key") reference.queries = reference.capacity;
  if (fault == "attention_mask_ignored") reference.form.has_mask = false;
  if (fault == "attention_sink_ignored") reference.form.has_sinks = false;
  if (fault == "attention_lengths_ignored") reference.form.has_lengths = false;

  const cubedock_operand& y = plan.operands[CUBEDOCK_ATTENTION_Y];
  const auto results = expect_all(reference, y);
  cubedock::visit_dtype(static_cast<cubedock::DType>(y.dtype), [&]<class T>(T) {
    auto* const elements = std::bit_cast<T*>(starts[CUBEDOCK_ATTENTION_Y]);
    // The suite's results have gaps only between rows.
    for (std::size_t i = 0; i < results.size(); ++i) {
      elements[i / y.shape[3] * y.strides[2] + i % y.shape[3]] =
          cubedock::element_cast<T>(results[i].value);
    }
    if (fault == "attention_before_output") elements[-1] = T{};
  });
}

/// It points to `host`.
inline cubedock_operation_extension table_for(Host& host) {
  return {
      .struct_size = sizeof(cubedock_operation_extension),
      .operation = reinterpret_cast<cubedock_operation*>(&host),
      .kernel = [](auto*, auto) -> const cubedock_operation_kernel* { return nullptr; },
      .variants = [](auto*, auto*, auto*, auto add, auto* context, auto*) -> cubedock_status {
        const cubedock_operation_variant only{sizeof only, "plain", nullptr, 0, 1, 0};
        add(context, &only);
        return CUBEDOCK_OK;
      },
      .create_plan = [](auto* own, auto* problem, auto*, auto** plan, auto*) -> cubedock_status {
        *plan = reinterpret_cast<cubedock_operation_plan*>(
            new Plan{*reinterpret_cast<Host*>(own),
                     {problem->operands, problem->operands + problem->operand_count},
                     *static_cast<const cubedock_attention_settings*>(problem->settings)});
        return CUBEDOCK_OK;
      },
      .destroy_plan = [](auto* plan) { delete reinterpret_cast<Plan*>(plan); },
      // The suite has waited for whatever it wrote before.
      .run = [](auto*, auto* plan, auto* given, auto*) -> cubedock_status {
        attend(*reinterpret_cast<Plan*>(plan), *given);
        return CUBEDOCK_OK;
      }};
}

}  // namespace faulty_attention
