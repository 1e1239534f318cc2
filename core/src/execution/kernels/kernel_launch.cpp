#include "execution/kernels/kernel_launch.hpp"

#include "execution/tensors/copy.hpp"
#include "execution/tensors/host_transfer.hpp"
#include "execution/tensors/overlap.hpp"
#include "execution/tensors/tensor_state.hpp"
#include "lang/printing.hpp"
#include "support/fail.hpp"

#include <cstdio>
#include <utility>

namespace cubedock::detail {
namespace {

using SourceKind = lang::ir::Source::Kind;

View elements_of(const Buffer& buffer, DType dtype, std::uint64_t first, std::uint64_t count) {
  return {Access::block(buffer), first * size_of(dtype), dtype, 1, {count}, {1}};
}

/// The memory that a launch needs beside its tensors.
class Extras {
 public:
  View print_buffer(StreamState& stream) {
    printed_ = stream.allocate(std::uint64_t{4} * lang::printed_words);
    const View words = elements_of(printed_, DType::I32, 0, lang::printed_words);
    fill(stream, words, 0);
    return words;
  }

  /// Fills can be recorded in a graph, and uploads cannot.
  View overflow_buffer(StreamState& stream, const CompiledKernel& kernel,
                       const lang::Invocation& invocation) {
    const std::size_t count = kernel.overflow.size();
    overflow_ = stream.allocate(8 * count);
    for (std::size_t slot = 0; slot < count; ++slot) {
      const auto bits = static_cast<std::int64_t>(invocation.value_of(kernel.overflow[slot]));
      fill(stream, elements_of(overflow_, DType::I64, slot, 1), bits);
    }
    return elements_of(overflow_, DType::I64, 0, count);
  }

  void show_printed(StreamState& stream, const CompiledKernel& kernel) const {
    if (printed_.size() == 0) return;
    stream.after_running([printed = printed_, messages = kernel.messages](StreamState& ran_on) {
      std::vector<std::uint32_t> words(lang::printed_words);
      read(ran_on, std::as_writable_bytes(std::span{words}),
           elements_of(printed, DType::I32, 0, words.size()));
      fmt::print("{}", lang::printed_text(messages, words));
      std::fflush(stdout);
    });
  }

 private:
  Buffer printed_, overflow_;
};

}  // namespace

KernelArguments::KernelArguments(const DeviceContext& device, std::string_view kernel,
                                 std::span<const lang::Argument> arguments) {
  for (const auto& [tensor, number, dtype] : arguments) {
    if (tensor == nullptr) {
      add(number, dtype);
      continue;
    }
    const View* view = view_or_null(*tensor);
    if (view == nullptr || (view->block != nullptr && !device.owns(*view->block))) [[unlikely]] {
      const std::string role = fmt::format("argument {} of {}", given_.size() + 1, kernel);
      device.check_owns(view_of(*tensor, role).block, role);
    }
    add(*view);
  }
}

void KernelArguments::add(const View& view) {
  bool is_alone = true;
  for (std::size_t other = 0; other < views_.size(); ++other) {
    if (views_[other] != nullptr && overlap(view, *views_[other])) {
      is_alone = given_[other].is_alone = false;
    }
  }
  views_.push_back(&view);
  given_.push_back({.is_tensor = true,
                    .dtype = view.dtype,
                    .shape = view.extents(),
                    .strides = {view.strides.data(), view.rank},
                    .offset = view.block != nullptr ? view.address().offset : 0,
                    .is_alone = is_alone});
}

void KernelArguments::add(lang::Number number, std::optional<DType> dtype) {
  views_.push_back(nullptr);
  given_.push_back({.dtype = dtype, .number = number});
}

std::uint64_t launch(StreamState& stream, const std::shared_ptr<const lang::Definition>& definition,
                     const lang::LaunchOptions& options, const KernelArguments& arguments,
                     CommandLabel label) {
  DeviceContext& device = stream.device();
  const lang::Invocation invocation{*definition, device.driver.info, options.cube_count.axes,
                                    options.cube_size, arguments.given()};
  const auto& kernel =
      device.kernels->find(stream.shared_device(), definition, invocation.signature);
  if (const auto [x, y, z] = invocation.launched; x == 0 || y == 0 || z == 0) return 0;

  Extras extras;
  boost::container::small_vector<cubedock_argument, 8> buffers;
  boost::container::small_vector<BlockAccess, 8> accesses;
  for (const lang::ir::Memory& memory : kernel->buffers) {
    const auto pass = [&](const View& view) {
      buffers.push_back(
          {memory.is_written ? CUBEDOCK_ARGUMENT_WRITE : CUBEDOCK_ARGUMENT_READ, 0, nullptr, {}});
      if (view.block == nullptr || view.element_count() == 0) return;
      buffers.back().size = view.span();
      buffers.back().address = view.address();
      accesses.push_back({view.block, memory.is_written});
    };
    if (memory.source.kind == SourceKind::Tensor) pass(arguments.view(memory.source.index));
    if (memory.source.kind == SourceKind::Printed) pass(extras.print_buffer(stream));
    if (memory.source.kind == SourceKind::Overflow)
      pass(extras.overflow_buffer(stream, *kernel, invocation));
  }

  if (label.name.empty()) label.name = kernel->name;
  std::string detail;
  if (device.is_watched() && label.detail.empty()) [[unlikely]] {
    const auto [x, y, z] = options.cube_count.axes;
    label.detail = detail =
        fmt::format("{} x {} x {} cubes of {} units", x, y, z, kernel->cube_size);
    device.settings.log(LogLevel::Debug, "{}: launching {} with {}", device.driver.id, kernel->name,
                        detail);
  }
  std::uint64_t position = 0;
  {
    Command command = stream.begin(label, {accesses.data(), accesses.size()});
    try {
      issue(device.driver, command, *kernel, invocation, {buffers.data(), buffers.size()});
    } catch (const Error&) {
      command.withdraw();
      throw;
    }
    stream.keep_in_graph(command, kernel);
    position = command.position;
  }
  extras.show_printed(stream, *kernel);
  return position;
}

void issue(const Driver& driver, const Command& command, const CompiledKernel& kernel,
           const lang::Invocation& invocation, std::span<const cubedock_argument> buffers) {
  const std::size_t count = kernel.parameters.size();
  boost::container::small_vector<cubedock_argument, 24> passed(buffers.size() + count,
                                                               boost::container::default_init);
  boost::container::small_vector<std::uint64_t, 24> values(count, boost::container::default_init);
  cubedock_argument* next = passed.data();
  for (const auto& [kind, size, value, address] : buffers) {
    const std::uint64_t before = address.offset & (driver.info.argument_alignment - 1);
    *next++ = {kind, size + before, value, {address.memory, address.offset - before}};
  }
  for (std::size_t i = 0; i < count; ++i) {
    values[i] = invocation.value_of(kernel.parameters[i]);
    *next++ = {CUBEDOCK_ARGUMENT_SCALAR, size_of(kernel.parameters[i].type), &values[i], {}};
  }
  const auto [x, y, z] = invocation.launched;
  const cubedock_launch launch{
      sizeof launch, {x, y, z},    {kernel.cube_size, 1, 1}, kernel.shared_memory_size,
      passed.data(), passed.size()};
  CallError error;
  if (const cubedock_status status =
          command.slots.launch(command.stream, kernel.handle, &launch, &error)) {
    error.raise(status, driver.id, fmt::format("launch {}", kernel.name));
  }
}

}  // namespace cubedock::detail
