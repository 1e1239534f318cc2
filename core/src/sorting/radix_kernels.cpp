#include "lang/trace/indexing.hpp"
#include "sorting/keys.hpp"
#include "sorting/radix.hpp"

namespace cubedock::sorting {
namespace {

using lang::Index;
using lang::Value;
using Values = std::vector<Value<>>;

/// The part of a row that this cube takes.
struct Part {
  Part(const lang::Tensor<>& counts, const lang::Tensor<>& rows, int own_count)
      : row_number(lang::cube_pos() / counts.shape(1)),
        number(lang::cube_pos() % counts.shape(1)),
        row(row_number, rows),
        count(own_count) {}

  void for_each_tile(const Index& turns, const Index& length,
                     const std::function<void(const Index& start)>& body) const {
    const Index tile = lang::cube_size() * count;
    const Index begin = lang::as_offset(number * turns * tile);
    for_range(begin, lang::as_offset(minimum(begin + turns * tile, length)), tile,
              [&](const Index& start) { body(lang::as_offset(start)); });
  }

  /// Of a unit's element i, in its tile. A plane's elements are neighbours.
  [[nodiscard]] Index slot(int i) const {
    return (lang::plane_pos() * count + i) * lang::plane_size() + lang::lane_pos();
  }

  [[nodiscard]] Values load(const lang::Tensor<>& tensor, const Index& start) const {
    Values elements;
    for (int i = 0; i < count; ++i) elements.emplace_back(row.at(tensor, start + slot(i)));
    return elements;
  }

  Index row_number, number;
  Row row;
  int count;
};

Value<> digit_of(const Keys& keys, const Value<>& element, const Value<>& shift) {
  const Value<> key = keys.of(element) - keys.least();
  return cast(key >> (shift & (8 * size_of(key.dtype()) - 1)), DType::I32) &
         (known(lang::cube_size()) - 1);
}

/// The sum of `x` over the cube's earlier units.
Value<> sum_of_earlier(const Value<>& x) {
  const int lanes = known(lang::plane_size()), planes = known(lang::cube_size()) / lanes;
  Value<> total = x, earlier = lang::cast(0, x.dtype());
  for (int bit = 1; bit < lanes; bit *= 2) {
    const Value<> other = from_partner(total, bit);
    earlier = select((lang::lane_pos() & bit) != 0, earlier + other, earlier);
    total += other;
  }
  const lang::Tensor<> totals = lang::shared(x.dtype(), {planes});
  when(lang::lane_pos() == 0, [&] { totals(lang::plane_pos()) = total; });
  lang::barrier();
  for (int plane = 0; plane + 1 < planes; ++plane) {
    earlier = select(plane < lang::plane_pos(), earlier + totals(plane), earlier);
  }
  return earlier;
}

/// Where the part's first element goes, of those whose digit is this unit's.
Value<> first_destination(const Part& part, const lang::Tensor<>& counts,
                          const lang::Tensor<>& totals) {
  const Index digit = lang::unit_pos();
  const lang::Tensor<>& coarse = is_given(totals) ? totals : counts;
  const Index own = is_given(totals) ? Index{part.number / parts_per_total} : part.number;
  lang::Variable<> in_row{0, counts.dtype()}, earlier{0, counts.dtype()};
  for_range(coarse.shape(1), [&](const Index& i) {
    const Value<> found = coarse(part.row_number, i, digit);
    in_row += found;
    earlier += select(i < own, found, 0);
  });
  if (is_given(totals)) {
    for_range(own * parts_per_total, part.number,
              [&](const Index& i) { earlier += counts(part.row_number, i, digit); });
  }
  return sum_of_earlier(in_row) + earlier;
}

/// Counts a digit into its plane's tally, and gives how many like it the plane has met before.
Value<> rank_in_plane(const lang::Tensor<>& tallies, const Value<>& digit) {
  const DType mask_type = known(lang::plane_size()) <= 32 ? DType::I32 : DType::I64;
  const auto lanes_with = [&](const lang::Operand& holds) {
    return cast(lang::plane_ballot(holds), mask_type);
  };
  Value<> peers = lanes_with(true);
  for (int bit = 1; bit < known(lang::cube_size()); bit *= 2) {
    const Value<> is_set = (digit & bit) != 0, set = lanes_with(is_set);
    peers &= select(is_set, set, ~set);
  }
  const Value<> lower = count_ones(peers & ((lang::cast(1, mask_type) << lang::lane_pos()) - 1));
  const Value<> met = tallies(lang::plane_pos(), digit);
  lang::plane_barrier();
  when(lower == 0, [&] { tallies(lang::plane_pos(), digit) = met + count_ones(peers); });
  lang::plane_barrier();
  return met + lower;
}

/// A tile's order by digit.
struct TileRanks {
  Values ranks;         ///< Of the unit's elements.
  Value<> first, size;  ///< Of the run whose digit is the unit's position.
};

TileRanks rank_in_tile(const Values& digits) {
  const int planes = known(lang::cube_size() / lang::plane_size());
  const lang::Tensor<> tallies = lang::shared<int>({planes, lang::cube_size()});
  for (int plane = 0; plane < planes; ++plane) tallies(plane, lang::unit_pos()) = 0;
  lang::barrier();
  Values ranks;
  for (const Value<>& digit : digits) ranks.push_back(rank_in_plane(tallies, digit));
  lang::barrier();

  Values earlier{lang::cast<int>(0)};
  for (int plane = 0; plane < planes; ++plane) {
    earlier.push_back(earlier.back() + tallies(plane, lang::unit_pos()));
  }
  const Value<> first = sum_of_earlier(earlier.back());
  for (int plane = 0; plane < planes; ++plane) {
    tallies(plane, lang::unit_pos()) = first + earlier[plane];
  }
  lang::barrier();
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] += tallies(lang::plane_pos(), digits[i]);
  return {ranks, first, earlier.back()};
}

}  // namespace

void count_digits(const lang::Tensor<>& counts, const lang::Tensor<>& totals,
                  const lang::Tensor<>& x, const lang::Tensor<>& rows, const Index& turns,
                  const Value<int>& shift, std::int64_t order, int count) {
  const Part part{counts, rows, count};
  const lang::Tensor<> tally = lang::shared<int>({lang::cube_size()});
  tally(lang::unit_pos()) = 0;
  lang::barrier();
  part.for_each_tile(turns, x.shape(-1), [&](const Index& start) {
    const Values elements = part.load(x, start);
    for (int i = 0; i < count; ++i) {
      when(start + part.slot(i) < x.shape(-1),
           [&] { atomic_add(tally(digit_of(Keys{order}, elements[i], shift)), 1); });
    }
  });
  lang::barrier();
  const Value<> found = cast(tally(lang::unit_pos()), counts.dtype());
  counts(part.row_number, part.number, lang::unit_pos()) = found;
  if (is_given(totals)) {
    atomic_add(totals(part.row_number, part.number / parts_per_total, lang::unit_pos()), found);
  }
}

void move_by_digit(const lang::Tensor<>& values, const lang::Tensor<>& positions,
                   const lang::Tensor<>& origins, const lang::Tensor<>& counts,
                   const lang::Tensor<>& totals, const lang::Tensor<>& x,
                   const lang::Tensor<>& rows, const Index& turns, const Value<int>& shift,
                   std::int64_t order, int count) {
  const Keys keys{order};
  const Part part{counts, rows, count};
  const Index units = lang::cube_size(), length = x.shape(-1);
  const DType position_type = counts.dtype();
  // A tile is sorted in these first, so that neighbouring units write neighbouring elements.
  const lang::Tensor<> staged = lang::shared(x.dtype(), {units * count});
  const lang::Tensor<> staged_origins = lang::shared(position_type, {units * count});
  const lang::Tensor<> moves = lang::shared(position_type, {units});
  lang::Variable<> next{first_destination(part, counts, totals)};

  part.for_each_tile(turns, length, [&](const Index& start) {
    const Values elements = part.load(x, start);
    Values digits;
    for (int i = 0; i < count; ++i) {
      // The greatest digit leaves what is past the row's end at the end of the tile.
      digits.push_back(select(start + part.slot(i) < length, digit_of(keys, elements[i], shift),
                              known(units) - 1));
    }
    const auto [ranks, first, size] = rank_in_tile(digits);
    moves(lang::unit_pos()) = next - cast(first, position_type);
    next += cast(size, position_type);
    for (int i = 0; i < count; ++i) staged(ranks[i]) = elements[i];
    if (is_given(positions)) {
      const Values loaded = is_given(origins) ? part.load(origins, start) : Values{};
      for (int i = 0; i < count; ++i) {
        staged_origins(ranks[i]) =
            is_given(origins) ? loaded[i] : cast(start + part.slot(i), position_type);
      }
    }
    lang::barrier();

    for (int i = 0; i < count; ++i) {
      const Index rank = i * units + lang::unit_pos();
      const Value<> element = staged(rank);
      const Index move = cast(moves(digit_of(keys, element, shift)), DType::I64);
      const Index to = lang::as_offset(select(start + rank < length, move + rank, length));
      if (is_given(values)) part.row.at(values, to) = element;
      if (is_given(positions)) {
        part.row.at(positions, to) = cast(staged_origins(rank), positions.dtype());
      }
    }
  });
}

}  // namespace cubedock::sorting
