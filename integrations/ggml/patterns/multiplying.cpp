#include "patterns/multiplying.hpp"

#include <cubedock/matmul.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

namespace cubedock::ggml {
namespace {

/// Since ggml 1.0, a product's parameters say how coarse its activations may be. Before, this is 0.
constexpr int activation_precision = 3;
enum class Coarsest : std::uint8_t { F32 = 10, BF16 = 15, F16 = 20 };

constexpr std::uint64_t rows_to_expand = 256, most_expanded_weights = 1 << 27;

/// A plugin with no kernels for quantised weights may still have tuned ones for bf16. With many
/// rows, those more than make up for writing out the weights.
bool gains_by_expanding(const Device& device, const Tensor& x, const QuantizedTensor& w) {
  if (x.dtype() != DType::BF16 || x.shape().end()[-2] < rows_to_expand) return false;
  const Shape shape = w.shape();
  return std::reduce(shape.begin(), shape.end(), 1UL, std::multiplies{}) <= most_expanded_weights &&
         std::ranges::count(device.extensions(), "cubedock.quantized_matmul") == 0;
}

/// No tensor where it does not pay, or there is no room.
Tensor expanded(Frame& frame, const Tensor& x, const Weights& w) try {
  const auto* blocks = std::get_if<QuantizedTensor>(&w);
  if (blocks == nullptr || !gains_by_expanding(frame.stream.device(), x, *blocks)) return {};
  Tensor values = frame.scratch(DType::BF16, blocks->shape());
  dequantize_into(frame.stream, values, *blocks);
  return values;
} catch (const Error& error) {
  if (error.code() != ErrorCode::OutOfMemory) throw;
  return {};
}

/// The weights are [..., n, k].
void multiply(Frame& frame, Node product, const Tensor& d, const Tensor& x, const Weights& w,
              const Tensor& c, const Tensor& bias) {
  // The plain product adds only what has the type of its result.
  const bool adds_wider = (c || bias) && d.dtype() != DType::F32;
  const Tensor plain = is_all_f32(product) ? std::get<Tensor>(w)
                       : adds_wider        ? Tensor{}
                                           : expanded(frame, x, w);
  if (plain)
    return matmul_into(frame.stream, d, x, plain.transposed(), MatmulOptions{.c = c, .bias = bias});
  matmul_into(frame.stream, d, x,
              std::visit([](const auto& own) { return Weights{own.transposed()}; }, w),
              QuantizedMatmulOptions{.c = c, .bias = bias, .precision = rounding_for(product)});
}

/// Computes the first product, and as many of the next as have weights that form one view with its
/// own. It gives their count.
std::size_t multiply_jointly(Frame& frame, std::span<const std::pair<Node, Tensor>> products) {
  const auto& [first, first_result] = products.front();
  const auto weights_at = [&](std::size_t index) -> std::optional<QuantizedTensor> {
    if (index >= products.size()) return std::nullopt;
    const auto& [node, result] = products[index];
    if (result.dtype() != first_result.dtype() || !frame.may_move_apart(node)) return std::nullopt;
    return std::get<QuantizedTensor>(frame.weights(node->src[0], {}));
  };
  std::optional<QuantizedTensor> all = weights_at(0);
  std::size_t count = 1;
  for (; all && all->shape().size() == 2; ++count) {
    const std::optional<QuantizedTensor> next = weights_at(count);
    std::optional<QuantizedTensor> joined = next ? all->concatenated_with(*next) : std::nullopt;
    if (next && !joined && count == 1) joined = all->stacked_with(*next);
    if (!joined) break;
    all = std::move(joined);
  }
  if (!all || count == 1) {
    multiply_batches(frame, first, first_result, {}, {});
    return 1;
  }

  const Tensor x = with_rank(frame.tensor(first->src[1]), 2);
  Shape shape = all->shape();
  shape.back() = std::exchange(shape.end()[-2], x.shape()[0]);
  const Tensor d = frame.scratch(first_result.dtype(), shape);
  multiply(frame, first, d, x, *all, {}, {});
  std::uint64_t column = 0;
  for (std::size_t index = 0; index < count; ++index) {
    const Node node = products[index].first;
    const std::uint64_t start = std::exchange(column, column + extents_of(node)[3]);
    frame.move(node, d.rank() == 2 ? d.sliced(1, start, column)
                                   : with_rank(d.sliced(0, index, index + 1), 2));
  }
  return count;
}

}  // namespace

Rounding rounding_for(Node product) {
  switch (static_cast<Coarsest>(product->op_params[activation_precision])) {
    case Coarsest::F32: return Rounding::Full;
    case Coarsest::BF16: return Rounding::BF16;
    case Coarsest::F16: return Rounding::F16;
    default: break;
  }
  switch (product->src[0]->type) {
    case GGML_TYPE_F32: return Rounding::Full;
    case GGML_TYPE_F16: return Rounding::F16;
    case GGML_TYPE_BF16: return Rounding::BF16;
    default: return Rounding::Int8;
  }
}

bool is_all_f32(Node product) {
  return product->op == GGML_OP_MUL_MAT && product->src[0]->type == GGML_TYPE_F32 &&
         product->src[1]->type == GGML_TYPE_F32;
}

void multiply_batches(Frame& frame, Node product, const Tensor& d, const Tensor& c,
                      const Tensor& bias) {
  const Extents w = extents_of(product->src[0]), x = extents_of(product->src[1]);
  // Those that have a single row are the rows of one.
  const std::uint64_t sharing = x[1] / w[1], rows = x[2] == 1 ? sharing : x[2];
  const Extents all{w[0], x[0] / w[0], w[1], x[2] == 1 ? 1 : sharing};
  Shape of_x, of_w;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    if (all[axis] == 1) continue;
    of_x.push_back(all[axis]);
    of_w.push_back(axis % 2 == 0 ? all[axis] : 1);
  }
  const auto arranged = [&](const Tensor& tensor) {
    if (!tensor) return tensor;
    Shape shape = of_x;
    shape.insert(shape.end(), {rows, tensor.shape().back()});
    return tensor.reshaped(shape);
  };
  multiply(frame, product, arranged(d), arranged(frame.tensor(product->src[1])),
           frame.weights(product->src[0], of_w), arranged(c), bias);
}

void multiply_siblings(Frame& frame, std::span<const Node> nodes, std::span<const Tensor> outputs) {
  std::vector<std::pair<Node, Tensor>> products;
  for (const Node node : nodes) products.emplace_back(node, outputs[products.size()]);
  std::ranges::sort(products, {}, [](const auto& own) { return own.first->src[0]->data; });
  for (std::span<const std::pair<Node, Tensor>> rest = products; !rest.empty();)
    rest = rest.subspan(multiply_jointly(frame, rest));
}

}  // namespace cubedock::ggml
