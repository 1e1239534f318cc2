#include "problems.hpp"

#include <cmath>

namespace cubedock::bench {
namespace {

using lang::absolute_pos;
using lang::cube_pos;
using lang::cube_size;
using lang::for_range;
using lang::unit_pos;
using Matrix = const lang::Tensor<>&;

void axpy(Matrix y, Matrix x) {
  const auto i = absolute_pos();
  lang::when(i < y.shape(0), [&] { y(i) += 0.5 * x(i); });
}

void softmax(Matrix y, Matrix x) {
  const auto row = cube_pos();
  const auto for_own_columns = [&](const auto& body) {
    for_range(unit_pos(), x.shape(1), cube_size(), body);
  };
  lang::Variable<float> top = -INFINITY, total = 0;
  for_own_columns([&](const auto& j) { top = lang::maximum(top, x(row, j)); });
  top = lang::cube_max(top);
  for_own_columns([&](const auto& j) { total += lang::exp(x(row, j) - top); });
  total = lang::cube_sum(total);
  for_own_columns([&](const auto& j) { y(row, j) = lang::exp(x(row, j) - top) / total; });
}

/// A cube of 32 x 8 turns a tile of 32 x 32.
void transpose(Matrix y, Matrix x) {
  const auto tile = lang::shared<float>({32, 33});
  const lang::Index top = cube_pos(1) * 32, left = cube_pos(0) * 32, across = unit_pos(0),
                    down = unit_pos(1);
  for (int i = 0; i < 32; i += 8) tile(down + i, across) = x(top + down + i, left + across);
  lang::barrier();
  for (int i = 0; i < 32; i += 8) y(left + down + i, top + across) = tile(across, down + i);
}

/// A cube of 256 counts in shared memory.
void histogram(Matrix counts, Matrix x) {
  const auto bins = lang::shared<std::int32_t>({256});
  bins(unit_pos()) = 0;
  lang::barrier();
  for_range(absolute_pos(), x.shape(0), lang::cube_count() * cube_size(),
            [&](const auto& i) { lang::atomic_add(bins(x(i)), 1); });
  lang::barrier();
  lang::atomic_add(counts(unit_pos()), bins(unit_pos()));
}

/// Eight planes take 128 x 128 of the result, 64 x 32 each, in steps of 32.
void product(Matrix c, Matrix a, Matrix b) {
  const auto left = lang::shared<Float16>({128, 32 + 8}),
             right = lang::shared<Float16>({32, 128 + 8});
  const auto top = cube_pos(1) * 128, first = cube_pos(0) * 128;
  const auto row = lang::plane_pos() / 4 * 64, column = lang::plane_pos() % 4 * 32;
  std::vector<lang::Tile> sums(8);
  for_range(0, a.shape(1), 32, [&](const auto& k) {
    for_range(0, 512, cube_size(), [&](const auto& turn) {
      const auto i = turn + unit_pos();
      left.vector(8, i / 4, i % 4 * 8) = a.vector(8, top + i / 4, k + i % 4 * 8);
      right.vector(8, i / 16, i % 16 * 8) = b.vector(8, k + i / 16, first + i % 16 * 8);
    });
    lang::barrier();
    for (int depth = 0; depth < 32; depth += 16) {
      const std::array<lang::Tile, 2> across{
          {{right, {depth, column}}, {right, {depth, column + 16}}}};
      for (int i = 0; i < 4; ++i) {
        const lang::Tile down{left, {row + 16 * i, depth}};
        for (int j = 0; j < 2; ++j) sums[2 * i + j].add_product(down, across[j]);
      }
    }
    lang::barrier();
  });
  for (int i = 0; i < 8; ++i)
    sums[i].store(c, {top + row + i / 2 * 16, first + column + i % 2 * 16});
}

template <class T>
Tensor drawn_tensor(const Stream& stream, const Shape& shape, double low, double high,
                    std::mt19937_64& random) {
  std::vector<T> values(shape[0] * (shape.size() == 2 ? shape[1] : 1));
  // A period that divides no size is as good as fresh values, and much quicker.
  constexpr std::size_t period = 1'000'003;
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = i < period ? element_cast<T>(std::uniform_real_distribution{low, high}(random))
                           : values[i - period];
  }
  return stream.upload<T>(values, shape);
}

}  // namespace

Problem draw_problem(const std::string& name, const Stream& stream, std::uint64_t elements,
                     std::mt19937_64& random) {
  const auto between = [&](double low, double high) {
    return static_cast<std::uint32_t>(
        low * std::pow(high / low, std::uniform_real_distribution{}(random)));
  };
  const auto floats = [&](const Shape& shape) {
    return drawn_tensor<float>(stream, shape, -4, 4, random);
  };
  const DeviceInfo info = stream.device().info();
  const auto most = static_cast<double>(elements);
  const std::uint32_t count = between(most / 4, most);
  if (name == "axpy") {
    return {name,        {count}, {floats({count})},
            DType::F32,  {count}, {(count + 255) / 256, {256}},
            {name, axpy}};
  }
  if (name == "histogram") {
    return {name,
            {count},
            {drawn_tensor<std::int32_t>(stream, {count}, 0, 256, random)},
            DType::I32,
            {256},
            {8 * info.multiprocessor_count, {256}},
            {name, histogram}};
  }
  if (name == "softmax") {
    const std::uint32_t columns = between(512, 16384), rows = std::max(count / columns, 1U);
    return {name,          {rows, columns}, {floats({rows, columns})}, DType::F32, {rows, columns},
            {rows, {256}}, {name, softmax}};
  }
  const double side = std::sqrt(count);
  if (name == "transpose") {
    const std::uint32_t columns = between(side / 2, side * 2), rows = count / columns;
    return {name,
            {rows, columns},
            {floats({rows, columns})},
            DType::F32,
            {columns, rows},
            {{(columns + 31) / 32, (rows + 31) / 32}, {32, 8}},
            {name, transpose}};
  }
  if (name != "product")
    throw Error(ErrorCode::InvalidArgument, "there is no problem '" + name + "'");
  // The twins, unlike the language, need whole tiles.
  const auto extent = [&] { return (between(side / 4, side) + 15) / 16 * 16; };
  const std::uint32_t m = extent(), n = extent(), k = extent();
  return {name,
          {m, n, k},
          {drawn_tensor<Float16>(stream, {m, k}, -1, 1, random),
           drawn_tensor<Float16>(stream, {k, n}, -1, 1, random)},
          DType::F32,
          {m, n},
          {{(n + 127) / 128, (m + 127) / 128}, {8 * info.plane_size}},
          {name, product}};
}

}  // namespace cubedock::bench
