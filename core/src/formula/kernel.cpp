#include "formula/kernel.hpp"

#include "formula/functions.hpp"
#include "formula/staged_rows.hpp"
#include "formula/staged_tile.hpp"
#include "formula/term.hpp"
#include "lang/trace/indexing.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>

#include <algorithm>
#include <map>
#include <utility>

namespace cubedock::formula {
namespace {

using lang::Index;
using lang::Value;

/// A position, and the nodes that have been computed there.
struct Site {
  Position position;
  std::map<std::size_t, Value<>> values{};
};

WalkShapes shapes_of(const KernelPlan& plan, std::span<const lang::Parameter> arguments) {
  const auto tensor = [&](std::size_t at) { return std::get<lang::Tensor<>>(arguments[at]); };
  WalkShapes shapes{tensor(0), tensor(1), tensor(2), Index{std::get<Value<>>(arguments[3])}, {}};
  for (int axis = 0, own = 0; plan.walk.is_shifted && std::cmp_less(axis, shapes.whole.rank());
       ++axis) {
    const bool has_axis = plan.operands[plan.pacer].axes[axis];
    shapes.pacer_strides.push_back(has_axis ? tensor(4 + plan.pacer).stride(own++) : Index{0});
  }
  return shapes;
}

class FormulaKernel {
 public:
  FormulaKernel(const KernelPlan& plan, std::span<const lang::Parameter> arguments)
      : plan_(plan),
        nodes_(plan.formula->nodes),
        tiling_(plan.walk.tiling),
        stages_(plan.formula->stages(tiling_.is_held())),
        whole_(std::get<lang::Tensor<>>(arguments[0])),
        walk_(plan.walk, shapes_of(plan, arguments), plan.pass.value_or(0)),
        row_{walk_.row_start()} {
    auto next = arguments.begin() + 4;
    for (const OperandPlan& operand : plan.operands) {
      tensors_.push_back(with_vectors(std::get<lang::Tensor<>>(*next++), operand.vectors));
      if (operand.staging == Staging::Rows)
        staged_.try_emplace(tensors_.size() - 1, tiling_, walk_, tensors_.back());
    }

    for (const Node& node : nodes_) {
      if (node.kind == Node::Kind::Number)
        row_.values.emplace(varies_.size(), std::get<Value<>>(*next++));
      bool varies = node.kind == Node::Kind::Tensor && plan.operands[node.bits].varies;
      for (const std::size_t operand : node.operands) varies = varies || varies_[operand];
      varies_.push_back(varies && node.kind != Node::Kind::Reduce);
    }
    for (; next != arguments.end(); ++next) {
      const auto& states = std::get<lang::Tensor<>>(*next);
      states_.emplace(states.dtype(), states);
    }
  }

  void run() {
    if (plan_.walk.has_one_turn()) held_ = sites_at(walk_.only_turn());
    const auto staged_inputs = staged_.lower_bound(plan_.formula->results.size());
    for (auto input = staged_inputs; input != staged_.end(); ++input) input->second.load();
    if (staged_inputs != staged_.end()) lang::barrier();
    const std::size_t last = std::ranges::max(stages_);
    for (std::size_t pass = 0; pass <= std::min(plan_.pass.value_or(last), last); ++pass) {
      for (std::size_t node = 0; node < nodes_.size(); ++node) {
        if (!varies_[node] && stages_[node] == pass) find(node, row_);
      }
      if (pass != last) reduce_in(pass);
    }
    if (plan_.pass.value_or(last) == last) write_elements(last);
    if (staged_inputs != staged_.begin()) lang::barrier();
    for (auto result = staged_.begin(); result != staged_inputs; ++result) result->second.store();
    if (!plan_.pass || *plan_.pass > last) write_rows();
  }

 private:
  [[nodiscard]] static std::vector<Site> sites_at(std::vector<Position> positions) {
    std::vector<Site> sites;
    for (Position& position : positions) sites.push_back({std::move(position)});
    return sites;
  }

  void for_each_turn(std::size_t pass, const std::function<void(std::vector<Site>&)>& body) {
    if (plan_.walk.has_one_turn()) return body(held_);
    walk_.for_each_turn(pass, [&](std::vector<Position> positions) {
      std::vector<Site> sites = sites_at(std::move(positions));
      body(sites);
    });
  }

  [[nodiscard]] lang::Element element_at(std::size_t operand, const Position& position) const {
    if (staged_.contains(operand)) return staged_.at(operand).at(position.back());
    const AxisSet axes = plan_.operands[operand].axes;
    std::vector<lang::Operand> index;
    std::vector<Index> extents;
    for (std::size_t axis = 0; axis < position.size(); ++axis) {
      if (!axes[axis]) continue;
      index.emplace_back(position[axis]);
      extents.push_back(whole_.shape(static_cast<int>(axis)));
    }
    const bool has_last = !position.empty() && axes[position.size() - 1];
    return lang::with_extents(tensors_[operand], extents).at(index, has_last ? tiling_.width : 1);
  }

  /// Computes a node whose operands are known there.
  void find(std::size_t at, Site& site) const {
    if (site.values.contains(at)) return;
    const Node& node = nodes_[at];
    const DType dtype = node.kind == Node::Kind::Tensor ? node.dtype : computed_as(node.dtype);
    std::vector<Value<>> operands;
    for (const std::size_t operand : node.operands) operands.push_back(value_at(operand, site));
    const auto value = [&]() -> Value<> {
      switch (node.kind) {
        case Node::Kind::Tensor: return element_at(node.bits, site.position);
        case Node::Kind::Constant: return lang::cast(constant_of(node), dtype);
        case Node::Kind::Length: return walk_.row_length();
        case Node::Kind::Convert: return lang::saturating_cast(operands[0], node.dtype);
        default: break;
      }
      const auto function = static_cast<Elementwise>(node.code);
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const bool is_condition = function == Elementwise::Where && i == 0;
        operands[i] =
            cast(operands[i], is_condition ? DType::Bool : computed_as(node.operand_type));
      }
      return compute(function, operands, node.operand_type);
    };
    site.values.emplace(at, cast(value(), dtype));
  }

  /// A tensor's elements are kept as they were read, so that a copy changes no bit of them.
  [[nodiscard]] const Value<>& kept_at(std::size_t node, const Site& site) const {
    return (varies_[node] ? site : row_).values.at(node);
  }

  [[nodiscard]] Value<> value_at(std::size_t node, const Site& site) const {
    return cast(kept_at(node, site), computed_as(nodes_[node].dtype));
  }

  /// Computes the nodes at every site. All the loads come first, so that they overlap.
  void find_all(const std::vector<std::size_t>& wanted, std::vector<Site>& sites) const {
    std::vector<bool> is_needed(nodes_.size());
    for (const std::size_t node : wanted) is_needed[node] = true;
    for (std::size_t node = nodes_.size(); node-- > 0;) {
      if (!varies_[node]) is_needed[node] = false;
      if (!is_needed[node]) continue;
      for (const std::size_t operand : nodes_[node].operands) is_needed[operand] = true;
    }
    std::vector<std::size_t> loads;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      if (is_needed[node] && nodes_[node].kind == Node::Kind::Tensor) loads.push_back(node);
    }
    // An operand that is repeated is in the cache, and can wait.
    std::ranges::stable_sort(loads, std::greater{}, [&](std::size_t node) {
      return plan_.operands[nodes_[node].bits].axes.count();
    });
    for (const std::size_t node : loads) {
      if (plan_.operands[nodes_[node].bits].staging == Staging::Tile) stage(node, sites);
      for (Site& site : sites) find(node, site);
    }
    for (Site& site : sites) {
      for (std::size_t node = 0; node < nodes_.size(); ++node) {
        if (is_needed[node]) find(node, site);
      }
    }
  }

  void stage(std::size_t node, std::vector<Site>& sites) const {
    const std::size_t operand = nodes_[node].bits;
    const StagedTile tile{plan_.walk, walk_, tensors_[operand], plan_.operands[operand].axes};
    for (std::uint32_t i = 0; i < sites.size(); ++i) {
      sites[i].values.emplace(node, tile.vector(i));
    }
  }

  /// Finds the reductions that this pass ends with, or where rows are split, a part of them.
  void reduce_in(std::size_t pass) {
    std::vector<std::size_t> reductions;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].kind == Node::Kind::Reduce && stages_[node] == pass + 1)
        reductions.push_back(node);
    }
    const bool was_found = plan_.pass && pass < *plan_.pass;
    const std::vector<State> own =
        was_found ? merge_parts(reductions) : accumulate(pass, reductions);
    for (std::size_t i = 0; i < reductions.size(); ++i) {
      const std::size_t node = reductions[i];
      const Accumulation accumulation = plan_.accumulation(nodes_[node]);
      const State state = walk_.merge_group(accumulation, own[i]);
      if (plan_.pass == pass) {
        lang::when(walk_.lane == 0, [&] {
          for (std::size_t k = 0; k < state.size(); ++k)
            stored_state(node, k, walk_.part) = state[k];
        });
        continue;
      }
      const State results = accumulation.results(state);
      row_.values.emplace(node, results.front());
      for (std::size_t user = node + 1; user < nodes_.size(); ++user) {
        const Node& other = nodes_[user];
        if (other.kind == Node::Kind::Spread && other.operands[0] == node)
          row_.values.emplace(user, results.back());
      }
    }
  }

  [[nodiscard]] std::vector<State> accumulate(std::size_t pass,
                                              const std::vector<std::size_t>& reductions) {
    std::vector<std::size_t> terms;
    for (const std::size_t node : reductions) {
      terms.push_back(Formula::reduced_operand(nodes_[node], tiling_.is_held()));
    }
    const auto states_of = [&](std::vector<Site>& sites) {
      find_all(terms, sites);
      std::vector<State> states;
      for (std::size_t i = 0; i < terms.size(); ++i) {
        std::vector<Item> items;
        for (const Site& site : sites)
          walk_.add_items(items, site.position, value_at(terms[i], site));
        states.push_back(plan_.accumulation(nodes_[reductions[i]]).of(items));
      }
      return states;
    };
    if (tiling_.is_held()) return states_of(held_);
    return merged(reductions, [&](const auto& add) {
      for_each_turn(pass, [&](std::vector<Site>& sites) { add(states_of(sites)); });
    });
  }

  [[nodiscard]] std::vector<State> merge_parts(const std::vector<std::size_t>& reductions) const {
    return merged(reductions, [&](const auto& add) {
      lang::for_range(walk_.lane, states_.begin()->second.shape(1), tiling_.group,
                      [&](const Index& part) {
                        std::vector<State> states;
                        for (const std::size_t node : reductions) {
                          State& state = states.emplace_back();
                          for (std::size_t k = 0;
                               k < plan_.accumulation(nodes_[node]).state_types().size(); ++k) {
                            state.push_back(stored_state(node, k, part));
                          }
                        }
                        add(states);
                      });
    });
  }

  /// `loop` is given a function that adds a state for each reduction.
  template <class Loop>
  [[nodiscard]] std::vector<State> merged(const std::vector<std::size_t>& reductions,
                                          const Loop& loop) const {
    std::vector<RunningState> running;
    for (const std::size_t node : reductions) {
      const Accumulation accumulation = plan_.accumulation(nodes_[node]);
      running.emplace_back(accumulation, accumulation.of_nothing());
    }
    loop([&](const std::vector<State>& more) {
      for (std::size_t i = 0; i < more.size(); ++i) running[i].add(more[i]);
    });
    std::vector<State> states;
    for (const RunningState& each : running) states.push_back(each.state());
    return states;
  }

  /// Value `k` of a reduction's state for one part of the unit's row, in scratch memory.
  [[nodiscard]] lang::Element stored_state(std::size_t node, std::size_t k,
                                           const Index& part) const {
    for (const Node& earlier : std::span{nodes_}.first(node)) {
      if (earlier.kind == Node::Kind::Reduce) k += plan_.accumulation(earlier).state_types().size();
    }
    const std::vector<DType> types = plan_.state_types();
    const std::size_t width = plan_.walk.is_across ? tiling_.width : 1;
    return states_.at(types[k]).vector(
        width, std::ranges::count(std::span{types}.first(k), types[k]), part, walk_.row * width);
  }

  void store(std::size_t result, const Site& site) const {
    const Value<> value = lang::saturating_cast(kept_at(plan_.formula->results[result], site),
                                                tensors_[result].dtype());
    const Value<> has_place = staged_.contains(result)
                                  ? lang::is_within(site.position.back(), whole_.shape(-1))
                                  : Value<>{true};
    lang::when(has_place, [&] { element_at(result, site.position) = value; });
  }

  void write_elements(std::size_t pass) {
    std::vector<std::size_t> results, nodes;
    for (std::size_t result = 0; result < plan_.formula->results.size(); ++result) {
      if (!plan_.operands[result].varies) continue;
      results.push_back(result);
      nodes.push_back(plan_.formula->results[result]);
    }
    if (results.empty()) return;
    for (std::size_t operand = 0; operand < tensors_.size(); ++operand) {
      const bool is_whole = plan_.operands[operand].axes.count() == row_.position.size();
      if (is_whole && plan_.is_streamed) tensors_[operand] = streamed(tensors_[operand]);
    }
    for_each_turn(pass, [&](std::vector<Site>& sites) {
      find_all(nodes, sites);
      for (const Site& site : sites) {
        for (const std::size_t result : results) store(result, site);
      }
    });
  }

  void write_rows() const {
    lang::when(walk_.lane == 0, [&] {
      for (std::size_t result = 0; result < plan_.formula->results.size(); ++result) {
        if (!plan_.operands[result].varies) store(result, row_);
      }
    });
  }

  const KernelPlan& plan_;
  const std::vector<Node>& nodes_;
  const Tiling& tiling_;
  std::vector<std::size_t> stages_;
  std::vector<bool> varies_;  ///< Along a row, for each node.
  lang::Tensor<> whole_;
  std::vector<lang::Tensor<>> tensors_;
  std::map<DType, lang::Tensor<>> states_;
  Walk walk_;
  std::map<std::size_t, StagedRows> staged_;  ///< By their operands.
  Site row_;                                  ///< With the nodes that do not vary.
  std::vector<Site> held_;
};

}  // namespace

void trace_kernel(const KernelPlan& plan, std::span<const lang::Parameter> arguments) {
  FormulaKernel{plan, arguments}.run();
}

}  // namespace cubedock::formula
