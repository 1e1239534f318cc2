// Operands that lie, or reach, more than 4 GiB into their memory.
#include "cases/cases.hpp"
#include "cases/product.hpp"
#include "far_memory.hpp"

#include <algorithm>

namespace cubedock::conform {
namespace {

/// What takes more than 32 bits.
enum class Reach : std::uint8_t { Offset, BatchStride, LineStride };

/// A dense problem, and the places of its operands in far memory.
struct FarProblem {
  FarProblem(DType dtype, std::uint64_t m, Reach reach) {
    const Shape batch{reach == Reach::BatchStride ? 2U : 1U};
    near = {.dtype = dtype,
            .a_batch = batch,
            .b_batch = batch,
            .m = m,
            .n = 64,
            .k = 64,
            .a = dense,
            .b = {.by_columns = true, .pitch = Pitch::Dense},
            .d = dense,
            .addends = dense,
            .beta = 1,
            .c = Extent::Full,
            .bias = Extent::Row};
    abi = to_abi(near);
    // The operands interleave: each has its own part of every mebibyte.
    std::uint64_t offset = reach == Reach::Offset ? far + 8 * mebibyte : 0;
    const auto place = [&](cubedock_matrix& matrix, DType type, const Shape& shape) {
      offset += mebibyte / 8;
      std::uint64_t& stride =
          *std::max({&matrix.batch_stride, &matrix.row_stride, &matrix.column_stride},
                    [](auto* x, auto* y) { return *x < *y; });
      const std::uint64_t count = element_count(shape), size = size_of(type);
      if (reach == Reach::Offset || stride == 1) return Spread{offset, count * size};
      const Spread spread = Spread::over_4_gib(offset, stride * size, count / stride);
      stride = spread.pitch / size;
      return spread;
    };
    a = place(abi.a, dtype, near.a_shape());
    b = place(abi.b, dtype, near.b_shape());
    c = place(abi.c, near.output(), near.shape());
    d = place(abi.d, near.output(), near.shape());
    bias = place(abi.bias, near.output(), near.shape(near.bias));
  }

  Problem near;
  cubedock_matmul_problem abi{};
  Spread a, b, c, d, bias;
};

void check(const Subject& subject, FarMemory& memory, const FarProblem& problem,
           const Variant& variant) {
  Product product{subject, problem.near};
  product.prepare(variant);
  const cubedock_matmul_arguments near = product.arguments();
  const auto move_out = [&](cubedock_address from, const Spread& to) {
    memory.scatter(product.stream, to, from);
    return memory.at(to.offset);
  };
  cubedock_matmul_arguments arguments = near;
  arguments.a = move_out(near.a, problem.a);
  arguments.b = move_out(near.b, problem.b);
  arguments.c = move_out(near.c, problem.c);
  arguments.d = move_out(near.d, problem.d);
  arguments.bias = move_out(near.bias, problem.bias);
  subject.note("{} on {}", variant.describe(), describe(problem.abi, arguments));
  subject.matmul.run(product.stream, create_plan(subject, problem.abi, variant),
                     subject.sized(arguments));
  memory.gather(product.stream, near.d, problem.d);
  product.expect_right();
}

}  // namespace

void check_far_matmul(Subject& subject) {
  std::vector<DType> dtypes = input_types(subject);
  if (!subject.sample.all_variants) dtypes = {ordinary_type(subject)};
  std::vector<std::pair<FarProblem, Variant>> runs;
  for (const Reach reach : {Reach::Offset, Reach::BatchStride, Reach::LineStride}) {
    for (const DType dtype : dtypes) {
      for (const std::uint64_t m : {16, 64}) {
        const FarProblem problem{dtype, m, reach};
        for (const Variant& variant : one_of_each_kernel(subject, problem.abi)) {
          runs.emplace_back(problem, variant);
        }
      }
    }
  }
  if (runs.empty()) throw Skip{"no variant takes these problems"};
  FarMemory memory{subject};
  for (const auto& [problem, variant] : runs) check(subject, memory, problem, variant);
}

}  // namespace cubedock::conform
