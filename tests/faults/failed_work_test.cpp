// A kernel's failure reaches all who depend on its work, whoever came upon it first.
#include "uniform.hpp"

#include <cubedock/cubedock.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <future>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::test {
namespace {

using Catch::Matchers::ContainsSubstring;

void fail_on(const Stream& stream, const Tensor& output, const std::string& message,
             ErrorCode code = ErrorCode::Internal) {
  const auto fail = [=](const Cube&, float*) { throw Error{code, message}; };
  launch(stream, Kernel{stream.device(), "bad", fail}, {}, writes(output));
}

/// Has the runtime wait for the stream on its own behalf.
void come_upon_failure(const Stream& stream) {
  filled(stream, {1000}, 1);
  stream.device().trim();
}

TEST_CASE("work that has failed fails those who depend on it", "[faults]") {
  const Device device = Runtime{Config{}}.device("cpu");
  std::optional<Stream> stream = device.create_stream();
  const Stream other = device.create_stream();
  const Tensor earlier = filled(*stream, {1}, 5);
  const Tensor x = filled(*stream, {1}, 7);
  const Event before = stream->create_event();
  fail_on(*stream, x, "boom");
  const Event after = stream->create_event();
  if (GENERATE(false, true)) come_upon_failure(*stream);
  if (GENERATE(false, true)) stream.reset();

  const auto boom = ContainsSubstring("boom");
  CHECK_NOTHROW(before.wait());
  CHECK(holds_only(other, earlier, 5));
  SECTION("a download") { CHECK_THROWS_WITH(other.download<float>(x), boom); }
  SECTION("a later one") { CHECK_THROWS_WITH(other.download_async(x).get<float>(), boom); }
  SECTION("each new stream") {
    for (int i = 0; i < 20; ++i) CHECK_THROWS_WITH(device.create_stream().download<float>(x), boom);
  }
  SECTION("an event") {
    other.wait(after);
    CHECK_THROWS_WITH(other.synchronize(), boom);
  }
  SECTION("at second hand") {
    other.copy(earlier, x);
    come_upon_failure(other);
    CHECK_THROWS_WITH(device.create_stream().download<float>(earlier), boom);
  }
  SECTION("a wrapped buffer") {
    const Tensor alias{wrap_buffer(device, native_buffer(x)), x.layout()};
    CHECK_THROWS_WITH(other.download<float>(alias), boom);
  }
  SECTION("another device") {
    const Stream far = Runtime{Config{}}.device("cpu").create_stream();
    CHECK_THROWS_WITH(far.copy(filled(far, {1}, 0), x), boom);
  }
  CHECK_THROWS_WITH(device.synchronize(), boom);
  CHECK_NOTHROW(device.synchronize());
}

TEST_CASE("a stream that is held up inherits a failure that is told meanwhile", "[faults]") {
  const Device device = Runtime{Config{}}.device("cpu");
  const Stream stream = device.create_stream();
  const Stream other = device.create_stream();
  const Tensor x = filled(stream, {1}, 7);
  const Tensor y = filled(other, {1}, 0);
  std::promise<void> open;
  const auto gate = [opened = open.get_future().share()](const Cube&) { opened.wait(); };
  launch(other, Kernel{device, "gate", gate}, {});
  fail_on(stream, x, "boom");
  other.copy(y, x);
  CHECK_THROWS_WITH(stream.synchronize(), ContainsSubstring("boom"));
  open.set_value();
  CHECK_THROWS_WITH(other.download<float>(y), ContainsSubstring("boom"));
}

TEST_CASE("to be told of one failure does not hide a later one", "[faults]") {
  const Stream stream = Runtime{Config{}}.device("cpu").create_stream();
  const Tensor x = filled(stream, {1}, 7);
  fail_on(stream, x, "first");
  const Event between = stream.create_event();
  fail_on(stream, x, "second");
  come_upon_failure(stream);
  CHECK_THROWS_WITH(between.wait(), ContainsSubstring("first"));
  CHECK_THROWS_WITH(stream.download<float>(x), ContainsSubstring("second"));
}

TEST_CASE("a kernel's lack of memory is not taken for a download's", "[faults]") {
  const Stream stream = Runtime{Config{}}.device("cpu").create_stream();
  const Tensor x = filled(stream, {4096, 1024}, 7);
  fail_on(stream, x, "no room", ErrorCode::OutOfMemory);
  CHECK_THROWS_WITH(stream.download<float>(x.transposed()), ContainsSubstring("no room"));
}

}  // namespace
}  // namespace cubedock::test
