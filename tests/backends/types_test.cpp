// The types that no plugin's transform is given: bool, u8, u32 and i64.
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

namespace cubedock::test {
namespace {

using Exact = std::vector<long double>;

constexpr std::int64_t past_double = (std::int64_t{1} << 53) + 1;

void require_target(const Device& device) {
  if (std::ranges::count(device.extensions(), "cubedock.kernel_target") == 0) {
    SKIP("it has no kernel target");
  }
}

long double as_stored(DType dtype, long double value) {
  return visit_dtype(dtype, [&]<class T>(T) -> long double { return element_cast<T>(value); });
}

Tensor upload_exactly(const Stream& stream, DType dtype, const Exact& values) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  for (std::size_t i = 0; i < values.size(); ++i) {
    visit_dtype(dtype, [&]<class T>(T) {
      const T element = element_cast<T>(values[i]);
      std::memcpy(&bytes[i * sizeof element], &element, sizeof element);
    });
  }
  const Tensor tensor = empty(stream, {values.size()}, dtype);
  stream.upload_into(tensor, bytes);
  return tensor;
}

Exact download_exactly(const Stream& stream, const Tensor& tensor) {
  return visit_dtype(tensor.dtype(), [&]<class T>(T) {
    const std::vector<T> values = stream.download<T>(tensor);
    return Exact(values.begin(), values.end());
  });
}

DEVICE_TEST_CASE("zeros, ones and full have every type, and keep every digit", "[conversion]") {
  const Stream stream = device.create_stream();
  for (const DType dtype : all_dtypes) {
    CAPTURE(to_string(dtype));
    CHECK(download_exactly(stream, zeros(stream, {2, 3}, dtype)) == Exact(6, 0));
    const Tensor tensor = ones(stream, {2, 3}, dtype);
    for (const std::int64_t value : {past_double, INT64_MAX, INT64_MIN, -1L, 200L}) {
      stream.fill(tensor.sliced(1, 1, 2), value);
      const long double stored = as_stored(dtype, value);
      CHECK(download_exactly(stream, tensor) == Exact{1, stored, 1, 1, stored, 1});
    }
  }
  CHECK(stream.download<std::int64_t>(full(stream, {}, past_double, DType::I64)).at(0) ==
        past_double);
  CHECK(stream.download<bool>(full(stream, {2}, 0.25, DType::Bool)) == std::vector{true, true});
}

DEVICE_TEST_CASE("conversions of bool, u8, u32 and i64 saturate and round once", "[conversion]") {
  require_target(device);
  const Stream stream = device.create_stream();
  Exact values{0, NAN};
  for (const long double size :
       {0.004L, 0.3L, 1.0L, 127.0L, 128.5L, 255.0L, 256.0L, 65519.0L, 0x1p24L + 1, 0x1.01p30L + 1,
        0x1p31L, 0x1p32L - 1, 0x1p32L, 0x1p53L + 1, 0x1.000001p60L + 1, 0x1.01p60L + 1, 0x1p63L - 1,
        0x1p63L, HUGE_VALL}) {
    values.insert(values.end(), {size, -size});
  }
  for (const DType from : all_dtypes) {
    const Tensor source = upload_exactly(stream, from, values);
    for (const DType to : all_dtypes) {
      if (std::max(from, to) <= DType::I32) continue;
      CAPTURE(to_string(from), to_string(to));
      const Tensor converted = empty(stream, source.shape(), to);
      stream.copy(converted, source);
      const Exact seen = download_exactly(stream, converted);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const long double expected = as_stored(to, as_stored(from, values[i]));
        if (seen[i] == expected || (std::isnan(seen[i]) && std::isnan(expected))) continue;
        FAIL_CHECK(std::hexfloat << values[i] << " became " << seen[i] << ", not " << expected);
      }
      SUCCEED();
    }
  }
}

DEVICE_TEST_CASE("a conversion takes eight axes, and a source on another device", "[conversion]") {
  require_target(device);
  const Stream stream = device.create_stream();
  const Stream other = Runtime{base_config(device.backend())}.device(device.id()).create_stream();
  Exact values(256), reversed(256);
  for (unsigned i = 0; i < 256; ++i) {
    values[i] = i;
    for (unsigned bit = 0; bit < 8; ++bit) reversed[i] += (i >> bit & 1U) << (7 - bit);
  }
  for (const Stream& owner : {stream, other}) {
    const Tensor source = upload_exactly(owner, DType::U8, values).reshaped(Shape(8, 2));
    const Tensor converted = empty(stream, source.shape(), DType::I64);
    stream.copy(converted, source.permuted({7, 6, 5, 4, 3, 2, 1, 0}));
    CHECK(download_exactly(stream, converted) == reversed);
  }
}

DEVICE_TEST_CASE("a graph holds fills and conversions of any type", "[conversion][graph]") {
  require_target(device);
  const Stream stream = device.create_stream();
  const Tensor narrow = zeros(stream, {2, 2}, DType::U32), real = zeros(stream, {2, 2}, DType::F16);
  const Graph graph = device.record([&](const Stream& recorder) {
    recorder.copy(narrow.sliced(1, 0, 1), full(recorder, {1}, past_double, DType::I64));
    recorder.copy(real.transposed(), full(recorder, {2}, 0.5, DType::F64));
  });
  CHECK(download_exactly(stream, narrow) == Exact(4, 0));
  stream.replay(graph);
  CHECK(download_exactly(stream, narrow) == Exact{UINT32_MAX, 0, UINT32_MAX, 0});
  CHECK(download_exactly(stream, real) == Exact(4, 0.5));
}

}  // namespace
}  // namespace cubedock::test
