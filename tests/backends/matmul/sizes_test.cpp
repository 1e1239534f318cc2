// Problems too large for the reference. Their operands are built on the device, in patterns whose
// product is the same all along each line of D.
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace cubedock::test {
namespace {

using enum DType;
using Pattern = std::function<float(std::uint64_t)>;

constexpr std::uint64_t gib = 1ULL << 30;
constexpr std::uint64_t sample_size = 1 << 18;

float residue(std::uint64_t i) { return static_cast<float>(i % 251); }

// Dense, whatever the runtime's layout policy, between guards.
Tensor filled_as(const Stream& stream, DType dtype, const Shape& shape, double value,
                 const Storage& storage = dense) {
  const TensorLayout layout = lay_out(dtype, shape, storage);
  const Buffer buffer = stream.allocate(guarded_size(layout));
  stream.fill({buffer, {dtype, {buffer.size() / size_of(dtype)}}}, NAN);
  Tensor tensor{buffer, layout};
  if (!std::isnan(value)) stream.fill(tensor, value);
  return tensor;
}

// Sets all that lies at index i of the first axis to pattern(i).
void number(const Stream& stream, const Tensor& tensor, const Pattern& pattern) {
  std::vector<float> values(tensor.shape()[0]);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = pattern(i);
  const Tensor column = stream.upload<float>(values, {values.size()});
  Shape shape(tensor.rank(), 1);
  shape[0] = values.size();
  stream.copy(tensor, column.reshaped(shape));
}

std::vector<float> download(const Stream& stream, const Tensor& view) {
  const Tensor floats{stream.allocate(view.element_count() * sizeof(float)), {F32, view.shape()}};
  stream.copy(floats, view);
  return stream.download<float>(floats);
}

// Checks that the lines from `first` on hold their pattern.
void check_lines(const Stream& stream, const Tensor& lines, std::uint64_t first,
                 const Pattern& pattern) {
  const std::vector<float> values = download(stream, lines);
  const std::uint64_t width = lines.shape()[1];
  for (std::uint64_t line = 0; line < lines.shape()[0]; ++line) {
    const float expected = pattern(first + line);
    for (std::uint64_t i = 0; i < width; ++i) {
      const float value = values[line * width + i];
      if (value == expected) continue;
      FAIL_CHECK(
          fmt::format("element {} of line {} is {}, not {}", i, first + line, value, expected));
      return;
    }
  }
  SUCCEED();
}

// Checks all of a small tensor. Of a large one: the end of every line, and whole lines at the
// start, at the end and wherever a 32-bit offset would wrap.
void check_pattern(const Stream& stream, const Tensor& lines, const Pattern& pattern) {
  const std::uint64_t count = lines.shape()[0], width = lines.shape()[1];
  const std::uint64_t size = size_of(lines.dtype());
  if (count * width * size < gib) {
    check_lines(stream, lines, 0, pattern);
  } else {
    check_lines(stream, lines.sliced(1, width - 1, width), 0, pattern);
    const std::uint64_t reach = sample_size / width + 1, line_size = width * size;
    for (const std::uint64_t middle : {0UL, 2 * gib / line_size, 4 * gib / line_size, count}) {
      const std::uint64_t first = std::max(std::min(middle, count), reach) - reach;
      check_lines(stream, lines.sliced(0, first, std::min(middle + reach, count)), first, pattern);
    }
  }
  for (const std::uint64_t offset : {0UL, lines.buffer().size() - guard_size}) {
    const Tensor guard{lines.buffer(), {lines.dtype(), {guard_size / size}, {}, offset}};
    CHECK(std::ranges::all_of(download(stream, guard), [](float x) { return std::isnan(x); }));
  }
}

// Multiplies on each kernel that is not hopeless here. `lines` is a view of D with two axes.
void check_product(const Stream& stream, const Tensor& d, const Tensor& a, const Tensor& b,
                   const Tensor& lines, const Pattern& pattern) {
  const Device device = stream.device();
  const MatmulSelection selection = explain_matmul(device, d.layout(), a.layout(), b.layout());
  const bool is_slow = device.info().kind >= DeviceKind::Cpu;
  for (const MatmulVariant& variant : first_of_each_kernel(selection.candidates)) {
    if (variant.kernel != selection.chosen.kernel && (is_slow || variant.seconds > 0.2)) continue;
    INFO(describe(variant));
    stream.fill(d, NAN);
    matmul_into(stream, d, a, b, {.kernel = variant.kernel, .params = variant.params});
    check_pattern(stream, lines, pattern);
  }
}

// D[i] = residue(i) from A[i, 0] = residue(i); or, if `wide`, the same along B's and D's columns.
void check_long_side(const Stream& stream, std::uint64_t length, std::uint64_t width,
                     std::uint64_t k, bool wide) {
  const Storage storage{.by_columns = wide, .pitch = Pitch::Dense};
  const Tensor a = filled_as(stream, F16, {length, k}, 0);
  const Tensor b = filled_as(stream, F16, {k, width}, 1);
  const Tensor d = filled_as(stream, F16, {length, width}, NAN, storage);
  number(stream, a.sliced(1, 0, 1), residue);
  if (wide)
    return check_product(stream, d.transposed(), b.transposed(), a.transposed(), d, residue);
  check_product(stream, d, a, b, d, residue);
}

// D[i] = k · pattern(i) from A[i] = pattern(i).
void check_batch(const Stream& stream, std::uint64_t batch, std::uint64_t side, std::uint64_t k,
                 const Pattern& pattern) {
  const Tensor a = filled_as(stream, F16, {batch, side, k}, NAN);
  const Tensor b = filled_as(stream, F16, {batch, k, side}, 1);
  const Tensor d = filled_as(stream, F16, {batch, side, side}, NAN);
  number(stream, a, pattern);
  check_product(stream, d, a, b, d.reshaped({batch, side * side}),
                [&](std::uint64_t i) { return static_cast<float>(k) * pattern(i); });
}

// Runs a test whose largest tensor is a little over 4 GiB.
void run_large(const Device& device, const std::function<void(const Stream&)>& test) {
  const DeviceInfo& info = device.info();
  if (info.kind == DeviceKind::Software) SKIP("a software device would take minutes");
  if (info.memory_size < 7 * gib) SKIP("it has less than 7 GiB of memory");
  const Stream stream = device.create_stream();
  try {
    static_cast<void>(stream.allocate(4 * gib + gib / 64));
  } catch (const Error& error) {
    if (info.max_allocation_size == 0 || info.max_allocation_size > 5 * gib) throw;
    SKIP("it refuses a buffer of over 4 GiB: " << error.what());
  }
  test(stream);
  device.trim();
}

DEVICE_TEST_CASE("2^24 + 1 rows", "[matmul][sizes][.large]") {
  run_large(device, [](const Stream& on) { check_long_side(on, (1 << 24) + 1, 128, 32, false); });
}

DEVICE_TEST_CASE("2^24 + 1 columns", "[matmul][sizes][.large]") {
  run_large(device, [](const Stream& on) { check_long_side(on, (1 << 24) + 1, 128, 32, true); });
}

DEVICE_TEST_CASE("an A or a B of over 4 GiB", "[matmul][sizes][.large]") {
  run_large(device, [](const Stream& stream) {
    for (const bool wide : {false, true}) check_long_side(stream, 1048577, 16, 2048, wide);
  });
}

DEVICE_TEST_CASE("a batch of over 2^31 elements", "[matmul][sizes][.large]") {
  run_large(device, [](const Stream& stream) {
    check_batch(stream, 8209, 512, 1, [](std::uint64_t i) { return residue(i % 100 + 1); });
  });
}

DEVICE_TEST_CASE("a matrix of over 2^31 elements", "[matmul][sizes][.large]") {
  run_large(device, [](const Stream& stream) {
    const Tensor d = filled_as(stream, BF16, {46341, 46341}, NAN);
    check_product(stream, d, filled_as(stream, BF16, {46341, 64}, 1),
                  filled_as(stream, BF16, {64, 46341}, 1), d, [](std::uint64_t) { return 64.0F; });
  });
}

DEVICE_TEST_CASE("a tensor whose size overflows is refused", "[matmul][sizes]") {
  const Stream stream = device.create_stream();
  constexpr std::uint64_t side = 1ULL << 32;
  CHECK_THROWS_AS(stream.allocate(F16, {side, side}), Error);
  CHECK_THROWS_AS(stream.allocate(F32, {side, side / 4}), Error);
  const Tensor column = filled_as(stream, F32, {1, 1}, 1).broadcast_to({side, 1});
  CHECK_THROWS_AS(matmul(stream, column, column.transposed()), Error);
  check_problem(device, {.m = 2, .n = 3, .k = 4});
}

DEVICE_TEST_CASE("batches around 65536", "[matmul][sizes]") {
  for (const std::uint64_t batch : {65535, 65536, 65537}) {
    CAPTURE(batch);
    check_batch(device.create_stream(), batch, 16, 8, residue);
  }
}

DEVICE_TEST_CASE("a fill and a copy of more cubes than one axis holds", "[matmul][sizes]") {
  const Stream stream = device.create_stream();
  const Shape shape{33'685'504 / 512, 512};
  const Tensor copy = filled_as(stream, F16, shape, NAN);
  stream.copy(copy, filled_as(stream, F16, shape, 1.5));
  check_pattern(stream, copy, [](std::uint64_t) { return 1.5F; });
}

DEVICE_TEST_CASE("NaN between the rows of a large operand is not read", "[matmul][strides]") {
  const Stream stream = device.create_stream();
  const Tensor a = filled_as(stream, F16, {2048, 1024}, 1).transposed();
  const Tensor b = filled_as(stream, F16, {2048, 1953}, 1, {.strides = {7920, 1}});
  const Tensor d = filled_as(stream, F16, {1024, 1953}, NAN);
  check_product(stream, d, a, b, d, [](std::uint64_t) { return 2048.0F; });
}

}  // namespace
}  // namespace cubedock::test
