#include "config/tuning_file.hpp"

#include "config/value.hpp"
#include "config/writer.hpp"
#include "support/fail.hpp"

namespace cubedock::detail {
namespace {

constexpr std::uint64_t tuning_version = 1;
constexpr std::string_view entry_opening = "\n  - ";

// Most prefixes of a YAML file are valid YAML, so only its end marker shows that it is whole.
bool ends_with_marker(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  return text.ends_with("\n...") || text.ends_with("\r...");
}

void read_entry(const Value& item, TuningEntries& entries) {
  std::optional<std::string> problem;
  TunedEntry entry;
  item.read({
      {"problem", [&](const Value& value) { problem = value.text(); }},
      {"kernel", [&](const Value& value) { entry.kernel = value.text(); }},
      {"params", [&](const Value& value) { entry.params = value.parameters(); }},
  });
  if (!problem || entry.kernel.empty()) item.refuse("a problem with its kernel");
  entries[*problem] = std::move(entry);
}

}  // namespace

TuningEntries parse_tuning_file(std::string_view text) {
  if (!ends_with_marker(text)) {
    fail(ErrorCode::InvalidConfig, "it is {}",
         text.empty() ? "empty" : "cut short, or not a tuning file");
  }
  YamlUsage usage;
  const YamlDocument document = parse_yaml(text, usage, "tuning file");
  const Value root{document};
  const std::optional<Value> version = root.find("tuning_version");
  if (!version) fail(ErrorCode::InvalidConfig, "it is not a tuning file");
  if (version->count() != tuning_version) version->refuse(std::to_string(tuning_version));

  TuningEntries entries;
  root.read({
      {"tuning_version", [](const Value&) {}},
      {"entries",
       [&](const Value& value) {
         for (const Value& item : value.items()) read_entry(item, entries);
       }},
  });
  return entries;
}

std::string format_tuning_file(const TuningEntries& entries) {
  YAML::Emitter out;
  out << YAML::BeginMap << "tuning_version" << tuning_version << "entries" << YAML::BeginSeq;
  for (const auto& [problem, entry] : entries) {
    out << YAML::BeginMap << "problem" << YAML::DoubleQuoted << problem;
    write_word(out << "kernel", entry.kernel);
    write_parameters(out << "params", entry.params);
    out << YAML::EndMap;
  }
  out << YAML::EndSeq << YAML::EndMap;
  return fmt::format("{}{}", out.c_str(), tuning_file_ending);
}

std::string format_tuning_addition(const std::string& problem, const TunedEntry& entry) {
  const std::string file = format_tuning_file({{problem, entry}});
  return file.substr(file.find(entry_opening));
}

std::string later_half_of_tuning_file(std::string_view text) {
  const std::size_t cut = text.find(entry_opening, text.size() / 2);
  if (cut == std::string_view::npos) return {};
  return fmt::format("{}{}", tuning_file_opening, text.substr(cut + entry_opening.size()));
}

}  // namespace cubedock::detail
