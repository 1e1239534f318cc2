// Conversions and fills round once. The inputs lie just beside the ties of each type, nearer than
// an f32 can tell, so a detour through f32 lands on the tie and may then go the wrong way.
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

namespace cubedock::test {
namespace {

struct Format {
  DType dtype;
  int digits;
  int least_exponent;  ///< Of the last digit of the smallest numbers.
  double largest;
};

constexpr std::array formats{
    Format{DType::F32, 24, -149, 0x1.fffffep127}, Format{DType::F16, 11, -24, 65504},
    Format{DType::BF16, 8, -133, 0x1.fep127}, Format{DType::E4M3, 4, -9, 448}};

template <class From>
struct Cases {
  std::vector<From> given;
  std::vector<double> expected;

  void add(double value, double result) {
    for (const double sign : {1, -1}) {
      given.push_back(static_cast<From>(sign * value));
      expected.push_back(sign * result);
    }
  }
};

/// Each tie between numbers of the format from `least` to `most`, in a few places of each binade,
/// with the values on either side of it.
template <class From, class Step>
Cases<From> around_ties(const Format& format, double least, double most, const Step& step) {
  Cases<From> cases;
  const double first = std::ldexp(1, format.digits - 1);
  for (int exponent = format.least_exponent; std::ldexp(first, exponent) < most; ++exponent) {
    std::vector<double> counts{first, first + 1, 2 * first - 3, 2 * first - 1};
    if (exponent == format.least_exponent) counts.insert(counts.end(), {0, 1, 2, first - 1});
    for (const double count : counts) {
      const double low = std::ldexp(count, exponent);
      const double high = std::ldexp(count + 1, exponent);
      const double tie = (low + high) / 2;
      if (tie - low < least || high > most) continue;
      cases.add(step(tie, low), low);
      cases.add(tie, std::fmod(count, 2) == 0 ? low : high);
      cases.add(step(tie, high), high);
    }
  }
  return cases;
}

std::vector<double> converted_values(const Stream& stream, const Tensor& tensor) {
  return visit_dtype(tensor.dtype(), [&]<class T>(T) {
    const std::vector<T> values = stream.download<T>(tensor);
    return std::vector<double>(values.begin(), values.end());
  });
}

template <class From>
void check_values(const Stream& stream, const Tensor& result, const Cases<From>& cases) {
  const std::vector<double> seen = converted_values(stream, result);
  REQUIRE_FALSE(seen.empty());
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < seen.size(); ++i) {
    if (seen[i] != cases.expected[i] && ++wrong <= 3) {
      FAIL_CHECK(std::hexfloat << cases.given[i] << " became " << seen[i] << ", not "
                               << cases.expected[i]);
    }
  }
  CHECK(wrong == 0);
}

/// Backends have one path for dense tensors and another for strided ones.
template <class From>
void check_copies(const Stream& stream, DType dtype, const Cases<From>& cases) {
  const std::uint64_t count = cases.given.size();
  const Tensor source = stream.upload<From>(cases.given, {count}).reshaped({count, 1});
  for (const std::uint64_t stride : {1U, 3U}) {
    CAPTURE(to_string(dtype_of<From>), to_string(dtype), stride);
    const Tensor result = stream.allocate(dtype, {count, stride}).sliced(1, 0, 1);
    stream.copy(result, source);
    check_values(stream, result, cases);
  }
}

Cases<double> doubles_for(const Format& format) {
  return around_ties<double>(format, 0, format.largest,
                             [](double tie, double toward) { return std::nextafter(tie, toward); });
}

DEVICE_TEST_CASE("an f64 is rounded once", "[conversion]") {
  const Stream stream = device.create_stream();
  for (const Format& format : formats) check_copies(stream, format.dtype, doubles_for(format));
}

DEVICE_TEST_CASE("an i32 is rounded once", "[conversion]") {
  const Stream stream = device.create_stream();
  for (const Format& format : formats) {
    check_copies(stream, format.dtype,
                 around_ties<std::int32_t>(
                     format, 1, std::min<double>(format.largest, INT32_MAX),
                     [](double tie, double toward) { return toward < tie ? tie - 1 : tie + 1; }));
  }
}

DEVICE_TEST_CASE("an f64 is not rounded on its way to an integer or to infinity", "[conversion]") {
  const Stream stream = device.create_stream();
  Cases<double> small;
  for (const double whole : {1, 3, 127}) small.add(std::nextafter(whole, 0), whole - 1);
  check_copies(stream, DType::I8, small);

  Cases<double> large = small;
  large.add(0x1p24 + 1, 0x1p24 + 1);
  large.add(0x1p31 - 0.5, 0x1p31 - 1);
  check_copies(stream, DType::I32, large);

  for (const Format& format : formats) {
    if (format.dtype == DType::E4M3) continue;
    const double tie = format.largest + std::ldexp(1, std::ilogb(format.largest) - format.digits);
    Cases<double> last;
    last.add(std::nextafter(tie, 0), format.largest);
    last.add(tie, INFINITY);
    check_copies(stream, format.dtype, last);
  }
}

DEVICE_TEST_CASE("a fill is rounded once", "[conversion]") {
  const Stream stream = device.create_stream();
  for (const Format& format : formats) {
    CAPTURE(to_string(format.dtype));
    const Cases<double> cases = doubles_for(format);
    const Tensor result = stream.allocate(format.dtype, {std::min(cases.given.size(), 96UL)});
    for (std::uint64_t i = 0; i < result.element_count(); ++i) {
      stream.fill(result.sliced(0, i, i + 1), cases.given[i]);
    }
    check_values(stream, result, cases);
  }

  const auto filled_with = [&](DType dtype, auto value) {
    const Tensor result = stream.allocate(dtype, {1});
    stream.fill(result, value);
    return converted_values(stream, result).at(0);
  };
  constexpr std::int64_t top = std::int64_t{1} << 60;
  CHECK(filled_with(DType::F32, top + (top >> 24) + 1) == 0x1.000002p60);
  CHECK(filled_with(DType::BF16, top + (top >> 8) + 1) == 0x1.02p60);
  CHECK(filled_with(DType::F64, top + 1) == 0x1p60);
  CHECK(filled_with(DType::I32, 3 - 0x1p-60L) == 2);
}

DEVICE_TEST_CASE("new tensors are dense, and a view can be made so", "[conversion][layout]") {
  const Stream stream = device.create_stream();
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  const Tensor a = stream.upload<float>(values, {2, 3});
  CHECK(a.buffer().size() == sizeof(float) * values.size());
  CHECK(stream.download<float>(a.reshaped({6})) == values);
  CHECK(matmul(stream, a.transposed(), a).is_contiguous());
  CHECK(stream.contiguous(a).buffer() == a.buffer());

  Config config = base_config(device.backend());
  config.memory.layout = MemoryLayout::Pitched;
  const Stream pitched = Runtime{config}.device(device.id()).create_stream();
  const Tensor padded = pitched.upload<float>(values, {2, 3});
  CHECK_FALSE(padded.is_contiguous());
  CHECK(pitched.download<float>(pitched.contiguous(padded).reshaped({6})) == values);
  CHECK(stream.download<float>(stream.contiguous(a.transposed()).reshaped({6})) ==
        std::vector<float>{1, 4, 2, 5, 3, 6});
  CHECK_THROWS_WITH(stream.contiguous(padded),
                    Catch::Matchers::ContainsSubstring("not on this stream's device"));
}

}  // namespace
}  // namespace cubedock::test
