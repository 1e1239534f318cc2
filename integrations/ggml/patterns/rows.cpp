#include "patterns/patterns.hpp"

#include <cubedock/index.hpp>
#include <cubedock/lang.hpp>

namespace cubedock::ggml {
namespace {

constexpr std::uint32_t storing_units = 128;

/// ggml leaves open which of two rows for one place wins, so this needs none of `put`'s search.
void store_rows(const lang::Tensor<>& y, const lang::Tensor<>& x, const lang::Tensor<>& rows) {
  const lang::Index element = lang::absolute_pos(0), a = lang::cube_pos(2), b = lang::cube_pos(1);
  const lang::Index row = element / x.shape(3), column = element % x.shape(3);
  lang::when(row < x.shape(2), [&] {
    y(a, b, rows(a % rows.shape(0), b % rows.shape(1), row), column) =
        lang::cast(x(a, b, row, column), y.dtype());
  });
}

bool can_get(Node node) {
  const Node table = node->src[0];
  if (has_blocks(table)) return ggml_is_matrix(table);
  return dtype_for(table->type) && (has_floats(table) || table->type == node->type);
}

void get_rows(Frame& frame, Node node, const Tensor& y) {
  const Tensor rows = frame.tensor(node->src[1]);
  if (has_blocks(node->src[0])) {
    return take_rows_into(frame.stream, with_rank(y, 2),
                          std::get<QuantizedTensor>(frame.weights(node->src[0], {})),
                          with_rank(rows, 1));
  }
  take_along_axis_into(frame.stream, y, frame.tensor(node->src[0]), rows.permuted({1, 2, 3, 0}),
                       {.axis = 2});
}

bool can_set(Node node) {
  const Node rows = node->src[1];
  const auto broadcasts = [&](int axis) {
    return rows->ne[axis - 1] == 1 || rows->ne[axis - 1] == node->ne[axis];
  };
  return has_floats(node->src[0]) &&
         (has_floats(node) || (can_quantize_to(node) && broadcasts(2) && broadcasts(3)));
}

void set_rows(Frame& frame, Node node) {
  static const lang::Kernel kernel{"store rows", store_rows};
  const Tensor x = frame.tensor(node->src[0]), rows = with_rank(frame.tensor(node->src[1]), 3);
  if (!has_floats(node)) return quantize_into(frame.stream, frame.blocks(node), x, rows);
  const Shape& shape = x.shape();
  const std::uint64_t cubes = (shape[2] * shape[3] + storing_units - 1) / storing_units;
  kernel(frame.stream, {.cube_count = {cubes, shape[1], shape[0]}, .cube_size = {storing_units}},
         frame.tensor(node), x, rows);
}

void add_rows(Frame& frame, Node node, const Tensor& y) {
  const Tensor rows = frame.scratch(DType::F32, y.shape());
  take_into(frame.stream, with_rank(rows, 3), with_rank(frame.tensor(node->src[1]), 2),
            with_rank(frame.tensor(node->src[2]), 2), {.axis = 0});
  add_into(frame.stream, y, frame.tensor(node->src[0]), rows);
}

}  // namespace

std::optional<Step> match_rows(Match& match) {
  using Outputs = std::span<const Tensor>;
  if (const Node node = match.take(GGML_OP_GET_ROWS, {}, can_get))
    return Step{{{node}}, [=](Frame& frame, Outputs y) { get_rows(frame, node, y[0]); }};
  if (const Node node = match.take(GGML_OP_SET_ROWS, {}, can_set)) {
    return Step{{{.node = node, .is_direct = true}},
                [=](Frame& frame, Outputs) { set_rows(frame, node); }};
  }
  const auto adds_floats = [](Node node) { return has_floats(node) && has_floats(node->src[1]); };
  if (const Node node = match.take(GGML_OP_ADD_ID, {}, adds_floats)) {
    return Step{{{node, {node->src[0]}}},
                [=](Frame& frame, Outputs y) { add_rows(frame, node, y[0]); }};
  }
  return std::nullopt;
}

}  // namespace cubedock::ggml
