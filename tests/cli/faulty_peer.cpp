// A peer whose results are wrong, to show that `bench` notices: zeros where m is even, and
// otherwise the NaN of an output that was never written.
#include "peers/peer.hpp"

#include <algorithm>

namespace cubedock::tool {
namespace {

class FaultyProduct final : public Contender {
 public:
  explicit FaultyProduct(std::byte filler) : filler_(filler) {}

  void record(const Batch&) override {}
  std::vector<double> time(std::size_t count) override { return std::vector<double>(count, 1e-6); }
  double time_calls(std::uint64_t) override { return 1e-6; }
  void poison() override {}
  void read(std::span<std::byte> destination, std::uint64_t) override {
    std::ranges::fill(destination, filler_);
  }

 private:
  std::byte filler_;
};

class FaultyPeer final : public MatmulPeer {
 public:
  [[nodiscard]] std::string description() const override { return "a faulty peer"; }

  std::vector<std::unique_ptr<Contender>> contenders(const Workload& workload) override {
    std::vector<std::unique_ptr<Contender>> contenders;
    contenders.push_back(
        std::make_unique<FaultyProduct>(workload.problem.m % 2 == 0 ? std::byte{} : ~std::byte{}));
    return contenders;
  }
};

}  // namespace
}  // namespace cubedock::tool

cubedock::tool::MatmulPeer* cubedock_create_matmul_peer(const cubedock::tool::PeerDevice&) {
  return new cubedock::tool::FaultyPeer;
}
