// The cpu plugin with no graphs, and with a kernel of its own for quantised products: one that
// takes Q8_0 alone. CUBEDOCK_TEST_FAULT may name a fault of that kernel.
#include "sound_plugin.hpp"

#include <cubedock/dtype.hpp>
#include <cubedock/plugin_quantized_matmul.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

using namespace cubedock;

struct cubedock_operation_plan {
  std::array<cubedock_operand, CUBEDOCK_QUANTIZED_OPERAND_COUNT> operands;
  cubedock_quantized_matmul_settings settings;
};

namespace {

cubedock_plugin sound, changed;
const cubedock_native_handles_extension* native;

bool has_fault(std::string_view name) { return chosen_fault() == name; }

cubedock_operation_plan plan_of(const cubedock_problem& problem) {
  cubedock_operation_plan plan{};
  std::copy_n(problem.operands, plan.operands.size(), plan.operands.begin());
  const std::uint64_t size = *static_cast<const std::uint64_t*>(problem.settings);
  std::memcpy(&plan.settings, problem.settings, std::min(size, sizeof plan.settings));
  return plan;
}

bool takes(const cubedock_problem& problem) {
  const auto [operands, settings] = plan_of(problem);
  const auto later = std::span{problem.operands, problem.operand_count}.subspan(operands.size());
  return (later.empty() || has_fault("later_operand")) &&
         operands[CUBEDOCK_QUANTIZED_WEIGHTS].dtype == CUBEDOCK_U8 &&
         settings.format == CUBEDOCK_FORMAT_Q8_0 && settings.group_rows == 1 &&
         settings.activation <= CUBEDOCK_ACTIVATION_RELU;
}

/// The operands of a run, by their three indices.
struct Elements {
  [[nodiscard]] bool has(int operand) const { return plan.operands.at(operand).alignment != 0; }
  [[nodiscard]] DType type(int operand) const { return DType(plan.operands.at(operand).dtype); }

  [[nodiscard]] std::byte* place(int operand, std::array<std::uint64_t, 3> index) const {
    const auto [memory, offset] = arguments.operands[operand];
    const std::uint64_t* strides = plan.operands.at(operand).strides;
    const std::uint64_t element =
        index[0] * strides[0] + index[1] * strides[1] + index[2] * strides[2];
    return std::bit_cast<std::byte*>(native->memory_address(memory)) + offset +
           element * size_of(type(operand));
  }

  [[nodiscard]] double operator()(int operand, std::array<std::uint64_t, 3> index) const {
    if (!has(operand)) return 0;
    return visit_dtype(type(operand), [&](auto element) {
      std::memcpy(&element, place(operand, index), sizeof element);
      return static_cast<double>(element);
    });
  }

  const cubedock_operation_plan& plan;
  const cubedock_operation_arguments& arguments;
};

double result_at(const Elements& at, std::uint64_t outer, std::uint64_t inner,
                 std::uint64_t column) {
  const bool is_routed = at.has(CUBEDOCK_QUANTIZED_EXPERTS);
  auto matrix = outer;
  if (is_routed)
    matrix = static_cast<std::int64_t>(at(CUBEDOCK_QUANTIZED_EXPERTS, {outer, inner, 0}));
  if (matrix >= at.plan.operands[CUBEDOCK_QUANTIZED_WEIGHTS].shape[0]) {
    if (!has_fault("stray_expert")) return 0;
    matrix = 0;
  }
  double sum = 0;
  for (std::uint64_t i = 0; i < at.plan.operands[CUBEDOCK_QUANTIZED_X].shape[2]; ++i) {
    const std::byte* block = at.place(CUBEDOCK_QUANTIZED_WEIGHTS, {matrix, column, i / 32 * 34});
    Float16 scale;
    std::memcpy(&scale, block, sizeof scale);
    const int code = has_fault("unsigned_codes") ? std::to_integer<std::uint8_t>(block[2 + i % 32])
                                                 : std::to_integer<std::int8_t>(block[2 + i % 32]);
    sum += at(CUBEDOCK_QUANTIZED_X, {outer, inner, i}) * static_cast<double>(scale) * code;
  }
  const cubedock_scalar* scalars = at.arguments.scalars;
  const double y =
      scalars[CUBEDOCK_QUANTIZED_ALPHA].real * sum +
      scalars[CUBEDOCK_QUANTIZED_BETA].real * at(CUBEDOCK_QUANTIZED_C, {outer, inner, column}) +
      at(CUBEDOCK_QUANTIZED_BIAS, {matrix, is_routed ? 0 : inner, column});
  return at.plan.settings.activation == CUBEDOCK_ACTIVATION_RELU ? std::max(y, 0.0) : y;
}

/// On the calling thread, once the stream is idle.
cubedock_status run(cubedock_stream* stream, cubedock_operation_plan* plan,
                    const cubedock_operation_arguments* arguments, cubedock_error* error) {
  cubedock_fence* fence = nullptr;
  if (const cubedock_status status = sound.create_fence(stream, &fence, error)) return status;
  const cubedock_status status = sound.wait_for_fence(fence, error);
  sound.destroy_fence(fence);
  const Elements at{*plan, *arguments};
  const std::uint64_t* shape = plan->operands[CUBEDOCK_QUANTIZED_D].shape;
  for (std::uint64_t i = 0; i < shape[0] * shape[1] * shape[2]; ++i) {
    const std::array index{i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2]};
    visit_dtype(at.type(CUBEDOCK_QUANTIZED_D), [&]<class T>(T element) {
      element = element_cast<T>(result_at(at, index[0], index[1], index[2]));
      std::memcpy(at.place(CUBEDOCK_QUANTIZED_D, index), &element, sizeof element);
    });
  }
  return status;
}

constexpr cubedock_operation_kernel naive{sizeof naive, "naive", "one sum after the other",
                                          0b111,        nullptr, 0};

constexpr cubedock_operation_extension own_table{
    .struct_size = sizeof own_table,
    .operation = nullptr,
    .kernel = [](auto*, auto index) { return index == 0 ? &naive : nullptr; },
    .variants = [](auto*, auto* problem, auto* request, auto add, auto* context,
                   auto* error) -> cubedock_status {
      if (!takes(*problem) ||
          (request != nullptr && request->kernel != std::string_view{naive.name})) {
        error->set_message(error, "it has only `naive`, for plain Q8_0");
        return CUBEDOCK_UNSUPPORTED;
      }
      const cubedock_operation_variant variant{sizeof variant, naive.name, nullptr, 0, 1, 0};
      add(context, &variant);
      return CUBEDOCK_OK;
    },
    .create_plan = [](auto*, auto* problem, auto*, auto** plan, auto*) -> cubedock_status {
      *plan = new cubedock_operation_plan{plan_of(*problem)};
      return CUBEDOCK_OK;
    },
    .destroy_plan = [](auto* plan) { delete plan; },
    .run = run};

}  // namespace

const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* host) {
  changed = sound = sound_plugin(host, &sound);
  changed.name = "own";
  changed.extension = [](cubedock_device* device, const char* name) -> const void* {
    if (name == std::string_view{CUBEDOCK_EXTENSION_GRAPHS}) return nullptr;
    if (name != std::string_view{CUBEDOCK_EXTENSION_QUANTIZED_MATMUL})
      return sound.extension(device, name);
    native =
        static_cast<decltype(native)>(sound.extension(device, CUBEDOCK_EXTENSION_NATIVE_HANDLES));
    return &own_table;
  };
  return &changed;
}
