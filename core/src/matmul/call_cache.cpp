#include "matmul/call_cache.hpp"

#include "execution/tensors/overlap.hpp"
#include "matmul/checks.hpp"

#include <bit>
#include <mutex>
#include <utility>

namespace cubedock::detail {
namespace {

/// A program that makes more kinds of call than this starts its cache afresh.
constexpr std::size_t max_entries = 16384;

bool is_usable(const DeviceContext& device, const Operands& operands, std::size_t operand) {
  const View& view = *operands[operand];
  const View& d = *operands[D];
  if (view.block == nullptr || !device.owns(*view.block)) return false;
  return operand == D || (operand == C && same_elements(d, view)) || !overlap(d, view);
}

}  // namespace

CallCache::Key::Key(const Operands& operands, const MatmulOptions& options) {
  add(static_cast<std::uint64_t>(options.activation) << 32U |
      static_cast<std::uint64_t>(options.precision));
  add((options.out_dtype ? static_cast<std::uint64_t>(*options.out_dtype) + 1 : 0) * 2 +
      (beta_of(options) != 0 ? 1 : 0));
  for (std::uint64_t operand = 0; operand < operand_count; ++operand) {
    const View* view = operands[operand];
    if (view == nullptr) continue;
    add(operand | view->rank << 8U | view->alignment() << 16U |
        static_cast<std::uint64_t>(view->dtype) << 32U);
    for (std::size_t axis = 0; axis < view->rank; ++axis) {
      add(view->shape[axis]);
      add(view->strides[axis]);
    }
  }
}

inline void CallCache::Key::add(std::uint64_t word) {
  hash_ = (std::rotl(hash_, 23) ^ word) * 0x9E3779B97F4A7C15;
  words_.push_back(word);
}

bool CallCache::try_issue(StreamState& stream, const Operands& operands,
                          const MatmulOptions& options) {
  check_not_forked();
  if (!options.kernel.empty() || !options.params.empty() || options.alpha == 0) return false;
  const auto [plan, is_transposed] = find({operands, options});
  if (!plan) return false;
  check_factors(operands[A]->dtype, options);

  MatmulRun run{options.alpha, beta_of(options)};
  for (std::size_t operand = 0; operand < operand_count; ++operand) {
    if (operands[operand] == nullptr || (operand == C && beta_of(options) == 0)) continue;
    if (!is_usable(stream.device(), operands, operand)) return false;
    run.bind(is_transposed ? transposed_operand[operand] : operand, *operands[operand]);
  }
  Buffer scratch;
  try {
    if (plan->scratch_size != 0) scratch = stream.allocate_scratch(plan->scratch_size);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    return false;
  }
  run.issue(stream.driver(), run.begin(stream, scratch, plan->description), plan->handle.get());
  return true;
}

void CallCache::remember(const Operands& operands, const MatmulOptions& options,
                         const MatmulCall& call, std::shared_ptr<const MatmulPlan> plan) {
  if (!options.kernel.empty() || call.has_no_terms || call.operands[D].element_count() != 1) return;
  Key key{operands, options};
  decltype(entries_) forgotten;
  const std::scoped_lock lock{lock_};
  if (entries_.size() >= max_entries) forgotten.swap(entries_);
  entries_.try_emplace(std::move(key), Entry{std::move(plan), call.is_transposed});
}

CallCache::Entry CallCache::find(const Key& key) {
  const std::scoped_lock lock{lock_};
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? entry->second : Entry{};
}

}  // namespace cubedock::detail
