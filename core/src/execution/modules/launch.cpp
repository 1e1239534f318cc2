#include "execution/modules/launch.hpp"

#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <boost/container/small_vector.hpp>

#include <string>

namespace cubedock::detail {
namespace {

template <class T>
using ForEachArgument = boost::container::small_vector<T, 16>;

template <class Axes>
std::string format_axes(Axes axes) {
  return fmt::format("{} x {} x {}", axes.x, axes.y, axes.z);
}

template <class Axes>
bool exceeds(Axes axes, Axes limit) {
  return axes.x > limit.x || axes.y > limit.y || axes.z > limit.z;
}

template <class... Arguments>
[[noreturn]] void refuse(const KernelState& kernel, fmt::format_string<Arguments...> format,
                         Arguments&&... arguments) {
  reject("{}: cannot launch {}: {}", kernel.device.driver.id, kernel.name,
         fmt::format(format, std::forward<Arguments>(arguments)...));
}

void check_limits(const KernelState& kernel, const LaunchOptions& options) {
  const DeviceInfo& info = kernel.device.driver.info;
  const auto [count, size, shared] = options;
  const std::uint64_t units = saturating_multiply(std::uint64_t{size.x} * size.y, size.z);
  if (exceeds(count, info.max_cube_count)) {
    refuse(kernel,
           "{} cubes are past the device's max_cube_count of {}; a CubeCountSelection spreads them",
           format_axes(count), format_axes(info.max_cube_count));
  }
  if (units == 0) refuse(kernel, "a cube of {} has no unit", format_axes(size));
  if (info.max_units_per_cube != 0 && units > info.max_units_per_cube) {
    refuse(kernel, "a cube of {} units is past the device's max_units_per_cube of {}", units,
           info.max_units_per_cube);
  }
  if (exceeds(size, info.max_cube_size)) {
    refuse(kernel, "a cube of {} is past the device's max_cube_size of {}", format_axes(size),
           format_axes(info.max_cube_size));
  }
  if (info.max_shared_memory_size != 0 && shared > info.max_shared_memory_size) {
    refuse(kernel, "{} bytes of shared memory are past the device's max_shared_memory_size of {}",
           shared, info.max_shared_memory_size);
  }
}

std::string describe(CallableParameter parameter) {
  if (parameter.size != 0) return fmt::format("a scalar of {} bytes", parameter.size);
  return parameter.writes ? "a buffer to write" : "a buffer to read";
}

void check_callable(const KernelState& kernel, std::span<const KernelArgument> arguments) {
  if (arguments.size() != kernel.parameters->size()) {
    refuse(kernel, "it takes {} arguments, not {}", kernel.parameters->size(), arguments.size());
  }
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const CallableParameter taken = (*kernel.parameters)[index];
    const CallableParameter given{arguments[index].bytes().size(),
                                  arguments[index].memory().writes};
    if (given.size != taken.size || (taken.writes && !given.writes)) {
      refuse(kernel, "argument {} is {}, and it takes {}", index + 1, describe(given),
             describe(taken));
    }
  }
}

cubedock_argument to_abi(const KernelState& kernel, const KernelArgument& argument,
                         std::size_t index) {
  if (const auto bytes = argument.bytes(); !bytes.empty()) {
    return {CUBEDOCK_ARGUMENT_SCALAR, bytes.size(), bytes.data(), {}};
  }
  const auto& [buffer, offset, writes] = argument.memory();
  const std::uint64_t kind = writes ? CUBEDOCK_ARGUMENT_WRITE : CUBEDOCK_ARGUMENT_READ;
  const Block* block = Access::block(buffer);
  if (block == nullptr) return {kind, 0, nullptr, {}};
  if (!kernel.device.owns(*block)) refuse(kernel, "argument {} is on another device", index + 1);
  if (offset > block->requested) {
    refuse(kernel, "argument {} starts at byte {} of a buffer of {}", index + 1, offset,
           block->requested);
  }
  if (offset == block->requested) return {kind, 0, nullptr, {}};
  const std::uint64_t alignment = kernel.device.driver.info.argument_alignment;
  if (((block->offset + offset) & (alignment - 1)) != 0) {
    refuse(kernel,
           "argument {} starts {} bytes past a multiple of the device's argument_alignment of {}; "
           "pass its whole buffer, and the offset as a scalar",
           index + 1, (block->offset + offset) % alignment, alignment);
  }
  return {kind,
          block->requested - offset,
          nullptr,
          {block->page->memory.handle, block->offset + offset}};
}

}  // namespace

void launch(StreamState& stream, const std::shared_ptr<KernelState>& kernel,
            const LaunchOptions& options, std::span<const KernelArgument> arguments) {
  const DeviceContext& device = stream.device();
  if (&kernel->device != &device)
    refuse(*kernel, "the stream is of {}",
           device.driver.id == kernel->device.driver.id ? "another runtime" : device.driver.id);
  check_limits(*kernel, options);

  ForEachArgument<cubedock_argument> passed;
  ForEachArgument<BlockAccess> accesses;
  for (const KernelArgument& argument : arguments) {
    if (passed.emplace_back(to_abi(*kernel, argument, passed.size())).address.memory != nullptr) {
      accesses.push_back({Access::block(argument.memory().buffer), argument.memory().writes});
    }
  }
  if (kernel->parameters) check_callable(*kernel, arguments);
  const auto [count, size, shared] = options;
  if (count.x == 0 || count.y == 0 || count.z == 0) return;

  std::string detail;
  if (device.is_watched()) [[unlikely]] {
    detail = fmt::format("{} cubes of {} units", format_axes(count), format_axes(size));
    device.settings.log(LogLevel::Debug, "{}: launching {} with {}", device.driver.id, kernel->name,
                        detail);
  }
  const cubedock_launch launch{
      sizeof launch, {count.x, count.y, count.z}, {size.x, size.y, size.z}, shared, passed.data(),
      passed.size()};
  Command command = stream.begin({kernel->name, detail}, {accesses.data(), accesses.size()});
  CallError error;
  if (const cubedock_status status =
          command.slots.launch(command.stream, kernel->handle.get(), &launch, &error)) {
    command.withdraw();
    error.raise(status, device.driver.id, "launch " + kernel->name);
  }
  stream.keep_in_graph(command, kernel);
}

}  // namespace cubedock::detail
