// What the tool asks of a peer's adapter. The two are built together, so this is private and free
// to change. An adapter never links the core. It throws `cubedock::Error`.
#pragma once

#include <cubedock/dtype.hpp>
#include <cubedock/error.hpp>
#include <cubedock/vocabulary.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubedock::tool {

/// Row-major D[m, n] = A[m, k] · B[k, n], with dense operands.
struct Problem {
  std::uint64_t batch = 1, m = 0, n = 0, k = 0;
  bool transpose_a = false;  ///< A is stored as [k, m].
  bool transpose_b = false;  ///< B is stored as [n, k].
  DType dtype = DType::F32;
  DType out_dtype = DType::F32;
  Precision precision = Precision::Full;

  friend bool operator==(const Problem&, const Problem&) = default;
};

/// Byte offsets: of A and B in the inputs, and of D in the outputs.
struct OperandSet {
  std::uint64_t a = 0, b = 0, d = 0;
  bool a_is_output = false;  ///< A is the D of the set before.
};

using Batch = std::vector<OperandSet>;

/// A problem and its data. Each side has two arenas: the inputs, which repeat `pattern` from end to
/// end, and the outputs.
struct Workload {
  Problem problem{};
  std::span<const std::byte> pattern{};  ///< The same for all of one type, but for chains.
  bool chained = false;
  bool from_graph = true;  ///< Otherwise a batch is issued call by call.
  std::uint64_t inputs_size = 0;
  std::uint64_t outputs_size = 0;
  std::vector<OperandSet> sets{};
};

/// Calls that can be timed.
class Timed {
 public:
  virtual ~Timed() = default;

  /// Prepares a batch of one product for each set. The last has its D at the start of the outputs.
  virtual void record(const Batch& batch) = 0;
  /// Runs the batch `count` times on end, and gives the seconds that each took.
  virtual std::vector<double> time(std::size_t count) = 0;
  /// The seconds that the host spends to issue `calls` products one by one.
  virtual double time_calls(std::uint64_t calls) = 0;
};

/// One way for a peer to run a workload.
class Contender : public Timed {
 public:
  /// Fills the batch's last D with NaN.
  virtual void poison() = 0;
  /// Reads from that D.
  virtual void read(std::span<std::byte> destination, std::uint64_t offset) = 0;
  /// Set where the contender has one output type, whatever the problem asks.
  [[nodiscard]] virtual std::optional<DType> fixed_out_dtype() const { return {}; }
};

class MatmulPeer {
 public:
  virtual ~MatmulPeer() = default;

  /// The library, its version and what it runs on.
  [[nodiscard]] virtual std::string description() const = 0;
  /// Whether `Contender::time` reads the device's clock. Otherwise both sides use the host's.
  [[nodiscard]] virtual bool has_device_clock() const { return false; }
  /// The seconds that the host spends to launch an empty kernel `calls` times.
  virtual std::optional<double> time_bare_launches(std::uint64_t /*calls*/) { return {}; }

  /// The fastest of these counts. They are destroyed before the next call. Throws
  /// `ErrorCode::Unsupported` for a problem that the library does not take.
  virtual std::vector<std::unique_ptr<Contender>> contenders(const Workload& workload) = 0;
};

struct TraceEvent {
  std::uint64_t size = 0;
  std::uint32_t allocation = 0;  ///< Numbered from 0 with no gap; each has two events.
  bool release = false;
};

class AllocatorPeer {
 public:
  virtual ~AllocatorPeer() = default;

  [[nodiscard]] virtual std::string description() const = 0;
  /// The host's seconds for one pass over the events.
  virtual double time_pass(std::span<const TraceEvent> events) = 0;
  [[nodiscard]] virtual std::uint64_t peak_reserved_bytes() const = 0;
};

/// The device on which the tool's own side runs.
struct PeerDevice {
  std::string name{};
  std::size_t index = 0;  ///< Among its backend's devices.
  std::uint64_t threads = 1;
};

}  // namespace cubedock::tool

/// An adapter defines one of these. The caller owns the result.
extern "C" {
[[gnu::visibility("default")]] cubedock::tool::MatmulPeer* cubedock_create_matmul_peer(
    const cubedock::tool::PeerDevice& device);
[[gnu::visibility("default")]] cubedock::tool::AllocatorPeer* cubedock_create_allocator_peer(
    const cubedock::tool::PeerDevice& device);
}
