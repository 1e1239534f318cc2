#include "cpu/matmul/plan.hpp"

#include "cpu/stream.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::cpu {
namespace {

/// Small matrices are taken several at a time, up to about this many multiplications.
constexpr std::uint64_t products_per_task = 1 << 19;
constexpr std::uint64_t sums_per_task = 1 << 15;

View view_of(sdk::Address address, const sdk::Matrix& matrix, DType dtype) {
  return {matrix.present() ? pointer_to(address) : nullptr, size_of(dtype), matrix.row_stride,
          matrix.column_stride, matrix.batch_stride};
}

/// The sums of part p of matrix i are matrix `p * batch + i`.
View partial_sums(const sdk::MatmulProblem& problem, const Routines& routines, std::byte* data) {
  const std::uint64_t row_stride = round_up(problem.n, routines.lanes);
  return {data, routines.sum_size, row_stride, 1, problem.m * row_stride};
}

template <class T>
void add_to(const View& total, const View& part, std::uint64_t count) {
  std::transform(total.as<T>(), total.as<T>() + count, part.as<T>(), total.as<T>(), std::plus{});
}

/// All that a run needs besides its arguments.
struct Product {
  Processor processor;
  sdk::MatmulProblem problem;
  Schedule schedule;
  BlockFunction compute;
  Routines routines = processor.instructions.routines(problem.input, problem.output);
  Routines partial_routines = processor.instructions.routines(problem.input, routines.sum_type);
  std::uint64_t depth = part_depth(problem, schedule);
  std::uint64_t parts = divide_up(problem.k, depth);

  void run(Workers& workers, const sdk::MatmulArguments& arguments) const {
    const Epilogue epilogue{
        .alpha = arguments.alpha,
        .beta = arguments.beta,
        .activation = problem.activation,
        .d = view_of(arguments.d, problem.d, problem.output),
        .c = arguments.beta == 0 ? View{} : view_of(arguments.c, problem.c, problem.output),
        .bias = view_of(arguments.bias, problem.bias, problem.output),
        .scale_a = view_of(arguments.scale_a, problem.scale_a, DType::F32),
        .scale_b = view_of(arguments.scale_b, problem.scale_b, DType::F32)};
    const View a = view_of(arguments.a, problem.a, problem.input);
    const View b = view_of(arguments.b, problem.b, problem.input);
    if (parts == 1) return multiply(workers, a, b, routines, epilogue);

    const View sums = partial_sums(problem, routines, pointer_to(arguments.scratch));
    multiply(workers, a, b, partial_routines, {.d = sums});
    reduce(workers, sums, epilogue);
  }

  void multiply(Workers& workers, const View& a, const View& b, const Routines& block_routines,
                const Epilogue& epilogue) const {
    const std::uint64_t tile_m = std::min(schedule.tile_m, problem.m);
    const std::uint64_t tile_n = std::min(schedule.tile_n, problem.n);
    const std::uint64_t down = divide_up(problem.m, tile_m), across = divide_up(problem.n, tile_n);
    const std::uint64_t step = divide_up(products_per_task / (tile_m * tile_n) + 1, depth);
    const std::uint64_t groups = divide_up(problem.batch, step);

    workers.for_each(parts * groups * down * across, [&](std::uint64_t index,
                                                         std::byte* workspace) {
      const std::uint64_t row = index % down * tile_m, column = index / down % across * tile_n;
      const std::uint64_t batch = index / down / across % groups * step;
      const std::uint64_t part = index / down / across / groups, k = part * depth;
      const Region region{part * problem.batch + batch, row, column,
                          std::min(tile_m, problem.m - row), std::min(tile_n, problem.n - column)};
      compute({processor, block_routines, schedule, epilogue, region,
               std::min(step, problem.batch - batch), std::min(depth, problem.k - k),
               a.from(row, k, batch), b.from(k, column, batch), workspace});
    });
  }

  /// Adds the parts in order, and finishes the totals.
  void reduce(Workers& workers, const View& sums, const Epilogue& epilogue) const {
    const auto add = routines.sum_type == DType::F32   ? add_to<float>
                     : routines.sum_type == DType::F64 ? add_to<double>
                                                       : add_to<std::uint32_t>;
    const std::uint64_t step = divide_up(sums_per_task, parts * problem.n);
    const std::uint64_t down = divide_up(problem.m, step);
    workers.for_each(problem.batch * down, [&](std::uint64_t task, std::byte*) {
      const std::uint64_t batch = task / down, row = task % down * step;
      const std::uint64_t rows = std::min(step, problem.m - row);
      const View total = sums.from(row, 0, batch);
      for (std::uint64_t part = 1; part < parts; ++part) {
        for (std::uint64_t i = 0; i < rows; ++i) {
          add(total.from(i, 0), total.from(i, 0, part * problem.batch), problem.n);
        }
      }
      routines.finish(epilogue, {batch, row, 0, rows, problem.n}, total);
    });
  }
};

class Plan final : public sdk::MatmulPlan {
 public:
  explicit Plan(const Product& product) : product_(std::make_shared<const Product>(product)) {}

  void run(sdk::Stream& stream, const sdk::MatmulArguments& given) const override {
    const auto arguments = product_->schedule.transpose ? given.transposed() : given;
    static_cast<CommandSink&>(stream).submit(
        [product = product_, arguments](Workers& workers) { product->run(workers, arguments); });
  }

 private:
  std::shared_ptr<const Product> product_;
};

}  // namespace

std::uint64_t part_depth(const sdk::MatmulProblem& problem, const Schedule& schedule) {
  return round_up(divide_up(problem.k, schedule.split_k), cache_line);
}

std::uint64_t scratch_size(const sdk::MatmulProblem& problem, const Schedule& schedule,
                           const Routines& routines) {
  const std::uint64_t parts = divide_up(problem.k, part_depth(problem, schedule));
  if (parts == 1) return 0;
  const View sums = partial_sums(problem, routines, nullptr);
  return parts * problem.batch * sums.batch_stride * sums.element_size;
}

std::unique_ptr<sdk::MatmulPlan> make_plan(const Processor& processor,
                                           const sdk::MatmulProblem& problem,
                                           const Schedule& schedule, BlockFunction compute) {
  return std::make_unique<Plan>(Product{processor, problem, schedule, compute});
}

}  // namespace cubedock::cpu
