// The indices are sorted, so that the slices for one place form a run. A unit then sums a chunk of
// that list. The runs inside its chunk are whole, and go to the table. Its first and last may go on
// in other chunks, so their sums form a shorter list, for the next step. Each place is thus written
// once, the order of the sums is fixed, and the work does not depend on how indices repeat.
#include "operations/index/add.hpp"

#include "operations/index/pairing.hpp"
#include "operations/index/repeats.hpp"
#include "operations/index/tiles.hpp"

namespace cubedock::operations::index {
namespace {

using namespace detail;
using lang::Index;

constexpr int chunk_size = 16;
/// A longer chain of f32 sums would lose too much to rounding.
constexpr std::uint64_t max_serial_indices = 1U << 20;

DType sum_type(DType dtype) {
  if (size_of(dtype) >= 4) return dtype;
  return is_float(dtype) ? DType::F32 : DType::I32;
}

/// The kernels have the indexed axis first. This is the unit's own part of one slice along that.
lang::Element slice_at(const lang::Tensor<>& tensor, const lang::Operand& number, ElementIndex own,
                       int width = 1) {
  own.front() = number;
  return tensor.at(own, width);
}

/// A slice's elements have a unit each, which adds in the order of the indices, with no sort.
void add_in_turn(const lang::Tensor<>& table, const lang::Tensor<>& source,
                 const lang::Tensor<>& indices, const lang::Tensor<>& pieces,
                 const lang::Value<>& alpha, int group) {
  const ElementIndex own = own_vectors(pieces, group, 1, 1).front();
  const DType dtype = table.dtype();
  for_range(indices.size(), [&](const Index& i) {
    slice_at(table, place_of(indices(i), table.shape(0)), own) +=
        cast(alpha, dtype) * saturating_cast(lang::Value<>{slice_at(source, i, own)}, dtype);
  });
}

void clear_bins(const lang::Tensor<>& bins) { bins(lang::absolute_pos(), 0) = -0.0; }

/// A place whose bin is still -0 keeps its bits.
void add_bins(const lang::Tensor<>& table, const lang::Tensor<>& bins) {
  const Index place = lang::absolute_pos();
  const lang::Value<> sum = bins(place, 0);
  when(bit_cast(sum, DType::I64) != INT64_MIN,
       [&] { table(place, 0) = cast(cast(table(place, 0), DType::F64) + sum, table.dtype()); });
}

/// The source's slices are in the order of `places`,
/// unless there are `origins`. The last step has one chunk, and no `next_sums`.
void add_runs(const lang::Tensor<>& table, const lang::Tensor<>& next_sums,
              const lang::Tensor<>& next_places, const lang::Tensor<>& source,
              const lang::Tensor<>& places, const lang::Tensor<>& origins,
              const lang::Tensor<>& pieces, const lang::Value<>& alpha, int group, int width) {
  const ElementIndex own = own_vectors(pieces, group, 1, width).front();
  const Index chunk{own.front()}, nowhere = table.shape(0);
  const auto slice = [&](const lang::Tensor<>& tensor, const lang::Operand& number) {
    return slice_at(tensor, number, own, width);
  };
  const auto offset_in = [](const lang::Value<>& element) {
    return lang::as_offset(cast(element, DType::I64));
  };

  const DType dtype = sum_type(table.dtype());
  std::vector<Index> place;
  std::vector<lang::Value<>> sums;
  for (int i = 0; i < chunk_size; ++i) {
    const Index at = lang::as_offset(chunk * chunk_size + i);
    place.emplace_back(select(at < places.size(), offset_in(places(at)), nowhere));
    const bool is_given = origins.rank() != 0;
    const lang::Value<> term = slice(source, is_given ? offset_in(origins(at)) : at);
    sums.push_back(
        cast(is_given && is_integer(dtype) ? saturating_cast(term, table.dtype()) : term, dtype));
  }
  for (int i = 1; i < chunk_size; ++i) {
    sums[i] = select(place[i] == place[i - 1], sums[i - 1] + sums[i], sums[i]);
  }

  const bool hands_on = next_sums.rank() != 0;
  if (hands_on) {
    lang::Value<> first = sums.front();
    for (int i = 1; i < chunk_size; ++i) first = select(place[i] == place.front(), sums[i], first);
    slice(next_sums, 2 * chunk) = first;
    // Adding -0 changes nothing, where adding 0 would change -0.
    slice(next_sums, 2 * chunk + 1) =
        select(place.back() == place.front(), lang::cast(-0.0, dtype), sums.back());
    when(lang::absolute_pos() % (pieces.size() / pieces.shape(0) * group) == 0, [&] {
      next_places(2 * chunk) = cast(place.front(), next_places.dtype());
      next_places(2 * chunk + 1) = cast(place.back(), next_places.dtype());
    });
  }

  std::vector<Index> target;
  for (int i = 0; i < chunk_size; ++i) {
    lang::Value<bool> is_whole = true;
    if (i + 1 < chunk_size) is_whole = place[i] != place[i + 1];
    if (hands_on) is_whole = is_whole && place[i] != place.front() && place[i] != place.back();
    target.emplace_back(select(is_whole, place[i], nowhere));
    sums[i] = cast(slice(table, target[i]), dtype) + cast(alpha, dtype) * sums[i];
  }
  for (int i = 0; i < chunk_size; ++i) slice(table, target[i]) = cast(sums[i], table.dtype());
}

/// Both with the indexed axis first, and the others joined as far as they can be.
std::pair<View, View> as_slices(const View& table, const View& source, std::size_t axis) {
  View table_slice = spliced(table, axis, 1, {}), source_slice = spliced(source, axis, 1, {});
  collapse(std::array{&table_slice, &source_slice});
  return {spliced(table_slice, 0, 0, axes_of(table, axis, 1)),
          spliced(source_slice, 0, 0, axes_of(source, axis, 1))};
}

ScalarArgument alpha_for(DType dtype) {
  return {0, is_float(dtype) ? sum_type(dtype) : DType::I64};
}

void add_serially(const StepArgument& sums, DType dtype, const View& source, const View& indices,
                  StepList& steps) {
  View slice = source;
  slice.shape[0] = 1;
  const Tiling tiling{slice, 1, 1, steps};
  const std::uint64_t count = indices.element_count();
  steps.add(built_in<add_in_turn>("index_add_serial"), tiling.pieces.element_count(), tiling.group,
            {sums, OperandArgument{Dense, source}, OperandArgument{Indices},
             ShapeArgument{tiling.pieces}, alpha_for(dtype), tiling.group},
            {.instructions = 50 + count * (slice.element_count() > 1 ? 100 : 25),
             .bytes = 6 * source.dense_size(),  // Twice, as no cache foresees a walk down columns.
             .trips = 1 + count});
}

/// A histogram's sums are kept in f64, where no chain of them is too long.
void add_through_bins(const View& table, const View& source, const View& indices, StepList& steps) {
  const std::uint64_t length = table.shape[0];
  const ScratchArgument bins = steps.scratch(DType::F64, table);
  steps.add_for_each(built_in<clear_bins>("index_clear_bins"), length, {bins},
                     {.instructions = 5, .bytes = 8 * length});
  add_serially(bins, DType::F64, source, indices, steps);
  steps.add_for_each(built_in<add_bins>("index_add_bins"), length,
                     {OperandArgument{Table, table}, bins},
                     {.instructions = 15, .bytes = 16 * length});
}

void add_levels(const View& table, const View& source, const SortedIndices& sorted,
                std::uint64_t width, StepList& steps) {
  const DType dtype = sum_type(table.dtype);
  const ScalarArgument alpha = alpha_for(table.dtype);
  const std::uint64_t slice_size = source.element_count() / source.shape[0];
  StepArgument slices = OperandArgument{Dense, source};
  StepArgument places = sorted.places, origins = sorted.origins;
  for (View shape = source; is_tensor(slices);) {
    const std::uint64_t chunks = divide_up(shape.shape[0], std::uint64_t{chunk_size});
    shape.shape[0] = chunks;
    const Tiling tiling{shape, width, 1, steps};
    shape.shape[0] = 2 * chunks;
    StepArgument next_sums = no_tensor, next_places = no_tensor;
    if (chunks > 1) {
      next_sums = steps.scratch(dtype, shape);
      next_places = steps.scratch(sorted.places.layout.dtype, axes_of(shape, 0, 1));
    }
    steps.add_for_each(built_in<add_runs>("index_add"), tiling.units(),
                       {OperandArgument{Table, table}, next_sums, next_places, slices, places,
                        origins, ShapeArgument{tiling.pieces}, alpha, tiling.group, width},
                       {.instructions = 100 + chunk_size * (25 + 12 * width),
                        .bytes = 3 * chunks * chunk_size * slice_size * size_of(table.dtype),
                        .trips = 3,
                        .spaced = tiling.group < steps.plane_size() ? 5U * chunk_size : 0U});
    slices = next_sums;
    places = next_places;
    origins = no_tensor;
  }
}

}  // namespace

std::vector<PortableVariant> adding_variants(const View& table, const View& source,
                                             const View& indices, std::size_t axis,
                                             StepList before) {
  if (source.element_count() == 0) {
    return {StepList{before}.finish("sum", {{"width", "1"}}), StepList{before}.finish("serial")};
  }
  const auto [table_slices, source_slices] = as_slices(table, source, axis);
  std::vector<PortableVariant> found;
  const std::uint64_t count = indices.element_count();
  const bool takes_any_count = before.is_processor() && table.dtype != DType::F32;
  const bool is_histogram = table.rank == 1 && table.shape[0] <= count;
  StepList serial = before;
  if (sum_type(table.dtype) == table.dtype && (count <= max_serial_indices || takes_any_count)) {
    add_serially(OperandArgument{Table, table_slices}, table.dtype, source_slices, indices, serial);
    found.push_back(std::move(serial).finish("serial"));
  } else if (before.is_processor() && is_float(table.dtype) && is_histogram) {
    add_through_bins(table_slices, source_slices, indices, serial);
    found.push_back(std::move(serial).finish("serial"));
  }

  const SortedIndices sorted = sort_indices(indices, table.shape[axis], before);
  const std::size_t last = table_slices.rank - 1;
  const bool has_vectors =
      !before.is_processor() && table_slices.strides[last] == 1 && source_slices.strides[last] == 1;
  for (const std::uint64_t width : {1, 2, 4}) {
    const bool suits =
        has_vectors && table_slices.shape[last] % width == 0 && width * size_of(table.dtype) <= 16;
    if (width != 1 && !suits) continue;
    StepList steps = before;
    add_levels(table_slices, source_slices, sorted, width, steps);
    found.push_back(std::move(steps).finish("sum", {{"width", std::to_string(width)}}));
  }
  return found;
}

}  // namespace cubedock::operations::index
