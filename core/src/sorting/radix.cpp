// The passes of a radix sort, from the lowest digit to the highest.
#include "sorting/radix.hpp"

#include "sorting/methods.hpp"

namespace cubedock::sorting {
namespace {

using detail::divide_up;

/// Shorter rows would need more memory for their counts than for their elements.
constexpr std::uint64_t min_radix_length = 257;
/// Enough to fill a card, and few enough that each can add up the counts of those before it.
constexpr std::uint64_t wanted_parts = 1024;
/// A part's counts then fit 32 bits.
constexpr std::uint64_t max_turns = 1U << 16;

void clear_totals(const lang::Tensor<>& totals) { totals(lang::absolute_pos()) = 0; }

/// The values of a digit. Each plane tallies them all, so narrow planes get fewer than 256.
std::uint64_t radix_on(const detail::StepList& steps) {
  std::uint64_t radix = steps.units_up_to(256);
  while (!steps.has_shared_memory(2 * radix / steps.plane_size() * radix * 4)) radix /= 2;
  return radix;
}

void add_passes(const Job& job, std::uint64_t radix, std::uint64_t count, detail::StepList& steps) {
  const std::uint64_t rows = job.rows.element_count(), tiles = divide_up(job.length, radix * count);
  const std::uint64_t turns = std::min(divide_up(tiles, divide_up(wanted_parts, rows)), max_turns);
  const std::uint64_t parts = divide_up(tiles, turns), digit_bits = std::countr_zero(radix);
  const std::uint64_t passes = divide_up(std::uint64_t{job.order.bits}, digit_bits);
  const DType position_type = job.position_type();

  const auto table = [&](std::uint64_t entries) {
    return steps.scratch(position_type, {.rank = 3, .shape = {rows, entries, radix}});
  };
  const detail::StepArgument counts = table(parts);
  std::vector<detail::StepArgument> totals(passes, detail::no_tensor);
  if (parts > parts_per_total) {
    const std::uint64_t entries = divide_up(parts, std::uint64_t{parts_per_total});
    std::ranges::generate(totals, [&] { return table(entries); });
    // They lie end to end, so one step clears them all.
    const std::uint64_t start = std::get<detail::ScratchArgument>(totals.front()).layout.offset;
    const detail::View all{nullptr, start, position_type, 1, {passes * rows * entries * radix},
                           {1}};
    steps.add_for_each(detail::built_in<clear_totals>("sort_clear"), all.shape[0],
                       {detail::ScratchArgument{all}}, {.trips = 0});
  }

  // What each pass reads, and the one before it writes.
  std::vector<detail::StepArgument> values{job.x}, positions{detail::no_tensor};
  for (std::uint64_t pass = 1; pass < passes; ++pass) {
    const auto add_buffer = [&](std::vector<detail::StepArgument>& buffers, DType dtype) {
      buffers.push_back(pass > 2 ? buffers[pass - 2] : steps.scratch(dtype, job.shape(job.length)));
    };
    add_buffer(values, carrier_of(job.order.dtype));
    if (is_tensor(job.positions)) add_buffer(positions, position_type);
  }
  positions.resize(passes, detail::no_tensor);
  values.push_back(job.values);
  positions.push_back(job.positions);

  const std::uint64_t read = rows * job.length * size_of(job.order.dtype);
  const std::uint64_t carried = is_tensor(job.positions) ? rows * job.length * 4 : 0;
  const std::uint64_t sums = std::min<std::uint64_t>(parts, 48);
  for (std::uint64_t pass = 0; pass < passes; ++pass) {
    std::vector<detail::StepArgument> arguments{
        counts, totals[pass],      values[pass],       detail::ShapeArgument{job.rows},
        turns,  pass * digit_bits, job.order.packed(), count};
    steps.add(detail::built_in<count_digits>("sort_count"), rows * parts, radix, arguments,
              {.instructions = 50 + turns * count * 20, .bytes = read, .trips = turns});
    arguments.insert(arguments.begin(), {values[pass + 1], positions[pass + 1], positions[pass]});
    steps.add(detail::built_in<move_by_digit>("sort_move"), rows * parts, radix, arguments,
              {.instructions = 100 + 6 * sums + turns * (100 + count * 110),
               .bytes = 2 * (read + carried),
               .trips = 2 * turns + sums / 8,
               .spaced = 10 * turns * count});
  }
}

}  // namespace

std::vector<Method> by_radix(const Job& job, const detail::StepList& before) {
  if (job.length < min_radix_length) return {};
  const std::uint64_t radix = radix_on(before), position_size = size_of(job.position_type());
  const std::uint64_t staged =
      size_of(job.order.dtype) + (is_tensor(job.positions) ? position_size : 0);
  // A tally for each plane, and room for the moves and two sums over the planes.
  const std::uint64_t tables = radix * (radix / before.plane_size() * 4 + 3 * position_size);
  std::vector<Method> methods;
  for (const std::uint64_t count : {2, 8, 12, 16}) {
    if (!before.has_shared_memory(tables + radix * count * staged)) continue;
    detail::StepList steps = before;
    add_passes(job, radix, count, steps);
    methods.push_back({"radix", {{"count", std::to_string(count)}}, std::move(steps)});
  }
  return methods;
}

}  // namespace cubedock::sorting
