#include "graph/match.hpp"

#include "patterns/patterns.hpp"

#include <algorithm>

namespace cubedock::ggml {
namespace {

bool stores_all_needed(const Match& match, const Step& step) {
  return std::ranges::all_of(match.taken(), [&](Node node) {
    return !match.is_needed(node) || std::ranges::any_of(step.outputs, [&](const Output& output) {
      return root_of(output.node) == root_of(node);
    });
  });
}

/// cubedock's views count their strides in elements.
bool is_addressable(Node node) {
  if (ggml_is_empty(node)) return false;
  const std::size_t size = dtype_for(node->type) ? ggml_type_size(node->type) : 1;
  return node->view_offs % size == 0 &&
         std::ranges::all_of(node->nb, [&](std::size_t stride) { return stride % size == 0; });
}

}  // namespace

std::int64_t Match::max_units() const {
  const auto limit = static_cast<std::int64_t>(device_.max_units_per_cube);
  return limit != 0 ? limit : 1024;
}

bool Match::gains_by_narrowing(std::int64_t rows) const {
  return device_.kind != DeviceKind::Cpu && rows >= 16;
}

bool Match::is_ready(Node source) const {
  return std::ranges::none_of(taken(), [&](Node node) { return root_of(node) == root_of(source); });
}

bool Match::is_needed(Node node) const {
  const Nodes::Private* root = nodes_.private_root(node);
  return root == nullptr || root->last_use >= next_;
}

bool Match::continues(ggml_op op, std::initializer_list<Link> links) const {
  const Node node = next();
  if (node == nullptr || node->op != op) return false;
  for (std::size_t index = 0; index < GGML_MAX_SRC; ++index) {
    const Node source = node->src[index];
    const Link link = index < links.size() ? links.begin()[index] : Link{};
    if (link.node == nullptr) {
      if (source != nullptr && !is_ready(source)) return false;
      continue;
    }
    if (source == nullptr || root_of(source) != root_of(link.node)) return false;
    const bool is_whole =
        source->view_offs == link.node->view_offs && has_same_order(source, link.node);
    if (!is_whole && !link.is_any_view) return false;
  }
  return true;
}

std::optional<Matched> longest_match(const DeviceInfo& device, const Nodes& nodes,
                                     std::size_t first) {
  std::optional<Matched> best;
  for (const Pattern pattern : patterns) {
    const std::size_t to_beat = best ? best->nodes.size() : 0;
    for (std::size_t end = nodes.work().size(); end > first + to_beat;) {
      Match match{device, nodes, first, end};
      std::optional<Step> step = pattern(match);
      if (match.taken().size() <= to_beat) break;
      if (step && stores_all_needed(match, *step)) {
        best = {std::move(*step), match.taken()};
        break;
      }
      end = first + match.taken().size() - 1;
    }
  }
  return best;
}

bool can_compute(const DeviceInfo& device, Node node) {
  if (!has_work(node)) return true;
  bool is_fit = is_addressable(node);
  for_each_source(node, [&](Node source) { is_fit &= is_addressable(source); });
  return is_fit && longest_match(device, Nodes{node}, 0);
}

}  // namespace cubedock::ggml
