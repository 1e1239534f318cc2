#pragma once

#include <cubedock/error.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace cubedock::detail {

/// The failures of a stream's work that its user has yet to hear of.
class Failures {
 public:
  [[nodiscard]] bool empty() const { return failures_.empty(); }

  /// Some command past the position `after`, and up to `until`, has failed.
  void add(std::uint64_t after, std::uint64_t until, Error error) {
    const auto same = std::ranges::find(failures_, until, &Failure::until);
    if (same == failures_.end() && failures_.size() < max_kept_apart) {
      failures_.push_back({after, until, std::move(error)});
      return;
    }
    Failure& joined = same != failures_.end() ? *same : failures_.back();
    joined.after = std::min(joined.after, after);
    joined.until = std::max(joined.until, until);
  }

  /// The first that may have come at or before `position`.
  [[nodiscard]] std::optional<Error> first_up_to(std::uint64_t position) const {
    const auto first = std::ranges::min_element(failures_, {}, &Failure::after);
    if (first == failures_.end() || first->after >= position) return std::nullopt;
    return first->error;
  }

  void forget_up_to(std::uint64_t position) {
    std::erase_if(failures_, [&](const Failure& failure) { return failure.until <= position; });
  }

 private:
  static constexpr std::size_t max_kept_apart = 16;

  struct Failure {
    std::uint64_t after;
    std::uint64_t until;
    Error error;
  };

  std::vector<Failure> failures_;
};

}  // namespace cubedock::detail
