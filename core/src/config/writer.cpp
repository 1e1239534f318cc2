#include "config/writer.hpp"

#include "config/reader.hpp"
#include "config/value.hpp"

#include <cubedock/config.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <type_traits>

namespace cubedock {
namespace detail {
namespace {

using YAML::BeginMap;
using YAML::BeginSeq;
using YAML::EndMap;
using YAML::EndSeq;
using YAML::Flow;

// YAML finds an unmarked key only within 1024 characters, and escapes make a key longer.
constexpr std::size_t longest_plain_key = 128;

// In the largest unit that divides it, so that nothing is rounded.
std::string exact_size(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{} {}", bytes, units.at(unit));
}

void write(YAML::Emitter& out, const std::filesystem::path& path) {
  out << YAML::DoubleQuoted << (path.empty() ? path : absolute(path)).string();
}

template <class Enum>
  requires std::is_enum_v<Enum>
void write(YAML::Emitter& out, Enum value) {
  write_word(out, to_string(value));
}

void write(YAML::Emitter& out, const PoolConfig& pool);
void write(YAML::Emitter& out, const MemoryConfig& memory);
void write(YAML::Emitter& out, const FlushingPolicy& policy);
void write(YAML::Emitter& out, const KernelRule& rule);
void write(YAML::Emitter& out, const OperationConfig& section);
void write(YAML::Emitter& out, const LogConfig& log);
void write(YAML::Emitter& out, const BackendConfig& backend);

template <class Item>
void write(YAML::Emitter& out, const std::vector<Item>& items) {
  if (items.empty()) out << Flow;
  out << BeginSeq;
  for (const Item& item : items) write(out, item);
  out << EndSeq;
}

template <class T>
void write_entry(YAML::Emitter& out, const char* key, const T& value) {
  write(out << key, value);
}

template <class T>
void write_entry(YAML::Emitter& out, const char* key, const std::optional<T>& value) {
  if (value) write(out << key, *value);
}

void write_entry(YAML::Emitter& out, const char* key, const Range& range) {
  if (range.min == range.max) {
    out << key << range.min;
  } else if (range.min != 0 || range.max != unlimited) {
    out << key << BeginMap;
    if (range.min != 0) out << "min" << range.min;
    if (range.max != unlimited) out << "max" << range.max;
    out << EndMap;
  }
}

// The sections that a backend can override.
template <class Owner>
void write_sections(YAML::Emitter& out, const Owner& owner) {
  write_entry(out, "memory", owner.memory);
  write_entry(out, "drop_queue", owner.drop_queue);
  for (const auto& [name, section] : operation_sections(owner)) write(out << name, section);
  write_entry(out, "log", owner.log);
}

void write(YAML::Emitter& out, const PoolConfig& pool) {
  if (const auto* preset = std::get_if<MemoryPoolsPreset>(&pool)) return write(out, *preset);
  out << BeginMap;
  if (const auto* sliced = std::get_if<SlicedPoolConfig>(&pool)) {
    out << "sliced" << Flow << BeginMap << "page_size" << exact_size(sliced->page_size);
    if (sliced->max_slice_size) out << "max_slice_size" << exact_size(*sliced->max_slice_size);
    if (sliced->max_pool_size) out << "max_pool_size" << exact_size(*sliced->max_pool_size);
  } else {
    const auto& exclusive = std::get<ExclusivePoolConfig>(pool);
    out << "exclusive" << Flow << BeginMap;
    out << "max_alloc_size" << exact_size(exclusive.max_alloc_size);
    if (exclusive.dealloc_period) out << "dealloc_period" << *exclusive.dealloc_period;
  }
  out << EndMap << EndMap;
}

void write(YAML::Emitter& out, const MemoryConfig& memory) {
  out << BeginMap;
  std::visit([&](const auto& pools) { write_entry(out, "pools", pools); }, memory.pools);
  const auto* share = std::get_if<Percent>(&memory.limit);
  out << "limit"
      << (share != nullptr ? fmt::format("{}%", share->value)
                           : exact_size(std::get<std::uint64_t>(memory.limit)));
  out << "max_page_size" << exact_size(memory.max_page_size);
  write_entry(out, "layout", memory.layout);
  out << "pitch_alignment"
      << (memory.pitch_alignment ? exact_size(*memory.pitch_alignment) : "auto");
  write_entry(out, "trace", memory.trace);
  out << EndMap;
}

void write(YAML::Emitter& out, const FlushingPolicy& policy) {
  const auto [count, size] = policy;
  out << BeginMap;
  out << "max_bytes_count" << (count == unlimited ? "unlimited" : std::to_string(count));
  out << "max_bytes_size" << (size == unlimited ? "unlimited" : exact_size(size));
  out << EndMap;
}

void write(YAML::Emitter& out, const KernelRule& rule) {
  const RuleCondition& when = rule.when;
  out << BeginMap << "when" << Flow << BeginMap;
  if (when.backend) write_word(out << "backend", *when.backend);
  if (when.device) out << "device" << YAML::DoubleQuoted << *when.device;
  for (const auto& [name, value] : when.facts) {
    if (const auto* range = std::get_if<Range>(&value)) {
      write_entry(out, name.c_str(), *range);
    } else {
      write_word(out << name, std::get<std::string>(value));
    }
  }
  out << EndMap;
  if (!rule.kernel.empty()) write_word(out << "kernel", rule.kernel);
  if (!rule.params.empty()) write_parameters(out << "params", rule.params);
  out << EndMap;
}

void write(YAML::Emitter& out, const OperationConfig& section) {
  out << BeginMap;
  write_entry(out, "select", section.select);
  write_entry(out, "rules", section.rules);
  out << EndMap;
}

void write(YAML::Emitter& out, const LogConfig& log) {
  write_entry(out << BeginMap, "level", log.level);
  write_entry(out, "timeline", log.timeline);
  out << EndMap;
}

void write(YAML::Emitter& out, const BackendConfig& backend) {
  write_word(out << BeginMap << "name", backend.name);
  if (!backend.device.empty()) out << "device" << YAML::DoubleQuoted << backend.device;
  if (!backend.options.empty()) write_parameters(out << "options", backend.options);
  write_sections(out, backend);
  out << EndMap;
}

}  // namespace

void write_word(YAML::Emitter& out, std::string_view word) {
  const bool is_plain = std::ranges::all_of(word, [](unsigned char c) {
    return (c < 128 && std::isalnum(c) != 0) || c == '_' || c == '.';
  });
  // A reader would spell `yes` another way.
  const bool is_respelled = boolean_word(word) && word != "true" && word != "false";
  if (!is_plain || is_respelled) out << YAML::DoubleQuoted;
  out << std::string{word};
}

void write_parameters(YAML::Emitter& out, const Parameters& parameters) {
  const auto is_long = [](const auto& entry) { return entry.first.size() > longest_plain_key; };
  const bool marks_keys = std::ranges::any_of(parameters, is_long);
  out << (marks_keys ? YAML::Block : Flow)
      << BeginMap;  // On one line, yaml-cpp marks them wrongly.
  for (const auto& [name, value] : parameters) {
    if (marks_keys) out << YAML::LongKey;
    write_word(out, name);
    write_word(out, value);
  }
  out << EndMap;
}

}  // namespace detail

std::string Config::to_yaml() const {
  YAML::Emitter out;
  out << YAML::BeginMap << "version" << detail::config_version;
  detail::write_entry(out << "plugins" << YAML::BeginMap, "search_paths", plugins.search_paths);
  detail::write_entry(out << YAML::EndMap, "backends", backends);
  detail::write_sections(out, *this);
  detail::write_entry(out << "cache" << YAML::BeginMap, "folder", cache.folder);
  out << YAML::EndMap << YAML::EndMap;
  return fmt::format("{}\n", out.c_str());
}

std::string to_yaml(const std::vector<MatmulRule>& rules) {
  return to_yaml("matmul", detail::general_section({.rules = rules}).rules);
}

std::string to_yaml(std::string_view operation, const std::vector<KernelRule>& rules) {
  YAML::Emitter out;
  out << YAML::BeginMap << "version" << detail::config_version;
  detail::write_entry(out << std::string{operation} << YAML::BeginMap, "rules", rules);
  out << YAML::EndMap << YAML::EndMap;
  return fmt::format("{}\n", out.c_str());
}

}  // namespace cubedock
