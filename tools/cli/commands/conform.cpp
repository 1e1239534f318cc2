#include "conform/conform.hpp"

#include "commands/commands.hpp"
#include "io/json.hpp"
#include "io/progress.hpp"
#include "io/text.hpp"

#include <algorithm>
#include <filesystem>

namespace cubedock::tool {
namespace {

using conform::Result;
using conform::Verdict;

/// A backend's name has no dot or slash, but the device's name after its colon may.
bool names_a_file(const std::string& word) {
  const std::size_t mark = word.find_first_of("./");
  return mark != std::string::npos && (mark < word.find(':') || std::filesystem::exists(word));
}

conform::Request make_request(const CommonFlags& common, const ConformFlags& flags) {
  conform::Request request{
      .config = without_traces(common.load_config()),
      .device = common.device,
      .cases = flags.cases,
      .sample = {flags.all_variants, flags.seed, flags.choice.kernel, flags.choice.params},
      .jobs = flags.jobs,
      .timeout_seconds = flags.timeout};
  if (names_a_file(flags.plugin)) {
    if (!std::filesystem::is_regular_file(flags.plugin)) refuse("{} is not a file", flags.plugin);
    request.file = flags.plugin;
  } else if (!flags.plugin.empty() && !(common.device + ':').starts_with(flags.plugin + ':')) {
    if (!common.device.empty() && !flags.plugin.starts_with(common.device + ':')) {
      refuse("{} and --device {} name different devices", flags.plugin, common.device);
    }
    request.device = flags.plugin;
  }
  return request;
}

std::string quoted_for_shell(const std::string& word) {
  constexpr auto plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";
  if (word.find_first_not_of(plain) == std::string::npos) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string{letter};
  return text + "'";
}

/// The command that runs one case as this run did, less the case's name.
std::string rerun_prefix(const CommonFlags& common, const ConformFlags& flags) {
  std::string command = quoted_for_shell(common.program) + " conform";
  const auto add = [&](bool wanted, std::string_view flag, const std::string& value) {
    if (wanted) command += fmt::format("{} {}", flag, quoted_for_shell(value));
  };
  add(!flags.plugin.empty(), "", flags.plugin);
  add(!common.config.empty(), " --config", common.config);
  add(!common.device.empty(), " --device", common.device);
  add(flags.seed != ConformFlags{}.seed, " --seed", std::to_string(flags.seed));
  add(flags.timeout != ConformFlags{}.timeout, " --timeout", fmt::to_string(flags.timeout));
  add(!flags.choice.kernel.empty(), " --kernel", flags.choice.kernel);
  for (const auto& [name, value] : flags.choice.params) add(true, " --param", name + '=' + value);
  return command + (flags.all_variants ? " --all-variants" : "") + " --case ";
}

bool is_failure(const Result& result) { return result.verdict > Verdict::Skipped; }

std::string_view group_of(const Result& result) {
  return std::string_view{result.name}.substr(0, result.name.rfind('.'));
}

void print_failure(const Result& result, const std::string& rerun) {
  std::string detail;
  for (const char letter : result.detail) {
    detail += letter == '\n' ? "\n         " : std::string{letter};
  }
  fmt::print("{} {}\n  rule:  {}\n  found: {}\n  rerun: {}{}\n\n", result.name,
             to_string(result.verdict), result.rule, detail, rerun, result.name);
  std::fflush(stdout);
}

/// Cases that follow one another with the same reason share a line.
void print_skips(const std::vector<Result>& results) {
  for (auto first = results.begin(), end = first; first != results.end(); first = end) {
    end = std::find_if(first, results.end(), [&](const Result& next) {
      return next.verdict != first->verdict || next.detail != first->detail;
    });
    if (first->verdict != Verdict::Skipped) continue;
    const auto more = end - first - 1;
    fmt::print("skipped {}{}: {}\n", first->name,
               more == 0 ? "" : fmt::format(" and {} more", more), first->detail);
  }
}

Json entry_of(const Result& result) {
  return {{"name", result.name},
          {"extension", result.extension.empty() ? Json() : Json(result.extension)},
          {"rule", result.rule}};
}

void print_list(const std::vector<Result>& cases, bool as_json) {
  Json entries = Json::array();
  for (const Result& one : cases) {
    entries.push_back(entry_of(one));
    if (!as_json) fmt::print("{:<28} {}\n", one.name, one.rule);
  }
  if (as_json) print_json({{"cases", entries}});
}

}  // namespace

int run_conform(const CommonFlags& common, const ConformFlags& flags) {
  const std::vector<Result> cases = conform::list_cases(flags.cases);
  if (flags.list) {
    print_list(cases, common.json);
    return exit_done;
  }

  const std::string rerun = rerun_prefix(common, flags);
  Progress progress{cases.size()};
  std::size_t done = 0;
  const conform::Report report = run_suite(make_request(common, flags), [&](const Result& result) {
    progress.erase();
    if (is_failure(result) && !common.json) print_failure(result, rerun);
    progress.show(++done, group_of(result));
  });
  progress.erase();

  const auto passed = std::ranges::count(report.results, Verdict::Passed, &Result::verdict);
  const auto skipped = std::ranges::count(report.results, Verdict::Skipped, &Result::verdict);
  const auto failed = std::ranges::count_if(report.results, is_failure);
  if (common.json) {
    Json entries = Json::array();
    for (const Result& result : report.results) {
      Json& entry = entries.emplace_back(entry_of(result));
      entry.update({{"status", to_string(result.verdict)},
                    {"detail", result.detail},
                    {"seconds", result.seconds},
                    {"rerun", rerun + result.name}});
    }
    print_json({{"device", report.device},
                {"path", report.file},
                {"passed", passed},
                {"failed", failed},
                {"skipped", skipped},
                {"cases", entries}});
  } else {
    print_skips(report.results);
    if (!report.device.empty()) fmt::print("{} ({}): ", report.device, report.device_name);
    fmt::print("{} passed, {} failed, {} skipped\n", passed, failed, skipped);
  }
  return failed == 0 ? exit_done : exit_failed;
}

}  // namespace cubedock::tool
