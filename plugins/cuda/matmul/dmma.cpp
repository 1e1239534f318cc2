#include "matmul/dmma.hpp"

#include "cuda_hip/matmul/plan.hpp"
#include "matmul/hopper/cost_model.hpp"
#include "matmul/hopper/feed.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <optional>
#include <string>

namespace cubedock::gpu {
namespace {

using hopper::Geometry;
using hopper::Machine;
using hopper::Product;
using hopper::Tiling;

constexpr unsigned max_dmma_split_k = 16;
/// With more waves than this, a last one that is not full costs less than a split does.
constexpr std::uint64_t max_split_waves = 8;

TileShape shape_of(unsigned tile_n) {
  return {hopper::dmma_tile_m, static_cast<int>(tile_n), 1, 1, 1, 1};
}

/// With the deepest ring that fits.
Tiling tiling_of(const Machine& machine, const Product& product, unsigned tile_n,
                 unsigned split_k) {
  Tiling tiling{.tile_m = hopper::dmma_tile_m,
                .tile_n = tile_n,
                .split_k = split_k,
                .reduction = split_k > 1 ? hopper::Reduction::Scratch : hopper::Reduction::None};
  tiling.stages =
      Geometry{product, tiling}.stages_within(machine.figures.info.max_shared_memory_size, 1);
  return tiling;
}

class DmmaPlan final : public sdk::MatmulPlan {
 public:
  DmmaPlan(Device& device, const Machine& machine, const Product& product, const Tiling& tiling)
      : feed_(device, machine, product, tiling, Geometry{product, tiling}),
        function_(hopper::find_dmma(device, product.problem.input, tiling.tile_n)),
        shape_(feed_.shape()),
        output_(make_parameters(product.problem, shape_of(tiling.tile_n))) {
    shape_.units = hopper::dmma_units;
    if (tiling.split_k > 1) slices_offset_ = Geometry{product, tiling}.slices_offset;
  }

  void run(sdk::Stream& stream, const sdk::MatmulArguments& given) const override {
    hopper::DmmaArguments arguments{feed_.arguments(), output_};
    bind(arguments.output, given);
    if (slices_offset_) {
      arguments.output.counters = static_cast<Stream&>(stream).counters();
      arguments.output.partial_sums = pointer_to(given.scratch) + *slices_offset_;
    }
    feed_.run(stream, given, arguments, {function_, shape_, &arguments});
  }

 private:
  hopper::Feed feed_;
  FunctionHandle function_;
  Launch shape_;
  MatmulParameters output_;
  std::optional<std::uint64_t> slices_offset_;  ///< In scratch memory, where K is split.
};

class DmmaKernel final : public sdk::MatmulKernel {
 public:
  DmmaKernel(Device& device, const Machine& machine) : device_(device), machine_(machine) {}

  [[nodiscard]] MatmulKernelInfo info() const override {
    return {"dmma",
            "the tensor cores for f64, fed by Hopper's copy engine",
            {DType::F32, DType::F64},
            {{"tile_n", "columns of a cube's tile, which has 128 rows: 64, 96 or 128"},
             {"split_k", "slices of K that are summed apart, from 1 to 16"}}};
  }

  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& problem,
                                                         const Parameters& fixed) const override {
    hopper::check_extents(problem);
    const Product product = product_of(problem);
    const auto fixed_split = sdk::find_integer(fixed, "split_k", 1, max_dmma_split_k);
    std::vector<sdk::MatmulVariant> variants;
    for (const unsigned tile_n : widths_of(product.family, hopper::dmma_tile_m)) {
      const std::uint64_t tiles = tile_count(problem, shape_of(tile_n));
      if (tiles >= hopper::max_count) sdk::refuse("the output has 2^31 tiles or more");
      for (const std::uint64_t split_k : sdk::fixed_or(fixed_split, useful_splits(tiles))) {
        if (split_k > 1 &&
            (split_k > product.blocks || tiles * hopper::dmma_planes > Stream::counter_count)) {
          continue;
        }
        const Tiling tiling = tiling_of(machine_, product, tile_n, hopper::narrow(split_k));
        const Geometry geometry{product, tiling};
        variants.push_back(
            {{{"tile_n", std::to_string(tile_n)}, {"split_k", std::to_string(split_k)}},
             hopper::Estimate{machine_, product, tiling, geometry}.rough_seconds(),
             geometry.scratch_size});
      }
    }
    if (variants.empty()) sdk::refuse("k is too short, or D too large, for that many slices");
    return variants;
  }

  [[nodiscard]] std::unique_ptr<sdk::MatmulPlan> create_plan(
      const sdk::MatmulProblem& problem, const Parameters& parameters) override {
    const hopper::FixedTiling fixed{parameters};
    const Product product = product_of(problem);
    return std::make_unique<DmmaPlan>(
        device_, machine_, product,
        tiling_of(machine_, product, fixed.tile_n.value(), fixed.split_k.value()));
  }

 private:
  /// No split, and those that fill some number of waves.
  [[nodiscard]] std::vector<std::uint64_t> useful_splits(std::uint64_t tiles) const {
    std::vector<std::uint64_t> splits{1};
    for (std::uint64_t waves = 1; waves <= max_split_waves; ++waves) {
      const std::uint64_t split_k = std::min<std::uint64_t>(
          waves * machine_.figures.info.multiprocessor_count / tiles, max_dmma_split_k);
      if (split_k > splits.back()) splits.push_back(split_k);
    }
    return splits;
  }

  /// It is as exact as any precision asks.
  static Product product_of(sdk::MatmulProblem problem) {
    problem.precision = Precision::Full;
    return {problem, false};
  }

  Device& device_;
  Machine machine_;
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> make_dmma_kernel(Device& device, const Machine& machine) {
  return std::make_shared<DmmaKernel>(device, machine);
}

}  // namespace cubedock::gpu
