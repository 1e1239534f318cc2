#include "matmul/trial.hpp"

#include "execution/tensors/copy.hpp"
#include "execution/tensors/host_transfer.hpp"
#include "matmul/run.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t period = 65521;  // A prime, so that no stride keeps step with it.
constexpr std::uint64_t max_sets = 16;
constexpr std::uint64_t times_past_cache = 3;
constexpr int random_samples = 40;

bool is_integer(DType dtype) { return dtype == DType::I8 || dtype == DType::I32; }

/// Whole numbers from -8 to 8, or eighths of them: exact in every type, as are sums of products.
double value_at(std::size_t operand, std::uint64_t element, DType dtype) {
  std::uint64_t mixed = (element % period * operand_count + operand + 1) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
  const auto whole = static_cast<double>((mixed >> 32) % 17) - 8;
  return is_integer(dtype) ? whole : whole / 8;
}

double activate(Activation activation, double x) {
  using std::numbers::pi, std::numbers::sqrt2;
  switch (activation) {
    case Activation::None: break;
    case Activation::Relu: return std::max(x, 0.0);
    case Activation::Gelu: return x / 2 * (1 + std::erf(x / sqrt2));
    case Activation::GeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x)));
    case Activation::Silu: return x / (1 + std::exp(-x));
  }
  return x;
}

/// Uploads one period, then doubles it on the device.
void fill_with_values(StreamState& stream, std::size_t operand, const View& storage) {
  const auto part = [&](std::uint64_t begin, std::uint64_t count) {
    View view = storage;
    view.narrow(0, begin, begin + count);
    return view;
  };
  const std::uint64_t total = storage.shape[0];
  std::uint64_t filled = std::min(period, total);
  visit_dtype(storage.dtype, [&]<class T>(T) {
    std::vector<T> values(filled);
    for (std::uint64_t i = 0; i < filled; ++i) {
      values[i] = element_cast<T>(value_at(operand, i, storage.dtype));
    }
    write(stream, part(0, filled), std::as_bytes(std::span{values}));
  });
  for (; filled < total; filled *= 2) {
    const std::uint64_t count = std::min(filled, total - filled);
    issue_copy(stream, part(filled, count), part(0, count));
  }
}

}  // namespace

Trial::Trial(StreamState& stream, const cubedock_matmul_problem& problem)
    : stream_(stream), problem_(problem) {
  add_set();
  for (const std::uint64_t batch : {std::uint64_t{0}, problem.batch - 1}) {
    for (const std::uint64_t row : {std::uint64_t{0}, problem.m - 1}) {
      samples_.push_back(sample_at(batch, row, 0));
      samples_.push_back(sample_at(batch, row, problem.n - 1));
    }
  }
  std::mt19937_64 random{period};
  for (int i = 0; i < random_samples; ++i) {
    const std::uint64_t batch = random() % problem.batch;
    const std::uint64_t row = random() % problem.m;
    samples_.push_back(sample_at(batch, row, random() % problem.n));
  }
}

void Trial::add_sets_past_cache() {
  std::uint64_t set_size = 0;
  for (const Buffer& buffer : sets_.front().buffers) set_size += buffer.size();
  const std::uint64_t wanted =
      divide_up(times_past_cache * stream_.driver().info.cache_size, set_size);
  try {
    while (sets_.size() < std::min(wanted, max_sets)) add_set();
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
  }
}

bool Trial::gives_right_result(cubedock_matmul_plan* plan, const Buffer& scratch) {
  View d = storage_of(D);
  d.block = call(0).operands[D].block;
  fill(stream_, d, is_integer(d.dtype) ? 1e9 : std::numeric_limits<double>::quiet_NaN());
  issue(stream_, call(0), plan, scratch);

  return std::ranges::all_of(samples_, [&](const Sample& sample) {
    View element = d;
    element.narrow(0, sample.element, sample.element + 1);
    const double value = visit_dtype(d.dtype, [&](auto result) {
      read(stream_, std::as_writable_bytes(std::span{&result, 1}), element);
      return static_cast<double>(result);
    });
    // The sums are exact, so this only allows for a 16-bit output and the activation.
    const double tolerance = is_integer(d.dtype) ? 0 : (1 + std::abs(sample.expected)) / 128;
    return std::abs(value - sample.expected) <= tolerance;
  });
}

View Trial::storage_of(std::size_t operand) const {
  const cubedock_matrix& matrix = problem_.*matrix_of[operand];
  const std::uint64_t rows = operand == B ? problem_.k : problem_.m;
  const std::uint64_t columns = operand == A ? problem_.k : problem_.n;
  const std::uint64_t elements = (problem_.batch - 1) * matrix.batch_stride +
                                 (rows - 1) * matrix.row_stride +
                                 (columns - 1) * matrix.column_stride + 1;
  const DType dtype = operand <= B        ? DType{problem_.input_dtype}
                      : operand >= ScaleA ? DType::F32
                                          : DType{problem_.output_dtype};
  return {nullptr, matrix.alignment % 16, dtype, 1, {elements}, {1}};
}

void Trial::add_set() {
  Set set;
  set.call.problem = problem_;
  set.call.beta = set.call.has(C) ? 1 : 0;
  for (std::size_t operand = 0; operand < operand_count; ++operand) {
    if (!set.call.has(operand)) continue;
    View storage = storage_of(operand);
    set.buffers[operand] = stream_.allocate(storage.offset + storage.span());
    storage.block = Access::block(set.buffers[operand]);
    if (operand != D) fill_with_values(stream_, operand, storage);
    set.call.operands[operand] = {storage.block, storage.offset, storage.dtype};
  }
  sets_.push_back(std::move(set));
}

Trial::Sample Trial::sample_at(std::uint64_t batch, std::uint64_t row, std::uint64_t column) const {
  const MatmulCall& first = call(0);
  const auto element = [&](Operand operand, std::uint64_t r, std::uint64_t c) {
    const cubedock_matrix& matrix = problem_.*matrix_of[operand];
    return batch * matrix.batch_stride + r * matrix.row_stride + c * matrix.column_stride;
  };
  const auto value = [&](Operand operand, std::uint64_t r, std::uint64_t c) {
    return value_at(operand, element(operand, r, c), first.operands[operand].dtype);
  };

  double sum = 0;
  for (std::uint64_t k = 0; k < problem_.k; ++k) sum += value(A, row, k) * value(B, k, column);
  for (const Operand scale : {ScaleA, ScaleB}) {
    if (first.has(scale)) sum *= value(scale, row, column);
  }
  for (const Operand addend : {C, Bias}) {
    if (first.has(addend)) sum += value(addend, row, column);
  }
  return {element(D, row, column), activate(Activation{problem_.activation}, sum)};
}

}  // namespace cubedock::detail
