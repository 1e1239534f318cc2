#include "formula/formula.hpp"

#include <algorithm>

namespace cubedock::formula {

bool Formula::reduces() const {
  return std::ranges::count(nodes, Node::Kind::Reduce, &Node::kind) != 0;
}

bool Formula::counts_positions() const {
  return std::ranges::any_of(nodes, [](const Node& node) {
    return node.kind == Node::Kind::Reduce &&
           (node.reducer() == Reducer::ArgMinimum || node.reducer() == Reducer::ArgMaximum);
  });
}

std::size_t Formula::reduced_operand(const Node& node, bool is_held) {
  return is_held ? node.operands.back() : node.operands.front();
}

std::vector<std::size_t> Formula::stages(bool is_held) const {
  std::vector<std::size_t> found;
  for (const Node& node : nodes) {
    std::size_t stage = 0;
    for (const std::size_t operand : node.operands) stage = std::max(stage, found[operand]);
    if (node.kind == Node::Kind::Reduce) stage = found[reduced_operand(node, is_held)] + 1;
    found.push_back(stage);
  }
  return found;
}

// The count of the results, the results, and then two words for each node.
std::vector<std::uint64_t> Formula::to_words() const {
  std::vector<std::uint64_t> words{results.size()};
  words.insert(words.end(), results.begin(), results.end());
  for (const Node& node : nodes) {
    std::uint64_t word = 0;
    for (std::size_t i = node.operands.size(); i-- > 0;)
      word = word << 10U | (node.operands[i] + 1);
    for (const std::uint64_t byte :
         {static_cast<std::uint64_t>(node.operand_type), std::uint64_t{node.code},
          static_cast<std::uint64_t>(node.dtype), static_cast<std::uint64_t>(node.kind)}) {
      word = word << 8U | byte;
    }
    words.insert(words.end(), {word, node.bits});
  }
  return words;
}

Formula Formula::from_words(std::span<const std::uint64_t> words) {
  const std::span results = words.subspan(1, words.front());
  Formula formula{.results = {results.begin(), results.end()}};
  for (std::size_t at = 1 + results.size(); at < words.size(); at += 2) {
    const auto byte = [&](unsigned i) { return static_cast<std::uint8_t>(words[at] >> 8 * i); };
    Node node{static_cast<Node::Kind>(byte(0)), static_cast<DType>(byte(1)), byte(2),
              static_cast<DType>(byte(3)), words[at + 1]};
    for (std::uint64_t rest = words[at] >> 32U; rest != 0; rest >>= 10U) {
      node.operands.push_back(rest % 1024 - 1);
    }
    formula.nodes.push_back(node);
  }
  return formula;
}

}  // namespace cubedock::formula
