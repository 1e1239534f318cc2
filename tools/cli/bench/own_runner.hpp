#pragma once

#include "peers/peer.hpp"

#include <cubedock/stream.hpp>

#include <functional>
#include <optional>
#include <vector>

namespace cubedock::tool {

struct RunnerOptions {
  bool device_clock = false;  ///< Otherwise the host's, from submission to completion.
  bool from_graph = false;    ///< Otherwise a batch is issued call by call.
};

/// Times cubedock's own calls.
class OwnRunner final : public Timed {
 public:
  using Call = std::function<void(const Stream&)>;
  /// Does all that comes before a call, so that none of it is timed.
  using Prepare = std::function<Call(const OperandSet&)>;

  OwnRunner(Stream stream, RunnerOptions options, Prepare prepare);

  void record(const Batch& batch) override;
  std::vector<double> time(std::size_t count) override;
  double time_calls(std::uint64_t calls) override;

 private:
  void issue_batch(const Stream& stream) const;
  void run_batch() const;
  [[nodiscard]] std::vector<double> time_on_device(std::size_t count) const;
  [[nodiscard]] std::vector<double> time_on_host(std::size_t count) const;

  Stream stream_;
  RunnerOptions options_;
  Prepare prepare_;
  std::vector<Call> batch_;
  std::optional<Graph> graph_;
};

}  // namespace cubedock::tool
