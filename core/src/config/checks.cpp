#include "config/checks.hpp"

#include "support/fail.hpp"
#include "support/paths.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t largest_pitch_alignment = 64 << 10;
// Each may hold a copy of the common rules.
constexpr std::size_t max_backend_count = 16;

template <class... Arguments>
void require(bool holds, std::string_view where, fmt::format_string<const Arguments&...> format,
             const Arguments&... arguments) {
  if (holds) return;
  fail(ErrorCode::InvalidConfig, "{}: {}", where, fmt::format(format, arguments...));
}

void check_backend_name(std::string_view name, std::string_view where) {
  require(!name.empty(), where, "a backend needs a name");
  require(name.find_first_of(":, ") == std::string_view::npos, where,
          "'{:.80}' must be the name of one backend, such as cuda; a device goes in `device`",
          name);
}

std::string id_of(const BackendConfig& backend) {
  return backend.device.empty() ? backend.name : backend.name + ':' + backend.device;
}

void check_fact(const FactCondition& wanted, const OperationInfo& operation,
                std::string_view where) {
  const auto fact = std::ranges::find(operation.facts, wanted.name, &FactInfo::name);
  require(fact != operation.facts.end(), where, "{} has no fact '{:.80}'", operation.name,
          wanted.name);
  if (!fact->words.empty()) {
    const auto* word = std::get_if<std::string>(&wanted.value);
    require(word != nullptr && std::ranges::count(fact->words, *word) != 0, where,
            "when.{} must be one of {}", fact->name, fmt::to_string(fmt::join(fact->words, ", ")));
    return;
  }
  const auto* range = std::get_if<Range>(&wanted.value);
  require(range != nullptr, where, "when.{} must be a range of numbers", fact->name);
  require(range->min <= range->max, where, "when.{} has its min ({}) above its max ({})",
          fact->name, range->min, range->max);
  require(range->min <= fact->max, where, "when.{} counts up to {}, so {} never matches",
          fact->name, fact->max, range->min);
}

template <class Owner>
void check_operations(const Owner& owner, OperationList operations, std::string_view where) {
  require(!owner.operations.contains("matmul"), where,
          "matmul's section is the field `matmul`, and no entry of `operations`");
  for (const auto& [name, section] : operation_sections(owner)) {
    const auto operation = std::ranges::find(operations, name, &OperationInfo::name);
    require(operation != operations.end(), where, "there is no operation '{:.80}'", name);
    for (std::size_t i = 0; i < section.rules.size(); ++i) {
      const KernelRule& rule = section.rules[i];
      check(rule, **operation,
            rule.origin.empty() ? fmt::format("{}: {}.rules[{}]", where, name, i) : rule.origin);
    }
  }
}

}  // namespace

void check(const PoolConfig& pool, std::string_view where) {
  if (std::holds_alternative<MemoryPoolsPreset>(pool)) return;
  if (const auto* exclusive = std::get_if<ExclusivePoolConfig>(&pool)) {
    require(exclusive->max_alloc_size > 0, where,
            "an exclusive pool needs a max_alloc_size above 0");
    return;
  }
  const auto& sliced = std::get<SlicedPoolConfig>(pool);
  const std::uint64_t page = sliced.page_size;
  const std::uint64_t slice = sliced.max_slice_size.value_or(page);
  const std::uint64_t cap = sliced.max_pool_size.value_or(page);
  require(page > 0, where, "a sliced pool needs a page_size above 0");
  require(slice > 0, where, "max_slice_size must be above 0");
  require(slice <= page, where, "max_slice_size ({} bytes) is above page_size ({} bytes)", slice,
          page);
  require(cap >= page, where, "max_pool_size ({} bytes) is below page_size ({} bytes)", cap, page);
}

void check(const MemoryConfig& memory, std::string_view where) {
  if (const auto* pools = std::get_if<std::vector<PoolConfig>>(&memory.pools)) {
    require(!pools->empty(), where, "memory.pools is an empty list; give a pool or a preset");
    for (std::size_t i = 0; i < pools->size(); ++i) {
      check((*pools)[i], fmt::format("{}: memory.pools[{}]", where, i));
      require(!std::holds_alternative<MemoryPoolsPreset>((*pools)[i]) || i + 1 == pools->size(),
              where, "memory.pools[{}] is a preset, which takes every request, so it must be last",
              i);
    }
  }
  if (const auto* share = std::get_if<Percent>(&memory.limit)) {
    require(share->value > 0 && share->value <= 100, where,
            "memory.limit must be above 0% and at most 100%, not {}%", share->value);
  } else {
    require(std::get<std::uint64_t>(memory.limit) > 0, where,
            "memory.limit must be above 0; for all of the device's memory, write 100%");
  }
  require(memory.max_page_size > 0, where, "memory.max_page_size must be above 0");
  if (const auto pitch = memory.pitch_alignment) {
    require(std::has_single_bit(*pitch) && *pitch <= largest_pitch_alignment, where,
            "memory.pitch_alignment must be auto or a power of two up to {}, not {} bytes",
            format_size(largest_pitch_alignment), *pitch);
  }
}

void check(const KernelRule& rule, const OperationInfo& operation, std::string_view where) {
  require(!rule.kernel.empty() || !rule.params.empty(), where, "a rule needs a kernel or params");
  if (rule.when.backend) check_backend_name(*rule.when.backend, where);
  const std::vector<FactCondition>& facts = rule.when.facts;
  for (const FactCondition& wanted : facts) {
    check_fact(wanted, operation, where);
    require(std::ranges::count(facts, wanted.name, &FactCondition::name) == 1, where,
            "when.{} is given twice", wanted.name);
  }
}

void check_backend_count(std::size_t count, std::string_view where) {
  require(count <= max_backend_count, where, "there are more than {} backends", max_backend_count);
}

void check(const BackendConfig& backend, std::span<const BackendConfig> earlier,
           std::string_view where) {
  check_backend_name(backend.name, where);
  for (const BackendConfig& other : earlier) {
    if (other.name != backend.name) continue;
    require(lower_case(other.device) != lower_case(backend.device), where,
            "the backend '{:.80}' is listed twice", id_of(backend));
    require(!other.device.empty(), where,
            "'{:.80}' would never apply, since '{:.80}' comes first and has every device",
            id_of(backend), other.name);
    require(backend.options.empty(), where,
            "options are for all of a backend's devices; give them in its first entry, '{:.80}'",
            id_of(other));
  }
}

void check_outputs(const Config& config) {
  std::vector<std::filesystem::path> traces{config.memory.trace}, timelines{config.log.timeline};
  for (const BackendConfig& backend : config.backends) {
    if (backend.memory) traces.push_back(backend.memory->trace);
    if (backend.log) timelines.push_back(backend.log->timeline);
  }
  const auto keep_apart = [](std::string_view setting, const auto& outputs, const auto& others,
                             std::string_view role) {
    for (const std::filesystem::path& output : outputs) {
      for (const std::filesystem::path& other : others) {
        require(!same_file(output, other), setting, "cannot write {}: it is {}", output.string(),
                role);
      }
    }
  };
  keep_apart("memory.trace", traces, config.files, "a file of the config");
  keep_apart("log.timeline", timelines, config.files, "a file of the config");
  keep_apart("memory.trace", traces, timelines, "the file of log.timeline too");
}

void check(const Config& config, OperationList operations) {
  check(config.memory, "config");
  check_operations(config, operations, "config");
  check_backend_count(config.backends.size(), "config");
  for (std::size_t i = 0; i < config.backends.size(); ++i) {
    const BackendConfig& backend = config.backends[i];
    const std::string where = fmt::format("config: backends[{}]", i);
    check(backend, std::span{config.backends}.first(i), where);
    if (backend.memory) check(*backend.memory, where);
    check_operations(backend, operations, where);
  }
  for (const std::filesystem::path& path : config.plugins.search_paths) {
    require(!path.empty(), "config", "plugins.search_paths holds an empty path");
  }
  check_outputs(config);
}

}  // namespace cubedock::detail
