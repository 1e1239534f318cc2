// Loads and stores that convert. Included by routines.cpp, once for each instruction set.

namespace cubedock::cpu::HWY_NAMESPACE {

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr std::size_t lanes = hn::MaxLanes(Tag<T>{});

/// What T is multiplied as, and what its products are summed as.
template <class T>
using OperandOf = std::conditional_t<std::is_same_v<T, double>, double, float>;
template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>, std::int32_t, OperandOf<T>>;

/// Highway's name for a 16-bit float.
template <class T>
using HalfOf = std::conditional_t<std::is_same_v<T, Float16>, hwy::float16_t, hwy::bfloat16_t>;

template <class T, class Bits>
HWY_INLINE Vector<float> widen_half(Bits bits) {
  const Tag<float> wide;
  const auto values = hn::PromoteTo(wide, hn::BitCast(hn::Rebind<HalfOf<T>, Tag<float>>{}, bits));
  if constexpr (std::is_same_v<T, Float16> && HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3) {
    // Where no instruction converts, Highway reads infinity and NaN as numbers from 2^16 up.
    const auto is_special = hn::Ge(hn::Abs(values), hn::Set(wide, 0x1p16F));
    const auto infinity = hn::Set(wide, std::numeric_limits<float>::infinity());
    return hn::Or(values, hn::IfThenElseZero(is_special, infinity));
  }
  return values;
}

/// In an f16's fields an e4m3 is 256 times too small, subnormals included.
HWY_INLINE Vector<float> load_e4m3(const Float8E4M3* source) {
  const Tag<float> wide;
  const hn::Rebind<std::uint16_t, Tag<float>> half;
  const hn::Rebind<std::uint8_t, Tag<float>> byte;
  const auto bits = hn::PromoteTo(half, hn::LoadU(byte, &source->bits));
  const auto magnitude = hn::ShiftLeft<7>(hn::And(bits, hn::Set(half, 0x7f)));
  const auto sign = hn::ShiftLeft<15>(hn::ShiftRight<7>(bits));
  const auto nan = hn::VecFromMask(half, hn::Eq(magnitude, hn::Set(half, 0x7f << 7)));
  return hn::Mul(widen_half<Float16>(hn::Or3(sign, magnitude, nan)), hn::Set(wide, 256));
}

template <class Wide, class T>
HWY_INLINE Vector<Wide> load(const T* source) {
  const Tag<Wide> wide;
  if constexpr (std::is_same_v<T, Wide>) {
    return hn::LoadU(wide, source);
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    const auto bytes = hn::LoadU(hn::Rebind<T, Tag<Wide>>{}, source);
    return hn::ConvertTo(wide, hn::PromoteTo(Tag<std::int32_t>{}, bytes));
  } else if constexpr (std::is_same_v<T, Float8E4M3>) {
    return load_e4m3(source);
  } else {
    return widen_half<T>(hn::LoadU(hn::Rebind<std::uint16_t, Tag<Wide>>{}, &source->bits));
  }
}

/// Reads `count` elements, at most a vector's worth. The other lanes are zero.
template <class Wide, class T>
HWY_NOINLINE Vector<Wide> gather(const T* source, std::size_t stride, std::size_t count) {
  T elements[lanes<Wide>]{};
  for (std::size_t lane = 0; lane < count; ++lane) elements[lane] = source[lane * stride];
  return load<Wide>(elements);
}

template <class Wide, class T>
HWY_INLINE Vector<Wide> load_first(const T* source, std::size_t count) {
  if (count >= lanes<Wide>) return load<Wide>(source);
  if constexpr (std::is_same_v<T, Wide>) {
    return hn::LoadN(Tag<Wide>{}, source, count);
  } else {
    return gather<Wide>(source, 1, count);
  }
}

/// Rounds to nearest even.
template <class Wide, class T>
HWY_INLINE void store(Vector<Wide> values, T* destination) {
  if constexpr (std::is_same_v<T, Wide>) {
    hn::StoreU(values, Tag<T>{}, destination);
  } else {
    const hn::Rebind<std::uint16_t, Tag<Wide>> half;
    const auto narrow = hn::DemoteTo(hn::Rebind<HalfOf<T>, Tag<Wide>>{}, values);
    hn::StoreU(hn::BitCast(half, narrow), half, &destination->bits);
  }
}

template <class Wide, class T>
HWY_INLINE void scatter(Vector<Wide> values, T* destination, std::size_t stride,
                        std::size_t count) {
  if (stride == 1 && count == lanes<Wide>) return store<Wide>(values, destination);
  T elements[lanes<Wide>];
  store<Wide>(values, elements);
  for (std::size_t lane = 0; lane < count; ++lane) destination[lane * stride] = elements[lane];
}

template <class Sum>
HWY_INLINE Vector<Sum> as_sums(Vector<OperandOf<Sum>> products) {
  if constexpr (std::is_integral_v<Sum>) {
    return hn::ConvertTo(Tag<Sum>{}, products);
  } else {
    return products;
  }
}

}  // namespace cubedock::cpu::HWY_NAMESPACE
