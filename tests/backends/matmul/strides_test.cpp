// Operands as views: any order, stride and offset.
#include "matmul/trial.hpp"
#include "support/devices.hpp"

namespace cubedock::test {
namespace {

using enum DType;

DEVICE_TEST_CASE("A, B and D may each be stored by rows or by columns", "[matmul][strides]") {
  for (const auto [m, n, k] : {std::array{2U, 4U, 3U}, {67U, 35U, 41U}}) {
    for (unsigned orders = 0; orders < 8; ++orders) {
      const auto stored = [&](unsigned bit) { return Storage{(orders & bit) != 0, Pitch::Dense}; };
      check_problem(device, {.dtype = F16,
                             .out_dtype = F32,
                             .m = m,
                             .n = n,
                             .k = k,
                             .a = stored(1),
                             .b = stored(2),
                             .d = stored(4)});
    }
  }
}

DEVICE_TEST_CASE("an operand may start at any element", "[matmul][strides]") {
  for (const std::uint64_t offset : {1, 2, 4}) {
    const Storage moved{.pitch = Pitch::Dense, .offset = offset};
    const Problem aligned{.dtype = F16,
                          .out_dtype = F32,
                          .m = 128,
                          .n = 128,
                          .k = 128,
                          .a = dense,
                          .b = dense,
                          .d = dense};
    Problem all_moved = aligned;
    for (Storage Problem::* operand : {&Problem::a, &Problem::b, &Problem::d}) {
      Problem one_moved = aligned;
      one_moved.*operand = all_moved.*operand = moved;
      check_problem(device, one_moved);
    }
    all_moved.out_dtype = F16;
    check_problem(device, all_moved);
  }
}

DEVICE_TEST_CASE("only the first matrix of a batch may be aligned", "[matmul][strides]") {
  const Storage odd{.strides = {16385, 128, 1}};
  const Problem aligned{
      .dtype = F16, .out_dtype = F32, .a_batch = {3}, .b_batch = {3}, .m = 128, .n = 128, .k = 128};
  Problem all_odd = aligned;
  for (Storage Problem::* operand : {&Problem::a, &Problem::b, &Problem::d}) {
    Problem one_odd = aligned;
    one_odd.*operand = all_odd.*operand = odd;
    check_problem(device, one_odd);
  }
  check_problem(device, all_odd);
}

DEVICE_TEST_CASE("sizes around the edge of a tile are exact", "[matmul][strides]") {
  std::vector<std::uint64_t> sizes{63, 64, 65, 1025};
  for (std::uint64_t size = 499; size <= 513; ++size) sizes.push_back(size);
  for (const std::uint64_t m : sizes) {
    check_problem(device, {.dtype = F16, .out_dtype = F32, .m = m, .n = 256, .k = 256});
  }
  for (const std::uint64_t size : {1, 7, 63, 65, 255, 257}) {
    check_problem(device, {.dtype = F16, .out_dtype = F32, .m = 72, .n = size, .k = 64});
    check_problem(device, {.dtype = F16, .out_dtype = F32, .m = 72, .n = 64, .k = size});
  }
}

DEVICE_TEST_CASE("a stride of 0 repeats a matrix, a row or a column", "[matmul][strides]") {
  for (const Strides& strides : {Strides{0, 32, 1}, {32, 0, 1}, {32, 1, 0}, {0, 0, 0}}) {
    for (Storage Problem::* operand : {&Problem::a, &Problem::b}) {
      Problem problem{.dtype = F16, .a_batch = {32}, .b_batch = {32}, .m = 32, .n = 32, .k = 32};
      (problem.*operand).strides = strides;
      check_problem(device, problem);
    }
  }
}

DEVICE_TEST_CASE("batch axes may lie between the rows", "[matmul][strides]") {
  // Stored as (2, 5, 3, columns) and viewed as (2, 3, 5, columns).
  Problem problem{.a_batch = {2, 3},
                  .b_batch = {2, 3},
                  .m = 5,
                  .n = 4,
                  .k = 8,
                  .a = {.strides = {120, 8, 24, 1}},
                  .b = dense,
                  .d = dense};
  check_problem(device, problem);
  problem.d.strides = {60, 4, 12, 1};
  check_problem(device, problem);
}

DEVICE_TEST_CASE("neither stride of a matrix need be 1", "[matmul][strides]") {
  const Problem plain{.dtype = BF16, .m = 40, .n = 40, .k = 40, .beta = 1, .c = Extent::Full};
  for (Storage Problem::* operand : {&Problem::a, &Problem::b, &Problem::d, &Problem::addends}) {
    for (const Strides& strides : {Strides{96, 2}, {3, 128}}) {
      Problem problem = plain;
      (problem.*operand).strides = strides;
      check_problem(device, problem);
    }
  }
}

}  // namespace
}  // namespace cubedock::test
