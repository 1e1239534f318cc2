#include "runtime/support.hpp"

#include <algorithm>
#include <fstream>
#include <functional>
#include <numeric>
#include <sstream>

namespace cubedock::test {
namespace {

using Values = std::vector<std::int32_t>;

struct Counting {
  Counting() {
    Values values(24);
    std::iota(values.begin(), values.end(), 0);
    tensor = stream.upload<std::int32_t>(values, {24}).reshaped({2, 3, 4});
  }

  [[nodiscard]] Values of(const Tensor& view) const { return stream.download<std::int32_t>(view); }

  Stream stream = Runtime{Config{}}.device("cpu").create_stream();
  Tensor tensor;
};

TEST_CASE_METHOD(Counting, "views pick the elements that NumPy's would", "[tensor]") {
  const Tensor corner = tensor.sliced(1, 1, 3).sliced(2, 2, 4);
  CHECK(of(corner) == Values{6, 7, 10, 11, 18, 19, 22, 23});
  CHECK(of(corner.transposed()) == Values{6, 10, 7, 11, 18, 22, 19, 23});
  CHECK(of(corner.permuted({2, 0, 1})) == Values{6, 10, 18, 22, 7, 11, 19, 23});
  CHECK(of(corner.sliced(0, 0, 1).sliced(2, 0, 1).broadcast_to({1, 1, 2, 2})) ==
        Values{6, 6, 10, 10});
  CHECK(of(tensor.sliced(0, 2, 2)).empty());
  CHECK(tensor.is_contiguous());
  CHECK_FALSE(corner.is_contiguous());

  const Tensor half = tensor.sliced(2, 0, 2);
  CHECK(half.reshaped({6, 1, 2}).strides()[0] == 4);
  CHECK(of(half.reshaped({3, 2, 2})) == of(half));
  CHECK_THROWS_WITH(half.reshaped({12}), ContainsSubstring("copy it to a contiguous tensor"));
}

TEST_CASE_METHOD(Counting, "a bad view is refused", "[tensor]") {
  CHECK_THROWS_WITH(tensor.sliced(1, 2, 4), ContainsSubstring("cannot slice 2 to 4 along axis 1"));
  CHECK_THROWS_WITH(tensor.permuted({0, 1, 1}), ContainsSubstring("not an order"));
  CHECK_THROWS_WITH(tensor.reshaped({5, 5}), ContainsSubstring("element counts differ"));
  CHECK_THROWS_WITH(tensor.broadcast_to({3, 4}), ContainsSubstring("does not broadcast"));
  CHECK_THROWS_WITH(Tensor(tensor.buffer(), {DType::I32, {24}, {}, 4}),
                    ContainsSubstring("buffer has 96"));
  CHECK_THROWS_WITH(Tensor(tensor.buffer(), {DType::I32, {2}, {}, 2}), ContainsSubstring("byte 2"));
  CHECK_THROWS_WITH(Tensor(tensor.buffer(), {DType::I32, {3}, {1ULL << 63}}),
                    ContainsSubstring("too large"));
  CHECK_THROWS_WITH(stream.allocate(DType::I8, Shape(9, 1)), ContainsSubstring("at most 8 axes"));
  CHECK_THROWS_WITH(stream.download<float>(tensor), ContainsSubstring("is i32, not f32"));
  CHECK_THROWS_WITH(Tensor{}.shape(), ContainsSubstring("holds no tensor"));
}

TEST_CASE_METHOD(Counting, "a tensor of another device is refused", "[tensor]") {
  CHECK_THROWS_WITH(
      Counting{}.of(tensor),
      ContainsSubstring("not on this stream's device, cpu:0, but on another runtime's cpu:0"));
}

TEST_CASE("memory.trace records every allocation", "[trace]") {
  const TemporaryFolder folder;
  const auto stream_tracing_to = [](const fs::path& file) {
    return Runtime{Config{.memory = {.trace = file}}}.device("cpu").create_stream();
  };
  {
    const Stream stream = stream_tracing_to(folder / "trace.csv");
    const Buffer outer = stream.allocate(100);
    static_cast<void>(stream.allocate(7));
  }
  std::ostringstream text;
  text << std::ifstream{folder / "trace.csv"}.rdbuf();
  CHECK(text.str() == "id,lower,upper,size\n1,1,2,7\n0,0,3,100\n");
  CHECK_THROWS_WITH(stream_tracing_to(folder / "missing" / "trace.csv").allocate(1),
                    ContainsSubstring("memory.trace: cannot create"));
}

TEST_CASE_METHOD(Counting, "a handle that was moved from is refused", "[handles]") {
  const auto check = [](auto handle, const auto&... uses) {
    const auto check_use = [&](const auto& use) {
      CHECK_THROWS_WITH(std::invoke(use, handle), ContainsSubstring("was moved from"));
    };
    const auto taken = std::move(handle);
    (check_use(uses), ...);
  };
  const Device device = stream.device();
  check(Runtime{Config{}}, &Runtime::config, &Runtime::plugins);
  check(device, &Device::id, &Device::create_stream, native_device);
  check(
      stream, &Stream::synchronize, [&](const Stream& own) { return own.allocate(1); },
      [&](const Stream& own) { matmul_into(own, tensor, tensor, tensor); });
  check(stream.create_event(), &Event::wait, [&](const Event& event) { stream.wait(event); });
  check(stream.create_timestamp(),
        [&](const Timestamp& start) { return stream.create_timestamp().seconds_since(start); });
  check(stream.download_async(tensor), &PendingDownload::ready, &PendingDownload::get<int>);
  check(device.record([](const Stream&) {}), [&](const Graph& graph) { stream.replay(graph); });
  check(Kernel{device, "none", [](const Cube&) {}}, &Kernel::name,
        [&](const Kernel& kernel) { launch(stream, kernel, {}); });
}

TEST_CASE_METHOD(Counting, "host data may be the tensor's own memory", "[transfer]") {
  constexpr std::int32_t side = 1500;  // Several pieces.
  Values values(std::size_t{side} * side);
  std::iota(values.begin(), values.end(), 0);
  const Values counted = values;
  Values transposed;
  for (const std::int32_t i : counted) transposed.push_back(i % side * side + i / side);

  const auto bytes = std::as_writable_bytes(std::span{values});
  const Buffer buffer = wrap_buffer(stream.device(), {bytes.data(), bytes.size()});
  const Tensor square{buffer, {DType::I32, {side, side}}};
  stream.upload_into(square.transposed(), bytes);
  stream.synchronize();
  CHECK((values == transposed));
  stream.download_into(bytes, square.transposed());
  CHECK((values == counted));
  stream.upload_into(buffer, bytes.first(bytes.size() - 4), 4);
  stream.synchronize();
  CHECK(std::equal(values.begin() + 1, values.end(), counted.begin()));
}

}  // namespace
}  // namespace cubedock::test
