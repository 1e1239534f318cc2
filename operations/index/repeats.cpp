#include "operations/index/repeats.hpp"

#include "operations/index/index.hpp"
#include "operations/index/tiles.hpp"
#include "sorting/job.hpp"

namespace cubedock::operations::index {
namespace {

using namespace detail;
using lang::Index;

void find_places(const lang::Tensor<>& places, const lang::Tensor<>& indices, const Index& length) {
  const Index position = lang::absolute_pos();
  places(position) = cast(place_at(indices, position, length), places.dtype());
}

void keep_ends_of_runs(const lang::Tensor<>& kept, const lang::Tensor<>& places,
                       const lang::Tensor<>& origins, const Index& length) {
  const Index i = lang::absolute_pos();
  when(i < places.size(), [&] {
    const lang::Value<> place = places(i);
    const lang::Value<> is_last = i + 1 == places.size() || places(i + 1) != place;
    kept(origins(i)) = select(is_last, place, cast(length, place.dtype()));
  });
}

/// Any index that names a place claims it at first, so only repeats need an atomic to outbid it.
/// The other places are never touched.
enum class ClaimPhase : std::uint8_t { Claim, Outbid, Keep };

void claim_places(const lang::Tensor<>& kept, const lang::Tensor<>& claims,
                  const lang::Tensor<>& indices, ClaimPhase phase) {
  const Index position = lang::absolute_pos(), length = claims.size();
  when(position < kept.size(), [&] {
    const Index place = place_at(indices, position, length);
    const lang::Value<> own = cast(position, claims.dtype());
    if (phase == ClaimPhase::Claim) claims(place) = own;
    if (phase == ClaimPhase::Outbid)
      when(claims(place) < own, [&] { atomic_max(claims(place), own); });
    if (phase == ClaimPhase::Keep) {
      kept(position) = cast(select(claims(place) == own, place, length), kept.dtype());
    }
  });
}

DType place_type(std::uint64_t length) { return length <= UINT32_MAX ? DType::U32 : DType::I64; }

/// A dense tensor with one axis in place of its own.
ScratchArgument flattened(const ScratchArgument& tensor) {
  const View& layout = tensor.layout;
  return {{nullptr, layout.offset, layout.dtype, 1, {layout.element_count()}, {1}}};
}

}  // namespace

SortedIndices sort_indices(const View& indices, std::uint64_t length, StepList& steps) {
  const std::uint64_t count = indices.element_count();
  const DType dtype = place_type(length);
  // Only the bytes that a place can have are sorted. An i64 keeps room for its sign.
  const std::uint64_t bits = std::bit_width(length) + (dtype == DType::I64 ? 1 : 0);
  sorting::Job job{.rows = {.rank = 1, .shape = {1}},
                   .length = count,
                   .kept = count,
                   .order = {dtype, static_cast<std::uint16_t>(align_up(bits, 8))}};
  const ScratchArgument unsorted = steps.scratch(sorting::carrier_of(dtype), job.shape(count));
  const ScratchArgument places = steps.scratch(sorting::carrier_of(dtype), job.shape(count));
  const ScratchArgument origins = steps.scratch(job.position_type(), job.shape(count));
  job.x = unsorted;
  job.values = places;
  job.positions = origins;

  steps.add_for_each(built_in<find_places>("index_places"), count,
                     {flattened(unsorted), OperandArgument{Indices, indices}, length},
                     {.instructions = 20, .bytes = 12 * count});
  steps = quickest_of(methods_for(job, steps));
  SortedIndices sorted{flattened(places), flattened(origins)};
  sorted.places.layout.dtype = dtype;
  return sorted;
}

ScratchArgument last_by_sorting(const View& indices, std::uint64_t length, StepList& steps) {
  const auto [places, origins] = sort_indices(indices, length, steps);
  const ScratchArgument kept = steps.scratch(place_type(length), indices);
  const std::uint64_t count = indices.element_count();
  steps.add_for_each(built_in<keep_ends_of_runs>("index_last"), count,
                     {flattened(kept), places, origins, length},
                     {.instructions = 20, .bytes = 40 * count});
  return kept;
}

ScratchArgument last_by_claims(const View& indices, std::uint64_t length, StepList& steps) {
  const ScratchArgument claims = steps.scratch(DType::U32, {.rank = 1, .shape = {length}});
  const ScratchArgument kept = steps.scratch(place_type(length), indices);
  const std::uint64_t count = indices.element_count();
  for (const ClaimPhase phase : {ClaimPhase::Claim, ClaimPhase::Outbid, ClaimPhase::Keep}) {
    steps.add_for_each(built_in<claim_places>("index_claim"), count,
                       {flattened(kept), claims, OperandArgument{Indices, indices}, phase},
                       {.instructions = 30, .bytes = 24 * count, .trips = 2});
  }
  return kept;
}

}  // namespace cubedock::operations::index
