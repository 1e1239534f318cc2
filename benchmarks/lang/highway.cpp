// The twins for `cpu`. Each takes its work in the pieces that suit a processor, whatever the cubes
// of the language's kernel. Highway includes this file once for each instruction set.
#include "highway.hpp"

#include <algorithm>
#include <cstdlib>

#define HWY_DISABLED_TARGETS (~(HWY_BASELINE_TARGETS | HWY_AVX2 | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "highway.cpp"

// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace cubedock::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;
constexpr std::size_t lanes = hn::MaxLanes(tag), axpy_piece = 1 << 14, tile_side = 32;

void axpy(const Cube& cube, float* HWY_RESTRICT y, const float* HWY_RESTRICT x, std::size_t count,
          std::size_t /*unused*/) {
  std::size_t i = cube.index * axpy_piece;
  const std::size_t end = std::min(i + axpy_piece, count);
  const Vector half = hn::Set(tag, 0.5F);
  for (; i + 4 * lanes <= end; i += 4 * lanes) {
    HWY_UNROLL(4)
    for (std::size_t j = i; j < i + 4 * lanes; j += lanes) {
      hn::StoreU(hn::MulAdd(half, hn::LoadU(tag, x + j), hn::LoadU(tag, y + j)), tag, y + j);
    }
  }
  for (; i < end; ++i) y[i] += 0.5F * x[i];
}

/// A row for each cube, in the same three passes. Its last vector overlaps the one before.
void softmax(const Cube& cube, float* HWY_RESTRICT y, const float* HWY_RESTRICT x,
             std::size_t /*rows*/, std::size_t columns) {
  x += cube.index * columns;
  y += cube.index * columns;
  const std::size_t last = columns - lanes;
  Vector top = hn::LoadU(tag, x + last), other = top;
  std::size_t j = 0;
  for (; j + lanes < last; j += 2 * lanes) {
    top = hn::Max(top, hn::LoadU(tag, x + j));
    other = hn::Max(other, hn::LoadU(tag, x + j + lanes));
  }
  top = hn::MaxOfLanes(tag, hn::Max(hn::Max(top, other), hn::LoadU(tag, x + std::min(j, last))));

  const auto power = [&](std::size_t at)
                         HWY_ATTR { return hn::Exp(tag, hn::Sub(hn::LoadU(tag, x + at), top)); };
  Vector total = hn::Zero(tag);
  for (j = 0; j < last; j += lanes) total = hn::Add(total, power(j));
  total = hn::Add(total, hn::IfThenZeroElse(hn::FirstN(tag, j - last), power(last)));
  total = hn::SumOfLanes(tag, total);

  for (j = 0; j < last; j += lanes) hn::StoreU(hn::Div(power(j), total), tag, y + j);
  hn::StoreU(hn::Div(power(last), total), tag, y + last);
}

/// Four elements from every fourth row.
template <class Part>
HWY_INLINE hn::Vec<Part> load_quarters(Part part, const float* x, std::size_t stride) {
  if constexpr (hn::MaxLanes(Part{}) <= 4) {
    return hn::LoadU(part, x);
  } else {
    const hn::Half<Part> half;
    return hn::Combine(part, load_quarters(half, x + hn::MaxLanes(half) * stride, stride),
                       load_quarters(half, x, stride));
  }
}

/// Four columns of `lanes` rows become four vectors.
HWY_INLINE void turn_block(float* y, const float* x, std::size_t rows, std::size_t columns) {
  const auto row = [&](std::size_t i)
                       HWY_ATTR { return load_quarters(tag, x + i * columns, columns); };
  const Vector a = row(0), b = row(1), c = row(2), d = row(3);
  const Vector low_ac = hn::InterleaveLower(tag, a, c), high_ac = hn::InterleaveUpper(tag, a, c);
  const Vector low_bd = hn::InterleaveLower(tag, b, d), high_bd = hn::InterleaveUpper(tag, b, d);
  hn::StoreU(hn::InterleaveLower(tag, low_ac, low_bd), tag, y);
  hn::StoreU(hn::InterleaveUpper(tag, low_ac, low_bd), tag, y + rows);
  hn::StoreU(hn::InterleaveLower(tag, high_ac, high_bd), tag, y + 2 * rows);
  hn::StoreU(hn::InterleaveUpper(tag, high_ac, high_bd), tag, y + 3 * rows);
}

/// A row of tiles for each cube. It turns them in registers, with no shared memory, and those at
/// the edges overlap their neighbours.
void transpose(const Cube& cube, float* HWY_RESTRICT y, const float* HWY_RESTRICT x,
               std::size_t rows, std::size_t columns) {
  const std::size_t top = std::min(cube.index * tile_side, rows - tile_side);
  for (std::size_t next = 0; next < columns; next += 4) {
    const std::size_t column = std::min(next, columns - 4);
    for (std::size_t row = top; row < top + tile_side; row += lanes) {
      turn_block(y + column * rows + row, x + row * columns + column, rows, columns);
    }
  }
}

/// The language's algorithm: rows go into a tile, and its columns are gathered.
void transpose_by_tile(const Cube& cube, float* HWY_RESTRICT y, const float* HWY_RESTRICT x,
                       std::size_t rows, std::size_t columns) {
  constexpr std::size_t pitch = tile_side + 1;
  const hn::RebindToSigned<Tag> indices;
  const auto down = hn::Mul(hn::Iota(indices, 0), hn::Set(indices, pitch));
  const std::size_t top = std::min(cube.index * tile_side, rows - tile_side);
  HWY_ALIGN float tile[tile_side * pitch];
  for (std::size_t next = 0; next < columns; next += tile_side) {
    const std::size_t left = std::min(next, columns - tile_side);
    for (std::size_t i = 0; i < tile_side; ++i) {
      for (std::size_t j = 0; j < tile_side; j += lanes) {
        hn::StoreU(hn::LoadU(tag, x + (top + i) * columns + left + j), tag, tile + i * pitch + j);
      }
    }
    for (std::size_t i = 0; i < tile_side; ++i) {
      for (std::size_t j = 0; j < tile_side; j += lanes) {
        hn::StoreU(hn::GatherIndex(tag, tile + j * pitch + i, down), tag,
                   y + (left + i) * rows + top + j);
      }
    }
  }
}

Run twin(const Problem& problem, const Device& device) {
  const std::size_t rows = problem.sizes.front(), columns = problem.sizes.back();
  const auto launching = [&](auto* function, std::size_t cubes) -> Run {
    return [=, kernel = Kernel{device, problem.name, function}, x = problem.inputs[0]](
               const Stream& stream, const Tensor& out) {
      launch(stream, kernel, {{static_cast<std::uint32_t>(cubes)}}, writes(out), reads(x), rows,
             columns);
    };
  };
  if (problem.name == "axpy") return launching(axpy, (rows + axpy_piece - 1) / axpy_piece);
  if (problem.name == "softmax") return launching(softmax, rows);
  if (problem.name != "transpose" || std::min(rows, columns) < tile_side) return {};
  const bool by_tile = std::getenv("CUBEDOCK_BENCH_TILE") != nullptr;
  return launching(by_tile ? transpose_by_tile : transpose, (rows + tile_side - 1) / tile_side);
}

}  // namespace cubedock::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubedock::bench {

HWY_EXPORT(twin);

Run highway_twin(const Problem& problem, const Device& device) {
  if (!device.info().driver.ends_with(hwy::TargetName(HWY_AVX3))) hwy::DisableTargets(HWY_AVX3);
  return HWY_DYNAMIC_DISPATCH(twin)(problem, device);
}

}  // namespace cubedock::bench
#endif
