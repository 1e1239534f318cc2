// The activations, at the accuracy of Sum.

const uint NONE = 0, RELU = 1, GELU = 2, GELU_TANH = 3, SILU = 4;

#if defined(SUM_I32)
Sum activate(Sum x) { return activation == RELU ? max(x, 0) : x; }
#else

#if defined(SUM_F64)
// GLSL has no transcendental functions of doubles.
double exponential(double x) {
  x = clamp(x, -700.0lf, 700.0lf);
  const double twos = roundEven(x * 1.4426950408889634lf);
  // ln 2 in two parts, of which the first multiplies exactly.
  precise const double rest = (x - twos * 0.693145751953125lf) - twos * 1.4286068203094173e-6lf;
  double series = 1;
  [[dont_unroll]] for (int term = 14; term > 0; --term) series = 1 + series * rest / term;
  return series * packDouble2x32(uvec2(0, (int(twos) + 1023) << 20));
}

// 1/2 + density(x) * (x + x^3 / 3 + x^5 / (3 * 5) + ...), whose terms all have one sign.
double normal_distribution(double x) {
  if (!(abs(x) < 8.5lf)) return x < 0 ? 0 : 1;
  double term = x, series = x;
  [[dont_unroll]] for (int odd = 3; abs(term) > 1e-17lf * abs(series); odd += 2) {
    term *= x * x / odd;
    series += term;
  }
  return 0.5lf + 0.3989422804014327lf * exponential(-0.5lf * x * x) * series;
}
#else
#define exponential exp

// Abramowitz and Stegun's 26.2.17, which errs by less than 7.5e-8.
float normal_distribution(float x) {
  const float t = 1 / (1 + 0.2316419 * abs(x));
  const float polynomial =
      t * (0.319381530 +
           t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  const float tail = 0.39894228 * exp(-0.5 * x * x) * polynomial;
  return x < 0 ? tail : 1 - tail;
}
#endif

Sum sigmoid(Sum x) { return 1 / (1 + exponential(-x)); }

Sum activate(Sum x) {
  if (activation == RELU) return isnan(x) || x > 0 ? x : Sum(0);
  if (activation == GELU) return x * normal_distribution(x);
  if (activation == SILU) return x * sigmoid(x);
#if defined(SUM_F64)
  const Sum scale = 1.5957691216057308lf, cubic = 0.044715lf;
#else
  const Sum scale = 1.5957691216057308, cubic = 0.044715;
#endif
  // (1 + tanh(u)) / 2 is sigmoid(2 * u).
  if (activation == GELU_TANH) return x * sigmoid(scale * (x + cubic * x * x * x));
  return x;
}
#endif
