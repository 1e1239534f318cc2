#include "matmul/families.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace cubedock::conform {
namespace {

using enum Extent;
using Problems = std::vector<Problem>;

// The kernels of a software device take seconds over what a GPU needs to fill its tiles.
bool is_gpu(const DeviceInfo& device) { return device.kind < DeviceKind::Cpu; }

// The smooth activations are for floats, and scales for e4m3 alone.
Problems adapt(DType dtype, Problems problems) {
  for (Problem& problem : problems) {
    problem.dtype = dtype;
    if (problem.out_dtype) problem.out_dtype = accumulator_of(dtype);
    if (dtype != DType::E4M3) problem.scale_a = problem.scale_b = Absent;
    if (dtype != DType::I8) continue;
    problem.activation = std::min(problem.activation, Activation::Relu);
    problem.alpha = std::ceil(problem.alpha);
    problem.beta = std::ceil(problem.beta);
  }
  return problems;
}

// As an `out_dtype`, `adapt` turns this into the accumulator's type.
constexpr DType wide = DType::F32;

Problems layouts(DType dtype, const DeviceInfo&) {
  Problems problems;
  for (const Storage& a : {by_rows, by_columns}) {
    for (const Storage& b : {by_rows, by_columns}) {
      // Whole tiles and no padding; then a ragged edge on every side, and K past a ring of stages.
      const Storage dense_a{a.by_columns, Pitch::Dense}, dense_b{b.by_columns, Pitch::Dense};
      problems.push_back({.m = 256, .n = 256, .k = 128, .a = dense_a, .b = dense_b, .d = dense});
      problems.push_back({.out_dtype = wide, .m = 269, .n = 301, .k = 651, .a = a, .b = b});
    }
  }
  return adapt(dtype, problems);
}

Problems few_rows(DType dtype, const DeviceInfo&) {
  return adapt(
      dtype,
      {
          {.m = 1, .n = 1024, .k = 1024, .a = dense, .b = {true, Pitch::Dense}, .d = dense},
          {.out_dtype = wide, .m = 1, .n = 523, .k = 777, .bias = Row},
          {.m = 3, .n = 1000, .k = 2056, .b = by_columns, .beta = 1, .c_is_d = true},
          {.m = 8, .n = 520, .k = 1000, .a = by_columns, .bias = Column, .scale_b = Row},
          {.m = 17,
           .n = 777,
           .k = 523,
           .b = by_columns,
           .bias = Row,
           .activation = Activation::Relu},
          {.out_dtype = wide, .m = 50, .n = 640, .k = 512, .b = by_columns, .scale_a = Column},
          {.m = 777, .n = 1, .k = 1032, .b = by_columns, .d = dense},
          {.m = 600, .n = 5, .k = 333, .a = by_columns, .beta = 2, .c = Full},
          {.m = 520, .n = 24, .k = 1024, .b = by_columns, .bias = Row},
          {.m = 1, .n = 1, .k = 1},
      });
}

// Positive sums pass 2^11 within a few hundred steps, so partial sums in 16 bits would show.
Problems long_k(DType dtype, const DeviceInfo& device) {
  const std::uint64_t side = is_gpu(device) ? 136 : 40;
  return adapt(
      dtype,
      {
          {.out_dtype = wide,
           .m = 16,
           .n = side,
           .k = 16384,
           .b = by_columns,
           .values = Values::Positive},
          {.out_dtype = wide, .m = side, .n = side + 5, .k = 4099, .values = Values::Positive},
          {.m = side,
           .n = 72,
           .k = 5000,
           .a = by_columns,
           .alpha = 0.5,
           .beta = -2,
           .c_is_d = true,
           .bias = Row,
           .scale_a = Column,
           .scale_b = Row,
           .activation = Activation::Relu},
          {.a_batch = {3},
           .b_batch = {3},
           .m = 33,
           .n = 70,
           .k = 3000,
           .b = by_columns,
           .values = Values::Reals},
      });
}

// More than two of the largest tiles for each multiprocessor, so that persistent cubes loop.
Problems many_tiles(DType dtype, const DeviceInfo& device) {
  const std::uint64_t count = std::clamp<std::uint64_t>(
      device.multiprocessor_count, is_gpu(device) ? 32 : 2, is_gpu(device) ? 160 : 4);
  const auto tiles = static_cast<std::uint64_t>(std::sqrt(static_cast<double>(count))) + 1;
  // Matrices smaller than a tile make as many tiles from far fewer elements.
  Problems problems{{.a_batch = {count * 3 + 1},
                     .b_batch = {count * 3 + 1},
                     .m = 24,
                     .n = 40,
                     .k = 200,
                     .b = by_columns,
                     .beta = 1,
                     .c_is_d = true,
                     .bias = Row},
                    {.m = 72, .n = count * 600 + 8, .k = 72, .b = by_columns}};
  if (dtype == DType::BF16 || !is_gpu(device)) {
    problems.push_back({.m = tiles * 256 + 8, .n = tiles * 256 - 24, .k = 136});
  }
  return adapt(dtype, problems);
}

Problems unaligned(DType dtype, const DeviceInfo&) {
  const Storage odd{.pitch = Pitch::Odd}, odd_columns{true, Pitch::Odd};
  const Storage moved{.offset = 1}, moved_columns{.by_columns = true, .offset = 2};
  const Storage skewed{.strides = {8193, 80, 1}};
  return adapt(
      dtype,
      {
          {.m = 131, .n = 259, .k = 203, .a = dense, .b = dense, .d = dense},
          {.m = 136, .n = 144, .k = 160, .a = moved, .b = by_columns},
          {.out_dtype = wide, .m = 136, .n = 144, .k = 160, .a = by_columns, .b = moved_columns},
          {.m = 136, .n = 144, .k = 160, .b = by_columns, .d = moved, .beta = 1, .c_is_d = true},
          {.m = 136, .n = 144, .k = 160, .addends = moved, .beta = 1, .c = Full, .bias = Row},
          {.out_dtype = wide,
           .m = 150,
           .n = 141,
           .k = 1030,
           .a = odd_columns,
           .b = odd_columns,
           .d = odd},
          {.m = 2, .n = 301, .k = 1001, .a = odd, .b = odd_columns, .d = odd},
          {.a_batch = {3},
           .b_batch = {3},
           .m = 80,
           .n = 80,
           .k = 80,
           .a = skewed,
           .b = skewed,
           .d = skewed},
          {.m = 70,
           .n = 70,
           .k = 70,
           .a = {.strides = {160, 2}},
           .b = {.strides = {0, 1}},
           .d = {.strides = {224, 3}}},
      });
}

Problems batched(DType dtype, const DeviceInfo&) {
  return adapt(
      dtype,
      {
          {.a_batch = {3}, .b_batch = {3}, .m = 130, .n = 136, .k = 72, .beta = 1, .c = Matrix},
          {.a_batch = {1},
           .b_batch = {4},
           .m = 72,
           .n = 100,
           .k = 136,
           .b = by_columns,
           .bias = Full},
          {.out_dtype = wide, .a_batch = {5}, .m = 40, .n = 72, .k = 100, .a = by_columns},
          {.a_batch = {301},
           .b_batch = {301},
           .m = 16,
           .n = 16,
           .k = 16,
           .a = dense,
           .b = dense,
           .d = dense},
          {.a_batch = {77},
           .b_batch = {77},
           .m = 5,
           .n = 7,
           .k = 3,
           .a = dense,
           .b = {true, Pitch::Dense},
           .d = dense,
           .beta = 1,
           .c = Full},
          {.a_batch = {6}, .b_batch = {6}, .m = 1, .n = 200, .k = 264, .b = by_columns},
      });
}

Problems epilogues(DType dtype, const DeviceInfo&) {
  using enum Activation;
  Problems problems{
      {.alpha = -2, .bias = Row, .scale_a = Scalar, .scale_b = Scalar},
      {.c = Full, .bias = Column, .scale_a = Column, .scale_b = Row, .activation = Relu},
      {.out_dtype = wide, .addends = by_columns, .alpha = 0.5, .beta = 3, .c = Full},
      {.out_dtype = wide,
       .d = by_columns,
       .beta = -1,
       .c_is_d = true,
       .bias = Row,
       .scale_a = Column},
      {.alpha = 0.3, .beta = 0.7, .c = Full, .activation = Gelu, .values = Values::Reals},
      {.out_dtype = wide,
       .alpha = 0.3,
       .bias = Row,
       .activation = GeluTanh,
       .values = Values::Reals},
      {.alpha = 0.3,
       .beta = 1,
       .c = Row,
       .bias = Scalar,
       .activation = Silu,
       .values = Values::Reals},
  };
  for (Problem& problem : problems) {
    problem.m = 139;
    problem.n = 270;
    problem.k = 264;
    problem.b = by_columns;
  }
  problems = adapt(dtype, problems);
  if (dtype == DType::E4M3) problems.front().out_dtype = DType::F16;
  return problems;
}

// Reals show lost bits, which small integers do not have.
Problems precisions(DType dtype, const DeviceInfo&) {
  Problems problems;
  for (const Precision precision : {Precision::Full, Precision::Tf32, Precision::Split}) {
    if (precision != Precision::Full && dtype != DType::F32) continue;
    problems.push_back({.out_dtype = wide,
                        .m = 140,
                        .n = 264,
                        .k = 72,
                        .b = by_columns,
                        .precision = precision,
                        .values = Values::Reals});
    problems.push_back({.a_batch = {2},
                        .b_batch = {2},
                        .m = 133,
                        .n = 150,
                        .k = 1100,
                        .a = by_columns,
                        .beta = 1,
                        .c = Full,
                        .precision = precision,
                        .values = Values::Reals});
    if (precision == Precision::Full) continue;
    problems.push_back(
        {.m = 269, .n = 301, .k = 651, .a = dense, .b = dense, .d = dense, .precision = precision});
  }
  return adapt(dtype, problems);
}

// Combinations that nobody thought of.
Problems mixtures(DType dtype, const DeviceInfo&) {
  std::mt19937 random{static_cast<std::uint32_t>(dtype)};
  const auto below = [&](std::uint64_t bound) { return random() % bound; };
  const auto size = [&](std::uint64_t bits) { return 1 + below(1U << (bits - below(5))); };
  const auto extent = [&] { return static_cast<Extent>(below(6)); };
  const auto storage = [&] {
    return Storage{below(2) == 0, static_cast<Pitch>(below(2) * below(3)), below(6) / 5};
  };
  Problems problems(6);
  for (Problem& problem : problems) {
    problem = {.a_batch = {1 + below(3)},
               .m = size(9),
               .n = size(9),
               .k = size(10),
               .a = storage(),
               .b = storage(),
               .d = storage(),
               .addends = storage(),
               .c = extent(),
               .bias = extent()};
    if (below(2) == 0) problem.b_batch = problem.a_batch;
    if (below(2) == 0) problem.out_dtype = wide;
    if (problem.c != Absent) problem.beta = 2;
  }
  return adapt(dtype, problems);
}

}  // namespace

constexpr std::array<Family, 9> families{{{"layouts", layouts},
                                          {"few_rows", few_rows},
                                          {"long_k", long_k},
                                          {"many_tiles", many_tiles},
                                          {"unaligned", unaligned},
                                          {"batched", batched},
                                          {"epilogues", epilogues},
                                          {"precisions", precisions},
                                          {"mixtures", mixtures}}};

}  // namespace cubedock::conform
