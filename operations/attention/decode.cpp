// A team of neighbouring lanes lies along a head, and takes as many keys in a step as it has lanes.
// Each lane ends up with the score of one key, so no part of the softmax is computed twice.
#include "operations/attention/kernels.hpp"

#include <algorithm>
#include <bit>
#include <vector>

namespace cubedock::operations::attention {
namespace {

class Decoder {
 public:
  explicit Decoder(const Share& share) : share_(share) {
    for (int i = 0; i < share.tiling.rows; ++i) {
      Held& own = rows_.emplace_back(Held{share.row(i)});
      for (int run = 0; run < runs_in(share.form.head_size); ++run) {
        own.query.push_back(cast(share.read_query(own.row, column(run), width_), DType::F32));
      }
      for (int run = 0; run < runs_in(share.form.value_size); ++run) {
        own.sums.emplace_back(lang::Operand{zeros(width_)});
      }
    }
  }

  void run() {
    share_.for_each_step([&](const Index& first, const Index&) { step(first); });
    for (const Held& own : rows_) {
      const RowWriter write = share_.writer(own.row, own.softmax.top, plane_sum(own.softmax.total));
      for (int run = 0; run < std::ssize(own.sums); ++run) {
        const Value<> sums = team_sum(own.sums[run], lane_count(), team_);
        lang::when(leader_ == 0, [&] { write(column(run), sums); });
      }
    }
  }

 private:
  /// What a lane holds of a row.
  struct Held {
    Row row;
    std::vector<Value<>> query{};
    std::vector<lang::Variable<>> sums{};
    Softmax softmax{};
  };
  using ForEachRow = std::vector<Value<>>;

  [[nodiscard]] int find_team() const {
    if (share_.tiling.is_by_element) return lane_count();
    const int size = std::max(share_.form.head_size, share_.form.value_size);
    return std::min(lane_count(), static_cast<int>(std::bit_ceil((size + width_ - 1U) / width_)));
  }
  /// A run is what a team reads of a head at once.
  [[nodiscard]] int runs_in(int size) const { return (size - 1) / (team_ * width_) + 1; }
  [[nodiscard]] Index column(int run) const {
    return (run * team_ + lang::lane_pos() % team_) * width_;
  }
  [[nodiscard]] Value<> read(Operand cache, const Index& key, int run) const {
    return cast(share_.read(cache, key, column(run), width_), DType::F32);
  }

  /// The lane's own terms of the products with one key.
  [[nodiscard]] ForEachRow terms(const Index& key) const {
    ForEachRow sums(rows_.size(), zeros(1));
    for (int run = 0; run < runs_in(share_.form.head_size); ++run) {
      const Value<> found = read(K, key, run);
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        for (int i = 0; i < width_; ++i) {
          sums[row] = fma(rows_[row].query[run].element(i), found.element(i), sums[row]);
        }
      }
    }
    return sums;
  }

  /// Of each `count` lanes, the i-th gets the sum of their terms for key `first + i`.
  [[nodiscard]] ForEachRow products(const Index& first, int count) const {
    if (count == 1) return terms(first);
    const int half = count / 2;
    ForEachRow low = products(first, half);
    const ForEachRow high = products(first + half, half);
    const Value<> is_high = (lang::lane_pos() & half) != 0;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      low[row] = select(is_high, high[row], low[row]) +
                 of_other_lane(select(is_high, low[row], high[row]), half);
    }
    return low;
  }

  void step(const Index& first) {
    const ForEachRow found = products(first + leader_, team_);
    ForEachRow kept, weights;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      Softmax& softmax = rows_[row].softmax;
      const Value<> score = share_.score(rows_[row].row, first + lang::lane_pos(), found[row]);
      kept.push_back(softmax.raise(team_top(score, lane_count())));
      softmax.total += weights.emplace_back(weight_of(score - softmax.top));
    }

    // A step's values are summed apart from the earlier ones, which keeps long sums accurate.
    std::vector<ForEachRow> sums(rows_[0].sums.size(), ForEachRow(rows_.size(), zeros(width_)));
    for (int key = 0; key < team_; ++key) {
      ForEachRow weight;
      for (const Value<>& own : weights) weight.push_back(plane_shuffle(own, leader_ + key));
      for (int run = 0; run < std::ssize(sums); ++run) {
        const Value<> values = read(V, first + leader_ + key, run);
        for (std::size_t row = 0; row < rows_.size(); ++row) {
          sums[run][row] = fma(weight[row], values, sums[run][row]);
        }
      }
    }
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      for (std::size_t run = 0; run < sums.size(); ++run) {
        rows_[row].sums[run] = fma(rows_[row].sums[run], kept[row], sums[run][row]);
      }
    }
  }

  const Share& share_;
  int width_ = share_.tiling.width_for(share_.tensor(K).dtype());
  int team_ = find_team();
  Index leader_ = lang::lane_pos() / team_ * team_;
  std::vector<Held> rows_;
};

}  // namespace

void attend_by_decode(const Share& share) { Decoder{share}.run(); }

}  // namespace cubedock::operations::attention
