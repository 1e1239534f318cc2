// Every kernel cuts the output into blocks. One thread computes a block from its operands to its
// epilogue, so threads share nothing, and no sum depends on which thread takes which block.
#pragma once

#include "cpu/kernels/routines.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cubedock::cpu {

struct Processor {
  InstructionSet instructions;
  std::uint64_t threads = 1;
  std::uint64_t core_cache_size = 0;  ///< Of the second level.
};

/// The values of a kernel's parameters.
struct Schedule {
  bool transpose = false;
  std::uint64_t tile_m = 0, tile_n = 0, tile_k = 0;
  std::uint64_t split_k = 1;
  PartitionBuffering buffering = PartitionBuffering::Single;
};

/// The same region of one or more consecutive matrices.
struct Block {
  const Processor& processor;
  const Routines& routines;
  const Schedule& schedule;
  const Epilogue& epilogue;
  Region region;
  std::uint64_t matrices;
  std::uint64_t depth;
  View a, b;  ///< They start at the block's first elements.
  std::byte* workspace;
};

using BlockFunction = void (*)(const Block&);

/// How `split_k` cuts the depth: into parts of this size, the last of which may be smaller.
std::uint64_t part_depth(const sdk::MatmulProblem& problem, const Schedule& schedule);

/// Room for the sums of each part, where there are several.
std::uint64_t scratch_size(const sdk::MatmulProblem& problem, const Schedule& schedule,
                           const Routines& routines);

/// Here and above, `problem` is already transposed if the schedule says so.
std::unique_ptr<sdk::MatmulPlan> make_plan(const Processor& processor,
                                           const sdk::MatmulProblem& problem,
                                           const Schedule& schedule, BlockFunction compute);

}  // namespace cubedock::cpu
