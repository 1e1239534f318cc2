// The cases that the processor's target treats in ways of its own.
#include "rig.hpp"

#include <cubedock/interop.hpp>
#include <cubedock/normalize.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <random>

#ifdef __x86_64__
#include <xmmintrin.h>

namespace cubedock::test {
namespace {

using Given = const lang::Tensor<>&;

const Device& only_cpu(const Device& device) {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  return device;
}

Device cpu_with(const std::string& option, const std::string& value) {
  Config config = base_config("cpu");
  config.backends[0].options[option] = value;
  return Runtime{config}.device("cpu");
}

/// Elements that end, or start, where any access faults.
template <class T>
Tensor at_a_cliff(const Device& device, std::uint64_t count, bool at_end) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t size = count * sizeof(T), room = (size / page + 1) * page;
  void* mapped = mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mapped != MAP_FAILED);
  std::byte* first = static_cast<std::byte*>(mapped) + page;
  REQUIRE(mprotect(first, room, PROT_READ | PROT_WRITE) == 0);
  auto* elements = reinterpret_cast<T*>(at_end ? first + room - size : first);
  std::ranges::copy(counting<T>(count), elements);
  const NativeBuffer memory{.pointer = elements, .size = size};
  return {wrap_buffer(device, memory, [=] { munmap(mapped, room + 2 * page); }),
          {dtype_of<T>, {count}}};
}

template <class T>
void check_steps(const Rig& rig) {
  const lang::Kernel exchange{"exchange", [](Given y, Given x, const lang::Index& first, int step) {
    const auto at = first + lang::unit_pos() * step;
    y(lang::unit_pos()) = x(at);
    x(at) = 0;
  }};
  for (const int step : {-3, -1, 1, 2, 3, 4, 8, 9}) {
    // Two or four whole planes, that reach from end to end, or a little past one.
    const std::int64_t count = 31 * std::abs(step) + 1;
    for (const int shift : {-5, 0, 5}) {
      for (const bool at_end : {false, true}) {
        CAPTURE(to_string(dtype_of<T>), step, shift, at_end);
        const Tensor x = at_a_cliff<T>(rig.stream.device(), count, at_end), y = rig.blank<T>({32});
        const std::int64_t first = (step < 0 ? count - 1 : 0) + shift;
        exchange(rig.stream, {.cube_size = {32}}, y, x, first, step);
        std::vector<T> left = counting<T>(count), taken(32);
        for (std::int64_t unit = 0, at = first; unit < 32; ++unit, at += step) {
          if (at >= 0 && at < count) std::swap(left[at], taken[unit]);
        }
        CHECK(std::ranges::equal(std::as_bytes(std::span<const T>{rig.get<T>(x)}),
                                 std::as_bytes(std::span{left})));
        CHECK(std::ranges::equal(std::as_bytes(std::span<const T>{rig.get<T>(y)}),
                                 std::as_bytes(std::span{taken})));
      }
    }
  }
}

DEVICE_TEST_CASE("cpu: evenly spaced accesses stay inside their tensor", "[lang][cpu]") {
  const Rig rig{only_cpu(device)};
  check_steps<std::uint8_t>(rig);
  check_steps<Float16>(rig);
  check_steps<float>(rig);
  check_steps<std::int64_t>(rig);
}

template <class T>
void check_neighbours(const Rig& rig) {
  constexpr T least = std::numeric_limits<T>::min(), most = std::numeric_limits<T>::max();
  const lang::Kernel compare{"compare", [](Given out, Given pairs) {
    const auto cube = lang::cube_pos(), unit = lang::unit_pos();
    const lang::Value<> own = pairs(cube, 0) + lang::cast<T>(unit);
    lang::when(own < pairs(cube, 1), [&] { out(cube, unit) += 1; });
    lang::when(own > pairs(cube, 1), [&] { out(cube, unit) += 2; });
  }};
  std::vector<T> pairs;
  Longs right;
  const std::array<T, 10> edges{least, least + 6, least + 7, least + 14, least + 15,
                                40,    most - 15, most - 7,  most - 6,   most};
  for (const T first : edges) {
    for (const T bound : edges) {
      pairs.insert(pairs.end(), {first, bound});
      for (std::uint64_t unit = 0; unit < 32; ++unit) {
        const auto own = static_cast<T>(static_cast<std::uint64_t>(first) + unit);
        right.push_back(own < bound ? 1 : own > bound ? 2 : 0);
      }
    }
  }
  const Tensor out = rig.blank<std::int64_t>({100, 32});
  compare(rig.stream, {100, {32}}, out, rig.put(pairs, {100, 2}));
  CHECK(rig.get<std::int64_t>(out) == right);
}

DEVICE_TEST_CASE("cpu: neighbouring integers compare rightly where they wrap", "[lang][cpu]") {
  const Rig rig{only_cpu(device)};
  check_neighbours<std::int32_t>(rig);
  check_neighbours<std::uint32_t>(rig);
  check_neighbours<std::int64_t>(rig);
}

template <class T>
void check_quotients(const Rig& rig) {
  std::mt19937_64 random{1};
  std::vector<T> values{0, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  while (values.size() < 256) values.push_back(static_cast<T>(random()) >> random() % 32);
  const lang::Kernel divide{"divide", [](Given y, Given x, std::int64_t by) {
    y(lang::absolute_pos()) = x(lang::absolute_pos()) / by;
  }};
  for (const T divisor : {2, 3, 7, 10, 641, 1 << 30, INT32_MAX}) {
    std::vector<T> right;
    for (const T value : values) right.push_back(value / divisor);
    // In vectors, and then in scalars.
    for (const std::uint32_t units : {32, 1}) {
      const Tensor y = rig.blank<T>({256});
      divide(rig.stream, {256 / units, {units}}, y, rig.put(values), divisor);
      CHECK(rig.get<T>(y) == right);
    }
  }
}

DEVICE_TEST_CASE("cpu: quotients by constants are exact", "[lang][cpu]") {
  const Rig rig{only_cpu(device)};
  check_quotients<std::int32_t>(rig);
  check_quotients<std::uint32_t>(rig);
  check_quotients<std::int64_t>(rig);
}

DEVICE_TEST_CASE("cpu: a large cube keeps the largest local arrays over a barrier", "[lang][cpu]") {
  const auto keep = [](Given out) {
    const auto own = lang::local<std::int64_t>({2048});
    lang::for_range(2048, [&](const auto& i) { own(i) = i * lang::absolute_pos(); });
    lang::barrier();
    out(lang::absolute_pos()) = own(2047 - lang::unit_pos());
  };
  Longs right;
  for (std::int64_t i = 0; i < 1500; ++i) right.push_back((2047 - i % 500) * i);
  const Rig rig{only_cpu(device)};
  CHECK(rig.run<std::int64_t>(1500, {3, {500}}, keep) == right);
}

DEVICE_TEST_CASE("cpu: a kernel neither heeds nor changes its thread's rounding", "[lang][cpu]") {
  only_cpu(device);
  const Device alone = cpu_with("threads", "1");
  const Rig rig{alone};
  // Subnormals are zero, results round up, and the flags are clear.
  constexpr std::uint32_t hostile = 0xdfc0;
  const Kernel exchange{alone, "exchange", [](const Cube&, std::uint32_t* held) {
    const std::uint32_t before = _mm_getcsr();
    _mm_setcsr(std::exchange(*held, before));
  }};
  const Tensor control = rig.put(std::vector{hostile}), x = rig.put(Floats{0x1p-140F, 1});
  launch(rig.stream, exchange, {}, writes(control));
  lang::Kernel{"add", [](Given y) { y(lang::unit_pos()) += 0x1p-141F; }}(rig.stream, {1, {2}}, x);
  launch(rig.stream, exchange, {}, writes(control));
  CHECK(rig.get<float>(x) == Floats{0x1.8p-140F, 1});
  CHECK(rig.get<std::uint32_t>(control) == std::vector{hostile});
}

DEVICE_TEST_CASE("cpu: machine code is refused where it could not run", "[lang][cpu]") {
  const Rig rig{only_cpu(device)};
  const Tensor x = rig.blank<float>({4});
  const lang::Kernel clear{"clear", [](Given y) { y(lang::unit_pos()) = 0; }};
  Code code = clear.code(device, {1, {4}}, {x});
  const Kernel loaded = Module{device, code}.kernel("lang_clear");
  check_refusal([&] { launch(rig.stream, loaded, {{1}, {4}}, writes(x)); }, "made for 2 arguments");
  if (rig.plane_size() == 16) {
    check_refusal([&] { Module{cpu_with("max_vector_bits", "256"), code}; }, "x86-64-v4",
                  ErrorCode::Unsupported);
  }
  code.content.pop_back();
  check_refusal([&] { Module{device, code}; }, "not the whole");

  const Rig narrow{cpu_with("max_vector_bits", "128")};
  const Tensor y = narrow.blank<float>({4});
  const auto check_says_why = [](const auto& action) {
    check_refusal(action, "needs an x86-64 processor with AVX2", ErrorCode::Unsupported);
  };
  check_says_why([&] { clear(narrow.stream, {}, y); });
  check_says_why([&] { return softmax(narrow.stream, y); });
  check_says_why([&] { narrow.stream.copy(narrow.blank<std::uint8_t>({4}), y); });
}

}  // namespace
}  // namespace cubedock::test
#endif
