#include "matmul/fitted/corrected_kernel.hpp"

#include "cuda_hip/matmul/plan.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

namespace cubedock::gpu {
namespace {

class CorrectedKernel final : public sdk::MatmulKernel {
 public:
  CorrectedKernel(const hopper::Machine& machine, std::shared_ptr<sdk::MatmulKernel> kernel)
      : machine_(machine), kernel_(std::move(kernel)), name_(kernel_->info().name) {}

  [[nodiscard]] MatmulKernelInfo info() const override { return kernel_->info(); }

  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& problem,
                                                         const Parameters& fixed) const override {
    std::vector<sdk::MatmulVariant> variants = kernel_->variants(problem, fixed);
    for (sdk::MatmulVariant& variant : variants) {
      variant.estimated_seconds *= correction_for(features_of(machine_, problem, name_, variant));
    }
    return variants;
  }

  [[nodiscard]] std::unique_ptr<sdk::MatmulPlan> create_plan(
      const sdk::MatmulProblem& problem, const Parameters& parameters) override {
    return kernel_->create_plan(problem, parameters);
  }

 private:
  hopper::Machine machine_;
  std::shared_ptr<sdk::MatmulKernel> kernel_;
  std::string name_;
};

}  // namespace

TileFeatures features_of(const hopper::Machine& machine, const sdk::MatmulProblem& given,
                         std::string_view kernel, const sdk::MatmulVariant& variant) {
  const sdk::MatmulProblem problem =
      kernel == "few_rows" && given.n < given.m ? given.transposed() : given;
  const auto parameter = [&](std::string_view name, std::uint64_t otherwise) {
    return static_cast<double>(sdk::find_integer(variant.params, name).value_or(otherwise));
  };
  const std::uint64_t side = kernel.starts_with("tiny") ? 16 : 128;
  const double tile_m = parameter("tile_m", side), tile_n = parameter("tile_n", side);
  const double tile_k = parameter("tile_k", 32), split_k = parameter("split_k", 1);
  const auto batch = static_cast<double>(problem.batch), m = static_cast<double>(problem.m);
  const auto n = static_cast<double>(problem.n), k = static_cast<double>(problem.k);
  const auto size = static_cast<double>(size_of(problem.input));
  const double rows = std::ceil(m / tile_m), columns = std::ceil(n / tile_n);
  const DeviceFigures& device = machine.figures;
  const bool in_cluster =
      sdk::find_word(variant.params, "reduction", {"cluster", "scratch", "none"}) == 0U;
  const double usable =
      machine.usable_multiprocessors.at(in_cluster ? static_cast<std::size_t>(split_k) : 1);
  const double waves = batch * rows * columns * split_k / usable;
  const double seconds = variant.estimated_seconds;
  const auto share = [&](double bytes) { return bytes / device.memory_bandwidth / seconds; };
  const Factor a = left_factor(problem), b = right_factor(problem);
  const std::uint64_t d_pitch = problem.d.row_stride * size_of(problem.output);
  return make_features(
      kernel == "mma", kernel == "tiled", kernel == "few_rows", kernel == "shallow",
      kernel == "dmma", kernel == "tiny", kernel == "tiny_mma", log_of(seconds), log_of(size),
      log_of(tile_m), log_of(tile_n), log_of(tile_k), log_of(split_k), in_cluster,
      log_of(parameter("stages", 1)), log_of(waves), waves / std::ceil(waves),
      std::min(std::ceil(waves), 5.0),
      usable / static_cast<double>(device.info.multiprocessor_count),
      log_of(std::ceil(k / split_k / tile_k)), std::min(k / tile_k, 1.0), m / rows / tile_m,
      n / columns / tile_n, a.k_major, b.k_major, log_of(a.alignment + 1.0),
      log_of(b.alignment + 1.0), log_of(static_cast<double>(std::gcd<std::uint64_t>(d_pitch, 32))),
      log_of(m / n), share(batch * (m + n) * k * size),
      share(batch * m * n * static_cast<double>(size_of(problem.output))),
      log_of(batch * m * n * k / device.clock_rate / seconds),
      log_of(parameter("stages", 1) * (tile_m + tile_n) * tile_k * size));
}

std::shared_ptr<sdk::MatmulKernel> corrected(const hopper::Machine& machine,
                                             std::shared_ptr<sdk::MatmulKernel> kernel) {
  return std::make_shared<CorrectedKernel>(machine, std::move(kernel));
}

}  // namespace cubedock::gpu
