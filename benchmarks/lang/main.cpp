// Kernels of the language, with bounds checks on, beside the same algorithms written by hand.
//
//   cubedock-bench-lang DEVICE SEED [ELEMENTS [PROBLEM...]]
//
// With CUBEDOCK_BENCH_CPU_TIME set, it takes the process's time, for `cpu` on a busy machine.
#include "problems.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>

namespace {

using namespace cubedock;
using namespace cubedock::bench;

constexpr int draws = 4, turns = 15;

/// From the call to its result, with no earlier code in the process or in any cache.
double first_launch_seconds(const Stream& stream) {
  const Tensor y = ones(stream, {256});
  stream.synchronize();
  const auto start = std::chrono::steady_clock::now();
  const auto unseen = static_cast<double>(start.time_since_epoch().count() % (1 << 24));
  lang::Kernel{"first", [&](const lang::Tensor<>& x) { x(lang::absolute_pos()) += unseen; }}(
      stream, {.cube_size = {256}}, y);
  stream.synchronize();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

std::vector<float> result_of(const Run& run, const Problem& problem, const Stream& stream) {
  const Tensor out = zeros(stream, problem.out_shape, problem.out_dtype),
               floats = empty(stream, problem.out_shape);
  run(stream, out);
  stream.copy(floats, out);
  return stream.download<float>(floats);
}

/// The sides take turns on the same memory, and each gets the median of its samples.
std::array<double, 2> time_both(const std::array<Run, 2>& sides, const Problem& problem,
                                const Stream& stream) {
  const Tensor out = zeros(stream, problem.out_shape, problem.out_dtype);
  std::array<std::vector<double>, 2> samples;
  constexpr int runs = 4;
  const bool takes_cpu_time = std::getenv("CUBEDOCK_BENCH_CPU_TIME") != nullptr;
  for (int turn = 0; turn < 2 * turns; ++turn) {
    const Run& run = sides.at(turn % 2);
    run(stream, out);  // The device is then busy while the rest is issued.
    if (takes_cpu_time) stream.synchronize();
    const std::clock_t used = std::clock();
    const Timestamp start = stream.create_timestamp();
    for (int i = 0; i < runs; ++i) run(stream, out);
    double seconds = stream.create_timestamp().seconds_since(start);
    if (takes_cpu_time) seconds = static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC;
    samples.at(turn % 2).push_back(seconds / runs);
  }
  for (std::vector<double>& seconds : samples) std::ranges::sort(seconds);
  return {samples[0][turns / 2], samples[1][turns / 2]};
}

/// Gives the twin's time over the language's, or nothing where there is no twin.
std::optional<double> compare(const Problem& problem, const Stream& stream) {
  const Run twin = twin_of(problem, stream.device());
  if (!twin) return std::nullopt;
  const Run own = [&](const Stream& on, const Tensor& out) {
    std::vector<lang::Argument> arguments{out};
    arguments.insert(arguments.end(), problem.inputs.begin(), problem.inputs.end());
    problem.kernel.launch(on, problem.options, arguments);
  };
  const auto is_close = [](float a, float b) {
    return std::abs(a - b) <= 1e-3 * std::abs(b) + 1e-7;
  };
  if (!std::ranges::equal(result_of(own, problem, stream), result_of(twin, problem, stream),
                          is_close)) {
    throw Error(ErrorCode::Internal, problem.name + " and its twin give different results");
  }
  const auto [ours, theirs] = time_both({own, twin}, problem, stream);
  fmt::print("{:10} {:>22} {:10.1f} {:10.1f} {:6.3f}\n", problem.name,
             fmt::to_string(fmt::join(problem.sizes, " x ")), ours * 1e6, theirs * 1e6,
             theirs / ours);
  return theirs / ours;
}

double geometric_mean(const std::vector<double>& ratios) {
  double sum = 0;
  for (const double ratio : ratios) sum += std::log(ratio);
  return std::exp(sum / static_cast<double>(ratios.size()));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("it takes DEVICE SEED [ELEMENTS [PROBLEM...]]");
  const Device device = Runtime{}.device(argv[1]);
  const Stream stream = device.create_stream();
  std::mt19937_64 random{std::stoull(argv[2])};
  const std::uint64_t elements = argc > 3 ? std::stoull(argv[3]) : 1 << 26;
  std::vector<std::string> names{argv + std::min(argc, 4), argv + argc};
  if (names.empty()) names = {"axpy", "softmax", "transpose", "histogram", "product"};

  fmt::print("{}: a first launch takes {:.1f} ms", device.info().name,
             first_launch_seconds(stream) * 1e3);
  fmt::print(", and another kernel's {:.1f} ms\n", first_launch_seconds(stream) * 1e3);
  fmt::print("{:10} {:>22} {:>10} {:>10} {:>6}\n", "", "sizes", "ours, us", "twin, us", "speed");
  std::vector<double> means;
  for (const std::string& name : names) {
    std::vector<double> ratios;
    for (int draw = 0; draw < draws; ++draw) {
      if (const auto ratio = compare(draw_problem(name, stream, elements, random), stream))
        ratios.push_back(*ratio);
    }
    if (!ratios.empty()) fmt::print("{:>62.3f}\n", means.emplace_back(geometric_mean(ratios)));
  }
  if (!means.empty()) fmt::print("in the geometric mean {:>40.3f}\n", geometric_mean(means));
} catch (const std::exception& error) {
  fmt::print(stderr, "cubedock-bench-lang: {}\n", error.what());
  return 1;
}
