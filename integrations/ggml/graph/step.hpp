// What some neighbouring nodes become: one launch, or a few.
#pragma once

#include "graph/operand.hpp"

#include <functional>
#include <span>
#include <vector>

namespace cubedock::ggml {

class Frame;

struct Output {
  Node node;
  /// The sources that it may be written over, element for element. From any other it is kept apart.
  std::vector<Node> may_replace{};
  /// A type that the step can store it in, in place of f32, if all its readers prefer that.
  std::optional<DType> narrow{};
  /// The step is given no tensor for it, and writes straight to the node's memory.
  bool is_direct = false;
};

struct Preference {
  Node source;
  DType dtype;
};

struct Step {
  /// It is given a tensor for each output, and asks the frame for its sources.
  using Run = std::function<void(Frame& frame, std::span<const Tensor> outputs)>;

  std::vector<Output> outputs;
  Run run;
  std::vector<Preference> preferences{};
};

}  // namespace cubedock::ggml
