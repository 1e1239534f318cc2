// The inner loop of `tiled`. Included by routines.cpp, once for each instruction set.

namespace cubedock::cpu::HWY_NAMESPACE {

/// With six rows, the accumulators take three quarters of the registers.
inline constexpr std::size_t panel_vectors = has_32_registers ? 4 : 2;

static_assert(Partition::max_depth * 128 * 128 <= 1 << 24, "products of i8 must stay exact");

/// A row of B's panel, in registers.
template <class T, std::size_t Vectors>
struct Fragment {
  Vector<T> vectors[Vectors];

  HWY_INLINE void load(const T* row) {
    HWY_UNROLL(4)
    for (std::size_t v = 0; v < Vectors; ++v) vectors[v] = hn::LoadU(Tag<T>{}, row + v * lanes<T>);
  }
};

template <class Sum, std::size_t Rows, std::size_t Vectors>
class Accumulators {
  using T = OperandOf<Sum>;

 public:
  HWY_INLINE Accumulators() {
    HWY_UNROLL(24)
    for (std::size_t i = 0; i < count; ++i) products_[i] = hn::Zero(Tag<T>{});
  }

  HWY_INLINE void add_outer_product(const T* a_column, std::size_t a_stride,
                                    const Fragment<T, Vectors>& b_row) {
    HWY_UNROLL(6)
    for (std::size_t row = 0; row < Rows; ++row) {
      const Vector<T> a = hn::Set(Tag<T>{}, a_column[row * a_stride]);
      HWY_UNROLL(4)
      for (std::size_t v = 0; v < Vectors; ++v) {
        products_[row * Vectors + v] =
            hn::MulAdd(a, b_row.vectors[v], products_[row * Vectors + v]);
      }
    }
  }

  HWY_INLINE void store(const View earlier, const View result) const {
    Vector<Sum> sums[count];
    HWY_UNROLL(24)
    for (std::size_t i = 0; i < count; ++i) sums[i] = as_sums<Sum>(products_[i]);
    if (earlier.data) {
      HWY_UNROLL(24)
      for (std::size_t i = 0; i < count; ++i) {
        sums[i] = hn::Add(sums[i], hn::Load(Tag<Sum>{}, place(earlier, i)));
      }
    }
    HWY_UNROLL(24)
    for (std::size_t i = 0; i < count; ++i) hn::StoreU(sums[i], Tag<Sum>{}, place(result, i));
  }

 private:
  static constexpr std::size_t count = Rows * Vectors;

  static HWY_INLINE Sum* place(const View& view, std::size_t i) {
    return view.as<Sum>() + i / Vectors * view.row_stride + i % Vectors * lanes<Sum>;
  }

  Vector<T> products_[count];
};

/// Asks for the lines that a partition will add to or write once its loop is over.
HWY_INLINE void prefetch_rows(const View& view, std::size_t rows, std::size_t bytes) {
  for (std::size_t row = 0; row < rows; ++row) {
    const std::byte* start = view.from(row, 0).data;
    for (std::size_t offset = 0; offset < bytes; offset += cache_line) {
      __builtin_prefetch(start + offset, 0, 2);
    }
  }
}

template <class Sum, std::size_t Rows, std::size_t Vectors, PartitionBuffering Buffering>
void multiply(Partition& partition) {
  using T = OperandOf<Sum>;
  const std::size_t a_stride = partition.a.row_stride, b_stride = partition.b.row_stride;
  const T* a = partition.a.as<T>();
  const T* b = partition.b.as<T>();
  const T* const end = a + partition.depth;
  prefetch_rows(partition.result, Rows, Vectors * sizeof(Vector<T>));

  Accumulators<Sum, Rows, Vectors> accumulators;
  Fragment<T, Vectors> next;
  if constexpr (Buffering == PartitionBuffering::Double) next.load(b);
  while (a != end) {
    partition.next_a.step();
    partition.next_b.step();
    const T* const pause = a + std::min<std::size_t>(end - a, Partition::depth_per_prefetch);
    do {
      Fragment<T, Vectors> current;
      if constexpr (Buffering == PartitionBuffering::Double) {
        current = next;
        next.load(a + 1 != end ? b + b_stride : b);
      } else {
        current.load(b);
      }
      accumulators.add_outer_product(a, a_stride, current);
      b += b_stride;
    } while (++a != pause);
  }
  accumulators.store(partition.earlier, partition.result);
}

/// A second fragment takes the registers of two rows.
template <class Sum, std::size_t... V>
void list_partitions(Routines& routines, std::index_sequence<V...>) {
  using enum PartitionBuffering;
  routines.multiply[0] = {{{multiply<Sum, 2, V + 1, Single>...},
                           {multiply<Sum, 4, V + 1, Single>...},
                           {multiply<Sum, 6, V + 1, Single>...}}};
  routines.multiply[1] = {
      {{multiply<Sum, 2, V + 1, Double>...}, {multiply<Sum, 4, V + 1, Double>...}}};
}

}  // namespace cubedock::cpu::HWY_NAMESPACE
