// A function of elementwise operations, and of reductions along the last axis, as one kernel.
//
//   const auto gate = fuse([](Expression x, Expression y) { return x * sigmoid(x) * y; });
//   Tensor z = gate(stream, x, y);
//
// The function runs on the host, once for each combination of its arguments' types.
#pragma once

#include <cubedock/elementwise.hpp>
#include <cubedock/normalize.hpp>
#include <cubedock/reduce.hpp>

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace cubedock {

namespace detail {
class FusedState;
}

/// A fused function with any number of arguments and results. Any thread may call it.
///
/// The arguments broadcast to one shape. Each result has that shape, or that of its rows, in which
/// the last extent is 1. A result that is passed in may be exactly one of the arguments.
class CUBEDOCK_API FusedFunction {
 public:
  using Trace = std::function<std::vector<Expression>(std::span<const Expression>)>;

  explicit FusedFunction(Trace trace);

  [[nodiscard]] std::vector<Tensor> run(const Stream& stream,
                                        std::span<const TensorOrNumber> arguments) const;
  void run_into(const Stream& stream, std::span<const Tensor> results,
                std::span<const TensorOrNumber> arguments) const;

 private:
  std::shared_ptr<detail::FusedState> state_;
};

/// What `fuse` gives. Its results are a `Tensor`, or an array of them, as its function's are.
template <class Result, class... Parameters>
class Fused;

template <class... Parameters>
class Fused<Expression, Parameters...> {
 public:
  explicit Fused(std::function<Expression(Parameters...)> function)
      : several_([function = std::move(function)](Parameters... arguments) {
          return std::array{function(arguments...)};
        }) {}

  template <class... Arguments>
  [[nodiscard]] Tensor operator()(const Stream& stream, const Arguments&... arguments) const {
    return several_(stream, arguments...).front();
  }
  template <class... Arguments>
  void into(const Stream& stream, const Tensor& y, const Arguments&... arguments) const {
    several_.into(stream, {y}, arguments...);
  }
  /// As a step of another fused function.
  [[nodiscard]] Expression operator()(Parameters... arguments) const {
    return several_(arguments...).front();
  }

 private:
  Fused<std::array<Expression, 1>, Parameters...> several_;
};

template <std::size_t Count, class... Parameters>
class Fused<std::array<Expression, Count>, Parameters...> {
 public:
  using Results = std::array<Tensor, Count>;

  explicit Fused(std::function<std::array<Expression, Count>(Parameters...)> function)
      : steps_(function),
        function_([function = std::move(function)](std::span<const Expression> arguments) {
          const auto results = [&]<std::size_t... Position>(std::index_sequence<Position...>) {
            return function(arguments[Position]...);
          }(std::index_sequence_for<Parameters...>{});
          return std::vector<Expression>(results.begin(), results.end());
        }) {}

  template <class... Arguments>
    requires(sizeof...(Arguments) == sizeof...(Parameters))
  [[nodiscard]] Results operator()(const Stream& stream, const Arguments&... arguments) const {
    std::vector<Tensor> made = function_.run(stream, std::array{TensorOrNumber{arguments}...});
    Results results;
    std::move(made.begin(), made.end(), results.begin());
    return results;
  }
  template <class... Arguments>
    requires(sizeof...(Arguments) == sizeof...(Parameters))
  void into(const Stream& stream, const Results& results, const Arguments&... arguments) const {
    function_.run_into(stream, results, std::array{TensorOrNumber{arguments}...});
  }
  [[nodiscard]] std::array<Expression, Count> operator()(Parameters... arguments) const {
    return steps_(arguments...);
  }

 private:
  std::function<std::array<Expression, Count>(Parameters...)> steps_;
  FusedFunction function_;
};

template <class Result, class... Parameters>
Fused(std::function<Result(Parameters...)>) -> Fused<Result, Parameters...>;

/// `function` takes `Expression`s, and gives one, or a `std::array` of them.
template <class Function>
[[nodiscard]] auto fuse(Function function) {
  return Fused{std::function{std::move(function)}};
}

}  // namespace cubedock
