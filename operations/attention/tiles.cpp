// A plane keeps its queries and its sums as tiles. Only memory can tell which element of a tile is
// which, so scores pass through shared memory, where a team of lanes has each row.
#include "operations/attention/kernels.hpp"

#include <algorithm>
#include <vector>

namespace cubedock::operations::attention {
namespace {

using lang::Tile;
using lang::tile_size;

/// In elements. With it, neighbouring lines of shared memory start in different banks.
constexpr int line_padding = 8;

/// To scale the sums is slow, so a row's top is raised only for a score that is so far above it.
constexpr double most_above_top = 5;

constexpr int padded_for_tiles(int size) { return (size + tile_size - 1) / tile_size * tile_size; }

/// A step's keys or values in shared memory. They come through registers, so that they can be on
/// their way while something else is multiplied.
class Stage {
 public:
  Stage(const Share& share, Operand cache, int size)
      : share_(share), cache_(cache), size_(padded_for_tiles(size)) {}

  [[nodiscard]] std::vector<Value<>> fetch(const Index& first) const {
    std::vector<Value<>> fetched;
    for (int i = 0; i * share_.tiling.units * width_ < share_.tiling.keys * size_; ++i) {
      fetched.push_back(cast(share_.read(cache_, first + key_of(i), column_of(i), width_), dtype_));
    }
    return fetched;
  }

  void store(const std::vector<Value<>>& fetched) const {
    for (int i = 0; i < std::ssize(fetched); ++i) {
      lines_.vector(width_, key_of(i), column_of(i)) = fetched[i];
    }
  }

  [[nodiscard]] const lang::Tensor<>& lines() const { return lines_; }

 private:
  [[nodiscard]] Index slot(int i) const { return i * share_.tiling.units + lang::unit_pos(); }
  [[nodiscard]] Index key_of(int i) const {
    const int slots = size_ / width_, units = share_.tiling.units;
    return units % slots == 0 ? i * (units / slots) + slot(0) / slots : slot(i) / slots;
  }
  [[nodiscard]] Index column_of(int i) const {
    const int slots = size_ / width_;
    return slot(share_.tiling.units % slots == 0 ? 0 : i) % slots * width_;
  }

  const Share& share_;
  Operand cache_;
  int size_;
  DType dtype_ = share_.form.factor_dtype;
  int width_ = share_.tiling.width_for(dtype_);
  lang::Tensor<> lines_ = lang::shared(dtype_, {share_.tiling.keys, size_ + line_padding});
};

class Tiles {
 public:
  explicit Tiles(const Share& share)
      : share_(share), sums_(padded_for_tiles(share.form.value_size) / tile_size) {
    const int teams = lane_count() / team_;
    for (int first = 0; first < tile_size; first += teams) {
      const Index line = top_line_ + first + lang::lane_pos() / team_;
      rows_.push_back({line, share.row(line)});
    }
    for (int left = 0; left < share.form.head_size; left += tile_size) {
      for_each_run(tile_size, [&](const Held& own, const Index& column) {
        weights_.vector(run_width, own.line, column) =
            share.read_query(own.row, left + column, run_width);
      });
      lang::plane_barrier();
      queries_.push_back({weights_, {top_line_, 0}});
      lang::plane_barrier();
    }
  }

  void run() {
    share_.for_each_step([&](const Index& first, const Index& next) { step(first, next); },
                         [&](const Index& first) { keys_.store(keys_.fetch(first)); });
    for (Held& own : rows_) {
      own.write = share_.writer(own.row, own.softmax.top, team_sum(own.softmax.total, team_));
    }
    for (int tile = 0; tile < std::ssize(sums_); ++tile) {
      lay_out(sums_[tile]);
      for_each_run(tile_size, [&](const Held& own, const Index& column) {
        own.write(tile * tile_size + column, passing(own, column));
      });
    }
  }

 private:
  /// What a lane has of a row at once.
  static constexpr int run_width = 4;

  /// One of the rows of a lane's team.
  struct Held {
    Index line;
    Row row;
    Softmax softmax{};
    RowWriter write{};
  };

  [[nodiscard]] lang::Tensor<> for_each_row(DType dtype) const {
    return lang::shared(dtype, {share_.tiling.rows, step_ + line_padding});
  }
  [[nodiscard]] Index run_start(int run) const {
    return (run * team_ + lang::lane_pos() % team_) * run_width;
  }
  [[nodiscard]] int runs_in(int columns) const { return columns / (team_ * run_width); }
  void for_each_run(int columns,
                    const std::function<void(const Held&, const Index&)>& visit) const {
    for (const Held& own : rows_) {
      for (int run = 0; run < runs_in(columns); ++run) visit(own, run_start(run));
    }
  }
  [[nodiscard]] lang::Element passing(const Held& own, const Index& column) const {
    return passage_.vector(run_width, own.line, column);
  }
  void lay_out(const Tile& tile) const {
    lang::plane_barrier();
    tile.store(passage_, {top_line_, 0});
    lang::plane_barrier();
  }

  void step(const Index& first, const Index& next) {
    const std::vector<Value<>> values = values_.fetch(first);
    lang::barrier();
    std::vector<Tile> products(step_ / tile_size);
    for (int depth = 0; depth < std::ssize(queries_); ++depth) {
      for (int tile = 0; tile < std::ssize(products); ++tile) {
        products[tile].add_product(
            queries_[depth], {keys_.lines().transposed(), {depth * tile_size, tile * tile_size}});
      }
    }
    for (int tile = 0; tile < std::ssize(products); ++tile) {
      products[tile].store(passage_, {top_line_, tile * tile_size});
    }
    values_.store(values);

    const std::vector<Value<>> keys = keys_.fetch(next);
    lang::plane_barrier();
    weigh(first);
    lang::barrier();
    for (int key = 0; key < step_; key += tile_size) {
      const Tile weights{weights_, {top_line_, key}};
      for (int tile = 0; tile < std::ssize(sums_); ++tile) {
        sums_[tile].add_product(weights, {values_.lines(), {key, tile * tile_size}});
      }
    }
    keys_.store(keys);
  }

  /// From the products in the passage to the weights.
  void weigh(const Index& first) {
    std::vector<std::vector<Value<>>> scores;
    std::vector<Value<>> tops;
    Value<> is_above{false};
    for (const Held& own : rows_) {
      std::vector<Value<>>& found = scores.emplace_back();
      Value<> top = own.softmax.top;
      for (int run = 0; run < runs_in(step_); ++run) {
        const Value<> products = passing(own, run_start(run));
        for (int i = 0; i < run_width; ++i) {
          found.push_back(share_.score(
              own.row, first + run_start(0) + (run * team_ * run_width + i), products.element(i)));
          top = maximum(top, found.back());
        }
      }
      tops.push_back(team_top(top, team_));
      is_above = is_above || !(top - own.softmax.top <= most_above_top);
    }
    lang::when(plane_any(is_above), [&] { raise(tops); });

    for (std::size_t row = 0; row < rows_.size(); ++row) {
      Held& own = rows_[row];
      for (int run = 0; run < runs_in(step_); ++run) {
        std::vector<lang::Operand> weights;
        for (int i = run * run_width; i < (run + 1) * run_width; ++i) {
          weights.emplace_back(weight_of(scores[row][i] - own.softmax.top));
        }
        // The total is of the weights as they are rounded, so that their errors cancel.
        const Value<> rounded = cast(lang::vector(weights), weights_.dtype());
        weights_.vector(run_width, own.line, run_start(run)) = rounded;
        own.softmax.total += vector_sum(rounded);
      }
    }
  }

  void raise(const std::vector<Value<>>& tops) {
    std::vector<Value<>> kept;
    Value<> has_sums{false};
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      has_sums = has_sums || rows_[row].softmax.total != 0;
      kept.push_back(rows_[row].softmax.raise(tops[row]));
    }
    lang::when(plane_any(has_sums), [&] { scale_sums(kept); });
  }

  void scale_sums(const std::vector<Value<>>& kept) {
    for (Tile& sum : sums_) {
      lay_out(sum);
      for_each_run(tile_size, [&](const Held& own, const Index& column) {
        passing(own, column) *= kept[&own - rows_.data()];
      });
      lang::plane_barrier();
      sum.load(passage_, {top_line_, 0});
    }
  }

  const Share& share_;
  int step_ = share_.tiling.keys;
  int team_ = std::max(2, lane_count() / tile_size);
  Index top_line_ = lang::plane_pos() * tile_size;
  Stage keys_{share_, K, share_.form.head_size}, values_{share_, V, share_.form.value_size};
  lang::Tensor<> passage_ = for_each_row(DType::F32);
  lang::Tensor<> weights_ = for_each_row(share_.form.factor_dtype);
  std::vector<Held> rows_;
  std::vector<Tile> queries_, sums_;
};

}  // namespace

void attend_by_tiles(const Share& share) { Tiles{share}.run(); }

std::uint64_t shared_size_of_tiles(const Form& form, const Tiling& tiling) {
  const int heads = padded_for_tiles(form.head_size) + padded_for_tiles(form.value_size);
  return 2UL * tiling.keys * (heads + 2 * line_padding) +
         6UL * tiling.rows * (tiling.keys + line_padding);
}

}  // namespace cubedock::operations::attention
