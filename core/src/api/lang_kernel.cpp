#include "execution/kernels/kernel_launch.hpp"
#include "operation/device_state.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <utility>

namespace cubedock::lang {

using cubedock::detail::held;
using cubedock::detail::KernelArguments;
using Handles = cubedock::detail::Access;

namespace {

Signature signature_of(const cubedock::detail::DeviceContext& device, const Definition& definition,
                       const LaunchOptions& options, std::span<const Argument> arguments) {
  const KernelArguments given{device, definition.name, arguments};
  return Invocation{definition, device.driver.info, options.cube_count.axes, options.cube_size,
                    given.given()}
      .signature;
}

}  // namespace

Kernel::Kernel(Definition definition)
    : state_(std::make_shared<const Definition>(std::move(definition))) {
  if (state_->name.empty()) cubedock::detail::reject("a kernel needs a name");
  if (!state_->function) cubedock::detail::reject("the kernel {} has no function", state_->name);
}

const std::string& Kernel::name() const { return held(state_)->name; }

void Kernel::launch(const Stream& stream, const LaunchOptions& options,
                    std::span<const Argument> arguments) const {
  cubedock::detail::StreamState& state = *Handles::state(stream);
  cubedock::detail::launch(state, held(state_), options,
                           KernelArguments{state.device(), name(), arguments});
}

Code Kernel::code(const Device& device, const LaunchOptions& options,
                  const std::vector<Argument>& arguments) const {
  const auto& context = *Handles::state(device);
  Translation translation = cubedock::detail::translate(
      context.driver, *held(state_), signature_of(context, *held(state_), options, arguments));
  return {context.driver.kernel_target->format, std::move(translation.code.content), name()};
}

std::vector<bool> Kernel::writes(const Device& device, const LaunchOptions& options,
                                 std::span<const Argument> arguments) const {
  const auto& context = Handles::state(device);
  const auto kernel = context->kernels->find(
      context, held(state_), signature_of(*context, *held(state_), options, arguments));
  std::vector<bool> written(arguments.size());
  for (const ir::Memory& memory : kernel->buffers) {
    if (memory.source.kind == ir::Source::Kind::Tensor)
      written[memory.source.index] = memory.is_written;
  }
  return written;
}

}  // namespace cubedock::lang
