#include "execution/modules/launch.hpp"
#include "execution/modules/module.hpp"
#include "operation/device_state.hpp"
#include "support/access.hpp"
#include "support/errand.hpp"

#include <cubedock/kernel.hpp>

#include <utility>

namespace cubedock {

using namespace detail;

Module::Module(const Device& device, const Code& code)
    : state_(run_interruptibly([owner = Access::state(device), code] {
        return std::make_shared<ModuleState>(owner, code);
      })) {}

Kernel Module::kernel(const std::string& name) const {
  return Access::make<Kernel>(
      run_interruptibly([module = held(state_), name] { return module->kernel(name); }));
}

const std::string& Kernel::name() const { return held(state_)->name; }

Kernel Kernel::from_callable(const Device& device, const std::string& name,
                             std::function<void(const Cube&)> function,
                             std::vector<CallableParameter> parameters) {
  std::shared_ptr<KernelState> kernel =
      std::make_shared<ModuleState>(Access::state(device), name, std::move(function))->kernel(name);
  kernel->parameters = std::move(parameters);
  return Kernel{std::move(kernel)};
}

void launch_with(const Stream& stream, const Kernel& kernel, const LaunchOptions& options,
                 std::span<const KernelArgument> arguments) {
  detail::launch(*Access::state(stream), Access::state(kernel), options, arguments);
}

}  // namespace cubedock
