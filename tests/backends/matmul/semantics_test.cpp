// What a matmul computes, on the kernel that the device chooses.
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::test {
namespace {

using enum DType;
using enum Extent;
using Floats = std::vector<float>;

DEVICE_TEST_CASE("the tiled kernel takes f32, f16 and bf16", "[matmul]") {
  const auto& kernels = device.matmul_kernels();
  const auto tiled = std::ranges::find(kernels, "tiled", &MatmulKernelInfo::name);
  REQUIRE(tiled != kernels.end());
  for (const DType dtype : {F32, F16, BF16}) CHECK(std::ranges::count(tiled->dtypes, dtype) == 1);
}

DEVICE_TEST_CASE("each input type multiplies into each of its output types",
                 "[matmul][semantics]") {
  for (const DType dtype : input_types(device)) {
    for (const DType output : outputs_of(dtype)) {
      for (const Values values : {Values::Integers, Values::Reals}) {
        check_problem(
            device,
            {.dtype = dtype, .out_dtype = output, .m = 45, .n = 70, .k = 99, .values = values});
      }
    }
  }
}

DEVICE_TEST_CASE("a new result has the default type or the one asked for", "[matmul][semantics]") {
  const Stream stream = device.create_stream();
  const Tensor values = stream.upload<float>(Floats{1, 2, 3, 4, 5, 6}, {2, 3});
  for (const DType dtype : input_types(device)) {
    CAPTURE(to_string(dtype));
    const Tensor a = stream.allocate(dtype, {2, 3});
    stream.copy(a, values);
    const Tensor d = matmul(stream, a, a.transposed(), {.alpha = 2});
    CHECK(d.dtype() == outputs_of(dtype).front());
    CHECK(d.shape() == Shape{2, 2});
    const Tensor result = stream.allocate(F32, {2, 2});
    stream.copy(result, d);
    CHECK(stream.download<float>(result) == Floats{28, 64, 64, 154});
    const DType wide = accumulator_of(dtype);
    CHECK(matmul(stream, a, a.transposed(), {.out_dtype = wide}).dtype() == wide);
  }
}

DEVICE_TEST_CASE("an operand of rank 1 is a row or a column, as in NumPy", "[matmul][semantics]") {
  const Stream stream = device.create_stream();
  const Tensor matrices = stream.upload<float>(Floats{1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2});
  const Tensor vector = stream.upload<float>(Floats{1, 10}, {2});
  const auto check = [&](const Tensor& d, const Shape& shape, const Floats& values) {
    CHECK(d.shape() == shape);
    CHECK(stream.download<float>(d) == values);
  };
  check(matmul(stream, matrices, vector), {2, 2}, {21, 43, 65, 87});
  check(matmul(stream, vector, matrices), {2, 2}, {31, 42, 75, 86});
  check(matmul(stream, vector, vector), {}, {101});
}

DEVICE_TEST_CASE("batch axes broadcast as in NumPy", "[matmul][semantics]") {
  const std::vector<std::pair<Shape, Shape>> batches{
      {{3}, {3}},       {{3}, {}},        {{}, {3}},           {{1}, {4}},
      {{2, 3}, {2, 3}}, {{2, 1}, {1, 3}}, {{2, 1, 2}, {3, 1}}, {{2, 3}, {3}}};
  for (const auto& [a_batch, b_batch] : batches) {
    for (const Storage& storage : {dense, by_columns}) {
      check_problem(device, {.dtype = F16,
                             .a_batch = a_batch,
                             .b_batch = b_batch,
                             .m = 24,
                             .n = 40,
                             .k = 16,
                             .a = storage,
                             .d = storage,
                             .beta = 1,
                             .c = storage.by_columns ? Matrix : Full,
                             .bias = Column});
    }
  }
}

DEVICE_TEST_CASE("with K = 0 the product is zeros, and the epilogue still applies",
                 "[matmul][semantics]") {
  for (const DType dtype : input_types(device)) {
    Problem problem{.dtype = dtype, .a_batch = {3}, .b_batch = {3}, .m = 2, .n = 3, .k = 0};
    check_problem(device, problem);
    problem.beta = 2;
    problem.c_is_d = true;
    problem.bias = Row;
    problem.activation = Activation::Relu;
    check_problem(device, problem);
  }
}

DEVICE_TEST_CASE("with no rows, columns or batches nothing is written", "[matmul][semantics]") {
  check_problem(device, {.m = 0, .n = 3, .k = 2});
  check_problem(device, {.m = 3, .n = 0, .k = 2, .bias = Row});
  check_problem(device, {.m = 0, .n = 0, .k = 0});
  check_problem(device, {.a_batch = {0}, .b_batch = {1}, .m = 2, .n = 3, .k = 2});
  check_problem(device, {.a_batch = {2, 1}, .b_batch = {0}, .m = 2, .n = 3, .k = 2});
}

DEVICE_TEST_CASE("C and the bias broadcast from any shape, in either order",
                 "[matmul][semantics]") {
  for (const Extent extent : {Scalar, Row, Column, Matrix, Full}) {
    for (const Storage& d : {by_rows, by_columns}) {
      const Problem base{.dtype = BF16,
                         .a_batch = {2},
                         .b_batch = {2},
                         .m = 19,
                         .n = 34,
                         .k = 24,
                         .d = d,
                         .alpha = -0.5};
      Problem with_c = base, with_bias = base;
      with_c.beta = 2;
      with_c.c = extent;
      with_bias.bias = extent;
      check_problem(device, with_c);
      check_problem(device, with_bias);
    }
  }
}

DEVICE_TEST_CASE("C may be D", "[matmul][semantics]") {
  for (const DType dtype : input_types(device)) {
    for (const Storage& d : {by_rows, by_columns}) {
      check_problem(device, {.dtype = dtype,
                             .m = 45,
                             .n = 70,
                             .k = 99,
                             .d = d,
                             .alpha = 2,
                             .beta = -3,
                             .c_is_d = true});
    }
  }
}

DEVICE_TEST_CASE("with beta = 0, C is not read", "[matmul][semantics]") {
  for (const auto [m, n, k] : {std::array{1U, 1U, 1U}, {129U, 130U, 64U}, {16U, 16U, 16384U}}) {
    for (const DType dtype : {F32, F16}) {
      check_problem(device,
                    {.dtype = dtype, .m = m, .n = n, .k = k, .c = Full, .values = Values::Ones});
      check_problem(
          device, {.dtype = dtype, .m = m, .n = n, .k = k, .c_is_d = true, .values = Values::Ones});
    }
  }
}

DEVICE_TEST_CASE("each activation follows the whole sum", "[matmul][semantics]") {
  using enum Activation;
  for (const DType dtype : {F32, F16, F64}) {
    for (const Activation activation : {Relu, Gelu, GeluTanh, Silu}) {
      // The large alpha reaches where a careless exp or tanh overflows.
      for (const double alpha : {0.7, 100.0}) {
        check_problem(device, {.dtype = dtype,
                               .m = 33,
                               .n = 47,
                               .k = 20,
                               .alpha = alpha,
                               .beta = -0.3,
                               .c = Full,
                               .bias = Row,
                               .activation = activation,
                               .values = Values::Reals});
      }
    }
  }
}

DEVICE_TEST_CASE("NaN and infinity reach their own rows only, and relu keeps NaN",
                 "[matmul][semantics]") {
  const Stream stream = device.create_stream();
  const Tensor a = stream.upload<float>(Floats{NAN, 1, INFINITY, 1, -2, 1, 2, 1}, {4, 2});
  const Tensor b = stream.upload<float>(Floats{1, 1}, {2, 1});
  const Floats d = stream.download<float>(matmul(stream, a, b, {.activation = Activation::Relu}));
  CHECK(std::isnan(d[0]));
  CHECK(Floats(d.begin() + 1, d.end()) == Floats{INFINITY, 0, 3});
}

DEVICE_TEST_CASE("f32 keeps its accuracy unless tf32 is asked for", "[matmul][semantics]") {
  for (const Precision precision : {Precision::Full, Precision::Tf32, Precision::Split}) {
    check_problem(device, {.m = 136,
                           .n = 264,
                           .k = 64,
                           .b = by_columns,
                           .precision = precision,
                           .values = Values::Reals});
  }
}

DEVICE_TEST_CASE("i8 is exact beyond f32's 24 bits, and wraps at 32", "[matmul][semantics]") {
  if (!takes(device, I8)) SKIP("it has no kernel for i8");
  for (const double alpha : {1001, -1'000'003}) {
    check_problem(device, {.dtype = I8,
                           .m = 40,
                           .n = 56,
                           .k = 300,
                           .alpha = alpha,
                           .beta = 7,
                           .c = Full,
                           .bias = Row,
                           .activation = Activation::Relu,
                           .values = Values::Reals});
  }
}

DEVICE_TEST_CASE("e4m3 takes a scale for each tensor, or for rows and columns",
                 "[matmul][semantics]") {
  if (!takes(device, E4M3)) SKIP("it has no kernel for e4m3");
  for (const Extent scale_a : {Absent, Scalar, Column}) {
    for (const Extent scale_b : {Absent, Scalar, Row}) {
      for (const Storage& d : {by_rows, by_columns}) {
        check_problem(device, {.dtype = E4M3,
                               .out_dtype = F32,
                               .a_batch = {2},
                               .m = 40,
                               .n = 56,
                               .k = 80,
                               .b = by_columns,
                               .d = d,
                               .alpha = 0.5,
                               .bias = Row,
                               .scale_a = scale_a,
                               .scale_b = scale_b});
      }
    }
  }
}

}  // namespace
}  // namespace cubedock::test
