// The reference must notice the faults that the suite is there to find.
#include "matmul/reference.hpp"

#include "operations/matmul/reference.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <bit>

namespace cubedock::test {
namespace {

using namespace conform;
using Catch::Matchers::ContainsSubstring;

float keep(float value) { return value; }
float to_half(float value) { return Float16{value}; }
float to_tf32(float value) {
  return std::bit_cast<float>(std::bit_cast<unsigned>(value) & ~0x1fffU);
}

// A plain kernel, which may lose bits of its operands or of its sums.
HostTensor multiply(const Problem& problem, float (*operand)(float), float (*sum)(float)) {
  const Operands operands{problem};
  const std::vector<double> a = operands.a.load(problem.a_shape());
  const std::vector<double> b = operands.b.load(problem.b_shape());
  std::vector<double> d;
  for (std::uint64_t i = 0; i < problem.m * problem.n; ++i) {
    float total = 0;
    for (std::uint64_t l = 0; l < problem.k; ++l) {
      total = sum(total + operand(static_cast<float>(a[i / problem.n * problem.k + l])) *
                              operand(static_cast<float>(b[l * problem.n + i % problem.n])));
    }
    d.push_back(total);
  }
  HostTensor output = operands.d;
  output.store(d);
  return output;
}

std::string faults(const Problem& problem, const HostTensor& output) {
  return Reference{problem, Operands{problem}}.find_faults(output);
}

TEST_CASE("the reference notices a missing element and a stray write", "[reference]") {
  const Problem problem{.m = 3, .n = 5, .k = 7};
  const HostTensor right = multiply(problem, keep, keep);
  CHECK(faults(problem, right).empty());
  CHECK_THAT(faults(problem, Operands{problem}.d), ContainsSubstring("15 of 15 elements"));
  for (const std::size_t byte : {guard_size - 1, guard_size + 20, right.bytes.size() - 1}) {
    HostTensor output = right;
    output.bytes[byte] = nan_byte;
    CHECK_THAT(faults(problem, output), ContainsSubstring("1 guard bytes"));
  }
}

TEST_CASE("the reference notices lost precision", "[reference]") {
  Problem problem{.m = 8, .n = 8, .k = 1100, .values = Values::Reals};
  CHECK(faults(problem, multiply(problem, keep, keep)).empty());
  CHECK(!faults(problem, multiply(problem, to_tf32, keep)).empty());
  problem.precision = Precision::Tf32;
  CHECK(faults(problem, multiply(problem, to_tf32, keep)).empty());

  problem = {.dtype = DType::F16, .m = 8, .n = 8, .k = 99, .values = Values::Reals};
  CHECK(faults(problem, multiply(problem, keep, keep)).empty());
  CHECK(!faults(problem, multiply(problem, keep, to_half)).empty());
}

TEST_CASE("the reference allows for long sums that lean one way, and no more", "[reference]") {
  constexpr std::uint64_t k = 100'000;
  const operations::matmul::Formula formula{.k = k};
  operations::matmul::Terms terms;
  float sum = 0;
  for (std::uint64_t step = 0; step < k; ++step) {
    terms.sum.add(0.1F);
    sum += 0.1F;
  }
  CHECK(std::abs(sum - terms.sum.value) > 1);
  CHECK(formula.expect(terms).accepts(DType::F32, sum));
  CHECK(!formula.expect(terms).accepts(DType::F32, 1.01 * sum));
}

TEST_CASE("the reference wraps sums of integers", "[reference]") {
  const operations::matmul::Formula formula{.input = DType::I8, .output = DType::I32, .k = 1};
  const detail::Expected expected =
      formula.expect({.sum = {2'000'000'001}, .factor = 2'000'000'001});
  CHECK(expected.value == static_cast<std::int32_t>(2'000'000'001U * 2'000'000'001U));
  CHECK(!expected.accepts(DType::I32, expected.value + 1));
}

}  // namespace
}  // namespace cubedock::test
