// The host's side of a kernel whose ring the copy engine fills.
#pragma once

#include "launch_sequence.hpp"
#include "matmul/hopper/machine.hpp"
#include "matmul/hopper/tiling.hpp"

namespace cubedock::gpu::hopper {

/// A kernel with its arguments, which lack their addresses.
template <class Arguments>
struct Step {
  FunctionHandle function = nullptr;  ///< Null for a step that is not needed.
  Launch shape;
  Arguments arguments{};
};

/// The order of the tiles and the loads of their operands, after a copy of those that need one.
class Feed {
 public:
  Feed(Device& device, const Machine& machine, const Product& product, const Tiling& tiling,
       const Geometry& geometry);

  [[nodiscard]] const Launch& shape() const { return shape_; }
  /// They lack their addresses.
  [[nodiscard]] const FeedArguments& arguments() const { return arguments_; }

  /// Gives a copy of `arguments()` its addresses, and runs `kernel`, which that copy belongs to.
  /// A last step runs after it, if it has a function.
  void run(sdk::Stream& stream, const sdk::MatmulArguments& given, FeedArguments& copy,
           const LaunchSequence::Step& kernel, const LaunchSequence::Step& last = {}) const;

 private:
  Device& device_;
  Launch shape_;
  FeedArguments arguments_{};
  Step<RepackArguments> repack_;
  std::uint64_t second_copy_offset_;  ///< In scratch memory.
  mutable LaunchSequence launches_;
};

}  // namespace cubedock::gpu::hopper
