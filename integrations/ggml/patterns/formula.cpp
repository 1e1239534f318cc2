#include "patterns/patterns.hpp"
#include "patterns/recipes.hpp"

#include <algorithm>

namespace cubedock::ggml {
namespace {

/// Every Vulkan device takes so many in a launch.
constexpr std::size_t most_tensors = 14;

/// Where a term's argument comes from: one of three lists, and a position in that.
struct Reference {
  enum List : std::uint8_t { Operands, Numbers, Terms };

  List list;
  std::size_t index;
};

struct Term {
  Recipe::Function function;
  std::vector<Reference> arguments;
};

/// Nodes of one shape, as one fused function.
class Formula {
 public:
  /// Takes the next node, unless it does not belong.
  bool extend(Match& match) {
    const Node node = match.next();
    const std::optional<Recipe> recipe = node != nullptr ? recipe_for(node) : std::nullopt;
    if (!recipe) return false;
    Formula longer = *this;
    if (!longer.add(match, node, *recipe)) return false;
    *this = std::move(longer);
    match.take();
    return true;
  }

  [[nodiscard]] Step step(const Match& match) && {
    Step step;
    std::vector<Node> sources;
    for (const Node node : match.taken())
      for_each_source(node, [&](Node source) { sources.push_back(source); });
    for (std::size_t index = 0; index < terms_.size(); ++index) {
      const Node node = match.taken()[index];
      if (index + 1 < terms_.size() && !match.is_needed(node)) continue;
      step.outputs.push_back({node, sources, DType::BF16});
      results_.push_back(index);
    }
    // A gate's operands are the widest of a layer, and so worth rounding.
    const Node first = match.taken().front();
    if (first->op == GGML_OP_GLU && match.gains_by_narrowing(std::max(first->ne[1], first->ne[2])))
      for_each_source(first, [&](Node own) { step.preferences.push_back({own, DType::BF16}); });
    step.run = [formula = std::move(*this)](Frame& frame, std::span<const Tensor> outputs) {
      formula.run(frame, outputs);
    };
    return step;
  }

 private:
  bool add(const Match& match, Node node, const Recipe& recipe) {
    const std::span<const Node> members = match.taken();
    const Extents& shape = recipe.operands.front().shape;
    // What is computed in place shares its root with another, and so is no value of its own.
    const auto is_in_place = [](Node own) { return own->view_src != nullptr; };
    if (!members.empty() && (shape != shape_ || is_in_place(node) || is_in_place(members.front())))
      return false;
    shape_ = shape;
    reduces_ |= recipe.reduces;

    Term term{recipe.function, {}};
    bool follows = members.empty();
    for (const Operand& operand : recipe.operands) {
      const auto member = std::ranges::find(members, operand.root);
      if (member == members.end()) {
        if (!note_repeats(operand.shape)) return false;
        const auto known = std::ranges::find(operands_, operand);
        term.arguments.push_back(
            {Reference::Operands, static_cast<std::size_t>(known - operands_.begin())});
        if (known == operands_.end()) operands_.push_back(operand);
        continue;
      }
      if (operand != Operand{*member}) return false;
      follows = true;
      term.arguments.push_back(
          {Reference::Terms, static_cast<std::size_t>(member - members.begin())});
    }
    for (const double number : recipe.numbers) {
      term.arguments.push_back({Reference::Numbers, numbers_.size()});
      numbers_.push_back(number);
    }
    terms_.push_back(std::move(term));
    return follows && operands_.size() + terms_.size() <= most_tensors &&
           !(reduces_ && periods_.back() != 0);
  }

  /// ggml repeats an operand whose extent divides the result's. Such an axis is split in two, which
  /// works for one period.
  bool note_repeats(const Extents& extents) {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] == 1 || extents[axis] == shape_[axis]) continue;
      if (periods_[axis] != 0 && periods_[axis] != extents[axis]) return false;
      periods_[axis] = extents[axis];
    }
    return true;
  }

  [[nodiscard]] Tensor split(const Tensor& tensor) const {
    if (periods_ == Extents{}) return tensor;
    Shape shape;
    for (std::size_t axis = 0; axis < periods_.size(); ++axis) {
      const std::uint64_t extent = tensor.shape()[axis], period = std::min(periods_[axis], extent);
      if (period != 0) shape.push_back(extent / period);
      shape.push_back(period != 0 ? period : extent);
    }
    return tensor.reshaped(shape);
  }

  [[nodiscard]] const FusedFunction& function(Formulas& known) const {
    std::vector<std::uintptr_t> key{operands_.size(), results_.size()};
    key.insert(key.end(), results_.begin(), results_.end());
    for (const Term& term : terms_) {
      key.push_back(reinterpret_cast<std::uintptr_t>(term.function));
      for (const auto [list, index] : term.arguments) key.insert(key.end(), {list, index});
    }
    if (const auto found = known.find(key); found != known.end()) return found->second;

    const auto trace = [terms = terms_, results = results_,
                        tensors = operands_.size()](std::span<const Expression> given) {
      std::array<std::vector<Expression>, 3> lists;
      for (const Expression& x : given.first(tensors))
        lists[Reference::Operands].push_back(astype(x, DType::F32));
      std::ranges::copy(given.subspan(tensors), std::back_inserter(lists[Reference::Numbers]));
      for (const Term& term : terms) {
        std::vector<Expression> arguments;
        for (const auto [list, index] : term.arguments) arguments.push_back(lists[list][index]);
        lists[Reference::Terms].push_back(term.function(arguments));
      }
      std::vector<Expression> values;
      for (const std::size_t index : results) values.push_back(lists[Reference::Terms][index]);
      return values;
    };
    return known.emplace(std::move(key), trace).first->second;
  }

  void run(Frame& frame, std::span<const Tensor> outputs) const {
    std::vector<Tensor> inputs, results;
    for (const Operand& operand : operands_) inputs.push_back(split(frame.tensor(operand)));
    for (const Tensor& output : outputs) results.push_back(split(output));
    std::vector<TensorOrNumber> arguments(inputs.begin(), inputs.end());
    arguments.insert(arguments.end(), numbers_.begin(), numbers_.end());
    function(frame.formulas).run_into(frame.stream, results, arguments);
  }

  Extents shape_{}, periods_{};
  bool reduces_ = false;
  std::vector<Operand> operands_;
  std::vector<double> numbers_;
  std::vector<Term> terms_;  ///< One for each node.
  std::vector<std::size_t> results_;
};

}  // namespace

std::optional<Step> match_formula(Match& match) {
  Formula formula;
  while (formula.extend(match)) {
  }
  if (match.taken().empty()) return std::nullopt;
  return std::move(formula).step(match);
}

}  // namespace cubedock::ggml
