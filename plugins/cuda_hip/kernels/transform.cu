// Strided copies, fills and conversions. A mover loads and stores a unit's run of elements.
#include "cuda_hip/kernels/element.cuh"
#include "cuda_hip/kernels/index.cuh"
#include "cuda_hip/kernels/transform_parameters.hpp"

namespace cubedock::gpu {

/// The first `count` of `transform_run` elements, from `first` on and `step` apart.
struct Run {
  std::uint64_t first, step;
  int count;
};

template <class T, class Function>
CUBEDOCK_DEVICE void for_each_element(std::byte* data, const Run& run, const Function& function) {
#pragma unroll
  for (int i = 0; i < transform_run; ++i) {
    if (i < run.count) function(i, reinterpret_cast<T*>(data)[run.first + i * run.step]);
  }
}

struct alignas(16) Bits128 {
  std::uint64_t low, high;
};

/// Keeps the bits.
template <class Bits>
struct Copier {
  Bits values[transform_run];

  CUBEDOCK_DEVICE void load(const TransformParameters& p, const Run& run) {
    if (p.source.data != nullptr) {
      for_each_element<Bits>(p.source.data, run, [&](int i, Bits& bits) { values[i] = bits; });
      return;
    }
#pragma unroll
    for (Bits& value : values) {
      if constexpr (sizeof(Bits) == 16) {
        value = {p.fill_bits, p.fill_bits};
      } else {
        value = static_cast<Bits>(p.fill_bits);
      }
    }
  }

  CUBEDOCK_DEVICE void store(const TransformParameters& p, const Run& run) const {
    for_each_element<Bits>(p.destination.data, run, [&](int i, Bits& bits) { bits = values[i]; });
  }
};

/// Converts through `Wide`: f32 among f32, f16 and bf16, and f64, which holds all values,
/// elsewhere.
template <class Wide>
struct Converter {
  Wide values[transform_run];

  template <class Function>
  CUBEDOCK_DEVICE static void visit(DType dtype, const Function& function) {
    if (dtype == DType::F32) function(f32{});
    if (dtype == DType::F16) function(f16{});
    if (dtype == DType::BF16) function(bf16{});
    if constexpr (std::is_same_v<Wide, f64>) {
      if (dtype == DType::F64) function(f64{});
      if (dtype == DType::E4M3) function(e4m3{});
      if (dtype == DType::I8) function(i8{});
      if (dtype == DType::I32) function(i32{});
    }
  }

  CUBEDOCK_DEVICE void load(const TransformParameters& p, const Run& run) {
    visit(p.source.dtype, [&]<class T>(T) {
      T loaded[transform_run]{};
      for_each_element<T>(p.source.data, run, [&](int i, T& element) { loaded[i] = element; });
#pragma unroll
      for (int i = 0; i < transform_run; ++i) values[i] = widen(loaded[i]);
    });
  }

  CUBEDOCK_DEVICE void store(const TransformParameters& p, const Run& run) const {
    visit(p.destination.dtype, [&]<class T>(T) {
      for_each_element<T>(p.destination.data, run, [&](int i, T& element) {
        if constexpr (std::is_integral_v<T>) {
          constexpr f64 least = std::numeric_limits<T>::min();
          element = isnan(values[i]) ? 0 : static_cast<T>(fmin(fmax(values[i], least), -1 - least));
        } else if constexpr (std::is_same_v<Wide, f64>) {
          element = static_cast<T>(values[i]);
        } else {
          element = narrow<T>(values[i]);
        }
      });
    });
  }
};

/// Moves both runs to the place that `index` has on the axes from `axis` on. False past the end.
CUBEDOCK_DEVICE bool walk_axes(const TransformParameters& p, unsigned axis, std::uint64_t index,
                               Run& source, Run& destination) {
#pragma unroll 1
  for (; axis < p.rank; ++axis) {
    const std::uint64_t position = split_off(index, p.shares[axis]);
    source.first += position * p.source.strides[axis];
    destination.first += position * p.destination.strides[axis];
  }
  return index == 0;
}

/// How many of the positions `first + i * step` in a run lie before `end`.
CUBEDOCK_DEVICE int run_length(std::uint64_t end, std::uint64_t first, std::uint64_t step) {
  int count = 0;
#pragma unroll
  for (int i = 0; i < transform_run; ++i) count += first + i * step < end;
  return count;
}

/// Neighbouring units move neighbouring elements of the fastest axis.
template <class Mover>
CUBEDOCK_DEVICE void move_lines(const TransformParameters& p) {
  std::uint64_t index = cube_index() * transform_units + unit_index();
  const std::uint64_t x = split_off(index, p.shares[0]);
  const std::uint64_t step = p.shares[0].value;
  const int count = run_length(p.extents[0], x, step);
  Run source{x * p.source.strides[0], step * p.source.strides[0], count};
  Run destination{x * p.destination.strides[0], step * p.destination.strides[0], count};
  const bool exists = walk_axes(p, 1, index, source, destination);
  wait_for_earlier_kernels();
  if (!exists) return;

  Mover mover{};
  mover.load(p, source);
  mover.store(p, destination);
}

/// A cube reads a square along the second axis and writes it along the first.
template <class Mover>
CUBEDOCK_DEVICE void move_square(const TransformParameters& p) {
  constexpr int step = transpose_side / transform_run;
  Mover mover{};
  __shared__ std::decay_t<decltype(*mover.values)> square[transpose_side][transpose_side + 1];

  std::uint64_t index = cube_index();
  const std::uint64_t x = split_off(index, p.shares[0]) * transpose_side;
  const std::uint64_t y = split_off(index, p.shares[1]) * transpose_side;
  const int along = unit_index() % transpose_side;
  const int across = unit_index() / transpose_side;
  Run source{(x + across) * p.source.strides[0] + (y + along) * p.source.strides[1],
             step * p.source.strides[0],
             y + along < p.extents[1] ? run_length(p.extents[0], x + across, step) : 0};
  Run destination{(x + along) * p.destination.strides[0] + (y + across) * p.destination.strides[1],
                  step * p.destination.strides[1],
                  x + along < p.extents[0] ? run_length(p.extents[1], y + across, step) : 0};
  const bool exists = walk_axes(p, 2, index, source, destination);
  wait_for_earlier_kernels();
  if (!exists) return;

  mover.load(p, source);
#pragma unroll
  for (int i = 0; i < transform_run; ++i) square[across + i * step][along] = mover.values[i];
  synchronize_cube();
#pragma unroll
  for (int i = 0; i < transform_run; ++i) mover.values[i] = square[along][across + i * step];
  mover.store(p, destination);
}

#define CUBEDOCK_DEFINE(shape, units, name, Mover)                                    \
  CUBEDOCK_KERNEL(units, 1) shape##_##name(CUBEDOCK_BY_VALUE TransformParameters p) { \
    move_##shape<Mover>(p);                                                           \
  }
#define CUBEDOCK_DEFINE_BOTH(name, Mover)              \
  CUBEDOCK_DEFINE(lines, transform_units, name, Mover) \
  CUBEDOCK_DEFINE(square, transpose_units, name, Mover)

CUBEDOCK_DEFINE_BOTH(copy1, Copier<std::uint8_t>)
CUBEDOCK_DEFINE_BOTH(copy2, Copier<std::uint16_t>)
CUBEDOCK_DEFINE_BOTH(copy4, Copier<std::uint32_t>)
CUBEDOCK_DEFINE_BOTH(copy8, Copier<std::uint64_t>)
CUBEDOCK_DEFINE_BOTH(through_f32, Converter<f32>)
CUBEDOCK_DEFINE_BOTH(through_f64, Converter<f64>)
CUBEDOCK_DEFINE(lines, transform_units, copy16, Copier<Bits128>)

}  // namespace cubedock::gpu
