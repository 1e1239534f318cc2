// The C++ side of creation and of typed transfers. Python's tests draw the many cases.
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <vector>

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("typed transfers convert", "[operations][creation]") {
  using Catch::Matchers::ContainsSubstring;
  const Stream stream = device.create_stream();
  const std::vector<float> values{3.14159F, -1, 300, 0};
  const Tensor x = stream.upload<float>(values, {2, 2}, DType::BF16);
  CHECK(x.dtype() == DType::BF16);
  CHECK(stream.download_as<float>(x) == std::vector<float>{3.140625, -1, 300, 0});
  CHECK(stream.download_as<std::uint8_t>(x.transposed()) ==
        std::vector<std::uint8_t>{3, 255, 0, 0});
  CHECK(stream.download_as<bool>(x) == std::vector{true, true, true, false});

  std::vector<int> numbers{1, 2, 3, 4};
  stream.upload_into<int>(x.transposed(), numbers);
  stream.download_into<int>(numbers, x);
  CHECK(numbers == std::vector{1, 3, 2, 4});
  CHECK(stream.download_as<float>(stream.upload<float>(values, {4}, {})) == values);

  CHECK_THROWS_WITH(stream.upload<float>(values, {5}, DType::F16),
                    ContainsSubstring("shape [5], but the host has 4 values"));
  CHECK_THROWS_WITH(stream.download_into<int>(numbers, x.sliced(0, 0, 1)),
                    ContainsSubstring("shape [1, 2], but the host has 4 values"));
  CHECK_THROWS_WITH(stream.download<float>(x), ContainsSubstring("is bf16, not f32"));
}

DEVICE_TEST_CASE("ranges are made and joined", "[operations][creation]") {
  using Catch::Matchers::ContainsSubstring;
  const Stream stream = device.create_stream();
  const Tensor whole = arange(stream, 0, std::uint64_t{3}), halves = arange(stream, 1, -0.5, -0.5);
  CHECK(stream.download<std::int64_t>(whole) == std::vector<std::int64_t>{0, 1, 2});
  CHECK(stream.download<float>(concat(stream, {whole, halves})) ==
        std::vector<float>{0, 1, 2, 1, 0.5, 0});

  const Tensor pairs = stack(stream, {astype(stream, whole, DType::F16), halves}, {.axis = -1});
  CHECK(stream.download<float>(pairs) == std::vector<float>{0, 1, 1, 0.5, 2, 0});
  concat_into(stream, pairs, {pairs.sliced(0, 1, 3), pairs.sliced(0, 0, 1)});
  CHECK(stream.download<float>(pairs) == std::vector<float>{1, 0.5, 2, 0, 0, 1});

  CHECK_THROWS_WITH(arange(stream, 0, whole), ContainsSubstring("numbers, not tensors"));
  CHECK_THROWS_WITH(concat(stream, {whole, Tensor{}}), ContainsSubstring("a tensor to join"));
}

}  // namespace
}  // namespace cubedock::test
