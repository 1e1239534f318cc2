// cubedock-time-variants DEVICE LIST.csv: prints the list with each variant's time. It takes the
// operands that `cubedock bench` would, but checks no result and spends milliseconds on a variant.
#include "bench/measure.hpp"
#include "bench/nvidia_card.hpp"
#include "bench/shape_list.hpp"
#include "bench/workload.hpp"
#include "peers/support.hpp"
#include "variant_list.hpp"

#include <cubedock/cubedock.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>
#include <random>

namespace cubedock::tool {
namespace {

/// A large product draws so much power that the clock follows it, which takes a millisecond to
/// show.
constexpr double min_batch_seconds = 200e-6, max_batch_seconds = 1e-3;
constexpr double min_products = 24, max_products = 40;
constexpr int rounds = 5;

/// Variants of one problem, queued to run in turns.
class Heat {
 public:
  struct Runner {
    const VariantRow* row;
    Graph graph;
    std::vector<std::pair<Timestamp, Timestamp>> laps{};
  };

  Heat(std::vector<Runner> runners, int products, const Stream& stream)
      : runners_(std::move(runners)), products_(products) {
    // A graph's first replay also loads it, and does not count. The order changes from round to
    // round, so that the clock's drift falls on no variant in particular.
    for (const Runner& runner : runners_) stream.replay(runner.graph);
    std::mt19937 random{static_cast<unsigned>(runners_.size())};
    std::vector<std::size_t> order(runners_.size());
    std::iota(order.begin(), order.end(), 0);
    Timestamp start = stream.create_timestamp();
    for (int round = 0; round < rounds; ++round) {
      std::ranges::shuffle(order, random);
      for (const std::size_t index : order) {
        stream.replay(runners_[index].graph);
        start = runners_[index].laps.emplace_back(start, stream.create_timestamp()).second;
      }
    }
  }

  void print() const {
    for (const Runner& runner : runners_) {
      std::vector<double> seconds;
      for (const auto& [start, end] : runner.laps) seconds.push_back(end.seconds_since(start));
      fmt::print("{},{:.3f}\n", format_cells(*runner.row), 1e6 * median(seconds) / products_);
    }
    std::fflush(stdout);
  }

 private:
  std::vector<Runner> runners_;
  int products_;
};

class Timer {
 public:
  explicit Timer(const Device& device) : device_(device), stream_(device.create_stream()) {}

  /// The rows are all of one problem.
  Heat start(std::span<const VariantRow> rows) {
    const Problem& problem = rows.front().problem;
    const Workload workload = load(problem);
    const auto [a, b, d] = layouts_of(problem);
    const double estimate = explain_matmul(device_, d, a, b, options_for(problem)).chosen.seconds;
    const double batch_seconds =
        std::clamp(min_products * estimate, min_batch_seconds, max_batch_seconds);
    const auto products =
        static_cast<int>(std::min(std::ceil(batch_seconds / estimate), max_products));

    const auto record = [&](std::size_t index) {
      const MatmulOptions options = options_for(problem, {rows[index].kernel, rows[index].params});
      return device_.record([&](const Stream& recorder) {
        for (std::size_t i = index * products; i < (index + 1) * products; ++i) {
          const auto set = layouts_of(problem, workload.sets[i % workload.sets.size()]);
          matmul_into(recorder, {outputs_, set.d}, {inputs_, set.a}, {inputs_, set.b}, options);
        }
      });
    };
    // Side by side, since a driver may take a second to build a variant's pipeline.
    std::vector<std::future<Graph>> graphs;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      graphs.push_back(std::async(std::launch::async, record, i));
    }

    std::vector<Heat::Runner> runners;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      try {
        runners.push_back({&rows[i], graphs[i].get()});
      } catch (const Error& error) {
        if (!concerns_one_shape(error)) throw;
      }
    }
    return {std::move(runners), products, stream_};
  }

 private:
  Workload load(const Problem& problem) {
    const bool is_new_type = !pattern_ || pattern_->dtype != problem.dtype;
    if (is_new_type) pattern_ = Pattern::random(problem.dtype);
    Workload workload = make_workload(problem, *pattern_, device_.info());
    if (workload.outputs_size > outputs_.size()) outputs_ = stream_.allocate(workload.outputs_size);
    if (!is_new_type && workload.inputs_size <= inputs_.size()) return workload;
    inputs_ = stream_.allocate(workload.inputs_size);
    stream_.upload_into(inputs_, workload.pattern);
    repeat_pattern(workload.pattern.size(), inputs_.size(), [&](auto offset, auto count) {
      stream_.copy({inputs_, {.dtype = DType::I8, .shape = {count}, .offset = offset}},
                   {inputs_, {.dtype = DType::I8, .shape = {count}}});
    });
    return workload;
  }

  Device device_;
  Stream stream_;
  std::optional<Pattern> pattern_;
  Buffer inputs_, outputs_;
};

void time_variants(const char* name, const char* file) {
  const std::vector<VariantRow> rows = read_variant_list(file);
  const Runtime runtime;
  const Device device = runtime.device(name);
  const NvidiaCard card{{.name = device.info().name}};
  Timer timer{device};
  fmt::print("{},us\n", variant_columns);
  // The host records one heat while the device runs the one before.
  std::optional<Heat> running;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last =
        std::find_if(first, rows.end(), [&](auto& row) { return row.problem != first->problem; });
    const std::optional<Heat> finished = std::exchange(running, timer.start({first, last}));
    if (finished) finished->print();
    first = last;
  }
  if (running) running->print();
}

}  // namespace
}  // namespace cubedock::tool

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: cubedock-time-variants DEVICE LIST.csv");
  cubedock::tool::time_variants(arguments[1], arguments[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
