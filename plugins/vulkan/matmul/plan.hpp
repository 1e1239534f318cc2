#pragma once

#include "commands/command_sink.hpp"
#include "driver/adapter.hpp"
#include "matmul/passes.hpp"

#include <array>
#include <vector>

namespace cubedock::vulkan {

/// Dispatches that lack only their addresses, alpha and beta.
class Plan final : public sdk::MatmulPlan {
 public:
  /// With `transposed`, `problem` is the transpose of the one whose arguments `run` gets.
  Plan(const Adapter& adapter, Pipelines& pipelines, const Problem& problem, bool transposed,
       const Tiling& tiling, const Cube& cube);

  void run(sdk::Stream& stream, const sdk::MatmulArguments& given) const override;

 private:
  /// Where one of a shader's matrices lies, in bytes. A size of zero means that it is absent.
  struct Binding {
    sdk::Address sdk::MatmulArguments::* base = &sdk::MatmulArguments::scratch;
    std::uint64_t offset = 0, size = 0;
  };

  struct Step {
    Pass pass;
    Arguments arguments{};
    Binding a, b, c, d, bias;
    bool applies_epilogue = false;
  };

  class Builder;

  std::vector<Step> steps_;
  DType sum_type_;
  bool transposed_;
};

}  // namespace cubedock::vulkan
