#include "operation/portable.hpp"

#include "execution/kernels/kernel_launch.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <deque>
#include <utility>

namespace cubedock::detail {
namespace {

using StepSource = lang::ir::Source::Kind;

/// With their tensor, they are within the arguments that every device takes.
constexpr std::size_t words_per_store = 10;

void store_words(const lang::Tensor<>& words, const lang::Index& a, const lang::Index& b,
                 const lang::Index& c, const lang::Index& d, const lang::Index& e,
                 const lang::Index& f, const lang::Index& g, const lang::Index& h,
                 const lang::Index& i, const lang::Index& j) {
  words.vector(words_per_store, 0) = lang::vector({a, b, c, d, e, f, g, h, i, j});
}

/// Puts a launch's scalars at the start of its scratch memory.
Step storing_step() {
  Step step{built_in<store_words>("store arguments", {.check_bounds = false}),
            {.cube_size = {1}},
            {ScratchArgument{
                {.dtype = DType::I64, .rank = 1, .shape = {words_per_store}, .strides = {1}}}}};
  for (std::size_t word = 0; word < words_per_store; ++word) {
    step.arguments.emplace_back(ScalarArgument{word, DType::I64});
  }
  return step;
}

/// Whether nothing that the step writes can be reached through two of its arguments.
bool is_alone_in(const Step& step, const Problem& problem, std::size_t operand) {
  if (problem.roles[operand].use == OperandUse::Read) return true;
  return std::ranges::count_if(step.arguments, [&](const StepArgument& argument) {
           const auto* other = std::get_if<OperandArgument>(&argument);
           if (other == nullptr || !problem.layouts[other->operand]) return false;
           const auto may_be = [&](std::size_t input, std::size_t output) {
             return problem.roles[input].use == OperandUse::ReadInPlace &&
                    problem.roles[output].is_output();
           };
           return other->operand == operand || may_be(operand, other->operand) ||
                  may_be(other->operand, operand);
         }) <= 1;
}

class CompiledStep {
 public:
  /// Arguments past the device's limit go into scratch memory, from `spare` on.
  CompiledStep(const std::shared_ptr<DeviceContext>& device, const Problem& problem, Step step,
               std::uint64_t spare)
      : step_(std::move(step)), spare_(spare), spans_(step_.arguments.size()) {
    for (StepArgument& argument : step_.arguments) {
      given_.push_back(std::visit([&](auto& each) { return describe(problem, each); }, argument));
    }
    if (!step_.identity.empty()) {
      step_.kernel = device->kernels->first_of(step_.identity, step_.kernel);
    }
    first_ = std::make_unique<lang::Invocation>(
        *step_.kernel, device->driver.info, step_.options.cube_count.axes, step_.options.cube_size,
        std::span{given_.data(), given_.size()});
    kernel_ = device->kernels->find(device, step_.kernel, first_->signature);
    if (!kernel_->messages.empty()) reject("{}: an operation's kernel cannot print", kernel_->name);
    if (!kernel_->overflow.empty()) {
      store_ = std::make_unique<CompiledStep>(device, problem, storing_step(), 0);
    }
  }
  CompiledStep(const CompiledStep&) = delete;

  [[nodiscard]] std::uint64_t scratch_size() const { return store_ ? spare_ + overflow_size() : 0; }

  void launch(const Launch& launch) const {
    Givens given = given_;
    for (std::size_t index = 0; index < given.size(); ++index) {
      if (given[index].is_tensor) given[index].offset = address_of(launch, index).offset;
      if (const auto* scalar = std::get_if<ScalarArgument>(&step_.arguments[index])) {
        given[index].number = number_as(launch.scalars[scalar->scalar], scalar->dtype);
      }
    }
    const Driver& driver = launch.stream.driver();
    const lang::Invocation invocation{*first_, {given.data(), given.size()}};

    boost::container::small_vector<cubedock_argument, 8> buffers;
    for (const lang::ir::Memory& memory : kernel_->buffers) {
      const std::size_t index = memory.source.index;
      const bool is_tensor = memory.source.kind == StepSource::Tensor;
      buffers.push_back(
          {memory.is_written ? CUBEDOCK_ARGUMENT_WRITE : CUBEDOCK_ARGUMENT_READ,
           is_tensor ? spans_[index] : overflow_size(), nullptr,
           is_tensor ? address_of(launch, index) : store_overflow(launch, invocation)});
    }
    issue(driver, launch.command, *kernel_, invocation, {buffers.data(), buffers.size()});
    launch.stream.keep_in_graph(launch.command, kernel_);
  }

 private:
  using Givens = boost::container::small_vector<lang::Given, 16>;

  static lang::Number number_as(const Scalar& scalar, DType dtype) {
    return std::visit(
        [&](auto number) -> lang::Number {
          if (dtype == DType::Bool) return number != 0;
          if (is_integer(dtype)) return element_cast<std::int64_t>(number);
          return dtype == DType::F64 ? static_cast<double>(number)
                                     : double{element_cast<float>(number)};
        },
        scalar);
  }

  lang::Given describe(const View& layout, bool is_alone) {
    spans_[given_.size()] = layout.span();
    return {.is_tensor = true,
            .dtype = layout.dtype,
            .shape = layout.extents(),
            .strides = {layout.strides.data(), layout.rank},
            .offset = layout.offset,
            .is_alone = is_alone};
  }
  lang::Given describe(const Problem& problem, OperandArgument& argument) {
    const std::optional<View>& own = problem.layouts[argument.operand];
    View& layout = argument.layout.emplace(own ? argument.layout.value_or(*own) : View{.rank = 1});
    layout.offset = own ? own->offset : 0;
    return describe(layout, is_alone_in(step_, problem, argument.operand));
  }
  lang::Given describe(const Problem&, const ScratchArgument& argument) {
    return describe(argument.layout, false);
  }
  static lang::Given describe(const Problem&, const ShapeArgument& argument) {
    static constexpr Extents no_strides{};
    const View& layout = argument.layout;
    return {true, DType::U8, {}, layout.extents(), {no_strides.data(), layout.rank}};
  }
  /// An i64 is compiled for as if it were large, since any launch's may be.
  static lang::Given describe(const Problem&, const ScalarArgument& argument) {
    return {.dtype = argument.dtype, .number = INT64_MAX};
  }
  static lang::Given describe(const Problem&, const lang::Argument& argument) {
    return {.dtype = argument.dtype, .number = argument.number};
  }

  [[nodiscard]] cubedock_address address_of(const Launch& launch, std::size_t index) const {
    if (spans_[index] == 0) return {};
    const auto* operand = std::get_if<OperandArgument>(&step_.arguments[index]);
    if (operand != nullptr) return launch.operands[operand->operand];
    return {launch.scratch.memory, launch.scratch.offset + given_[index].offset};
  }

  [[nodiscard]] std::uint64_t overflow_size() const {
    return 8 * words_per_store * divide_up(kernel_->overflow.size(), words_per_store);
  }

  /// By launches, since an upload can be neither part of a command nor recorded.
  [[nodiscard]] cubedock_address store_overflow(const Launch& launch,
                                                const lang::Invocation& invocation) const {
    const std::vector<lang::ir::Parameter>& overflow = kernel_->overflow;
    const cubedock_address start{launch.scratch.memory, launch.scratch.offset + spare_};
    for (std::size_t first = 0; first < overflow.size(); first += words_per_store) {
      std::array<Scalar, words_per_store> words{};
      for (std::size_t at = first; at < std::min(first + words.size(), overflow.size()); ++at) {
        words[at - first] = static_cast<std::int64_t>(invocation.value_of(overflow[at]));
      }
      store_->launch(
          {launch.stream, launch.command, {}, {start.memory, start.offset + 8 * first}, words});
    }
    return start;
  }

  Step step_;
  std::uint64_t spare_;
  Givens given_;                      ///< They view the layouts in `step_`.
  std::vector<std::uint64_t> spans_;  ///< In bytes, for the arguments that are tensors.
  std::unique_ptr<lang::Invocation> first_;
  std::shared_ptr<const CompiledKernel> kernel_;
  std::unique_ptr<CompiledStep> store_;
};

class StepPlan final : public Plan {
 public:
  StepPlan(const std::shared_ptr<DeviceContext>& device, const Problem& problem,
           std::vector<Step> steps) {
    const std::uint64_t spare = align_up(scratch_size_of(steps), max_alignment);
    for (Step& step : steps) {
      if (std::ranges::count(step.options.cube_count.axes, 0U) != 0) continue;
      const CompiledStep& compiled = steps_.emplace_back(device, problem, std::move(step), spare);
      scratch_size = std::max(scratch_size, compiled.scratch_size());
    }
  }

  void launch(const Launch& launch) const override {
    for (const CompiledStep& step : steps_) step.launch(launch);
  }

 private:
  std::deque<CompiledStep> steps_;
};

}  // namespace

std::uint64_t scratch_size_of(const std::vector<Step>& steps) {
  std::uint64_t size = 0;
  for (const Step& step : steps) {
    for (const StepArgument& argument : step.arguments) {
      const auto* scratch = std::get_if<ScratchArgument>(&argument);
      if (scratch != nullptr)
        size = std::max(size, scratch->layout.offset + scratch->layout.span());
    }
  }
  return size;
}

std::unique_ptr<Plan> plan_steps(const std::shared_ptr<DeviceContext>& device,
                                 const Problem& problem, std::vector<Step> steps) {
  return std::make_unique<StepPlan>(device, problem, std::move(steps));
}

}  // namespace cubedock::detail
