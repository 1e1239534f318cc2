// The activations, at the accuracy of the output over the whole range of Sum.
//
// Each smooth one is x * P(x), for a distribution with P(x) = 1 - P(-x). Its lower tail is computed
// directly, as a factor times e^-exponent, so that a tiny result keeps its relative accuracy.

const uint NONE = 0, RELU = 1, GELU = 2, GELU_TANH = 3, SILU = 4;

#if defined(SUM_I32)
Sum activate(Sum x) { return activation == RELU ? max(x, 0) : x; }
#else

// A number as an unrounded sum. An exponent of 80 would magnify its own rounding 80 times.
struct Precise {
  Sum high, low;
};

// For each type:
// - `farthest`, an |x| past which the tail is zero;
// - `linear` and `cubic`, which make gelu_tanh the logistic function of a polynomial;
// - `tail_terms`, the normal tail at a times (a + 4) e^(a^2 / 2), in powers of (a - 4) / (a + 4).
#if defined(SUM_F64)
const int farthest = activation == SILU ? 800 : activation == GELU ? 40 : 23;
const Sum rest_of_ln_2 = 1.4286068203094173e-6lf;
const Precise linear = {1.5957691216057308lf, -9.96930880911092e-17lf};
const Precise cubic = {0.07135481627260025lf, -6.175149918155315e-19lf};
const Sum tail_terms[] = {
    -9.65342542022852e-10lf, 7.269545479026325e-11lf, 1.3924023993501713e-08lf,
    1.4578593347036471e-08lf, -7.63808205349045e-08lf, -1.5426320536771075e-07lf,
    2.6368248576407624e-07lf, 1.0198048518135172e-06lf, -6.25132104047868e-07lf,
    -5.918892731763236e-06lf, 7.150055959216099e-07lf, 3.5144181157760973e-05lf,
    -1.9078665316613576e-06lf, -0.0002310948183193762lf, 0.00013334425401904912lf,
    0.0016308184418903596lf, -0.0034796923622425332lf, -0.007540188965593059lf,
    0.06039657489069947lf, -0.18652185795969417lf, 0.38713740074221886lf, -0.6078966419718917lf,
    0.7552851304157515lf};

Sum power_of_two(int exponent) { return packDouble2x32(uvec2(0, (exponent + 1023) << 20)); }
Sum upper_half(Sum x) { return packDouble2x32(unpackDouble2x32(x) & uvec2(~0u << 27, ~0u)); }

// Vulkan promises a division of doubles only the accuracy of floats.
Sum reciprocal(Sum x) {
  Sum estimate = 1 / x;
  [[unroll]] for (int i = 0; i < 2; ++i) estimate += estimate * fma(-x, estimate, 1.0lf);
  return estimate;
}

// Nor has it an exponential of them.
Sum exp_near_zero(Sum x) {
  const Sum terms[] = {
    1.6059043836821613e-10lf, 2.08767569878681e-09lf, 2.505210838544172e-08lf,
    2.755731922398589e-07lf, 2.7557319223985893e-06lf, 2.48015873015873e-05lf,
    0.0001984126984126984lf, 0.001388888888888889lf, 0.008333333333333333lf, 0.041666666666666664lf,
    0.16666666666666666lf, 0.5lf, 1.0lf, 1.0lf};
  Sum series = 0;
  [[unroll]] for (int i = 0; i < terms.length(); ++i) series = fma(series, x, terms[i]);
  return series;
}
#else
const int farthest = activation == SILU ? 150 : activation == GELU ? 17 : 12;
const Sum rest_of_ln_2 = 1.42860682e-6;
const Precise linear = {1.59576917, -4.53406804e-08};
const Precise cubic = {0.0713548139, 2.3988324e-09};
const Sum tail_terms[] = {
    -0.000125558386, 0.000188996519, 0.00156688169, -0.00352097282, -0.00752540242, 0.0604061855,
    -0.186523307, 0.387136683, -0.607896594, 0.755285139};

Sum power_of_two(int exponent) { return intBitsToFloat((exponent + 127) << 23); }
Sum upper_half(Sum x) { return uintBitsToFloat(floatBitsToUint(x) & ~0u << 12); }
Sum reciprocal(Sum x) { return 1 / x; }
Sum exp_near_zero(Sum x) { return exp(x); }
#endif

// Halves of the mantissas multiply without rounding, whether or not the device fuses an fma.
Precise times(Precise a, Precise b) {
  const Sum a1 = upper_half(a.high), b1 = upper_half(b.high);
  precise const Sum product = a.high * b.high;
  precise const Sum lost = (a1 * b1 - product) + a1 * (b.high - b1) + (a.high - a1) * b.high;
  return Precise(product, lost + a.high * b.low + a.low * b.high);
}

// Of two that are not negative.
Precise plus(Precise a, Precise b) {
  precise const Sum sum = a.high + b.high;
  precise const Sum lost = min(a.high, b.high) - (sum - max(a.high, b.high));
  return Precise(sum, lost + a.low + b.low);
}

Precise tail_exponent(Precise a) {
  if (activation == SILU) return a;
  const Precise square = times(a, a);
  if (activation == GELU) return Precise(square.high / 2, square.low / 2);
  return times(plus(times(square, cubic), linear), a);
}

Sum normal_tail_factor(Sum a) {
  const Sum inverse = reciprocal(a + 4), u = (a - 4) * inverse;
  Sum series = 0;
  [[unroll]] for (int i = 0; i < tail_terms.length(); ++i) series = fma(series, u, tail_terms[i]);
  return series * inverse;
}

Sum activate_smoothly(Sum x) {
  const Sum a = min(abs(x), Sum(farthest));
  const Precise exponent = tail_exponent(Precise(a, 0));
  // e^-exponent is near_one * 2^-twos. Of the two parts of ln 2, the first multiplies exactly.
  const Sum twos = roundEven(exponent.high * 1.442695);
  precise const Sum rest = (twos * 0.693145751953125 - exponent.high) + twos * rest_of_ln_2;
  const Sum near_one = exp_near_zero(output_size == 2 ? rest : rest - exponent.low);
  // The power is applied last and in two halves, since it underflows before the result does.
  const Sum first = power_of_two(-int(twos) / 2), second = power_of_two(-(int(twos) + 1) / 2);
  const Sum factor = near_one * (activation == GELU ? normal_tail_factor(a)
                                                    : reciprocal(1 + near_one * first * second));
  precise const Sum tail = factor * (x < 0 ? a : 1) * first * second;
  return x < 0 ? -tail : x * (1 - tail);
}

Sum activate(Sum x) {
  if (activation == RELU) return isnan(x) || x > 0 ? x : Sum(0);
  return activation == NONE ? x : activate_smoothly(x);
}
#endif
