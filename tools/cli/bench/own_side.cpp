#include "bench/own_side.hpp"

#include "bench/workload.hpp"

#include <limits>
#include <utility>

namespace cubedock::tool {
namespace {

/// Returns whether the memory is new. The old goes first, so that both need not fit at once.
bool grow(const Stream& stream, Buffer& arena, std::uint64_t size) {
  if (size <= arena.size()) return false;
  arena = {};
  arena = stream.allocate(size);
  return true;
}

}  // namespace

class OwnSide::Product final : public Contender {
 public:
  Product(const OwnSide& side, MatmulOptions options)
      : side_(side), stream_(side.stream_), options_(std::move(options)) {}

  void record(const Batch& batch) override {
    batch_.clear();
    for (const OperandSet& set : batch) {
      const auto [a, b, d] = layouts_of(side_.problem_, set);
      batch_.push_back({{set.a_is_output ? side_.outputs_ : side_.inputs_, a},
                        {side_.inputs_, b},
                        {side_.outputs_, d}});
    }
    if (!side_.from_graph_) return;
    graph_ = stream_.device().record([this](const Stream& recorder) { issue_batch(recorder); });
  }

  std::vector<double> time(std::size_t count) override {
    return side_.device_clock_ ? time_on_device(count) : time_on_host(count);
  }

  double time_calls(std::uint64_t calls) override {
    const double seconds = seconds_to_issue(calls, [&] { multiply(stream_, batch_.front()); });
    stream_.synchronize();
    return seconds;
  }

  void poison() override {
    stream_.fill(batch_.back().d, std::numeric_limits<double>::quiet_NaN());
  }

  void read(std::span<std::byte> destination, std::uint64_t offset) override {
    stream_.download_into(destination, side_.outputs_, offset);
  }

 private:
  struct Operands {
    Tensor a, b, d;
  };

  void multiply(const Stream& stream, const Operands& set) const {
    matmul_into(stream, set.d, set.a, set.b, options_);
  }

  void issue_batch(const Stream& stream) const {
    for (const Operands& set : batch_) multiply(stream, set);
  }

  void run_batch() const { graph_ ? stream_.replay(*graph_) : issue_batch(stream_); }

  [[nodiscard]] std::vector<double> time_on_device(std::size_t count) const {
    std::vector<Timestamp> marks{stream_.create_timestamp()};
    for (std::size_t i = 0; i < count; ++i) {
      run_batch();
      marks.push_back(stream_.create_timestamp());
    }
    stream_.synchronize();
    std::vector<double> seconds;
    for (std::size_t i = 0; i < count; ++i) seconds.push_back(marks[i + 1].seconds_since(marks[i]));
    return seconds;
  }

  [[nodiscard]] std::vector<double> time_on_host(std::size_t count) const {
    stream_.synchronize();
    return time_each(count, [&] {
      run_batch();
      stream_.synchronize();
    });
  }

  const OwnSide& side_;
  Stream stream_;
  MatmulOptions options_;
  std::vector<Operands> batch_;
  std::optional<Graph> graph_;
};

OwnSide::OwnSide(const Device& device, bool device_clock)
    : stream_(device.create_stream()), device_clock_(device_clock) {}

void OwnSide::load(const Workload& workload) {
  problem_ = workload.problem;
  from_graph_ = workload.from_graph;
  grow(stream_, outputs_, workload.outputs_size);
  if (loaded_.needs_loading(workload, grow(stream_, inputs_, workload.inputs_size))) {
    stream_.upload_into(inputs_, workload.pattern);
    repeat_pattern(workload.pattern.size(), inputs_.size(), [&](auto offset, auto count) {
      stream_.copy({inputs_, {.dtype = DType::I8, .shape = {count}, .offset = offset}},
                   {inputs_, {.dtype = DType::I8, .shape = {count}}});
    });
  }
  stream_.synchronize();
}

std::unique_ptr<Contender> OwnSide::contender(MatmulOptions options) const {
  return std::make_unique<Product>(*this, std::move(options));
}

}  // namespace cubedock::tool
