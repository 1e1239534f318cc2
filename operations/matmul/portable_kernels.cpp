#include "operations/matmul/portable_kernels.hpp"

#include "lang/maths/activations.hpp"

#include <cubedock/lang.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace cubedock::operations::matmul {
namespace {

using lang::Index;
using lang::tile_size;
using Array = lang::Tensor<>;
using Element = lang::Value<>;

int known(const Index& index) {
  return static_cast<int>(std::get<std::int64_t>(index.constant().value()));
}

struct Epilogue {
  void finish(const Element& sum, const Index& batch, const Index& row, const Index& column) const {
    const auto is_present = [](const Array& operand) { return operand.rank() == 3; };
    const auto of = [&](const Array& operand) {
      return cast(operand(batch, row, column), sum.dtype());
    };
    Element x = alpha * sum;
    if (is_present(scale_a)) x *= of(scale_a);
    if (is_present(scale_b)) x *= of(scale_b);
    if (is_present(c)) x += beta * of(c);
    if (is_present(bias)) x += of(bias);
    d(batch, row, column) = lang::maths::activate(activation, x);
  }

  const Array &d, &c, &bias, &scale_a, &scale_b;
  const Element &alpha, &beta;
  Activation activation;
};

/// Brings a cube's rows of a matrix into shared memory, a stretch of K at a time. They pass through
/// registers, so that the next stretch loads while this one is multiplied.
class Stage {
 public:
  /// The matrix has the axes batch, row and K.
  Stage(const Array& matrix, const Index& batch, const Index& first_row, int rows,
        const Tiling& tiling, int max_width)
      : is_along_k_(!matrix.stride(1).constant()),
        source_(is_along_k_ ? matrix : matrix.transposed()),
        batch_(batch),
        first_row_(first_row),
        line_(is_along_k_ ? tiling.k : rows),
        per_unit_(rows * tiling.k / known(lang::cube_size())),
        width_(std::min({max_width, line_, per_unit_})),
        tile_(declare(matrix.dtype(), rows, tiling)) {}

  /// It has the axes row and K.
  [[nodiscard]] const Array& tile() const { return tile_; }

  void fetch(const Index& k) {
    for (int i = 0; i < per_unit_ / width_; ++i) {
      const auto [line, along] = place(i);
      const Element found = source_.vector(width_, batch_, (is_along_k_ ? first_row_ : k) + line,
                                           (is_along_k_ ? k : first_row_) + along);
      if (std::cmp_less(i, held_.size())) {
        held_[i] = found;
      } else {
        held_.emplace_back(lang::Operand{found});
      }
    }
  }

  void store() const {
    const Array target = is_along_k_ ? tile_ : tile_.transposed();
    for (int i = 0; i < per_unit_ / width_; ++i) {
      const auto [line, along] = place(i);
      target.vector(width_, line, along) = cast(held_[i], tile_.dtype());
    }
  }

 private:
  /// Units read neighbouring rows together. The matrix units read either way, so they take the
  /// source's own.
  [[nodiscard]] Array declare(DType input, int rows, const Tiling& tiling) const {
    const DType dtype = tiling.on_matrix_units ? input : sum_dtype(input);
    const int padding = line_padding / static_cast<int>(size_of(dtype));
    if (tiling.on_matrix_units && is_along_k_)
      return lang::shared(dtype, {rows, tiling.k + padding});
    return lang::shared(dtype, {tiling.k, rows + padding}).transposed();
  }

  /// Neighbouring units load neighbouring addresses.
  [[nodiscard]] std::pair<Index, Index> place(int i) const {
    const Index first = (i * lang::cube_size() + lang::unit_pos()) * width_;
    return {first / line_, first % line_};
  }

  bool is_along_k_;
  Array source_;
  Index batch_, first_row_;
  int line_, per_unit_, width_;
  Array tile_;
  std::vector<lang::Variable<>> held_;
};

/// Each unit's sums are in its registers. Its rows and columns are short runs, spread over the
/// tile.
class UnitSums {
 public:
  UnitSums(const Tiling& tiling, DType dtype, int max_width)
      : tiling_(tiling),
        run_m_(std::min(max_width, tiling.part_m)),
        run_n_(std::min(max_width, tiling.part_n)) {
    for (int i = 0; i < tiling.part_m * tiling.part_n; ++i)
      sums_.emplace_back(lang::cast(0, dtype));
  }

  void add_products(const Array& a, const Array& b) {
    lang::for_range(tiling_.k, [&](const Index& k) {
      std::vector<Element> left, right;
      for (int i = 0; i < tiling_.part_m; i += run_m_)
        load(left, a, run_m_, k, row(i * tiling_.part_n));
      for (int j = 0; j < tiling_.part_n; j += run_n_) load(right, b, run_n_, k, column(j));
      for (std::size_t i = 0; i < sums_.size(); ++i) {
        sums_[i] += left[i / right.size()] * right[i % right.size()];
      }
    });
  }

  /// The unit's sums, and where in the cube's tile each belongs.
  [[nodiscard]] Array results(DType dtype) const {
    const Array results = lang::local(dtype, {sums_.size()});
    for (std::size_t i = 0; i < sums_.size(); ++i) results(i) = sums_[i];
    return results;
  }
  [[nodiscard]] Index row(const Index& i) const {
    return spread(i / tiling_.part_n, run_m_, lang::unit_pos() / across(),
                  tiling_.m / tiling_.part_m);
  }
  [[nodiscard]] Index column(const Index& i) const {
    return spread(i % tiling_.part_n, run_n_, lang::unit_pos() % across(), across());
  }

 private:
  [[nodiscard]] int across() const { return tiling_.n / tiling_.part_n; }

  static Index spread(const Index& own, int run, const Index& unit, int units) {
    return (own / run * units + unit) * run + own % run;
  }

  static void load(std::vector<Element>& into, const Array& tile, int run, const Index& k,
                   const Index& first) {
    const Element found = tile.transposed().vector(run, k, first);
    for (int i = 0; i < run; ++i) into.push_back(found.element(i));
  }

  const Tiling& tiling_;
  int run_m_, run_n_;
  std::vector<lang::Variable<>> sums_;
};

/// Each plane's sums are tiles of the matrix units.
class PlaneSums {
 public:
  explicit PlaneSums(const Tiling& tiling)
      : tiling_(tiling),
        across_(tiling.part_n / tile_size),
        per_tile_(tile_size * tile_size / known(lang::plane_size())),
        sums_(static_cast<std::size_t>(tiling.part_m / tile_size * across_)) {}

  void add_products(const Array& a, const Array& b) {
    lang::for_range(0, tiling_.k, tile_size, [&](const Index& k) {
      std::vector<lang::Tile> right;
      for (int j = 0; j < across_; ++j) right.push_back({b.transposed(), {k, left_of(j)}});
      for (int i = 0; i < std::ssize(sums_); i += across_) {
        const lang::Tile left{a, {top_of(i), k}};
        for (int j = 0; j < across_; ++j) sums_[i + j].add_product(left, right[j]);
      }
    });
  }

  /// Only memory can tell which element of a tile is which.
  [[nodiscard]] Array results(DType dtype) const {
    const Array results = lang::local(dtype, {std::ssize(sums_) * per_tile_});
    const Array passage = lang::shared(dtype, {tiling_.part_count(), tile_size, tile_size});
    for (int tile = 0; tile < std::ssize(sums_); ++tile) {
      sums_[tile].store(passage, {lang::plane_pos(), 0, 0});
      lang::plane_barrier();
      for (int i = tile * per_tile_; i < (tile + 1) * per_tile_; ++i) {
        results(i) = passage(lang::plane_pos(), within(i) / tile_size, within(i) % tile_size);
      }
      lang::plane_barrier();
    }
    return results;
  }
  [[nodiscard]] Index row(const Index& i) const {
    return top_of(i / per_tile_) + within(i) / tile_size;
  }
  [[nodiscard]] Index column(const Index& i) const {
    return left_of(i / per_tile_) + within(i) % tile_size;
  }

 private:
  [[nodiscard]] Index within(const Index& i) const {
    return i % per_tile_ * lang::plane_size() + lang::lane_pos();
  }
  [[nodiscard]] Index top_of(const Index& tile) const {
    return lang::plane_pos() / (tiling_.n / tiling_.part_n) * tiling_.part_m +
           tile / across_ * tile_size;
  }
  [[nodiscard]] Index left_of(const Index& tile) const {
    return lang::plane_pos() % (tiling_.n / tiling_.part_n) * tiling_.part_n +
           tile % across_ * tile_size;
  }

  const Tiling& tiling_;
  int across_, per_tile_;
  std::vector<lang::Tile> sums_;
};

void multiply_tiles(const Array& d, const Array& c, const Array& bias, const Array& scale_a,
                    const Array& scale_b, const Element& alpha, const Element& beta,
                    Activation activation, const Array& a, const Array& b, const Index& part_length,
                    std::size_t tiling_index, int max_width) {
  const Epilogue epilogue{d, c, bias, scale_a, scale_b, alpha, beta, activation};
  const Tiling& tiling = tilings.at(tiling_index);
  const DType dtype = sum_dtype(a.dtype());
  const Index top = lang::cube_pos(1) * tiling.m, left = lang::cube_pos(0) * tiling.n;
  const Index batch = lang::cube_pos(2) % a.shape(0);
  const Index begin = minimum(lang::cube_pos(2) / a.shape(0) * part_length, a.shape(2));

  const auto run = [&](auto sums) {
    Stage rows{a, batch, top, tiling.m, tiling, max_width};
    Stage columns{b.transposed(), batch, left, tiling.n, tiling, max_width};
    for (Stage* stage : {&rows, &columns}) stage->fetch(begin);
    lang::for_range(begin, minimum(begin + part_length, a.shape(2)), tiling.k, [&](const Index& k) {
      for (const Stage* stage : {&rows, &columns}) stage->store();
      lang::barrier();
      for (Stage* stage : {&rows, &columns}) stage->fetch(k + tiling.k);
      sums.add_products(rows.tile(), columns.tile());
      lang::barrier();
    });
    const Array results = sums.results(dtype);
    lang::for_range(results.shape(0), [&](const Index& i) {
      epilogue.finish(results(i), lang::cube_pos(2), top + sums.row(i), left + sums.column(i));
    });
  };
  tiling.on_matrix_units ? run(PlaneSums{tiling}) : run(UnitSums{tiling, dtype, max_width});
}

void add_parts(const Array& d, const Array& c, const Array& bias, const Array& scale_a,
               const Array& scale_b, const Element& alpha, const Element& beta,
               Activation activation, const Array& parts) {
  const Index line = lang::absolute_pos() / d.shape(2), column = lang::absolute_pos() % d.shape(2);
  const Index batch = line / d.shape(1), row = line % d.shape(1);
  lang::Variable<> sum{lang::cast(0, parts.dtype())};
  lang::for_range(parts.shape(0),
                  [&](const Index& part) { sum += parts(part, batch, row, column); });
  Epilogue{d, c, bias, scale_a, scale_b, alpha, beta, activation}.finish(sum, batch, row, column);
}

}  // namespace

const detail::SharedDefinition& tiled_product() {
  return detail::built_in<multiply_tiles>("matmul");
}

const detail::SharedDefinition& sum_of_parts() {
  return detail::built_in<add_parts>("matmul parts");
}

}  // namespace cubedock::operations::matmul
