#include "graph/order.hpp"

#include "graph/nodes.hpp"

#include <ggml-impl.h>

#include <algorithm>

namespace cubedock::ggml {
namespace {

/// It keeps the search linear. A layer's products are nearer to each other than this.
constexpr std::ptrdiff_t farthest_sibling = 32;

bool is_layer(Node node) { return node->op == GGML_OP_MUL_MAT && node->src[0]->op == GGML_OP_NONE; }

}  // namespace

void gather_products(ggml_cgraph& graph) {
  ggml_tensor** const end = graph.nodes + graph.n_nodes;
  for (ggml_tensor** first = graph.nodes; first != end; ++first) {
    if (!is_layer(*first)) continue;
    const std::ptrdiff_t reach = std::min(end - first, farthest_sibling);
    for (ggml_tensor** other = first + 1; other != first + reach; ++other) {
      // What is written in place may be an operand of a later product.
      if (has_work(*other) && (*other)->view_src != nullptr) break;
      if (!is_layer(*other) || (*other)->src[1] != (*first)->src[1]) continue;
      std::rotate(first + 1, other, other + 1);
      break;
    }
  }
}

}  // namespace cubedock::ggml
