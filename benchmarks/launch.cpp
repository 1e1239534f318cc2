// What the host spends on a user's launch, beside the driver's bare launch of the same kernel, and
// on replaying a graph of small products, beside issuing them.
//
//   cubedock-bench-launch
#include "peers/cuda_driver.hpp"

#include <cubedock/cubedock.hpp>
#include <cubedock/lang.hpp>

#include <functional>

namespace {

using namespace cubedock;
using namespace cubedock::tool;

// y[unit] = x[unit] * factor
constexpr const char* scale_code = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry scale(.param .u64 y, .param .u64 x, .param .f32 factor) {
  .reg .u32 unit;
  .reg .u64 from, to;
  .reg .f32 value, by;
  mov.u32 unit, %tid.x;
  ld.param.u64 to, [y];
  ld.param.u64 from, [x];
  ld.param.f32 by, [factor];
  mad.wide.u32 to, unit, 4, to;
  mad.wide.u32 from, unit, 4, from;
  ld.f32 value, [from];
  mul.f32 value, value, by;
  st.f32 [to], value;
  ret;
})";
constexpr unsigned units = 256;

/// The sides take turns, and each gets the median of its samples, in microseconds.
std::vector<double> compare(const std::vector<std::function<double()>>& sides) {
  constexpr std::size_t turns = 101;
  std::vector<std::vector<double>> samples(sides.size());
  for (std::size_t turn = 0; turn < turns; ++turn) {
    for (std::size_t side = 0; side < sides.size(); ++side) samples[side].push_back(sides[side]());
  }
  std::vector<double> medians;
  for (std::vector<double>& seconds : samples) {
    std::ranges::sort(seconds);
    medians.push_back(seconds[turns / 2] * 1e6);
  }
  return medians;
}

/// The seconds for one of `calls`, after which the device drains.
double sample(std::uint64_t calls, const auto& call, const auto& drain) {
  const double seconds = seconds_to_issue(calls, call);
  drain();
  return seconds / static_cast<double>(calls);
}

Tensor filled(const Stream& stream, DType dtype, const Shape& shape) {
  Tensor tensor = stream.allocate(dtype, shape);
  stream.fill(tensor, 1);
  stream.synchronize();
  return tensor;
}

void time_launches(const Stream& stream) {
  const Device device = stream.device();
  const Tensor x = filled(stream, DType::F32, {units}), y = filled(stream, DType::F32, {units});
  const Kernel kernel = Module{device, {"ptx", scale_code}}.kernel("scale");
  float factor = 2;

  const auto context = static_cast<CUcontext>(native_device(device).device);
  check(cuCtxSetCurrent(context), "cuCtxSetCurrent");
  const auto module =
      create<Owned<CUmodule, cuModuleUnload>>("cuModuleLoadData", cuModuleLoadData, scale_code);
  const auto bare_stream =
      create<CudaStream>("cuStreamCreate", cuStreamCreate, CU_STREAM_NON_BLOCKING);
  CUfunction function = nullptr;
  check(cuModuleGetFunction(&function, module.get(), "scale"), "cuModuleGetFunction");
  NativeBuffer to = native_buffer(y), from = native_buffer(x);
  std::array<void*, 3> arguments{&to.pointer, &from.pointer, &factor};

  constexpr std::uint64_t calls = 64;
  const auto bare = [&] {
    return sample(
        calls,
        [&] {
          check(cuLaunchKernel(function, 1, 1, 1, units, 1, 1, 0, bare_stream.get(),
                               arguments.data(), nullptr),
                "cuLaunchKernel");
        },
        [&] { check(cuStreamSynchronize(bare_stream.get()), "cuStreamSynchronize"); });
  };
  const auto own = [&] {
    return sample(
        calls, [&] { launch(stream, kernel, {.cube_size = {units}}, writes(y), reads(x), factor); },
        [&] { stream.synchronize(); });
  };
  const auto own_without_context = [&] {
    check(cuCtxSetCurrent(nullptr), "cuCtxSetCurrent");
    const double seconds = own();
    check(cuCtxSetCurrent(context), "cuCtxSetCurrent");
    return seconds;
  };
  const lang::Kernel scale{
      "scale",
      [](const lang::Tensor<float>& out, const lang::Tensor<float>& in,
         const lang::Value<float>& by) { out(lang::unit_pos()) = in(lang::unit_pos())*by; }};
  const auto traced = [&] {
    return sample(
        calls, [&] { scale(stream, {.cube_size = {units}}, y, x, factor); },
        [&] { stream.synchronize(); });
  };
  const std::vector<double> us = compare({bare, own, own_without_context, traced});
  fmt::print("a bare launch                         {:8.2f} us\n", us[0]);
  fmt::print("a launch                              {:8.2f} us  {:.3f}\n", us[1], us[1] / us[0]);
  fmt::print("the same, with no context current     {:8.2f} us  {:.3f}\n", us[2], us[2] / us[0]);
  fmt::print("a launch of a kernel of the language  {:8.2f} us  {:.3f}\n", us[3], us[3] / us[0]);
}

/// Each product has operands of its own, all of which a replay must put in order.
void time_replays(const Stream& stream) {
  std::vector<Tensor> values, weights;
  for (int link = 0; link <= 100; ++link) {
    values.push_back(filled(stream, DType::F16, {64, 64}));
    weights.push_back(filled(stream, DType::F16, {64, 64}));
  }
  const auto issue = [&](const Stream& into) {
    for (std::size_t link = 1; link < values.size(); ++link) {
      matmul_into(into, values[link], values[link - 1], weights[link], {.alpha = 1.0 / 64});
    }
  };
  const Graph graph = stream.device().record(issue);
  const auto drain = [&] { stream.synchronize(); };
  const std::vector<double> us =
      compare({[&] { return sample(4, [&] { issue(stream); }, drain); },
               [&] { return sample(4, [&] { stream.replay(graph); }, drain); }});
  fmt::print("issuing 100 products of 64 x 64 x 64  {:8.2f} us\n", us[0]);
  fmt::print("replaying them                        {:8.2f} us  {:.3f}\n", us[1], us[1] / us[0]);
}

}  // namespace

int main() try {
  const Device device = Runtime{}.device("cuda");
  fmt::print("The host's time on {}\n", device.info().name);
  time_launches(device.create_stream());
  time_replays(device.create_stream());
} catch (const Error& error) {
  fmt::print(stderr, "cubedock-bench-launch: {}\n", error.what());
  return 1;
}
