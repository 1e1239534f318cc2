#include "execution/tensors/overlap.hpp"

#include "support/arithmetic.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace cubedock::detail {
namespace {

/// Searches for counts 0 <= x[i] <= most[i] whose sum of x[i] * step[i] is a given number.
class SumSearch {
 public:
  void add_axes(const View& view) {
    const std::uint64_t element = size_of(view.dtype);
    add(1, element - 1);
    for (std::size_t axis = 0; axis < view.rank; ++axis) {
      add(view.strides[axis] * element, view.shape[axis] - 1);
    }
  }

  [[nodiscard]] bool can_reach(std::uint64_t target) {
    Term below{};
    for (const auto& [step, most] : most_by_step_) {
      terms_.push_back(
          {step, most, below.reach + below.step * below.most, std::gcd(below.divisor, step)});
      below = terms_.back();
    }
    return search(terms_.size(), target);
  }

 private:
  struct Term {
    std::uint64_t step = 0;
    std::uint64_t most = 0;
    std::uint64_t reach = 0;    ///< Of the terms with smaller steps.
    std::uint64_t divisor = 0;  ///< Of this step and the smaller ones.
  };

  void add(std::uint64_t step, std::uint64_t most) {
    if (step != 0 && most != 0) most_by_step_[step] += most;
  }

  bool search(std::size_t count, std::uint64_t target) {
    if (count == 0) return target == 0;
    const Term& term = terms_[count - 1];
    if (target % term.divisor != 0) return false;
    const std::uint64_t least = target > term.reach ? divide_up(target - term.reach, term.step) : 0;
    for (std::uint64_t x = least; x <= std::min(term.most, target / term.step); ++x) {
      if (--budget_ < 0 || search(count - 1, target - x * term.step)) return true;
    }
    return false;
  }

  std::map<std::uint64_t, std::uint64_t> most_by_step_;
  std::vector<Term> terms_;
  std::int64_t budget_ = 1'000'000;
};

/// Where two views start, on a common scale. Blocks share no memory unless one is foreign.
std::optional<std::pair<std::uint64_t, std::uint64_t>> starts_of(const View& a, const View& b) {
  if (a.block == b.block) return std::pair{a.offset, b.offset};
  if (a.block == nullptr || b.block == nullptr) return std::nullopt;
  if (a.block->pool != nullptr && b.block->pool != nullptr) return std::nullopt;
  const std::uint64_t a_page = a.block->page->memory.address;
  const std::uint64_t b_page = b.block->page->memory.address;
  if (a_page == 0 || b_page == 0) return std::nullopt;
  return std::pair{a_page + a.address().offset, b_page + b.address().offset};
}

}  // namespace

bool overlap(const View& a, const View& b) {
  const auto starts = starts_of(a, b);
  if (!starts || a.block == nullptr) return false;
  const auto [a_start, b_start] = *starts;
  const std::uint64_t a_end = a_start + a.span();
  const std::uint64_t b_end = b_start + b.span();
  if (std::max(a_start, b_start) >= std::min(a_end, b_end)) return false;

  // A byte of a, counted up from its first, meets a byte of b, counted down from its last.
  SumSearch search;
  search.add_axes(a);
  search.add_axes(b);
  return search.can_reach(b_end - 1 - a_start);
}

bool overlaps_itself(const View& view) {
  if (view.element_count() == 0) return false;
  // It is enough that each axis steps over all the axes with smaller strides.
  for (std::size_t axis = 0; axis < view.rank; ++axis) {
    if (view.shape[axis] == 1) continue;
    std::uint64_t inner = 0;
    for (std::size_t other = 0; other < view.rank; ++other) {
      if (other == axis || view.strides[other] > view.strides[axis]) continue;
      inner += (view.shape[other] - 1) * view.strides[other];
    }
    if (view.strides[axis] <= inner) return true;
  }
  return false;
}

bool same_elements(const View& a, const View& b) {
  const auto starts = starts_of(a, b);
  if (!starts || starts->first != starts->second || a.dtype != b.dtype ||
      !std::ranges::equal(a.extents(), b.extents())) {
    return false;
  }
  for (std::size_t axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace cubedock::detail
