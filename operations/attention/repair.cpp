// A plane takes a row and a key at a time, and its lanes lie along the head.
#include "operations/attention/kernels.hpp"

#include <vector>

namespace cubedock::operations::attention {
namespace {

void redo_row(const Share& share, const Row& row) {
  const int lanes = lane_count();
  const auto column = [&](int run) { return run * lanes + lang::lane_pos(); };
  const auto read = [&](Operand cache, const Index& key, int run) {
    return cast(share.read(cache, key, column(run), 1), DType::F32);
  };
  std::vector<lang::Variable<float>> sums;
  for (int run = 0; run * lanes < share.form.value_size; ++run) sums.emplace_back(0);

  Softmax softmax;
  lang::for_range(share.begin(), share.end(), [&](const Index& key) {
    Value<> terms = zeros(1);
    for (int run = 0; run * lanes < share.form.head_size; ++run) {
      terms += cast(share.read_query(row, column(run), 1), DType::F32) * read(K, key, run);
    }
    const Value<> score = share.score(row, key, plane_sum(terms));
    const Value<> kept = softmax.raise(score), weight = weight_of(score - softmax.top);
    softmax.total += weight;
    for (int run = 0; run < std::ssize(sums); ++run) {
      sums[run] = sums[run] * kept + select(score == hidden, 0, weight * read(V, key, run));
    }
  });
  const RowWriter write = share.writer(row, softmax.top, softmax.total);
  for (int run = 0; run < std::ssize(sums); ++run) write(column(run), sums[run]);
}

}  // namespace

void repair(const Share& share) {
  lang::when(cube_max(lang::cast<int>(share.may_be_spoilt())) != 0, [&] {
    lang::barrier();
    const int planes = share.tiling.units / lane_count();
    lang::for_range(share.tiling.rows / planes, [&](const Index& turn) {
      redo_row(share, share.row(turn * planes + lang::plane_pos()));
    });
  });
}

}  // namespace cubedock::operations::attention
