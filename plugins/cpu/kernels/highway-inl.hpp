// Highway's operations as `hn`. Included by routines.cpp, once for each instruction set.
//
// Distributions have releases before 1.3, which lack a few operations and truncate where they
// should round. For those, `hn` hides them behind its own.

namespace cubedock::cpu::HWY_NAMESPACE {

#if HWY_MAJOR > 1 || HWY_MINOR >= 3

namespace hn = hwy::HWY_NAMESPACE;
inline constexpr bool has_32_registers = HWY_REGISTERS >= 32;

#else

inline constexpr bool has_32_registers = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3;

#if HWY_ARCH_X86
#define HWY_VISIT_TARGETS(visit) \
  visit(HWY_AVX3, N_AVX3) visit(HWY_AVX2, N_AVX2) visit(HWY_TARGET, HWY_NAMESPACE)
#else
#define HWY_VISIT_TARGETS(visit) visit(HWY_TARGET, HWY_NAMESPACE)
#endif

namespace hn {

namespace older = hwy::HWY_NAMESPACE;
using namespace older;

inline constexpr bool converts_f16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

template <class D>
HWY_INLINE TFromD<D> ReduceSum(D d, Vec<D> v) {
  return GetLane(SumOfLanes(d, v));
}

template <class V>
HWY_INLINE V MulAdd(V a, V b, V c) {
  if constexpr (std::is_integral_v<TFromV<V>>) {
    return Add(Mul(a, b), c);
  } else {
    return older::MulAdd(a, b, c);
  }
}

template <class D>
HWY_INLINE Vec<D> LoadN(D d, const TFromD<D>* source, std::size_t count) {
  TFromD<D> elements[MaxLanes(D{})]{};
  std::copy_n(source, count, elements);
  return LoadU(d, elements);
}

template <std::size_t Block, class V>
HWY_INLINE auto ExtractBlock(V v) {
  TFromV<V> elements[MaxLanes(DFromV<V>{})];
  StoreU(v, DFromV<V>{}, elements);
  return LoadU(Full128<TFromV<V>>{}, elements + Block * 16 / sizeof(TFromV<V>));
}

/// A lane at a time. `From` and `To` are the host types of the lanes.
template <class From, class To, class D, class V>
HWY_INLINE Vec<D> convert_lanes(D d, V v) {
  TFromV<V> from[MaxLanes(D{})];
  TFromD<D> to[MaxLanes(D{})];
  StoreU(v, DFromV<V>{}, from);
  std::ranges::transform(from, to, [](auto lane) {
    return std::bit_cast<TFromD<D>>(static_cast<To>(std::bit_cast<From>(lane)));
  });
  return LoadU(d, to);
}

template <class D, class V>
HWY_INLINE Vec<D> PromoteTo(D d, V v) {
  if constexpr (std::is_same_v<TFromV<V>, hwy::float16_t> && !converts_f16) {
    return convert_lanes<Float16, float>(d, BitCast(Rebind<std::uint16_t, D>{}, v));
  } else {
    return older::PromoteTo(d, v);
  }
}

template <class D, class V>
HWY_INLINE Vec<D> DemoteTo(D d, V v) {
  const Rebind<std::uint16_t, D> half;
  if constexpr (std::is_same_v<TFromD<D>, hwy::bfloat16_t>) {
    return BitCast(d, convert_lanes<float, BFloat16>(half, v));
  } else if constexpr (!converts_f16) {
    return BitCast(d, convert_lanes<float, Float16>(half, v));
  } else {
    return older::DemoteTo(d, v);
  }
}

}  // namespace hn

#endif

}  // namespace cubedock::cpu::HWY_NAMESPACE
