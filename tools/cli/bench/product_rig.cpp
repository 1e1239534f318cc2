#include "bench/chain.hpp"
#include "bench/reference.hpp"
#include "bench/rig.hpp"
#include "bench/shape_list.hpp"
#include "peers/support.hpp"

#include <limits>

namespace cubedock::tool {
namespace {

/// Returns whether the memory is new. The old goes first, so that both need not fit at once.
bool grow(const Stream& stream, Buffer& arena, std::uint64_t size) {
  if (size <= arena.size()) return false;
  arena = {};
  arena = stream.allocate(size);
  return true;
}

/// Its arenas are kept from one problem to the next.
class ProductRig final : public Rig {
 public:
  ProductRig(const Device& device, RunnerOptions options, MatmulPeer* peer, std::uint64_t chain)
      : stream_(device.create_stream()), options_(options), peer_(peer), chain_length_(chain) {}

  Lineup line_up(const Facts& facts, std::span<const KernelRequest> requests) override {
    const Problem problem = problem_of(facts);
    if (!pattern_ || pattern_->dtype != problem.dtype) pattern_ = Pattern::random(problem.dtype);
    if (chain_length_ > 0) chain_.emplace(problem, chain_length_, *pattern_);
    workload_ =
        chain_ ? chain_->workload : make_workload(problem, *pattern_, stream_.device().info());
    workload_.from_graph = options_.from_graph;
    load();
    reference_.emplace(workload_, chain_ ? chain_->collapsed : *pattern_);

    Lineup lineup{.sets = workload_.sets, .chained = workload_.chained};
    for (const KernelRequest& request : requests) lineup.entrants.push_back(own_entrant(request));
    if (peer_ == nullptr) return lineup;
    try {
      for (auto& contender : peer_->contenders(workload_)) {
        lineup.entrants.push_back(peer_entrant(std::move(contender)));
      }
    } catch (const Error& error) {
      if (!concerns_one_shape(error)) throw;
      lineup.peer_fault = error.what();
    }
    return lineup;
  }

 private:
  void load() {
    grow(stream_, outputs_, workload_.outputs_size);
    if (loaded_.needs_loading(workload_, grow(stream_, inputs_, workload_.inputs_size))) {
      stream_.upload_into(inputs_, workload_.pattern);
      repeat_pattern(workload_.pattern.size(), inputs_.size(), [&](auto offset, auto count) {
        stream_.copy({inputs_, {.dtype = DType::I8, .shape = {count}, .offset = offset}},
                     {inputs_, {.dtype = DType::I8, .shape = {count}}});
      });
    }
    stream_.synchronize();
  }

  Entrant own_entrant(const KernelRequest& request) const {
    const Problem& problem = workload_.problem;
    const auto prepare = [this, &problem, options = options_for(problem, request)](
                             const OperandSet& set) -> OwnRunner::Call {
      const OperandLayouts layouts = layouts_of(problem, set);
      const Tensor a{set.a_is_output ? outputs_ : inputs_, layouts.a};
      const Tensor b{inputs_, layouts.b}, d{outputs_, layouts.d};
      return [a, b, d, &options](const Stream& stream) { matmul_into(stream, d, a, b, options); };
    };
    auto runner = std::make_unique<OwnRunner>(stream_, options_, prepare);
    const auto check = [this, &problem, timed = runner.get()] {
      stream_.fill({outputs_, layouts_of(problem).d}, std::numeric_limits<double>::quiet_NaN());
      timed->time(1);
      return reference_.value().check(problem.out_dtype, [&](auto bytes, std::uint64_t offset) {
        stream_.download_into(bytes, outputs_, offset);
      });
    };
    return {std::move(runner), check};
  }

  Entrant peer_entrant(std::unique_ptr<Contender> contender) const {
    const auto check = [this, side = contender.get()] {
      side->poison();
      side->time(1);
      return reference_.value().check(
          side->fixed_out_dtype().value_or(workload_.problem.out_dtype),
          [&](auto bytes, std::uint64_t offset) { side->read(bytes, offset); });
    };
    return {std::move(contender), check};
  }

  Stream stream_;
  RunnerOptions options_;
  MatmulPeer* peer_;
  std::uint64_t chain_length_;
  Buffer inputs_, outputs_;
  LoadedPattern loaded_;
  std::optional<Pattern> pattern_;
  std::optional<Chain> chain_;
  Workload workload_;
  std::optional<Reference> reference_;
};

}  // namespace

std::unique_ptr<Rig> make_product_rig(const Device& device, RunnerOptions options, MatmulPeer* peer,
                                      std::uint64_t chain) {
  return std::make_unique<ProductRig>(device, options, peer, chain);
}

}  // namespace cubedock::tool
