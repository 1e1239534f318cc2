// The C++ side of quantised tensors. tests/python/operations draws their shapes and formats.
#include "support/devices.hpp"

#include <algorithm>
#include <vector>

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("weights in a caller's buffer are multiplied", "[operations][quantized]") {
  const Stream stream = device.create_stream();
  const Shape shape{2, 32, 64};
  std::vector<float> values(std::size_t{2} * 32 * 64, 127);
  std::fill_n(values.begin(), 32 * 64, -127.0F);
  const Tensor x = full(stream, {3, 64}, 0.5, DType::F32);

  for (const Packing packing : {Packing::Plain, Packing::Repacked}) {
    const std::uint64_t size = QuantizedTensor::size_for(device, BlockFormat::Q8_0, shape, packing);
    const QuantizedTensor w{device, stream.allocate(16 + size), 16, BlockFormat::Q8_0, shape,
                            packing};
    quantize_into(stream, w, stream.upload<float>(values, shape));

    std::vector<std::byte> blocks(w.plain_size());
    w.download_blocks(stream, blocks);
    const auto again = QuantizedTensor::from_blocks(stream, blocks, BlockFormat::Q8_0, shape);
    CHECK(stream.download<float>(dequantize(stream, again)) == values);

    const Tensor product = matmul(stream, x, w.sliced(0, 1, 2).transposed(), {.alpha = 2});
    CHECK(stream.download<float>(product) == std::vector<float>(96, 127 * 64));

    const Tensor experts = stream.upload<std::int32_t>(std::vector{0, 2, 1}, {3, 1});
    const Tensor routed = grouped_matmul(stream, x, w, experts).sliced(2, 0, 1);
    CHECK(stream.download<float>(routed) == std::vector<float>{-127 * 32, 0, 127 * 32});
  }
}

DEVICE_TEST_CASE("matrices of one buffer are multiplied as one", "[operations][quantized]") {
  const Stream stream = device.create_stream();
  const Shape shape{32, 64};
  const auto size = QuantizedTensor::size_for(device, BlockFormat::Q8_0, shape, Packing::Repacked);
  const Buffer buffer = stream.allocate(3 * size);
  std::vector<QuantizedTensor> w;
  for (const double value : {127, 254, 508}) {
    w.emplace_back(device, buffer, w.size() * size, BlockFormat::Q8_0, shape, Packing::Repacked);
    quantize_into(stream, w.back(), full(stream, shape, value));
  }
  const auto check_product = [&](const std::optional<QuantizedTensor>& both, float second) {
    REQUIRE(both);
    std::vector<float> expected(32, 127 * 64);
    expected.resize(64, second * 64);
    CHECK(stream.download<float>(matmul(stream, ones(stream, {1, 64}), both->transposed())) ==
          expected);
  };
  check_product(w[0].concatenated_with(w[1]), 254);
  check_product(w[0].stacked_with(w[2]), 508);

  CHECK(!w[0].concatenated_with(w[2]));
  CHECK(!w[2].stacked_with(w[0]));
  CHECK(!w[0].stacked_with({device, buffer, size, BlockFormat::Q4_0, shape, Packing::Repacked}));
  CHECK(!w[0].stacked_with(quantize(stream, ones(stream, shape), BlockFormat::Q8_0)));
}

DEVICE_TEST_CASE("the type of the options chooses the family of two plain tensors' product",
                 "[operations][quantized]") {
  const Stream stream = device.create_stream();
  const Tensor x = full(stream, {1, 5}, 3.0, DType::F32), w = full(stream, {5, 1}, 2.0, DType::F16);
  CHECK(stream.download<float>(matmul(stream, x, w, QuantizedMatmulOptions{})).at(0) == 30);
  CHECK_THROWS_AS(matmul(stream, x, w, {.alpha = 2}), Error);
}

}  // namespace
}  // namespace cubedock::test
