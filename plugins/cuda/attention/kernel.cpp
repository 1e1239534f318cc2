#include "attention/kernel.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <cmath>
#include <set>

namespace cubedock::gpu::attention {
namespace {

constexpr std::array<std::pair<const char*, unsigned Tiling::*>, 5> parameters{
    {{"rows", &Tiling::rows},
     {"keys", &Tiling::keys},
     {"parts", &Tiling::parts},
     {"cluster", &Tiling::cluster},
     {"stages", &Tiling::stages}}};

/// Hundreds of tilings can run a problem. The others are there for whoever names them.
constexpr std::size_t max_variants = 24;

/// Small counts, and those that just fill the card once or a few times.
std::set<unsigned> likely_parts(const Layout& whole, const DeviceFigures& figures) {
  const unsigned cluster = whole.tiling.cluster;
  const auto steps = static_cast<std::uint64_t>(steps_of(whole).most);
  const std::uint64_t most = std::min<std::uint64_t>(steps, Tiling::max_parts);
  const std::uint64_t room = figures.info.multiprocessor_count;
  std::set<unsigned> counts{cluster};
  const auto add = [&](std::uint64_t parts) {
    parts = std::min(parts, most) / cluster * cluster;
    if (parts > cluster && parts * whole.tiles() <= 8 * room) {
      counts.insert(static_cast<unsigned>(parts));
    }
  };
  for (const unsigned parts : {2, 3, 4, 6, 8, 16, 32}) add(parts);
  add(most);
  for (const unsigned halves : {1, 2, 4, 6, 8}) {
    const std::uint64_t parts = std::max<std::uint64_t>(halves * room / 2 / whole.tiles(), 1);
    add(parts);
    add(divide_up(steps, divide_up(steps, parts)));  // The fewest whose longest is no longer.
  }
  return counts;
}

double microseconds_of_helpers(const Problem& problem, const Layout& layout,
                               const DeviceFigures& figures) {
  const double converted = layout.converted[1] ? problem.cache_size() : 0;
  const auto shares = static_cast<double>(problem.rows() * merging_team(layout.call.stored_parts));
  double sum = moving(2 * static_cast<double>(layout.scratch_size) + converted, figures);
  if (layout.prepares()) sum += 2.5;
  if (layout.parts) sum += 1.28 + 1.3e-4 * shares;
  return sum;
}

}  // namespace

Steps steps_of(const Layout& layout) {
  const Arguments& call = layout.call;
  const double own = call.schedule.tile_queries, capacity = call.capacity;
  const double most = std::min(capacity, own + call.behind + call.ahead + layout.tiling.keys);
  double mean = most;
  // A mask that is surveyed is most often causal.
  if (call.ahead == 0 || layout.survey) {
    mean = std::min(most,
                    capacity - std::max(std::min<double>(call.queries, capacity) - own, 0.0) / 2);
  }
  const double keys = layout.tiling.keys, parts = layout.tiling.parts;
  const double whole = std::ceil(most / keys);
  return {std::max(std::min(mean / keys + 0.5, whole) / parts, 1.0), std::ceil(whole / parts)};
}

sdk::OperationKernelInfo Kernel::describe(const char* name, const char* summary, const char* rows,
                                          const char* keys, const char* cluster) {
  return {name,
          summary,
          {DType::F32, DType::F16, DType::BF16},
          {{"rows", rows},
           {"keys", keys},
           {"parts", "Parts of the keys that are summed apart: 1 to 256"},
           {"cluster", cluster},
           {"stages", "Steps that shared memory holds"}}};
}

std::vector<Layout> Kernel::layouts(const Problem& problem, const Parameters& fixed) const {
  const auto agrees = [&](const Tiling& tiling) {
    return tiling.parts % tiling.cluster == 0 && std::ranges::all_of(parameters, [&](auto entry) {
             const auto value = sdk::find_integer(fixed, entry.first, 1);
             return !value || *value == tiling.*entry.second;
           });
  };
  const auto parts = sdk::find_integer(fixed, "parts", 1, Tiling::max_parts);
  std::vector<Layout> found;
  for (Tiling tiling : tilings(problem)) {
    const Conversions converts = conversions(problem, tiling);
    tiling.parts = tiling.cluster;
    for (const unsigned count :
         parts ? std::set{static_cast<unsigned>(*parts)}
               : likely_parts({problem, tiling, converts, device_.figures()}, device_.figures())) {
      tiling.parts = count;
      if (agrees(tiling)) found.emplace_back(problem, tiling, converts, device_.figures());
    }
  }
  return found;
}

std::vector<sdk::OperationVariant> Kernel::variants(const sdk::OperationProblem& given,
                                                    const Parameters& fixed) const {
  const Problem problem{given};
  std::vector<sdk::OperationVariant> found;
  for (const Layout& layout : layouts(problem, fixed)) {
    Parameters params;
    for (const auto& [name, field] : parameters) {
      params[name] = std::to_string(layout.tiling.*field);
    }
    found.push_back({params,
                     1e-6 * (microseconds(problem, layout) +
                             microseconds_of_helpers(problem, layout, device_.figures())),
                     layout.scratch_size});
  }
  std::ranges::stable_sort(found, {}, &sdk::OperationVariant::estimated_seconds);
  found.resize(std::min(found.size(), max_variants));
  return found;
}

std::unique_ptr<sdk::OperationPlan> Kernel::create_plan(const sdk::OperationProblem& given,
                                                        const Parameters& params) {
  const Problem problem{given};
  const std::vector<Layout> found = layouts(problem, params);
  if (found.empty()) sdk::refuse("it has no such variant");
  return plan(problem, found.front());
}

}  // namespace cubedock::gpu::attention
