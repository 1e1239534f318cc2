// `FusedFunction`: it traces its function for each combination of types, and runs the formula.
#include "formula/term.hpp"
#include "operation/calling.hpp"
#include "operations/fusion/fusion.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/fusion.hpp>

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <map>
#include <mutex>

namespace cubedock {

using namespace operations::fusion;
using formula::Node;

namespace detail {

class FusedState {
 public:
  /// All that a call needs of a trace.
  struct Traced {
    std::vector<Role> roles;
    std::vector<std::uint64_t> words;
    std::vector<std::pair<DType, ShapeSources>> results;
    std::vector<Node> numbers;
    std::uint64_t used = 0;  ///< A bit for each operand that is a tensor which the formula reads.
  };

  explicit FusedState(FusedFunction::Trace function) : function_(std::move(function)) {}

  /// The reference lasts as long as this object.
  const Traced& traced_for(std::span<const TensorOrNumber> arguments) {
    std::string types;
    for (const TensorOrNumber& argument : arguments) {
      if (argument.tensor != nullptr) static_cast<void>(view_of(*argument.tensor, "an argument"));
      const formula::OperandType type = formula::type_of(argument);
      types.push_back(static_cast<char>(2 * static_cast<int>(type.dtype) + (type.is_weak ? 1 : 0)));
    }
    std::unique_lock lock{mutex_};
    if (const auto known = traces_.find(types); known != traces_.end()) return known->second;
    // The function may wait for another thread that calls this one, as for Python's own lock.
    lock.unlock();
    Traced traced = trace(arguments);
    lock.lock();
    return traces_.try_emplace(std::move(types), std::move(traced)).first->second;
  }

 private:
  [[nodiscard]] Traced trace(std::span<const TensorOrNumber> arguments) const {
    const bool has_f64 = std::ranges::any_of(arguments, [](const TensorOrNumber& argument) {
      return formula::type_of(argument).dtype == DType::F64;
    });
    const formula::Tracer tracer;
    std::vector<Expression> expressions;
    for (const TensorOrNumber& argument : arguments) {
      formula::OperandType type = formula::type_of(argument);
      // Numbers that meet only each other must not lose what an f64 result would show.
      if (type.is_weak && is_float(type.dtype) && has_f64) type.dtype = DType::F64;
      const std::size_t position = expressions.size();
      expressions.push_back(type.is_weak ? tracer.number(position, type)
                                         : tracer.tensor(position, type.dtype));
    }
    formula::Formula formula = tracer.finish(function_(expressions));

    Traced traced{.roles = roles_for(formula.results.size(), arguments.size()),
                  .words = {},
                  .results = {},
                  .numbers = {}};
    for (Node& node : formula.nodes) {
      if (node.kind == Node::Kind::Number) traced.numbers.push_back(node);
      if (node.kind != Node::Kind::Tensor) continue;
      node.bits += formula.results.size();
      traced.used |= std::uint64_t{1} << node.bits;
    }
    if (traced.used == 0) reject("a fused function's results must depend on a tensor");
    const std::vector<ShapeSources> sources = shape_sources(formula);
    for (const std::size_t node : formula.results)
      traced.results.emplace_back(formula.nodes[node].dtype, sources[node]);
    traced.words = formula.to_words();
    return traced;
  }

  FusedFunction::Trace function_;
  std::mutex mutex_;
  std::map<std::string, Traced> traces_;
};

}  // namespace detail

namespace {

using namespace detail;

/// What a call refers to.
class FusedCall {
 public:
  FusedCall(FusedState& state, std::span<const TensorOrNumber> arguments)
      : traced_(state.traced_for(arguments)), views_(traced_.results.size()) {
    for (const TensorOrNumber& argument : arguments) {
      const bool is_used = (traced_.used >> views_.size() & 1U) != 0;
      views_.push_back(is_used ? &view_of(*argument.tensor, "an argument") : nullptr);
      scalars_.push_back(scalar_of(argument));
    }
    for (const Node& number : traced_.numbers) {
      const auto* whole = std::get_if<std::int64_t>(&scalars_[number.bits]);
      if (whole != nullptr) formula::check_fits("a fused function", *whole, number.dtype);
    }
  }

  [[nodiscard]] std::vector<Tensor> allocate(const Stream& stream) const {
    std::vector<Tensor> results;
    for (const auto& [dtype, sources] : traced_.results) {
      results.push_back(
          stream.allocate(dtype, shape_of(sources.shape({views_.data(), views_.size()}))));
    }
    return results;
  }

  void run_into(const Stream& stream, std::span<const Tensor> results) {
    if (results.size() != traced_.results.size()) {
      reject("a fused function has {} results, and is given {} tensors for them",
             traced_.results.size(), results.size());
    }
    for (std::size_t i = 0; i < results.size(); ++i)
      views_[i] = &view_of(results[i], traced_.roles[i].name);
    run(stream, {operation(),
                 traced_.roles,
                 {views_.data(), views_.size()},
                 traced_.words,
                 {scalars_.data(), scalars_.size()}});
  }

 private:
  const FusedState::Traced& traced_;
  boost::container::small_vector<const View*, 8> views_;
  boost::container::small_vector<Scalar, 8> scalars_;
};

}  // namespace

FusedFunction::FusedFunction(Trace trace)
    : state_(std::make_shared<FusedState>(std::move(trace))) {}

std::vector<Tensor> FusedFunction::run(const Stream& stream,
                                       std::span<const TensorOrNumber> arguments) const {
  FusedCall call{*held(state_), arguments};
  std::vector<Tensor> results = call.allocate(stream);
  call.run_into(stream, results);
  return results;
}

void FusedFunction::run_into(const Stream& stream, std::span<const Tensor> results,
                             std::span<const TensorOrNumber> arguments) const {
  FusedCall{*held(state_), arguments}.run_into(stream, results);
}

}  // namespace cubedock
