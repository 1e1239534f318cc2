// An open device, and the running of graphs on it.
#pragma once

#include "backend/recordings.hpp"
#include "graph/frame.hpp"

#include <cubedock/pinned.hpp>

#include <mutex>

namespace cubedock::ggml {

/// All of ggml's buffers and backends for a device share its one stream. So an upload never waits
/// for the device, and needs no event.
class Accelerator {
 public:
  explicit Accelerator(const Device& opened);

  /// It needs no lock.
  [[nodiscard]] bool supports(Node node) const;

  /// All that has been given to `gather_upload` is ahead of what is queued on it.
  [[nodiscard]] const Stream& stream();
  /// These two go straight from and to host data that is pinned.
  void upload(const Buffer& buffer, std::uint64_t offset, std::span<const std::byte> source);
  void download(const Buffer& buffer, std::uint64_t offset, std::span<std::byte> destination);
  /// Small uploads that follow each other in a buffer, as a token's inputs do, go as one. It may
  /// overwrite the `padding` after the source's bytes.
  void gather_upload(const Buffer& buffer, std::uint64_t offset, std::span<const std::byte> source,
                     std::uint64_t padding);

  /// Queues the graph. One that comes a second time is recorded, and from then on replayed.
  void compute(const ggml_cgraph& graph);
  /// Waits for the graphs.
  void finish();
  /// For when memory that a recording may use is freed or rearranged.
  void forget_graphs();

  const Device device;
  std::mutex mutex;
  std::vector<PinnedMemory> pinned;  ///< Of ggml's host buffers.

 private:
  struct Gathered {
    Buffer buffer{};
    std::uint64_t offset = 0;
    std::vector<std::byte> bytes{};
  };

  [[nodiscard]] const PinnedMemory* pinned_around(std::span<const std::byte> data) const;
  void record(const ggml_cgraph& graph, Recordings::Entry& entry);

  Stream stream_;
  Gathered gathered_;
  bool has_language_;
  bool is_computing_ = false;
  Formulas formulas_;
  Recordings recordings_;
};

}  // namespace cubedock::ggml
