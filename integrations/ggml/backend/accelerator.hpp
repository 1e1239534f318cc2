// An open device, and the running of graphs on it.
#pragma once

#include "backend/recordings.hpp"
#include "graph/frame.hpp"

#include <mutex>

namespace cubedock::ggml {

/// All of ggml's buffers and backends for a device share its one stream. So an upload never waits
/// for the device, and needs no event.
class Accelerator {
 public:
  explicit Accelerator(const Device& opened);

  /// It needs no lock.
  [[nodiscard]] bool supports(Node node) const;

  /// Queues the graph. One that comes a second time is recorded, and from then on replayed.
  void compute(const ggml_cgraph& graph);
  /// Waits for the graphs.
  void finish();
  /// For when memory that a recording may use is freed or rearranged.
  void forget_graphs() { recordings_.clear(); }

  const Device device;
  const Stream stream;
  std::mutex mutex;

 private:
  bool has_language_;
  bool is_computing_ = false;
  Formulas formulas_;
  Recordings recordings_;
};

}  // namespace cubedock::ggml
