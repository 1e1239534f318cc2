// Uploads, downloads, copies, conversions and fills, against the same operations on the host.
#include "delay.hpp"
#include "presets.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

namespace cubedock::test {
namespace {

using Bytes = std::vector<std::byte>;
using Catch::Matchers::ContainsSubstring;

Bytes random_bytes(std::uint64_t size, std::mt19937_64& random) {
  Bytes bytes(size + 8);
  for (std::uint64_t at = 0; at < size; at += 8) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[at], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

Bytes read_back(const Stream& stream, const Tensor& tensor) {
  Bytes bytes(tensor.element_count() * size_of(tensor.dtype()));
  stream.download_into(bytes, tensor);
  return bytes;
}

/// Writes dense data to where a view's elements lie in an image of its buffer.
void scatter(Bytes& image, const Tensor& view, const Bytes& dense) {
  const std::uint64_t size = size_of(view.dtype());
  for (std::uint64_t element = 0; element < dense.size() / size; ++element) {
    std::uint64_t at = view.layout().offset;
    for (std::uint64_t rest = element, axis = view.rank(); axis-- > 0; rest /= view.shape()[axis]) {
      at += rest % view.shape()[axis] * view.strides()[axis] * size;
    }
    std::memcpy(&image[at], &dense[element * size], size);
  }
}

DEVICE_TEST_CASE("any view is written, copied and read, and nothing beside it", "[transfer]") {
  const Stream stream = device.create_stream();
  std::mt19937_64 random{3};
  for (int round = 0; round < 60; ++round) {
    CAPTURE(round);
    Shape shape(random() % 5);
    for (auto& extent : shape) extent = 1 + random() % (shape.size() < 3 ? 150 : 9);
    const Tensor whole = stream.allocate(all_dtypes[round % all_dtypes.size()], shape);
    Bytes image = random_bytes(whole.buffer().size(), random);
    stream.upload_into(whole.buffer(), image);

    std::vector<std::size_t> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, random);
    Tensor view = whole.permuted(axes);
    for (const std::size_t axis : axes) {
      const std::uint64_t extent = view.shape()[axis];
      if (random() % 2 == 0)
        view = view.sliced(axis, random() % (1 + extent / 3), extent - extent / 5);
    }

    const Bytes dense = random_bytes(view.element_count() * size_of(view.dtype()), random);
    if (random() % 2 == 0) {
      stream.upload_into(view, dense);
    } else {
      const Tensor source = stream.allocate(view.dtype(), view.shape());
      stream.upload_into(source, dense);
      stream.copy(view, source);
    }
    scatter(image, view, dense);
    Bytes seen(image.size());
    stream.download_into(seen, whole.buffer());
    REQUIRE((seen == image));
    REQUIRE((read_back(stream, view) == dense));
  }
}

DEVICE_TEST_CASE("large transfers go in pieces", "[transfer]") {
  const Stream stream = device.create_stream();
  std::mt19937_64 random{4};
  for (const Shape& shape : {Shape{9'000'001}, Shape{3, 2'500'001}, Shape{2, 2999, 1501}}) {
    const Tensor tensor = stream.allocate(DType::F16, shape);
    const Bytes dense = random_bytes(2 * tensor.element_count(), random);
    stream.upload_into(tensor, dense);
    CHECK((read_back(stream, tensor) == dense));
  }
}

DEVICE_TEST_CASE("an upload neither overtakes a reader nor stages without need", "[transfer]") {
  const Device own = with_each_preset(device);
  const Stream stream = own.create_stream();
  const Delay delay{stream};
  const Tensor tensor = stream.upload<float>(std::array{1.0F}, {1});
  const Tensor before = filled(stream, {1}, 0);
  if (own.backend() == "cpu") {
    CHECK(holds_only(stream, tensor, 1));
    CHECK(own.memory_usage().staging.bytes_reserved == 0);
  }
  delay.queue();
  stream.copy(before, tensor);
  own.create_stream().upload_into(tensor, std::as_bytes(std::span<const float>{std::array{2.0F}}));
  CHECK(holds_only(stream, before, 1));
  CHECK(holds_only(stream, tensor, 2));
}

DEVICE_TEST_CASE("an asynchronous download has the values of its moment", "[transfer]") {
  const Stream stream = device.create_stream();
  std::mt19937_64 random{5};
  const Tensor tensor = stream.allocate(DType::F32, {1501, 2001}).transposed();
  const Bytes dense = random_bytes(4 * tensor.element_count(), random);
  stream.upload_into(tensor, dense);
  static_cast<void>(stream.download_async(tensor));
  const PendingDownload download = stream.download_async(tensor);
  device.create_stream().fill(tensor, 7);

  Bytes seen(dense.size());
  download.wait();
  CHECK(download.ready());
  download.get_into(seen);
  CHECK((seen == dense));
  CHECK(download.ready());
  CHECK_THROWS_WITH(download.get<double>(), ContainsSubstring("is f32, not f64"));
  CHECK(stream.download_async(tensor.sliced(0, 0, 1).sliced(1, 0, 2)).get<float>() ==
        std::vector<float>{7, 7});
  CHECK(stream.download_async(tensor.sliced(0, 0, 0)).get<float>().empty());
}

DEVICE_TEST_CASE("a copy crosses devices, with any strides and types", "[transfer]") {
  const Stream here = device.create_stream();
  const Stream there = Runtime{base_config("cpu")}.device().create_stream();
  constexpr std::uint64_t rows = 1201;
  std::vector<std::int32_t> values(rows * 1003);
  std::iota(values.begin(), values.end(), 0);
  const Tensor source = there.upload<std::int32_t>(values, {rows, 1003});

  const Delay delay{here};
  const Tensor flipped = here.allocate(DType::F32, {1003, rows});
  delay.queue();
  here.copy(flipped, source.transposed());
  there.fill(source, 0);
  there.copy(source, flipped.transposed());
  CHECK((there.download<std::int32_t>(source) == values));

  here.copy(flipped, filled(there, {1}, 4));
  CHECK(holds_only(here, flipped, 4));
  CHECK_THROWS_WITH(here.copy(source, flipped.transposed()),
                    ContainsSubstring("not on this stream's device"));
}

DEVICE_TEST_CASE("conversions round as the host's do", "[transfer]") {
  const Stream stream = device.create_stream();
  static constexpr auto values = std::to_array<double>(
      {0,   1,   -1,    0.3,  -2.5, 3.5,  1.00390625, 1.01171875, 17,   19,   -126.7,
       300, 470, 65519, -1e5, 3e9,  1e-3, NAN,        2049,       2051, 1e30, -INFINITY});
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      CAPTURE(to_string(from), to_string(to));
      if (std::max(from, to) > DType::I32) continue;  // See types_test.cpp.
      visit_dtype(from, [&]<class From>(From) {
        std::array<From, values.size()> given{};
        std::ranges::transform(values, given.begin(),
                               [](double x) { return element_cast<From>(x); });
        const Tensor converted = stream.allocate(to, {given.size()});
        stream.copy(converted, stream.upload<From>(given, {given.size()}));
        const Bytes seen = read_back(stream, converted);
        for (std::size_t i = 0; i < given.size(); ++i) {
          const auto [actual, expected] = visit_dtype(to, [&]<class To>(To element) {
            std::memcpy(&element, &seen[i * sizeof element], sizeof element);
            return std::pair<double, double>{element, element_cast<To>(given[i])};
          });
          if (actual != expected && !(std::isnan(actual) && std::isnan(expected))) {
            FAIL_CHECK(values[i] << " became " << actual << ", not " << expected);
          }
        }
      });
      SUCCEED();
    }
  }
}

DEVICE_TEST_CASE("fills and broadcast copies cover exactly their view", "[transfer]") {
  const Stream stream = device.create_stream();
  const Tensor matrix = filled(stream, {3, 3}, 0);
  stream.fill(matrix.sliced(1, 1, 2), 7);
  stream.copy(matrix.sliced(0, 1, 3).sliced(1, 2, 3), stream.upload<float>(std::array{5.0F}, {}));
  stream.copy(matrix.sliced(1, 0, 1), matrix.sliced(1, 2, 3));
  CHECK(stream.download<float>(matrix) == std::vector<float>{0, 7, 0, 5, 7, 5, 5, 7, 5});

  CHECK_THROWS_WITH(stream.copy(matrix, matrix.transposed()),
                    ContainsSubstring("overlaps the source"));
  CHECK_THROWS_WITH(stream.fill(matrix.broadcast_to({2, 3, 3}), 1),
                    ContainsSubstring("overlaps itself"));
  CHECK_THROWS_WITH(stream.upload_into(matrix, Bytes(35)), ContainsSubstring("has 36 bytes"));
  CHECK_THROWS_WITH(stream.upload_into(stream.allocate(8), Bytes(4), 5),
                    ContainsSubstring("do not fit"));
}

}  // namespace
}  // namespace cubedock::test
