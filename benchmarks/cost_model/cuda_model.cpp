// cubedock-cuda-model: the cuda plugin's side of a fit.
#include "matmul/catalog.hpp"
#include "matmul/fitted/corrected_kernel.hpp"
#include "matmul/hopper/candidates.hpp"
#include "model.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <set>
#include <sstream>

namespace cubedock::tool {
namespace {

namespace hopper = gpu::hopper;

/// Calls `visit` on each figure that the features depend on.
void for_each_figure(auto& machine, const auto& visit) {
  auto& figures = machine.figures;
  visit(figures.clock_rate);
  visit(figures.memory_bandwidth);
  visit(figures.f16_matrix_rate);
  visit(figures.shared_memory_per_multiprocessor);
  visit(figures.info.max_shared_memory_size);
  visit(figures.info.cache_size);
  visit(figures.info.multiprocessor_count);
  for (auto& count : machine.usable_multiprocessors) visit(count);
}

/// Mostly what the model likes best, since that is where its errors cost. The rest is its choice
/// among tilings of some random kind, so that it learns of those it has overlooked.
class Proposer {
 public:
  Proposer(gpu::Device& device, std::size_t count)
      : machine_(hopper::Machine::of(device)),
        kernels_(gpu::make_uncorrected_kernels(device)),
        count_(count),
        random_(count) {
    for_each_figure(machine_, [&](auto figure) { machine_text_ += fmt::format("{} ", figure); });
    machine_text_.pop_back();
  }

  void print_for(const Problem& problem) {
    problem_ = problem;
    proposals_.clear();
    seen_.clear();
    for (const auto& kernel : kernels_) propose_from(*kernel);
    propose_wgmma({}, count_);
    std::ranges::stable_sort(proposals_, {}, &Proposal::seconds);
    const double limit = 2 * proposals_.front().seconds;
    proposals_.resize(std::min(proposals_.size(), count_ * 2 / 3));
    for (const auto& kernel : kernels_) propose_from(*kernel, 1);
    for (std::size_t i = 0; i < count_ / 3; ++i) propose_wgmma(random_kind(), 1);
    for (const auto& [row, seconds] : proposals_) {
      if (seconds <= limit && seen_.insert(format_cells(row)).second) {
        fmt::print("{}\n", format_cells(row));
      }
    }
  }

 private:
  struct Proposal {
    VariantRow row;
    double seconds;
  };

  void propose_from(const sdk::MatmulKernel& kernel, std::size_t count = SIZE_MAX) try {
    const MatmulKernelInfo info = kernel.info();
    if (std::ranges::count(info.dtypes, problem_.dtype) == 0) return;
    const sdk::MatmulProblem problem = plugins_view_of(problem_);
    std::vector<Proposal> own;
    for (const sdk::MatmulVariant& variant : kernel.variants(problem, {})) {
      // The features do not tell the two apart.
      if (sdk::find_partition_buffering(variant.params) == PartitionBuffering::Single) continue;
      const double rough = variant.estimated_seconds;
      own.push_back(
          {{problem_, info.name, variant.params, machine_text_, rough},
           rough * gpu::correction_for(gpu::features_of(machine_, problem, info.name, variant))});
    }
    std::ranges::stable_sort(own, {}, &Proposal::seconds);
    std::copy_n(own.begin(), std::min(own.size(), count), std::back_inserter(proposals_));
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::Unsupported) throw;
  }

  void propose_wgmma(const Parameters& fixed, std::size_t count) try {
    const sdk::MatmulProblem problem = plugins_view_of(problem_);
    if (hopper::family_of(problem) == hopper::Family::Double) return;
    for (const auto& found : find_candidates(machine_, problem, hopper::FixedTiling{fixed})) {
      if (count-- == 0) break;
      proposals_.push_back(
          {{problem_, "wgmma", found.tiling.to_parameters(), machine_text_}, found.seconds});
    }
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::Unsupported) throw;
  }

  Parameters random_kind() {
    Parameters fixed;
    const auto perhaps = [&](const char* name, const std::vector<std::string>& values) {
      if (random_() % 2 == 0) fixed[name] = values[random_() % values.size()];
    };
    perhaps("transpose", {"false", "true"});
    perhaps("tile_m", {"64", "128", "192", "256"});
    perhaps("split_k", {"1", "1", "2", "2", "3", "4", "8"});
    perhaps("multicast",
            {"none", "a", "b", "a2b2", "a3b1", "a1b3", "a4b1", "a1b4", "a4b2", "a2b4"});
    if (random_() % 3 == 0) fixed["tile_n"] = std::to_string(8 + 8 * (random_() % 32));
    return fixed;
  }

  hopper::Machine machine_;
  std::string machine_text_;
  sdk::MatmulKernels kernels_;
  std::size_t count_;
  std::mt19937_64 random_;
  Problem problem_;
  std::vector<Proposal> proposals_;
  std::set<std::string> seen_;
};

}  // namespace

void propose(std::span<const VariantRow> shapes, std::size_t count) {
  const gpu::Driver driver{{}};
  gpu::Device device{driver, driver.start().front()};
  Proposer proposer{device, count};
  for (const VariantRow& shape : shapes) proposer.print_for(shape.problem);
}

Sample sample_of(const VariantRow& row) {
  hopper::Machine machine;
  std::istringstream figures{row.machine};
  for_each_figure(machine, [&](auto& figure) { figures >> figure; });
  const sdk::MatmulProblem problem = plugins_view_of(row.problem);
  if (row.kernel != "wgmma") {
    const sdk::MatmulVariant variant{row.params, row.rough_seconds};
    return {"tiles", row.rough_seconds, gpu::features_of(machine, problem, row.kernel, variant)};
  }
  const hopper::Tiling tiling = hopper::FixedTiling{row.params}.whole();
  const hopper::Product product{problem, tiling.transpose};
  const hopper::Geometry geometry{product, tiling};
  const hopper::Estimate estimate{machine, product, tiling, geometry};
  return {"wgmma", estimate.rough_seconds(), estimate.features()};
}

}  // namespace cubedock::tool
