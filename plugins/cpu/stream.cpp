#include "cpu/stream.hpp"

#include "cpu/graph.hpp"
#include "cpu/transform.hpp"

#include <chrono>
#include <utility>

namespace cubedock::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// A point in a stream. It may outlive the stream.
struct Position {
  std::shared_ptr<CommandQueue> queue;
  std::uint64_t count = queue->end();

  void wait() const { queue->wait(count); }
};

class Fence final : public sdk::Fence {
 public:
  explicit Fence(Position position) : position_(std::move(position)) {}

  bool reached() override { return position_.queue->reached(position_.count); }
  void wait() override { position_.wait(); }
  [[nodiscard]] const Position& position() const { return position_; }

 private:
  Position position_;
};

class Timestamp final : public sdk::Timestamp {
 public:
  Timestamp(Position position, std::shared_ptr<const Clock::time_point> time)
      : position_(std::move(position)), time_(std::move(time)) {}

  double seconds_since(sdk::Timestamp& start) override {
    return std::chrono::duration<double>(read() - static_cast<Timestamp&>(start).read()).count();
  }

 private:
  [[nodiscard]] Clock::time_point read() const {
    position_.wait();
    return *time_;
  }

  Position position_;
  std::shared_ptr<const Clock::time_point> time_;
};

}  // namespace

void CommandSink::copy(sdk::Address destination, sdk::Address source, std::uint64_t size) {
  if (size == 0) return;
  transform({.rank = 1,
             .shape = {size},
             .destination = {destination, DType::I8, {1}},
             .source = {source, DType::I8, {1}}});
}

void CommandSink::transform(const sdk::Transform& transform) {
  submit(transform_command(transform));
}

Stream::Stream(Arena& arena)
    : workers_(arena),
      queue_(std::make_shared<CommandQueue>()),
      thread_([this] { queue_->serve(workers_); }) {}

Stream::~Stream() {
  queue_->close();
  thread_.join();
}

void Stream::submit(Command command) { queue_->push(std::move(command)); }

std::unique_ptr<sdk::Fence> Stream::create_fence() {
  return std::make_unique<Fence>(Position{queue_});
}

void Stream::wait(sdk::Fence& fence) {
  const auto& [queue, count] = static_cast<Fence&>(fence).position();
  submit([kept = queue, follow = queue->follower(count)](Workers&) { follow(); });
}

std::unique_ptr<sdk::Timestamp> Stream::create_timestamp() {
  const auto time = std::make_shared<Clock::time_point>();
  submit([time](Workers&) { *time = Clock::now(); });
  return std::make_unique<Timestamp>(Position{queue_}, time);
}

void Stream::replay(sdk::Graph& graph) { submit(static_cast<Graph&>(graph).replay_command()); }

}  // namespace cubedock::cpu
