// The functions of <cubedock/sort.hpp>.
#include "operation/calling.hpp"
#include "operations/sort/sort.hpp"

#include <cubedock/sort.hpp>

namespace cubedock {
namespace {

using operations::sort::Function;

/// A call that still lacks its results.
class SortCall {
 public:
  SortCall(Function function, const Tensor& x, int axis, bool descends,
           std::optional<std::uint64_t> kept = {})
      : x_(detail::view_of(x, "x")),
        settings_{function, descends, detail::axis_of(to_string(function), axis, x_.rank)} {
    settings_.kept = kept.value_or(x_.shape[settings_.axis]);
  }

  [[nodiscard]] Shape result_shape() const { return settings_.result_shape(x_); }

  void run(const Stream& stream, const Tensor* values, const Tensor* indices) const {
    const auto view = [](const Tensor* result) {
      return result != nullptr ? &detail::view_of(*result, "the result") : nullptr;
    };
    detail::run(stream, {operations::sort::operation(), operations::sort::roles,
                         std::array{view(values), view(indices), &x_}, settings_.words()});
  }

 private:
  const detail::View& x_;
  operations::sort::Settings settings_;
};

}  // namespace

Tensor sort(const Stream& stream, const Tensor& x, const SortOptions& options) {
  const SortCall call{Function::Sort, x, options.axis, options.descending};
  Tensor y = stream.allocate(x.dtype(), x.shape());
  call.run(stream, &y, nullptr);
  return y;
}

void sort_into(const Stream& stream, const Tensor& y, const Tensor& x, const SortOptions& options) {
  SortCall{Function::Sort, x, options.axis, options.descending}.run(stream, &y, nullptr);
}

Tensor argsort(const Stream& stream, const Tensor& x, const SortOptions& options) {
  const SortCall call{Function::Argsort, x, options.axis, options.descending};
  Tensor indices = stream.allocate(DType::I64, x.shape());
  call.run(stream, nullptr, &indices);
  return indices;
}

void argsort_into(const Stream& stream, const Tensor& indices, const Tensor& x,
                  const SortOptions& options) {
  SortCall{Function::Argsort, x, options.axis, options.descending}.run(stream, nullptr, &indices);
}

TopK top_k(const Stream& stream, const Tensor& x, std::uint64_t k, const TopKOptions& options) {
  const SortCall call{Function::TopK, x, options.axis, options.largest, k};
  const Shape shape = call.result_shape();
  TopK result{stream.allocate(x.dtype(), shape), stream.allocate(DType::I64, shape)};
  call.run(stream, &result.values, &result.indices);
  return result;
}

void top_k_into(const Stream& stream, const TopK& result, const Tensor& x, std::uint64_t k,
                const TopKOptions& options) {
  const SortCall call{Function::TopK, x, options.axis, options.largest, k};
  call.run(stream, &result.values, &result.indices);
}

}  // namespace cubedock
