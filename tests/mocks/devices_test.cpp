// Starting a backend, numbering its cards, and leaving the thread as it was found.
#include "support.hpp"

#include <utility>

namespace cubedock::test {
namespace {

TEST_CASE("work on one card leaves the thread on the caller's", "[cuda][hip]") {
  const int callers = is_cuda() ? GENERATE(-1, 0) : 0;
  driver().current_device() = callers;
  {
    const Cards cards;
    const Device device = cards[1];
    const Stream stream = device.create_stream();
    const Tensor a = filled(stream, {8, 8}, 1), d = filled(stream, {8, 8}, 0);
    stream.replay(device.record([&](const Stream& into) { matmul_into(into, d, a, a); }));
    CHECK(holds_only(stream, d, 8));
    CHECK(driver().current_device() == callers);
    for (const mock::Launch& launch : driver().take_launches()) CHECK(launch.device == 1);
  }
  CHECK(driver().current_device() == callers);
}

TEST_CASE("a card that the build has no code for keeps its number", "[cuda][hip]") {
  const std::string old = is_cuda() ? "sm_70" : "gfx803";
  const Cards cards{{.targets = {old, is_cuda() ? "sm_80" : "gfx1100"}}};
  CHECK(cards.runtime().devices(backend()).size() == 2);
  check_refusal([&] { return cards[0]; }, "the card is " + old, ErrorCode::Unavailable);
  CHECK(native_device(cards[1]).ordinal == 1);
  CHECK(cards.runtime().device().id() == backend() + ":1");
  CHECK(cards.runtime().device(backend()).id() == backend() + ":1");
}

TEST_CASE("an old driver is told which release is needed", "[cuda]") {
  const Cards cards{{.version = 12060}};
  check_refusal([&] { return cards[0]; },
                "supports CUDA 12.6, and the plugin needs CUDA 13.0 (driver 580 or later)",
                ErrorCode::Unavailable);
}

TEST_CASE("an error that was handled is not left for the next library", "[hip]") {
  const Cards cards{{.version = GENERATE(60'342'134, 70'051'831), .memory_size = 64 << 20}};
  const Device device = cards[0];
  const Stream stream = device.create_stream();
  driver().last_error() = 0;

  SECTION("a pointer that the runtime does not know") {
    int on_host = 0;
    check_refusal([&] { return wrap_buffer(device, {&on_host, 4}); }, "device memory");
  }
  SECTION("a full card") {
    void* theirs = driver().allocate(0, 60 << 20);
    check_refusal([&] { return stream.allocate(32 << 20); }, "", ErrorCode::OutOfMemory);
    driver().free(theirs);
  }
  SECTION("work that has not finished") {
    driver().hold(true);
    const Tensor pending = filled(stream, {4}, 1);
    CHECK_FALSE(stream.create_event().reached());
    CHECK(driver().last_error() == 0);
  }
  CHECK(driver().last_error() == 0);
}

TEST_CASE("another library's error is left for it to find", "[hip]") {
  const Cards cards{{.version = 70'051'831}};
  const Stream stream = cards[0].create_stream();
  constexpr int theirs = 98;
  driver().last_error() = theirs;
  driver().hold(true);
  const Tensor pending = filled(stream, {4}, 1);
  CHECK_FALSE(stream.create_event().reached());
  CHECK(std::exchange(driver().last_error(), 0) == theirs);
}

}  // namespace
}  // namespace cubedock::test
