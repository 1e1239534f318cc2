#include "rig.hpp"

#include <fmt/format.h>

namespace cubedock::test {
namespace {

using AnyTensor = const lang::Tensor<>&;

/// The kernel, of one f32 tensor, is refused with these words and the caller's line.
void check_fault(const Device& device, const std::string& words, void (*function)(AnyTensor),
                 lang::Where where = lang::Where::current()) {
  const Rig rig{device};
  check_refusal([&] {
    lang::Kernel{"wrong", function}(rig.stream, {.cube_size = {64}}, rig.blank<float>({4}));
  }, fmt::format("errors_test.cpp:{}: {}", where.line(), words));
}

// clang-format off
DEVICE_TEST_CASE("a wrong kernel's error names its line", "[lang]") {
  using namespace lang;
  const auto& on = device;
  check_fault(on, "+ cannot combine f32 and i64", [](AnyTensor x) { x(0) = x(1) + unit_pos(); });
  check_fault(on, "i64 does not become f32 without", [](AnyTensor x) { x(0) = unit_pos(); });
  check_fault(on, "0.5 is no i64", [](AnyTensor x) { x(unit_pos() * 0.5) = 1; });
  check_fault(on, "300 is no u8", [](AnyTensor) { Variable<std::uint8_t>{300}; });
  check_fault(on, "100000 is no f16", [](AnyTensor) { Variable<Float16>{100000}; });
  check_fault(on, "1e-08 is no f16", [](AnyTensor) { Variable<Float16>{1e-8}; });
  check_fault(on, "an index needs an integer, not f32", [](AnyTensor x) { x(x(0)) = 1; });
  check_fault(on, "a condition needs a bool, not f32", [](AnyTensor x) { when(x(0), [] {}); });
  check_fault(on, "a tensor of rank 1 takes", [](AnyTensor x) { x(0, 0) = 1; });
  check_fault(on, "a tensor of rank 1 has no axis 1", [](AnyTensor x) { x(x.shape(1)) = 1; });
  check_fault(on, "vectors of 2 and 3", [](AnyTensor x) { x.vector(2, 0) + x.vector(3, 0); });
  check_fault(on, "break is not inside a loop", [](AnyTensor) { break_loop(); });
  check_fault(on, "a range's step cannot be 0", [](AnyTensor) { for_range(0, 1, 0, {}); });
  check_fault(on, "this brings the cube's", [](AnyTensor) { shared<float>({1 << 28})(0) = 1; });
  check_fault(on, "this brings a unit's local", [](AnyTensor) { local<float>({5000})(0) = 1; });
  check_fault(on, "an array's extent must be", [](AnyTensor x) { local<int>({x.size()})(0) = 1; });
  check_fault(on, "atomic_or needs an integer", [](AnyTensor x) { atomic_or(x(0), 1); });
  check_fault(on, "print has places for 2", [](AnyTensor x) { print("{} {}", x(0)); });
  check_fault(on, "a Value cannot change", [](AnyTensor x) { Index n = 0; loop([&] { x(n) = 1, n += 1; }); });
  check_fault(on, "this was made under", [](AnyTensor x) { std::vector<Index> made; loop([&] { made.push_back(x.size()); }); x(made[0]) = 1; });
}
// clang-format on

DEVICE_TEST_CASE("a wrong launch is refused, and the next one works", "[lang]") {
  const Rig rig{device};
  const lang::Kernel set{"set", [](const lang::Tensor<std::uint8_t>& x,
                                   const lang::Value<std::uint8_t>& value) { x(0) = value; }};
  const Tensor x = rig.blank<std::uint8_t>({1});
  const auto refused = [&](const std::string& words, const lang::LaunchOptions& options,
                           const auto&... arguments) {
    check_refusal([&] { set(rig.stream, options, arguments...); }, words);
  };
  refused("cannot launch set: it takes 2 arguments, not 1", {}, x);
  refused("argument 1 is a number, and the kernel takes a tensor", {}, 1, 1);
  refused("argument 2 is a tensor, and the kernel takes a number", {}, x, x);
  refused("argument 1 is a tensor of f32, and the kernel takes u8", {}, rig.blank<float>({1}), 1);
  refused("argument 2 is 256, which is no u8", {}, x, 256);
  refused("argument 2 is 1.5, which is no u8", {}, x, 1.5);
  refused("argument 1 of set", {}, Tensor{}, 1);
  refused("a cube has 0 units", {.cube_size = {0}}, x, 1);
  refused("a cube has 1048576 units", {.cube_size = {1024, 1024}}, x, 1);
  refused("-1 x 1 x 1 cubes", {.cube_count = {-1}}, x, 1);
  refused("is not on this stream's device", {},
          Rig{Runtime{base_config(device.backend())}.device(device.id())}.blank<std::uint8_t>({1}),
          1);
  set(rig.stream, {}, x, 255);
  CHECK(rig.get<std::uint8_t>(x) == std::vector<std::uint8_t>{255});
  check_refusal([] { return lang::unit_pos(); }, "only inside a kernel");
}

}  // namespace
}  // namespace cubedock::test
