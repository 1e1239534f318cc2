#include "config/reader.hpp"

#include "config/checks.hpp"
#include "config/value.hpp"
#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

namespace cubedock::detail {
namespace {

using Kind = YamlNode::Kind;

bool is_unlimited(const Value& value) { return same_word(value.text(), "unlimited"); }

SlicedPoolConfig read_sliced_pool(const Value& section) {
  SlicedPoolConfig pool;
  section.read({
      {"page_size", [&](const Value& value) { pool.page_size = value.size(); }},
      {"max_slice_size", [&](const Value& value) { pool.max_slice_size = value.size(); }},
      {"max_pool_size", [&](const Value& value) { pool.max_pool_size = value.size(); }},
  });
  return pool;
}

ExclusivePoolConfig read_exclusive_pool(const Value& section) {
  ExclusivePoolConfig pool;
  section.read({
      {"max_alloc_size", [&](const Value& value) { pool.max_alloc_size = value.size(); }},
      {"dealloc_period", [&](const Value& value) { pool.dealloc_period = value.count(); }},
  });
  return pool;
}

decltype(MemoryConfig::pools) read_pools(const Value& section) {
  if (section.kind() == Kind::Scalar) return section.word<MemoryPoolsPreset>();
  if (section.kind() != Kind::List) section.refuse("a preset or a list of pools");
  std::vector<PoolConfig> pools;
  for (const Value& item : section.items()) {
    if (item.kind() == Kind::Scalar) {
      if (same_word(item.text(), "sliced") || same_word(item.text(), "exclusive")) {
        item.refuse("a preset, or a pool with its settings: `" + lower_case(item.text()) +
                    ": {...}`");
      }
      pools.emplace_back(item.word<MemoryPoolsPreset>());
      continue;
    }
    const std::size_t before = pools.size();
    item.read({
        {"sliced", [&](const Value& value) { pools.emplace_back(read_sliced_pool(value)); }},
        {"exclusive", [&](const Value& value) { pools.emplace_back(read_exclusive_pool(value)); }},
    });
    if (pools.size() != before + 1) item.refuse("one pool, `sliced: {...}` or `exclusive: {...}`");
    check(pools.back(), item.origin());
  }
  return pools;
}

decltype(MemoryConfig::limit) read_limit(const Value& value) {
  if (const auto percent = value.percent()) return Percent{*percent};
  return value.size();
}

std::optional<std::uint64_t> read_pitch_alignment(const Value& value) {
  if (same_word(value.text(), "auto")) return std::nullopt;
  return value.size();
}

void read(const Value& section, MemoryConfig& memory) {
  // Checking after each key puts an error at the value that caused it.
  const auto set = [&](auto& field, auto content, const Value& value) {
    field = std::move(content);
    check(memory, value.origin());
  };
  section.read({
      {"pools", [&](const Value& value) { set(memory.pools, read_pools(value), value); }},
      {"limit", [&](const Value& value) { set(memory.limit, read_limit(value), value); }},
      {"max_page_size",
       [&](const Value& value) { set(memory.max_page_size, value.size(), value); }},
      {"layout", [&](const Value& value) { memory.layout = value.word<MemoryLayout>(); }},
      {"pitch_alignment",
       [&](const Value& value) {
         set(memory.pitch_alignment, read_pitch_alignment(value), value);
       }},
      {"trace", [&](const Value& value) { memory.trace = value.path(); }},
  });
}

void read(const Value& section, FlushingPolicy& policy) {
  section.read({
      {"max_bytes_count",
       [&](const Value& value) {
         policy.max_bytes_count = is_unlimited(value) ? unlimited : value.count();
       }},
      {"max_bytes_size",
       [&](const Value& value) {
         policy.max_bytes_size = is_unlimited(value) ? unlimited : value.size();
       }},
  });
}

Range read_range(const Value& section) {
  if (section.kind() == Kind::Scalar) return {section.count(), section.count()};
  if (section.kind() != Kind::Mapping) section.refuse("a number or {min: ..., max: ...}");
  Range range;
  section.read({
      {"min", [&](const Value& value) { range.min = value.count(); }},
      {"max", [&](const Value& value) { range.max = value.count(); }},
  });
  return range;
}

RuleCondition read_condition(const Value& section, const OperationInfo& operation) {
  RuleCondition when;
  std::vector<Value::Key> keys{
      {"backend", [&](const Value& value) { when.backend = lower_case(value.text()); }},
      {"device", [&](const Value& value) { when.device = value.text(); }}};
  for (const FactInfo& fact : operation.facts) {
    keys.push_back({fact.name, [&](const Value& value) {
                      auto& wanted = when.facts.emplace_back(FactCondition{std::string{fact.name}});
                      if (fact.words.empty()) {
                        wanted.value = read_range(value);
                      } else {
                        wanted.value = std::string{fact.words[value.position_among(fact.words)]};
                      }
                    }});
  }
  section.read(keys);
  return when;
}

std::vector<KernelRule> read_rules(const Value& section, const OperationInfo& operation) {
  std::vector<KernelRule> rules;
  for (const Value& item : section.items()) {
    KernelRule& rule = rules.emplace_back(KernelRule{.origin = item.origin()});
    item.read({
        {"when", [&](const Value& value) { rule.when = read_condition(value, operation); }},
        {"kernel", [&](const Value& value) { rule.kernel = lower_case(value.text()); }},
        {"params", [&](const Value& value) { rule.params = value.parameters(); }},
    });
    for (auto& [name, text] : rule.params) text = lower_case(text);
    check(rule, operation, rule.origin);
  }
  return rules;
}

void read(const Value& section, const OperationInfo& operation, OperationConfig& config) {
  section.read({
      {"select", [&](const Value& value) { config.select = value.word<KernelSelect>(); }},
      {"rules",
       [&](const Value& value) {
         if (value.kind() != Kind::Null) config.rules = read_rules(value, operation);
       }},
  });
}

/// Adds a key for each operation. A section that `own` lacks starts as a copy from `common`.
std::vector<Value::Key> with_operations(std::vector<Value::Key> keys, OperationList operations,
                                        OperationConfigs& own, const OperationConfigs& common) {
  for (const OperationInfo* operation : operations) {
    keys.push_back({operation->name, [operation, &own, &common](const Value& value) {
                      const std::string name{operation->name};
                      if (!own.contains(name) && common.contains(name)) own[name] = common.at(name);
                      read(value, *operation, own[name]);
                    }});
  }
  return keys;
}

void read(const Value& section, LogConfig& log) {
  section.read({{"level", [&](const Value& value) { log.level = value.word<LogLevel>(); }},
                {"timeline", [&](const Value& value) { log.timeline = value.path(); }}});
}

void read(const Value& section, PluginsConfig& plugins) {
  section.read({{"search_paths", [&](const Value& value) {
                   if (value.kind() != Kind::Null) plugins.search_paths.clear();
                   for (const Value& item : value.items()) {
                     if (item.text().empty()) item.refuse("a folder");
                     plugins.search_paths.push_back(item.path());
                   }
                 }}});
}

void read(const Value& section, CacheConfig& cache) {
  section.read({{"folder", [&](const Value& value) { cache.folder = value.path(); }}});
}

void set_device(BackendConfig& backend, std::string_view device, const Value& source) {
  if (!backend.device.empty()) source.refuse("the only place that names the entry's device");
  device.remove_prefix(std::min(device.find_first_not_of(' '), device.size()));
  if (device.empty()) source.refuse("a device's index or a part of its name, as in vulkan:1");
  backend.device = device;
}

/// "vulkan", or with a device as in "vulkan:1".
void read_name(const Value& value, BackendConfig& backend) {
  const std::string_view text = value.text();
  const std::size_t colon = text.find(':');
  backend.name = lower_case(text.substr(0, colon));
  if (colon != std::string_view::npos) set_device(backend, text.substr(colon + 1), value);
}

BackendConfig read_backend(const Value& item, const Config& config, OperationList operations) {
  BackendConfig backend;
  if (item.kind() == Kind::Scalar) {
    read_name(item, backend);
    return backend;
  }
  // YAML reads `vulkan: 0` as a mapping.
  for (const std::string name : {"cpu", "cuda", "hip", "vulkan"}) {
    if (!item.find(name)) continue;
    item.refuse(
        fmt::format("`{0}:DEVICE` with no space after the colon, or `{{name: {0}, ...}}`", name));
  }
  const auto overriding = [](auto& own, const auto& common) {
    return [&own, &common](const Value& value) { read(value, own.emplace(common)); };
  };
  const std::vector<Value::Key> keys{
      {"name", [&](const Value& value) { read_name(value, backend); }},
      {"device", [&](const Value& value) { set_device(backend, value.text(), value); }},
      {"options", [&](const Value& value) { backend.options = value.parameters(); }},
      {"memory", overriding(backend.memory, config.memory)},
      {"drop_queue", overriding(backend.drop_queue, config.drop_queue)},
      {"log", overriding(backend.log, config.log)},
  };
  item.read(with_operations(keys, operations, backend.operations, config.operations));
  move_matmul_to_its_field(backend);
  return backend;
}

void read_common_sections(const Value& root, Config& config, OperationList operations) {
  const auto into = [](auto& section) {
    return [&section](const Value& value) { read(value, section); };
  };
  const auto elsewhere = [](const Value&) {};
  const std::vector<Value::Key> keys{
      {"version", elsewhere},
      {"include", elsewhere},
      {"plugins", into(config.plugins)},
      {"backends", elsewhere},
      {"memory", into(config.memory)},
      {"drop_queue", into(config.drop_queue)},
      {"log", into(config.log)},
      {"cache", into(config.cache)},
  };
  root.read(with_operations(keys, operations, config.operations, config.operations));
}

}  // namespace

Config read_config(std::span<const YamlDocument> documents, OperationList operations) {
  Config config;
  std::map<std::string, std::deque<KernelRule>> rules;
  for (const YamlDocument& document : documents) {
    if (const auto backends = Value{document}.find("backends")) {
      check_backend_count(backends->item_count(), backends->origin());
    }
    read_common_sections(Value{document}, config, operations);
    for (auto& [name, section] : config.operations) {
      rules[name].insert(rules[name].begin(), section.rules.begin(), section.rules.end());
      section.rules.clear();
    }
  }
  for (const auto& [name, all] : rules)
    config.operations[name].rules.assign(all.begin(), all.end());

  // A backend's sections start from the common ones, so those must be final.
  for (const YamlDocument& document : documents) {
    const std::optional<Value> backends = Value{document}.find("backends");
    if (!backends || backends->kind() == Kind::Null) continue;
    config.backends.clear();
    for (const Value& item : backends->items()) {
      BackendConfig backend = read_backend(item, config, operations);
      check(backend, config.backends, item.origin());
      config.backends.push_back(std::move(backend));
    }
  }
  move_matmul_to_its_field(config);
  return config;
}

}  // namespace cubedock::detail
