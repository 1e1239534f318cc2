#include "operation/tuning/trial.hpp"

#include "execution/tensors/copy.hpp"
#include "execution/tensors/host_transfer.hpp"
#include "execution/tensors/moves.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"

#include <boost/container/vector.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t period = 65521;  // A prime, so that no stride keeps step with it.
constexpr std::uint64_t times_past_cache = 3;
constexpr int random_samples = 40;

View part_of(View row, std::uint64_t begin, std::uint64_t count) {
  row.narrow(0, begin, begin + count);
  return row;
}

std::vector<double> draw_values(const Problem& problem, std::size_t operand, const View& memory) {
  std::mt19937_64 random{period + operand};
  std::vector<double> values(std::min(period, memory.shape[0]));
  visit_dtype(memory.dtype, [&]<class T>(T) {
    for (double& value : values) {
      const double drawn = static_cast<double>(random() >> 11U) * 0x1p-53;
      value = element_cast<T>(problem.trial_value(operand, drawn));
    }
  });
  return values;
}

}  // namespace

Trial::Trial(StreamState& stream, const Problem& problem, OuterAxes outer)
    : stream_(stream),
      problem_(problem),
      outer_(std::move(outer)),
      scalars_(problem.trial_scalars()),
      values_(problem.layouts.size()) {
  for (std::size_t operand = 0; operand < values_.size(); ++operand) {
    if (!problem.layouts[operand] || problem.roles[operand].use == OperandUse::Write) continue;
    values_[operand] = draw_values(problem, operand, memory_for(operand));
  }
  add_set();
  for (std::size_t operand = 0; operand < values_.size(); ++operand) {
    if (problem.layouts[operand] && problem.roles[operand].is_output()) add_samples(operand);
  }
}

void Trial::add_sets_past_cache(std::uint64_t max_sets) {
  std::uint64_t set_size = 0;
  for (const Buffer& buffer : sets_.front().buffers) set_size += buffer.size();
  const std::uint64_t wanted =
      divide_up(times_past_cache * stream_.driver().info.cache_size, set_size);
  try {
    while (sets_.size() < std::min(wanted, max_sets)) add_set();
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
  }
}

Call Trial::call(std::size_t run) const {
  return {problem_.operation, problem_.roles, sets_[run % sets_.size()].operands, {}, scalars_};
}

void Trial::reset() const {
  for (std::size_t operand = 0; operand < values_.size(); ++operand) {
    const View& row = memory(0)[operand];
    const OperandUse use = problem_.roles[operand].use;
    if (row.block == nullptr) continue;
    if (use == OperandUse::Update) fill_with_values(operand, row);
    if (use != OperandUse::Write) continue;
    fill(stream_, row, is_float(row.dtype) ? std::numeric_limits<double>::quiet_NaN() : 1e9);
  }
}

CheckVerdict Trial::check() const {
  double squared_errors = 0, squared_values = 0;
  for (const auto& [output, index, expected] : samples_) {
    const View element = part_of(memory(0)[output], position_of(output, index), 1);
    const double actual = visit_dtype(element.dtype, [&](auto result) {
      read(stream_, std::as_writable_bytes(std::span{&result, 1}), element);
      return static_cast<double>(result);
    });
    if (!expected.accepts(element.dtype, actual)) {
      return {fmt::format("{}{} is {:.9g}, not {:.9g}", problem_.roles[output].name,
                          format_shape({index.data(), problem_.layouts[output].value().rank}),
                          actual, expected.value)};
    }
    if (!std::isfinite(actual)) continue;
    squared_errors += (actual - expected.value) * (actual - expected.value);
    squared_values += expected.value * expected.value;
  }
  return {.relative_error = squared_values > 0 ? std::sqrt(squared_errors / squared_values) : 0};
}

View Trial::memory_for(std::size_t operand) const {
  const View& layout = problem_.layouts[operand].value();
  std::uint64_t size = layout.span();
  for (std::size_t axis = 0; axis < outer_.rank && size != 0; ++axis) {
    size += (outer_.shape[axis] - 1) * outer_.byte_strides[operand][axis];
  }
  return {nullptr, layout.offset % max_alignment,  layout.dtype,
          1,       {size / size_of(layout.dtype)}, {1}};
}

std::uint64_t Trial::position_of(std::size_t operand, const Extents& index) const {
  const View& layout = problem_.layouts[operand].value();
  std::uint64_t position = 0;
  for (std::size_t axis = 0; axis < layout.rank; ++axis) {
    position += index[axis] * layout.strides[axis];
  }
  return position;
}

/// Uploads one period, then doubles it on the device.
void Trial::fill_with_values(std::size_t operand, const View& memory) const {
  const std::vector<double>& values = values_[operand];
  visit_dtype(memory.dtype, [&]<class T>(T) {
    boost::container::vector<T> elements(values.size());  // Its bools are bytes.
    std::ranges::transform(values, elements.begin(), [](double x) { return element_cast<T>(x); });
    write(stream_, part_of(memory, 0, values.size()),
          std::as_bytes(std::span{elements.data(), elements.size()}));
  });
  for (std::uint64_t filled = values.size(); filled < memory.shape[0]; filled *= 2) {
    const std::uint64_t count = std::min(filled, memory.shape[0] - filled);
    issue_copy(stream_, part_of(memory, filled, count), part_of(memory, 0, count));
  }
}

void Trial::add_set() {
  const std::size_t count = values_.size();
  Set set{std::vector<Buffer>(count), std::vector<View>(count), std::vector<const View*>(count)};
  for (std::size_t operand = 0; operand < count; ++operand) {
    if (!problem_.layouts[operand]) continue;
    View& row = set.memory[operand] = memory_for(operand);
    set.operands[operand] = &row;
    if (row.shape[0] == 0) continue;
    set.buffers[operand] = stream_.allocate(row.offset + row.span());
    row.block = Access::block(set.buffers[operand]);
    if (!values_[operand].empty()) fill_with_values(operand, row);
  }
  sets_.push_back(std::move(set));
}

void Trial::add_samples(std::size_t output) {
  const View& layout = problem_.layouts[output].value();
  if (layout.element_count() == 0) return;
  const InputReader input{[this](std::size_t operand, const Extents& index) {
    return values_[operand][position_of(operand, index) % period];
  }};
  const auto add = [&](const auto& choose) {
    Extents index{};
    for (std::size_t axis = 0; axis < layout.rank; ++axis) index[axis] = choose(axis);
    samples_.push_back({output, index, problem_.expect(output, index, input)});
  };
  Extents ends{};
  for (std::size_t axis = 0; axis < layout.rank; ++axis)
    ends[axis] = layout.shape[axis] > 1 ? 2 : 1;
  for_each_index(ends, layout.rank, [&](const Extents& end) {
    add([&](std::size_t axis) { return end[axis] * (layout.shape[axis] - 1); });
  });
  std::mt19937_64 random{period};
  for (int i = 0; i < random_samples; ++i) {
    add([&](std::size_t axis) { return random() % layout.shape[axis]; });
  }
}

}  // namespace cubedock::detail
