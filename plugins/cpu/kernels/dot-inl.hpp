// The inner loop of `dot`. Included by routines.cpp, once for each instruction set.

namespace cubedock::cpu::HWY_NAMESPACE {

inline constexpr std::size_t dot_width = has_32_registers ? 6 : 3;

static_assert(DotProducts::max_depth / lanes<float> * 128 * 128 <= 1 << 24,
              "products of i8 must stay exact in each lane");

template <class T, std::size_t Rows>
HWY_INLINE void add_lanewise_products(const T* a, const Vector<T> (&b)[dot_width],
                                      Vector<T> (&products)[Rows * dot_width]) {
  HWY_UNROLL(4)
  for (std::size_t row = 0; row < Rows; ++row) {
    const Vector<T> left = hn::Load(Tag<T>{}, a + row * DotProducts::row_stride);
    HWY_UNROLL(6)
    for (std::size_t j = 0; j < dot_width; ++j) {
      products[row * dot_width + j] = hn::MulAdd(left, b[j], products[row * dot_width + j]);
    }
  }
}

template <class Input, std::size_t Rows>
void dot(const DotProducts& job) {
  using T = OperandOf<Input>;
  using Sum = SumOf<Input>;
  const T* a = reinterpret_cast<const T*>(job.a);
  const Input* columns[dot_width];
  HWY_UNROLL(6)
  for (std::size_t j = 0; j < dot_width; ++j) {
    columns[j] = job.b.from(0, std::min(j, job.columns - 1)).as<Input>();
  }
  Vector<T> products[Rows * dot_width];
  HWY_UNROLL(24)
  for (Vector<T>& product : products) product = hn::Zero(Tag<T>{});

  const std::size_t whole = job.depth - job.depth % lanes<T>;
  const std::size_t ahead_step = lanes<T> * sizeof(Input) / job.shares;
  std::size_t ahead =
      (dot_width * job.b.column_stride + job.depth * job.share / job.shares) * sizeof(Input);
  Vector<T> b[dot_width];
  for (std::size_t k = 0; k < whole; k += lanes<T>, ahead += ahead_step) {
    HWY_UNROLL(6)
    for (std::size_t j = 0; j < dot_width; ++j) {
      b[j] = load<T>(columns[j] + k);
      __builtin_prefetch(reinterpret_cast<const std::byte*>(columns[j]) + ahead, 0, 2);
    }
    add_lanewise_products<T, Rows>(a + k, b, products);
  }
  if (whole != job.depth) {
    HWY_UNROLL(6)
    for (std::size_t j = 0; j < dot_width; ++j) {
      b[j] = load_first<T>(columns[j] + whole, job.depth - whole);
    }
    add_lanewise_products<T, Rows>(a + whole, b, products);
  }

  // Integer sums wrap.
  using Total = std::conditional_t<std::is_integral_v<Sum>, std::uint32_t, Sum>;
  HWY_UNROLL(24)
  for (std::size_t i = 0; i < Rows * dot_width; ++i) {
    job.sums.as<Total>()[i / dot_width * job.sums.row_stride + i % dot_width] +=
        static_cast<Total>(hn::ReduceSum(Tag<Sum>{}, as_sums<Sum>(products[i])));
  }
}

}  // namespace cubedock::cpu::HWY_NAMESPACE
