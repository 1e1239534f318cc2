// Copies of any layout into rows of vectors. Included by routines.cpp, once for each instruction
// set.

namespace cubedock::cpu::HWY_NAMESPACE {

/// Shuffles are cheapest within a block of 128 bits, which holds this many lanes.
template <class T>
inline constexpr std::size_t block_lanes = 16 / sizeof(T);

/// Transposes the square that each block position forms across the vectors.
template <class Wide>
HWY_INLINE void transpose_blocks(Vector<Wide> (&vectors)[block_lanes<Wide>]) {
  constexpr std::size_t size = block_lanes<Wide>;
  HWY_UNROLL(2)
  for (std::size_t round = 1; round < size; round *= 2) {
    Vector<Wide> mixed[size];
    HWY_UNROLL(2)
    for (std::size_t i = 0; i < size / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(Tag<Wide>{}, vectors[i], vectors[i + size / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(Tag<Wide>{}, vectors[i], vectors[i + size / 2]);
    }
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < size; ++i) vectors[i] = mixed[i];
  }
}

/// Sends block b of vector i to row `b * block_lanes + i`, where that is below `rows`.
template <class Wide, std::size_t Block = 0>
HWY_INLINE void store_blocks(const Vector<Wide> (&vectors)[block_lanes<Wide>], Wide* destination,
                             std::size_t stride, std::size_t rows) {
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < block_lanes<Wide>; ++i) {
    const std::size_t row = Block * block_lanes<Wide> + i;
    if (row >= rows) return;
    hn::Store(hn::ExtractBlock<Block>(vectors[i]), hn::Full128<Wide>{}, destination + row * stride);
  }
  if constexpr ((Block + 1) * block_lanes<Wide> < lanes<Wide>) {
    store_blocks<Wide, Block + 1>(vectors, destination, stride, rows);
  }
}

/// A square of one vector each way, of which `rows` by `columns` exist.
template <class T, class Wide>
HWY_INLINE void transpose_square(const T* source, std::size_t column_stride, std::size_t rows,
                                 std::size_t columns, Wide* destination, std::size_t row_stride) {
  for (std::size_t first = 0; first < lanes<Wide>; first += block_lanes<Wide>) {
    Vector<Wide> vectors[block_lanes<Wide>];
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < block_lanes<Wide>; ++i) {
      vectors[i] = first + i < columns
                       ? load_first<Wide>(source + (first + i) * column_stride, rows)
                       : hn::Zero(Tag<Wide>{});
    }
    transpose_blocks<Wide>(vectors);
    store_blocks<Wide>(vectors, destination + first, row_stride, rows);
  }
}

template <class T, class Wide>
void pack_transposing(const View source, std::size_t rows, std::size_t columns, const View packed) {
  constexpr std::size_t side = lanes<Wide>;
  for (std::size_t column = 0; column < columns; column += side) {
    for (std::size_t row = 0; row < rows; row += side) {
      const T* from = source.as<T>() + column * source.column_stride + row;
      Wide* to = packed.as<Wide>() + row * packed.row_stride + column;
      if (row + side <= rows && column + side <= columns) {
        transpose_square(from, source.column_stride, side, side, to, packed.row_stride);
      } else {
        transpose_square(from, source.column_stride, rows - row, columns - column, to,
                         packed.row_stride);
      }
    }
  }
}

/// Up to a vector of a row.
template <class Wide, class T>
HWY_INLINE Vector<Wide> load_strided(const T* source, std::size_t stride, std::size_t count) {
  if (stride == 1) return load_first<Wide>(source, count);
  if (stride != 0) return gather<Wide>(source, stride, std::min(count, lanes<Wide>));
  const Tag<Wide> wide;
  return hn::IfThenElseZero(hn::FirstN(wide, std::min(count, lanes<Wide>)),
                            hn::Set(wide, static_cast<Wide>(*source)));
}

template <class T, class Wide>
void pack(const View& source, std::uint64_t rows, std::uint64_t columns, const View& packed) {
  const std::size_t stride = source.column_stride;
  if (stride != 1 && source.row_stride == 1) {
    return pack_transposing<T, Wide>(source, rows, columns, packed);
  }
  const std::size_t whole = stride == 1 ? columns - columns % lanes<Wide> : 0;
  const std::size_t from_stride = source.row_stride, to_stride = packed.row_stride;
  const T* from = source.as<T>();
  Wide* to = packed.as<Wide>();
  for (std::size_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    std::size_t column = 0;
    for (; column < whole; column += lanes<Wide>) {
      store<Wide>(load<Wide>(from + column), to + column);
    }
    for (; column < columns; column += lanes<Wide>) {
      store<Wide>(load_strided<Wide>(from + column * stride, stride, columns - column),
                  to + column);
    }
  }
}

}  // namespace cubedock::cpu::HWY_NAMESPACE
