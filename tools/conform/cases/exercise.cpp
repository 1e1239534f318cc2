#include "cases/exercise.hpp"

#include <cubedock/lang/cube.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace cubedock::conform {
namespace {

Bytes elements_of(DType dtype, const Numbers& numbers) {
  Bytes bytes(numbers.size() * size_of(dtype));
  visit_dtype(dtype, [&]<class T>(T) {
    std::ranges::transform(numbers, reinterpret_cast<T*>(bytes.data()),
                           [](double number) { return element_cast<T>(number); });
  });
  return bytes;
}

double element_at(DType dtype, const Bytes& bytes, std::size_t index) {
  return visit_dtype(dtype, [&]<class T>(T) {
    return static_cast<double>(reinterpret_cast<const T*>(bytes.data())[index]);
  });
}

Passed grid_in(const Memory& memory, const Grid& grid) {
  const auto& [dtype, columns, numbers] = grid;
  return {dtype, {numbers.size() / columns, columns}, {columns, 1}, memory.at()};
}

}  // namespace

void Exercise::run(const Subject& subject) const {
  const auto& [dtype, columns, numbers] = expected;
  Stream stream{subject};
  const Memory from = stream.upload(elements_of(input.dtype, input.numbers));
  const Memory to = stream.upload(elements_of(dtype, Numbers(numbers.size(), initial)));
  const std::vector arguments{grid_in(to, expected), grid_in(from, input)};
  const CubeSize size{static_cast<std::uint32_t>(units)};
  const LanguageKernel loaded{
      subject, {subject, define("exercise", kernel), {cubes, 1, 1}, size, arguments}};
  loaded.launch(stream, arguments);
  const Bytes found = stream.read(to.at(), to.size), rounded = elements_of(dtype, numbers);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const double got = element_at(dtype, found, i), right = element_at(dtype, rounded, i);
    require(got == right || std::abs(got - right) <= tolerance * std::abs(right),
            "row {}, column {} of the output is {}, not {}", i / columns, i % columns, got, right);
  }
}

Exercise for_each_number(DType from, DType to, const Numbers& numbers,
                         const std::function<Numbers(double)>& reference,
                         std::function<lang::Value<>(const lang::Value<>&)> compute) {
  Grid expected{to, reference(numbers[0]).size(), {}};
  for (const double number : numbers) {
    for (const double result : reference(number)) expected.numbers.push_back(result);
  }
  const auto kernel = [compute = std::move(compute)](AnyTensor output, AnyTensor input) {
    const lang::Value<> row = compute(input(lang::unit_pos(), 0));
    output.vector(row.width(), lang::unit_pos(), 0) = lang::cast(row, output.dtype());
  };
  return {1, numbers.size(), {from, 1, numbers}, expected, kernel};
}

Numbers whole_numbers(std::size_t count, int bits, double least) {
  const Bytes bytes = pattern(8 * count, count);
  Numbers numbers(count);
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[8 * i], sizeof word);
    numbers[i] = least + static_cast<double>(word >> (64 - bits));
  }
  return numbers;
}

}  // namespace cubedock::conform
