// Users' source, through the real compilers, as far as the launch.
#include "support.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::test {
namespace {

constexpr const char* source = R"(
extern "C" __global__ void __launch_bounds__(64) scale(float* y, short count, double factor) {
  __shared__ volatile float declared[256];
  declared[threadIdx.x] = y[count];
  y[threadIdx.x] = factor * declared[count];
}
)";

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

TEST_CASE("a kernel of the language starts early where its code waits by itself", "[cuda]") {
  const Cards cards{{.targets = {"sm_80", "sm_90", "sm_120"}}};
  const lang::Kernel shift{"shift", [](const lang::Tensor<>& y, const lang::Tensor<>& x) {
                             y(lang::unit_pos()) = x(lang::unit_pos() + 1);
                           }};
  for (const int index : {0, 1, 2}) {
    const Stream stream = cards[index].create_stream();
    const Tensor x = stream.allocate(DType::F32, {8}), y = stream.allocate(DType::F32, {8});
    shift(stream, {}, y, x);
    const bool starts_early = driver().take_launches().at(0).starts_early;
    CHECK(starts_early == (index != 0));
    const std::string ptx = shift.code(cards[index], {}, {y, x}).content;
    CHECK((ptx.find("griddepcontrol.wait") < ptx.find("ld.global")) == starts_early);
    CHECK((ptx.find("ld.global.nc") == ptx.npos) == starts_early);
  }
}

TEST_CASE("a source is compiled for each card, and launched with its arguments", "[cuda][hip]") {
  const Cards cards{
      {.targets = {is_cuda() ? "sm_80" : "gfx942", is_cuda() ? "sm_120" : "gfx1100"}}};
  for (const int index : {0, 1}) {
    const Device device = cards[index];
    const Stream stream = device.create_stream();
    const Module module{device, {backend(), source}};
    const Kernel kernel = module.kernel("scale");
    const Buffer y = stream.allocate(1024);
    const std::uint64_t room = device.info().max_shared_memory_size - 1024;
    const auto issue = [&](const LaunchOptions& options) {
      launch(stream, kernel, options, writes(y), short{7}, 0.5);
    };

    issue({{3, 2}, {16, 4}, room});
    const mock::Launch launched = driver().take_launches().at(0);
    CHECK(launched.device == index);
    CHECK(launched.cubes == 6);
    CHECK(launched.units == 64);
    CHECK(launched.shared_memory_size == room);
    CHECK_FALSE(launched.starts_early);
    CHECK(launched.arguments ==
          std::vector{bytes_of(native_buffer(y).pointer), bytes_of(short{7}), bytes_of(0.5)});

    check_refusal([&] { issue({{}, {65}}); }, "limit it to 64");
    check_refusal([&] { issue({{}, {}, room + 1}); }, "limit is " + std::to_string(room));
    check_refusal([&] { launch(stream, kernel, {}, writes(y), 7, 0.5); }, "takes 2 bytes there");
    check_refusal([&] { return module.kernel("other"); }, "no kernel 'other'");
  }
}

}  // namespace
}  // namespace cubedock::test
