// Native handles, tried by handing a device's own handles to a second runtime or back to itself.
#include "delay.hpp"
#include "presets.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <optional>

namespace cubedock::test {
namespace {

using Catch::Matchers::ContainsSubstring;

void need_native_handles(const Device& device) {
  if (std::ranges::count(device.extensions(), "cubedock.native_handles") == 0) {
    SKIP(device.id() << " has no native handles");
  }
}

Tensor wrapped(const Device& device, const Tensor& tensor, std::function<void()> release = {}) {
  return {wrap_buffer(device, native_buffer(tensor), std::move(release)),
          {tensor.dtype(), tensor.shape(), tensor.strides()}};
}

/// Skips the test where the backend has no stream to give or to take.
Stream wrapped(const Stream& stream) {
  try {
    return wrap_stream(stream.device(), native_stream(stream));
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::Unsupported) throw;
    SKIP(refusal.what());
  }
  return stream;
}

DEVICE_TEST_CASE("wrapped memory is used in place, at any element offset", "[interop]") {
  need_native_handles(device);
  const Stream stream = device.create_stream();
  constexpr std::uint64_t side = 128;
  for (const std::uint64_t shift : {0, 1, 2, 4, 8}) {
    CAPTURE(shift);
    const auto shifted = [&](const Tensor& whole) {
      return wrapped(device, whole.sliced(0, shift, shift + side * side).reshaped({side, side}));
    };
    const Tensor a = stream.allocate(DType::F16, {side * side + 16});
    const Tensor d = filled(stream, {side * side + 16}, -1);
    stream.fill(a, NAN);
    stream.fill(shifted(a), 1);
    matmul_into(stream, shifted(d), shifted(a), shifted(a));

    std::vector<float> expected(d.element_count(), -1);
    std::fill_n(&expected[shift], side * side, float{side});
    CHECK((stream.download<float>(d) == expected));
  }
  CHECK(device.memory_usage().total.allocations == 0);
}

DEVICE_TEST_CASE("a guest stream works on a framework's stream, in its memory", "[interop]") {
  need_native_handles(device);
  const std::string api{native_device(device).api};
  const bool is_on_host = api == "host";
  const Stream theirs = device.create_stream();
  std::vector<Tensor> memory;
  const auto lend = [&](DType dtype, const Shape& shape) {
    const Tensor& lent = memory.emplace_back(theirs.allocate(dtype, shape));
    return guest_tensor(device, native_buffer(lent).pointer, {dtype, shape});
  };
  if (!is_on_host && api != "cuda" && api != "hip") {
    CHECK_THROWS_WITH(guest_stream(device, nullptr, lend), ContainsSubstring("guest streams"));
    return;
  }
  const Stream guest = guest_stream(device, is_on_host ? nullptr : native_stream(theirs), lend);

  const Tensor x = guest.allocate(DType::F32, {8, 4096});
  guest.fill(x, 1);
  const Tensor product = matmul(guest, x, x.transposed());
  CHECK(product.shape() == Shape{8, 8});
  if (is_on_host) guest.synchronize();
  theirs.synchronize();
  CHECK(holds_only(theirs, memory.at(1), 4096));
  CHECK(device.memory_usage().total.allocations == memory.size());
  if (is_on_host) return;
  CHECK_THROWS_WITH(guest.fill(memory[0], 1), ContainsSubstring("only guest tensors"));
  CHECK_THROWS_WITH(guest.create_event(), ContainsSubstring("on a guest stream"));
}

DEVICE_TEST_CASE("a copy between two runtimes may not overlap", "[interop]") {
  need_native_handles(device);
  const Stream stream = device.create_stream();
  const Tensor owned = stream.upload<float>(std::array{1.0F, 2.0F, 3.0F, 4.0F}, {2, 2});
  if (native_buffer(owned).object != 0) SKIP("its memory belongs to one runtime");
  stream.synchronize();
  const Stream other = Runtime{base_config(device.backend())}.device(device.id()).create_stream();
  const Tensor same = wrapped(other.device(), owned);

  CHECK_THROWS_WITH(other.copy(same, owned.transposed()), ContainsSubstring("overlaps the source"));
  other.copy(same.sliced(0, 0, 1), owned.sliced(0, 1, 2));
  CHECK(other.download<float>(same) == std::vector<float>{3, 4, 3, 4});
}

DEVICE_TEST_CASE("wrapped memory is released once, after its last use", "[interop][streams]") {
  need_native_handles(device);
  const Stream stream = device.create_stream();
  const Delay delay{stream};
  const Tensor owned = filled(stream, {1000}, 1);
  const Tensor copy = filled(stream, {1000}, 0);
  int releases = 0;
  std::optional<Event> done;
  Tensor loan = wrapped(device, owned, [&] { releases += done->reached() ? 1 : 100; });

  delay.queue();
  stream.copy(copy, loan);
  done = stream.create_event();
  loan = {};
  stream.upload_into(owned, std::as_bytes(std::span<const float>{std::vector<float>(1000, 2)}));
  device.synchronize();
  CHECK(releases == 1);
  CHECK(holds_only(stream, copy, 1));

  static_cast<void>(wrap_buffer(device, {}, [&] { ++releases; }));
  CHECK_THROWS_WITH(wrap_buffer(device, {.size = 4}, [&] { ++releases; }),
                    ContainsSubstring("give a pointer"));
  CHECK(releases == 2);
}

DEVICE_TEST_CASE("overlap is seen through wrapped buffers", "[interop]") {
  need_native_handles(device);
  const Stream stream = device.create_stream();
  const Tensor both = filled(stream, {2, 8, 8}, 1);
  const Tensor a = both.sliced(0, 0, 1);
  const Tensor d = both.sliced(0, 1, 2);
  CHECK_THROWS_WITH(matmul_into(stream, wrapped(device, a), a, d),
                    ContainsSubstring("A overlaps D"));
  matmul_into(stream, wrapped(device, d), wrapped(device, a), a,
              {.beta = 1, .c = wrapped(device, d)});
  CHECK(holds_only(stream, d, 9));
}

DEVICE_TEST_CASE("buffers over the same bytes are ordered between streams", "[interop][streams]") {
  need_native_handles(device);
  const Stream slow = device.create_stream();
  const Stream other = device.create_stream();
  const Delay delay{slow};
  const Tensor owned = filled(slow, {1000}, 1);
  const Tensor seen = filled(slow, {600}, 0);
  // Each call gives a buffer that is gone before the next is made.
  const auto lower = [&] { return wrapped(device, owned.sliced(0, 0, 600)); };
  const auto upper = [&] { return wrapped(device, owned.sliced(0, 400, 1000)); };
  device.synchronize();
  delay.queue();

  SECTION("a read follows the owner's write") {
    slow.fill(owned, 2);
    CHECK(holds_only(other, upper(), 2));
  }
  SECTION("the owner's read follows a write") {
    slow.fill(upper(), 2);
    CHECK(holds_only(other, owned.sliced(0, 400, 1000), 2));
  }
  SECTION("a read follows a write, however many others came between") {
    slow.fill(lower(), 2);
    for (std::uint64_t at = 600; at < 1000; at += 2) wrapped(device, owned.sliced(0, at, at + 1));
    CHECK(holds_only(other, upper().sliced(0, 0, 200), 2));
  }
  SECTION("a write follows a read") {
    slow.copy(seen, lower());
    other.fill(upper(), 2);
    CHECK(holds_only(other, seen, 1));
  }
  SECTION("an upload follows a write") {
    slow.fill(lower(), 2);
    other.upload_into(upper(), std::as_bytes(std::span<const float>{std::vector<float>(600, 3)}));
    CHECK(holds_only(slow, owned.sliced(0, 400, 1000), 3));
  }
}

DEVICE_TEST_CASE("a pool's memory is not reused under the work of a buffer that wrapped it",
                 "[interop][streams]") {
  need_native_handles(device);
  const Stream slow = device.create_stream();
  const Stream other = device.create_stream();
  const Delay delay{slow};
  const Tensor seen = filled(slow, {1000}, 0);
  Tensor owned = filled(other, {1000}, 1);
  delay.queue();
  slow.copy(seen, wrapped(device, owned));
  owned = {};
  CHECK(holds_only(other, filled(other, {1000}, 2), 2));
  CHECK(holds_only(slow, seen, 1));
}

DEVICE_TEST_CASE("a host that runs ahead keeps few large loans", "[interop][streams]") {
  need_native_handles(device);
  const Stream stream = device.create_stream();
  const Delay delay{stream};
  const Tensor owned = stream.allocate(DType::F32, {4 * mib});
  delay.queue();
  int loans = 0;
  int most = 0;
  for (int call = 0; call < 100; ++call) {
    stream.fill(wrapped(device, owned, [&] { --loans; }).sliced(0, 0, 1), call);
    most = std::max(most, ++loans);
  }
  device.synchronize();
  CHECK(most <= 33);
  CHECK(loans == 0);
}

DEVICE_TEST_CASE("native work on the host waits for the buffers that it names",
                 "[interop][streams]") {
  need_native_handles(device);
  if (native_device(device).api != "host") SKIP(device.id() << " is not the host");
  const Stream writer = device.create_stream();
  const Delay delay{writer};
  const Tensor tensor = filled(writer, {4}, 1);
  delay.queue();
  writer.fill(tensor, 2);
  run_native(device.create_stream(), {writes(tensor)},
             [&](void*) { static_cast<float*>(native_buffer(tensor).pointer)[1] += 5; });
  CHECK(writer.download<float>(tensor) == std::vector<float>{2, 7, 2, 2});
}

DEVICE_TEST_CASE("work on a native stream is ordered like a command", "[interop][streams]") {
  need_native_handles(device);
  const Stream stream = device.create_stream();
  const Stream other = device.create_stream();
  // To `stream`, what goes through this one is foreign work, and so is the wrapped memory.
  const Stream foreign = wrapped(stream);
  const Delay slow_foreign{foreign};
  const Delay slow_other{other};
  const Tensor tensor = filled(other, {1000}, 1);
  const Tensor seen = filled(other, {1000}, 0);
  const Tensor alias = wrapped(device, tensor);
  device.synchronize();

  slow_other.queue();
  other.copy(seen, tensor);
  run_native(stream, {writes(tensor)}, [&](void*) {
    foreign.fill(alias, 2);
    static_cast<void>(stream.create_event());
    slow_foreign.queue();
    foreign.fill(alias, 3);
  });
  CHECK(holds_only(other, tensor, 3));
  CHECK(holds_only(other, seen, 1));

  stream.synchronize();
  slow_foreign.queue();
  const Event end = foreign.create_event();
  stream.synchronize();
  CHECK(end.reached());
}

DEVICE_TEST_CASE("a stream can be wrapped anew for each call", "[interop][streams]") {
  need_native_handles(device);
  const std::array owners{device.create_stream(), device.create_stream()};
  const Tensor one = filled(owners[0], {1, 1}, 1);
  const Tensor sum = filled(owners[0], {1, 1}, 0);
  for (int call = 0; call < 500; ++call) {
    matmul_into(wrapped(owners.at(call % 3 % 2)), sum, one, one, {.c = sum});
  }
  CHECK(holds_only(owners[1], sum, 500));
}

}  // namespace
}  // namespace cubedock::test
