// Each part's sums count by how its top compares with the highest. They are added in a fixed order.
#include "lang/trace/indexing.hpp"
#include "operations/attention/kernels.hpp"

namespace cubedock::operations::attention {

void merge_parts(const Arguments& call) {
  const lang::Tensor<>&sums = call.tensor(PartSums), &softmaxes = call.tensor(PartSoftmax);
  const int width = call.tiling.width_for(DType::F32), team = call.tiling.keys;
  // Cubes count rows along x, and stretches of a row along y.
  const Index line = lang::cube_pos(0), member = lang::unit_pos() % team;
  const Index column = lang::as_offset(
      (lang::cube_pos(1) * (call.tiling.units / team) + lang::unit_pos() / team) * width);

  Softmax softmax;
  lang::Variable<> sum{zeros(width)};
  lang::for_range(member, sums.shape(1), team, [&](const Index& part) {
    const Value<> top = softmaxes(line, part, 0), total = softmaxes(line, part, 1);
    const Value<> kept = softmax.raise(top), weight = weight_of(top - softmax.top);
    softmax.total += total * weight;
    sum = sum * kept + sums.vector(width, line, part, column) * weight;
  });
  const Value<> kept = softmax.raise(team_top(softmax.top, team));
  const Value<> total = team_sum(softmax.total, team), all = team_sum(sum * kept, team);

  const lang::Tensor<>& y = call.tensor(Y);
  const Index head = line / y.shape(2);
  const RowWriter write = result_writer(call, head / y.shape(1), head % y.shape(1),
                                        line % y.shape(2), softmax.top, total);
  lang::when(member == 0, [&] { write(column, all); });
}

}  // namespace cubedock::operations::attention
