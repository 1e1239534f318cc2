// OpenBLAS's gemm in f32 and f64, and for one row also its gemv.
#include "peers/support.hpp"

#include <cblas.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>
#include <thread>

namespace cubedock::tool {
namespace {

constexpr std::uint64_t huge_page_size = std::uint64_t{2} << 20;

/// On huge pages where the system has them, so that no side gains from its allocator.
class Arena {
 public:
  /// Returns whether the memory is new.
  bool grow(std::uint64_t size) {
    if (size <= size_) return false;
    size = (size + huge_page_size - 1) / huge_page_size * huge_page_size;
    size_ = 0;
    bytes_.reset();
    bytes_.reset(static_cast<std::byte*>(std::aligned_alloc(huge_page_size, size)));
    if (!bytes_) throw Error(ErrorCode::OutOfMemory, "no memory for OpenBLAS's operands");
    madvise(bytes_.get(), size, MADV_HUGEPAGE);
    size_ = size;
    return true;
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::byte* at(std::uint64_t offset) const { return bytes_.get() + offset; }

 private:
  std::unique_ptr<std::byte, Destroyer<std::free>> bytes_;
  std::uint64_t size_ = 0;
};

/// OpenBLAS's threads spin for a while after their last job, and would slow the other side's turn.
void wait_for_idle_threads() {
  constexpr std::chrono::milliseconds pause{10};
  for (int attempt = 0; attempt < 50; ++attempt) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(pause);
    if (std::clock() - before < CLOCKS_PER_SEC / 2000) return;
  }
}

template <class T, auto Gemm, auto Gemv>
class Product final : public Contender {
 public:
  Product(const Workload& workload, const Arena& inputs, const Arena& outputs, bool as_vector)
      : workload_(workload), inputs_(inputs), outputs_(outputs), as_vector_(as_vector) {}

  void record(const Batch& batch) override { batch_ = batch; }

  std::vector<double> time(std::size_t count) override {
    std::vector<double> seconds = time_each(count, [&] {
      for (const OperandSet& set : batch_) multiply(set);
    });
    wait_for_idle_threads();
    return seconds;
  }

  double time_calls(std::uint64_t calls) override {
    return seconds_to_issue(calls, [&] { multiply(workload_.sets.front()); });
  }

  void poison() override {
    const Problem& p = workload_.problem;
    std::memset(outputs_.at(0), 0xff, p.batch * p.m * p.n * sizeof(T));
  }

  void read(std::span<std::byte> destination, std::uint64_t offset) override {
    std::copy_n(outputs_.at(offset), destination.size(), destination.begin());
  }

 private:
  void multiply(const OperandSet& set) const {
    const Problem& p = workload_.problem;
    const auto m = static_cast<blasint>(p.m), n = static_cast<blasint>(p.n),
               k = static_cast<blasint>(p.k);
    const auto* a = reinterpret_cast<const T*>((set.a_is_output ? outputs_ : inputs_).at(set.a));
    const auto* b = reinterpret_cast<const T*>(inputs_.at(set.b));
    auto* d = reinterpret_cast<T*>(outputs_.at(set.d));
    for (std::uint64_t i = 0; i < p.batch; ++i, a += p.m * p.k, b += p.k * p.n, d += p.m * p.n) {
      if (!as_vector_) {
        Gemm(CblasRowMajor, p.transpose_a ? CblasTrans : CblasNoTrans,
             p.transpose_b ? CblasTrans : CblasNoTrans, m, n, k, 1, a, p.transpose_a ? m : k, b,
             p.transpose_b ? k : n, 0, d, n);
      } else if (p.transpose_b) {
        Gemv(CblasRowMajor, CblasNoTrans, n, k, 1, b, k, a, 1, 0, d, 1);
      } else {
        Gemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, d, 1);
      }
    }
  }

  const Workload& workload_;
  const Arena& inputs_;
  const Arena& outputs_;
  bool as_vector_;
  Batch batch_;
};

class OpenBlas final : public MatmulPeer {
 public:
  explicit OpenBlas(const PeerDevice& device) {
    openblas_set_num_threads(static_cast<int>(device.threads));
  }

  [[nodiscard]] std::string description() const override {
    const std::string_view config = openblas_get_config();
    const std::string_view name_and_version =
        config.substr(0, config.find(' ', config.find(' ') + 1));
    return fmt::format("{} ({} kernels, {} threads)", name_and_version, openblas_get_corename(),
                       openblas_get_num_threads());
  }

  std::vector<std::unique_ptr<Contender>> contenders(const Workload& workload) override {
    const Problem& p = workload.problem;
    if ((p.dtype != DType::F32 && p.dtype != DType::F64) || p.out_dtype != p.dtype ||
        std::max({p.m, p.n, p.k}) > std::numeric_limits<blasint>::max()) {
      throw Error(ErrorCode::Unsupported, "OpenBLAS takes f32 or f64, with sides under 2^31");
    }
    outputs_.grow(workload.outputs_size);
    if (loaded_.needs_loading(workload, inputs_.grow(workload.inputs_size))) {
      std::ranges::copy(workload.pattern, inputs_.at(0));
      repeat_pattern(workload.pattern.size(), inputs_.size(), [&](auto offset, auto count) {
        std::copy_n(inputs_.at(0), count, inputs_.at(offset));
      });
    }

    std::vector<std::unique_ptr<Contender>> contenders;
    contenders.push_back(product(workload, false));
    if (p.m == 1) contenders.push_back(product(workload, true));
    return contenders;
  }

 private:
  [[nodiscard]] std::unique_ptr<Contender> product(const Workload& workload, bool as_vector) const {
    if (workload.problem.dtype == DType::F32) {
      return std::make_unique<Product<float, cblas_sgemm, cblas_sgemv>>(workload, inputs_, outputs_,
                                                                        as_vector);
    }
    return std::make_unique<Product<double, cblas_dgemm, cblas_dgemv>>(workload, inputs_, outputs_,
                                                                       as_vector);
  }

  Arena inputs_, outputs_;
  LoadedPattern loaded_;
};

}  // namespace
}  // namespace cubedock::tool

cubedock::tool::MatmulPeer* cubedock_create_matmul_peer(const cubedock::tool::PeerDevice& device) {
  return new cubedock::tool::OpenBlas(device);
}
