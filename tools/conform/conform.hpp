// The conformance suite: it calls a plugin through the C ABI, and checks the rules of plugin.h.
#pragma once

#include "sample.hpp"

#include <cubedock/config.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cubedock::conform {

struct Request {
  Config config{};     ///< For the search paths, the backend's options and the log level.
  std::string file{};  ///< A plugin to load in place of those on the search paths.
  std::string
      device{};  ///< BACKEND[:INDEX]. By default the file's best device, or the best of all.
  /// Cases by name, or by the part of it before a dot. Empty for all.
  std::vector<std::string> cases{};
  Sample sample{};
  std::uint64_t jobs = 1;
  double timeout_seconds = 60;  ///< So long without a new call into the plugin is a hang.
};

enum class Verdict : std::uint8_t { Passed, Skipped, Failed, Crashed, Hung };

struct Result {
  std::string name{};
  std::string extension{};  ///< The one that the case needs, if any.
  std::string rule{};       ///< The case's own, or another that was broken on the way.
  Verdict verdict = Verdict::Skipped;
  std::string detail{};  ///< What went wrong, or why the case was skipped.
  double seconds = 0;
};

struct Report {
  std::string device{}, device_name{}, file{};  ///< Empty if the device never opened.
  std::vector<Result> results{};
};

/// The cases that `names` select, not yet run. Throws for a name that selects none.
[[nodiscard]] std::vector<Result> list_cases(const std::vector<std::string>& names);

/// Runs the cases in child processes, so call it before any backend or thread has started. A child
/// serves until a case fails. Throws where there is no such backend, option or device.
[[nodiscard]] Report run_suite(const Request& request,
                               const std::function<void(const Result&)>& on_result);

constexpr std::string_view to_string(Verdict verdict) {
  return detail::name_of(verdict, "passed", "skipped", "failed", "crashed", "hung");
}

}  // namespace cubedock::conform
