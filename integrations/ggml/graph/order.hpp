// The order of a graph's nodes, which may change until ggml has given them their memory.
#pragma once

#include <ggml.h>

namespace cubedock::ggml {

/// Makes neighbours of the products of one tensor with several weights, such as q, k and v. What
/// follows from them then has no product in between, so that too can be one step.
void gather_products(ggml_cgraph& graph);

}  // namespace cubedock::ggml
