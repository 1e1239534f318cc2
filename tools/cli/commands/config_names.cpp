#include "commands/config_names.hpp"

#include "commands/commands.hpp"
#include "io/text.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace cubedock::tool {
namespace {

void check_backend(const Runtime& runtime, const std::string& name, std::string_view where) {
  // One config serves many machines, so the project's own backends need not be installed.
  std::vector<std::string> known{"cpu", "cuda", "hip", "vulkan"};
  if (std::ranges::count(known, name) != 0) return;
  for (const PluginReport& plugin : runtime.plugins()) {
    if (plugin.status == PluginStatus::Failed) continue;
    if (plugin.name == name) return;
    if (std::ranges::count(known, plugin.name) == 0) known.push_back(plugin.name);
  }
  refuse("{}: {}", where, detail::unknown_word("backend", name, known));
}

bool is_for(const MatmulCondition& when, const Device& device) {
  return when.backend.value_or(device.backend()) == device.backend() &&
         device.info().name.find(when.device.value_or("")) != std::string::npos;
}

/// A plugin judges a parameter's value only for a problem, so it is given one like the rule's.
void check_kernel(const Device& device, const MatmulRule& rule) {
  const MatmulCondition& when = rule.when;
  const auto& kernels = device.matmul_kernels();
  const auto kernel = std::ranges::find_if(
      kernels, [&](const auto& other) { return detail::same_word(other.name, rule.kernel); });
  if (kernels.empty()) refuse("{} has no matmul kernel", device.id());
  DType dtype = DType::F32;
  if (kernel != kernels.end() && !kernel->dtypes.empty()) {
    dtype = when.dtype.value_or(kernel->dtypes.front());
    if (std::ranges::count(kernel->dtypes, dtype) == 0) {
      refuse("{}: kernel '{}' does not take {}", device.id(), kernel->name, to_string(dtype));
    }
  }
  const auto extent = [](const Range& range) {
    return std::clamp<std::uint64_t>(std::clamp<std::uint64_t>(64, range.min, range.max), 1, 65536);
  };
  const TensorLayout a{dtype, {extent(when.m), extent(when.k)}};
  const TensorLayout b{dtype, {extent(when.k), extent(when.n)}};
  const MatmulOptions options{.precision = when.precision.value_or(Precision::Full),
                              .kernel = rule.kernel,
                              .params = rule.params};
  try {
    static_cast<void>(explain_matmul(device, product_layout(a, b), a, b, options));
  } catch (const Error& refusal) {
    // The program's own problems may suit the kernel better.
    if (refusal.code() != ErrorCode::Unsupported) throw;
  }
}

}  // namespace

void check_config_names(const Runtime& runtime, const Device& device) {
  const Config& config = runtime.config();
  const auto check_backends_of = [&](const MatmulConfig& matmul) {
    for (const MatmulRule& rule : matmul.rules) {
      if (rule.when.backend) check_backend(runtime, *rule.when.backend, rule.origin);
    }
  };
  check_backends_of(config.matmul);
  for (const BackendConfig& backend : config.backends) {
    check_backend(runtime, backend.name, "backends");
    if (backend.matmul) check_backends_of(*backend.matmul);
  }

  const MatmulConfig matmul = device.config().matmul.value_or(MatmulConfig{});
  for (const MatmulRule& rule : matmul.rules) {
    try {
      if (is_for(rule.when, device)) check_kernel(device, rule);
    } catch (const Error& refusal) {
      throw Error(refusal.code(), fmt::format("{}: {}", rule.origin, refusal.what()));
    }
  }
}

}  // namespace cubedock::tool
