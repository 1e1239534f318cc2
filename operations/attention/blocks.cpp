// Neighbouring units have neighbouring rows. So every unit multiplies by the same element of a key
// or a value, and a softmax needs nothing from another unit.
#include "operations/attention/kernels.hpp"

#include <algorithm>
#include <vector>

namespace cubedock::operations::attention {
namespace {

using Array = lang::Tensor<>;

/// The most lines whose sums a unit holds at once. Heads are padded to a multiple of it.
constexpr int most_lines = 8;

constexpr int padded_for_blocks(int size) {
  return (size + most_lines - 1) / most_lines * most_lines;
}

/// One more keeps a card's units from meeting in a bank, where they lie along a head.
constexpr int row_pitch(const Tiling& tiling) {
  return tiling.rows + (tiling.is_by_element ? 0 : 1);
}

class Blocks {
 public:
  explicit Blocks(const Share& share) : share_(share), softmaxes_(count_) {
    for (int i = 0; i < count_; ++i) rows_.push_back(share.row(own(i)));
  }

  void run() {
    for_each_line(tiling_.rows, [&](const Index& position) {
      const Row row = share_.row(position);
      for_each_column(head_size_, [&](const Index& column) {
        queries_(column, position) = share_.read_query(row, column, 1);
      });
    });
    lang::for_range(value_size_, [&](const Index& column) {
      for (int i = 0; i < count_; ++i) sums_(column, own(i)) = 0;
    });
    share_.for_each_step([&](const Index& first, const Index&) { step(first); });
    finish();
  }

 private:
  using Visit = std::function<void(const Index&)>;

  [[nodiscard]] Index own(int i) const { return i * tiling_.units + lang::unit_pos(); }
  [[nodiscard]] Array for_each_row(int lines) const {
    return lang::shared<float>({lines, row_pitch(tiling_)});
  }

  /// To and from global memory, a plane takes a line, and its lanes lie along it.
  void for_each_line(int count, const Visit& visit) const {
    lang::for_range(lang::plane_pos(), count, tiling_.units / lane_count(), visit);
  }
  static void for_each_column(int count, const Visit& visit) {
    for (int first = 0; first < count; first += lane_count()) visit(first + lang::lane_pos());
  }

  /// Counted so, the last of each stretch is known to be in bounds.
  static void for_each_start(const Index& count, int stretch, const Visit& visit) {
    lang::for_range(count / stretch, [&](const Index& number) { visit(number * stretch); });
  }

  void stage(Operand cache, const Index& first, int size) const {
    lang::barrier();
    for_each_line(tiling_.keys, [&](const Index& key) {
      for_each_column(size, [&](const Index& column) {
        staged_(key, column) = share_.read(cache, first + key, column, 1);
      });
    });
    lang::barrier();
  }

  /// Gives `take` each element of the product of `left` and the unit's own columns of `right`.
  void multiply(
      const Array& left, int lines, const Array& right,
      const std::function<void(const Index& line, int i, const Value<>& sum)>& take) const {
    // On a processor, sums that change once in a turn stay in their registers.
    const int unrolled = tiling_.is_by_element ? 1 : 4;
    // A processor with 8 lanes has 16 registers, and one with 16 has 32.
    const int block = lane_count() <= 8 || count_ > 3 ? most_lines / 2 : most_lines;
    for_each_start(lines, block, [&](const Index& first) {
      std::vector<lang::Variable<float>> sums;
      for (int i = 0; i < block * count_; ++i) sums.emplace_back(0);
      for_each_start(right.shape(0), unrolled, [&](const Index& start) {
        for (int k = 0; k < unrolled; ++k) {
          std::vector<Value<>> factors;
          for (int i = 0; i < count_; ++i) factors.emplace_back(right(start + k, own(i)));
          for (int line = 0; line < block; ++line) {
            const Value<> common = left(first + line, start + k);
            for (int i = 0; i < count_; ++i) sums[line * count_ + i] += common * factors[i];
          }
        }
      });
      for (int i = 0; i < block * count_; ++i) take(first + i / count_, i % count_, sums[i]);
    });
  }

  void step(const Index& first) {
    stage(K, first, head_size_);
    std::vector<lang::Variable<float>> tops;
    for (const Softmax& softmax : softmaxes_) tops.push_back(softmax.top);
    multiply(staged_, tiling_.keys, queries_, [&](const Index& key, int i, const Value<>& product) {
      const Value<> score = share_.score(rows_[i], first + key, product);
      weights_(key, own(i)) = score;
      tops[i] = higher(tops[i], score);
    });

    std::vector<Value<>> kept;
    for (int i = 0; i < count_; ++i) {
      kept.push_back(softmaxes_[i].raise(tops[i]));
      lang::Variable<float> total = 0;
      lang::for_range(tiling_.keys, [&](const Index& key) {
        const Value<> weight = weight_of(weights_(key, own(i)) - tops[i]);
        weights_(key, own(i)) = weight;
        total += weight;
      });
      softmaxes_[i].total += total;
    }

    stage(V, first, value_size_);
    multiply(staged_.transposed(), value_size_, weights_,
             [&](const Index& column, int i, const Value<>& sum) {
               sums_(column, own(i)) = fma(sums_(column, own(i)), kept[i], sum);
             });
  }

  void finish() const {
    for (int i = 0; i < count_; ++i) {
      weights_(0, own(i)) = softmaxes_[i].top;
      weights_(1, own(i)) = softmaxes_[i].total;
    }
    lang::barrier();
    for_each_line(tiling_.rows, [&](const Index& position) {
      const RowWriter write =
          share_.writer(share_.row(position), weights_(0, position), weights_(1, position));
      for_each_column(value_size_,
                      [&](const Index& column) { write(column, sums_(column, position)); });
    });
  }

  const Share& share_;
  const Tiling& tiling_ = share_.tiling;
  int count_ = tiling_.rows / tiling_.units;  ///< A unit's rows
  int head_size_ = padded_for_blocks(share_.form.head_size);
  int value_size_ = padded_for_blocks(share_.form.value_size);
  Array queries_ = for_each_row(head_size_);
  Array weights_ = for_each_row(tiling_.keys);
  Array sums_ = for_each_row(value_size_);
  /// A step's keys, and then its values.
  Array staged_ = lang::shared<float>({tiling_.keys, std::max(head_size_, value_size_)});
  std::vector<Row> rows_;
  std::vector<Softmax> softmaxes_;
};

}  // namespace

void attend_by_blocks(const Share& share) { Blocks{share}.run(); }

std::uint64_t shared_size_of_blocks(const Form& form, const Tiling& tiling) {
  const int head = padded_for_blocks(form.head_size), value = padded_for_blocks(form.value_size);
  return sizeof(float) *
         ((head + tiling.keys + value) * row_pitch(tiling) + tiling.keys * std::max(head, value));
}

}  // namespace cubedock::operations::attention
