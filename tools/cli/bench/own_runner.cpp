#include "bench/own_runner.hpp"

#include "peers/support.hpp"

#include <cubedock/device.hpp>

#include <utility>

namespace cubedock::tool {

OwnRunner::OwnRunner(Stream stream, RunnerOptions options, Prepare prepare)
    : stream_(std::move(stream)), options_(options), prepare_(std::move(prepare)) {}

void OwnRunner::record(const Batch& batch) {
  batch_.clear();
  for (const OperandSet& set : batch) batch_.push_back(prepare_(set));
  if (!options_.from_graph) return;
  graph_ = stream_.device().record([this](const Stream& recorder) { issue_batch(recorder); });
}

std::vector<double> OwnRunner::time(std::size_t count) {
  return options_.device_clock ? time_on_device(count) : time_on_host(count);
}

double OwnRunner::time_calls(std::uint64_t calls) {
  const double seconds = seconds_to_issue(calls, [&] { batch_.front()(stream_); });
  stream_.synchronize();
  return seconds;
}

void OwnRunner::issue_batch(const Stream& stream) const {
  for (const Call& call : batch_) call(stream);
}

void OwnRunner::run_batch() const { graph_ ? stream_.replay(*graph_) : issue_batch(stream_); }

std::vector<double> OwnRunner::time_on_device(std::size_t count) const {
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

std::vector<double> OwnRunner::time_on_host(std::size_t count) const {
  stream_.synchronize();
  return time_each(count, [&] {
    run_batch();
    stream_.synchronize();
  });
}

}  // namespace cubedock::tool
