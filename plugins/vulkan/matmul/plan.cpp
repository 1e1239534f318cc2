#include "matmul/plan.hpp"

#include "matmul/cost.hpp"
#include "memory.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::vulkan {
namespace {

using Given = sdk::MatmulArguments;

/// Of the passes that only move or add.
constexpr std::uint32_t pass_units = 128;

/// `Passes` has checked the range of a count, and `HighStrides` has the rest of a stride.
std::uint32_t narrow(std::uint64_t value) { return static_cast<std::uint32_t>(value); }

Arguments::Operand strides_of(const Lines& lines) {
  return {{}, narrow(lines.matrix.batch_stride), narrow(lines.matrix.row_stride)};
}

Arguments::Matrix strides_of(const sdk::Matrix& matrix) {
  return {{}, narrow(matrix.batch_stride), narrow(matrix.row_stride), narrow(matrix.column_stride)};
}

Arguments::Bits bits_of(double value, DType sum) {
  if (sum == DType::F64) return std::bit_cast<Arguments::Bits>(value);
  if (sum == DType::I32) return {static_cast<std::uint32_t>(static_cast<std::int64_t>(value)), 0};
  return {std::bit_cast<std::uint32_t>(static_cast<float>(value)), 0};
}

}  // namespace

class Plan::Builder {
 public:
  Builder(const Adapter& adapter, Pipelines& pipelines, const Passes& passes)
      : adapter_(adapter), pipelines_(pipelines), passes_(passes), whole_(passes.whole) {}

  [[nodiscard]] Step repack(const Repack& copy, const Binding& source) const {
    Step step{.a = source, .d = packed(copy)};
    step.arguments = {.a = strides_of(copy.source),
                      .d = {.row_stride = narrow(copy.line_stride)},
                      .m = narrow(copy.source.count),
                      .k = narrow(copy.source.length),
                      .batch = narrow(copy.batch)};
    const Constants constants{.units = pass_units,
                              .input_type = whole_.input,
                              .a = {.step = copy.source.form.step},
                              .a_high = high_strides(copy.source.matrix)};
    launch(step, "repack", constants, divide_up(step.d.size / chunk_size, pass_units));
    return step;
  }

  [[nodiscard]] Step product(const Tiling& tiling, const Cube& cube) const {
    const Problem& problem = passes_.product;
    const Lines left = left_lines(problem, cube.left_follows_k);
    const Lines right = right_lines(problem);
    Constants constants = cube.constants;
    constants.input_type = problem.input;
    constants.a = left.form;
    constants.b = right.form;
    constants.a_high = high_strides(left.matrix);
    constants.b_high = high_strides(right.matrix);
    constants.tile_m = tiling.m;
    constants.tile_n = tiling.n;
    constants.tile_k = tiling.k;
    constants.stages = tiling.stages;
    constants.right_fragments = 1 + tiling.double_buffering;
    const std::uint64_t span =
        std::max(left.span(tiling.m, tiling.k), right.span(tiling.n, tiling.k));
    constants.has_wide_tiles = span * size_of(problem.input) > UINT32_MAX;

    Step step = storing(problem, constants, passes_.splits == 1);
    step.a = passes_.repack_a ? packed(*passes_.repack_a) : a();
    step.b = passes_.repack_b ? packed(*passes_.repack_b) : b();
    step.arguments.a = strides_of(left);
    step.arguments.b = strides_of(right);
    step.arguments.k = narrow(problem.k);
    step.arguments.k_per_split = narrow(passes_.k_per_split);
    launch(step, cube.shader, constants, passes_.cubes, cube.plane_size);
    step.pass.seconds = estimate_seconds(adapter_.info, passes_, tiling, cube);
    if (problem.input == DType::F64) step.pass.seconds *= adapter_.f64_margin;
    return step;
  }

  [[nodiscard]] Step reduction() const {
    const sdk::Matrix& parts = passes_.product.d;
    Constants constants{.units = pass_units, .input_type = passes_.product.output};
    Step step = storing(whole_, constants, true);
    step.a = partial_sums();
    step.arguments.a = {{}, narrow(parts.batch_stride), narrow(parts.row_stride)};
    step.arguments.k = narrow(passes_.splits);
    launch(step, shader_name("reduce", constants.input_type), constants,
           divide_up(whole_.batch * parts.batch_stride / 4, pass_units));
    return step;
  }

  [[nodiscard]] Binding a() const {
    return operand(&Given::a, whole_.a, whole_.m, whole_.k, whole_.input);
  }

  [[nodiscard]] Binding b() const {
    return operand(&Given::b, whole_.b, whole_.k, whole_.n, whole_.input);
  }

 private:
  [[nodiscard]] Binding operand(sdk::Address Given::* base, const sdk::Matrix& matrix,
                                std::uint64_t rows, std::uint64_t columns, DType dtype) const {
    if (!matrix.present()) return {};
    const std::uint64_t last = (whole_.batch - 1) * matrix.batch_stride +
                               (rows - 1) * matrix.row_stride +
                               (columns - 1) * matrix.column_stride;
    return {base, 0, (last + 1) * size_of(dtype)};
  }

  [[nodiscard]] Binding packed(const Repack& copy) const {
    return {.offset = copy.scratch_offset,
            .size = copy.batch * copy.source.count * copy.line_stride * size_of(whole_.input)};
  }

  [[nodiscard]] Binding partial_sums() const { return {.size = passes_.partial_sums_size}; }

  /// A step with the output side of `problem` filled in, here and in `constants`.
  [[nodiscard]] Step storing(const Problem& problem, Constants& constants, bool is_last) const {
    constants.output_type = problem.output;
    constants.activation = problem.activation;
    constants.has_c = problem.c.present();
    constants.has_bias = problem.bias.present();
    constants.d_aligned = has_aligned_rows(problem.d, problem.output);
    constants.c_high = high_strides(problem.c);
    constants.d_high = high_strides(problem.d);
    constants.bias_high = high_strides(problem.bias);
    const auto output = [&](sdk::Address Given::* base, const sdk::Matrix& matrix) {
      return operand(base, matrix, problem.m, problem.n, problem.output);
    };
    return {.arguments = {.c = strides_of(problem.c),
                          .d = strides_of(problem.d),
                          .bias = strides_of(problem.bias),
                          .m = narrow(problem.m),
                          .n = narrow(problem.n),
                          .batch = narrow(problem.batch)},
            .c = output(&Given::c, problem.c),
            .d = is_last ? output(&Given::d, problem.d) : partial_sums(),
            .bias = output(&Given::bias, problem.bias),
            .applies_epilogue = is_last};
  }

  void launch(Step& step, const std::string& shader, const Constants& constants,
              std::uint64_t cubes, std::uint32_t plane_size = 0) const {
    const auto words = std::bit_cast<std::array<std::uint32_t, sizeof constants / 4>>(constants);
    step.pass = {pipelines_.get(shader, words, plane_size), cubes,
                 adapter_.seconds_for_bytes(step.a.size + step.d.size)};
  }

  const Adapter& adapter_;
  Pipelines& pipelines_;
  const Passes& passes_;
  const Problem& whole_;
};

Plan::Plan(const Adapter& adapter, Pipelines& pipelines, const Problem& problem, bool transposed,
           const Tiling& tiling, const Cube& cube)
    : sum_type_(sum_type(problem.input)), transposed_(transposed) {
  const Passes passes{adapter.info, problem, tiling};
  const Builder builder{adapter, pipelines, passes};
  if (passes.repack_a) steps_.push_back(builder.repack(*passes.repack_a, builder.a()));
  if (passes.repack_b) steps_.push_back(builder.repack(*passes.repack_b, builder.b()));
  steps_.push_back(builder.product(tiling, cube));
  if (passes.splits > 1) steps_.push_back(builder.reduction());
}

void Plan::run(sdk::Stream& stream, const Given& given) const {
  const Given inputs = transposed_ ? given.transposed() : given;
  const auto bind = [&](const Binding& binding, Arguments::Bits& target, bool writes = false) {
    if (binding.size == 0) return Access{};
    const VkDeviceAddress address = device_address(inputs.*binding.base) + binding.offset;
    target = std::bit_cast<Arguments::Bits>(address);
    return Access{address, binding.size, writes};
  };
  for (const Step& step : steps_) {
    Arguments arguments = step.arguments;
    arguments.alpha = bits_of(step.applies_epilogue ? inputs.alpha : 1, sum_type_);
    arguments.beta = bits_of(inputs.beta, sum_type_);
    const std::array accesses{bind(step.a, arguments.a.address), bind(step.b, arguments.b.address),
                              bind(step.c, arguments.c.address),
                              bind(step.bias, arguments.bias.address),
                              bind(step.d, arguments.d.address, true)};
    static_cast<CommandSink&>(stream).run(step.pass, std::as_bytes(std::span{&arguments, 1}),
                                          accesses);
  }
}

}  // namespace cubedock::vulkan
