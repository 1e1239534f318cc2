#pragma once

#include "execution/device_context.hpp"

#include <cubedock/kernel.hpp>
#include <cubedock/sdk/modules.hpp>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::detail {

/// The state behind a `Kernel`. It is a part of its module, and shares its ownership.
struct KernelState {
  const DeviceContext& device;
  const std::string& name;  ///< For messages and the timeline. Lasts as long as the device.
  Owned<cubedock_kernel> handle;
  /// Of a callable. A plugin checks the arguments of other kernels.
  std::optional<std::vector<CallableParameter>> parameters{};
};

/// The state behind a `Module`. It is unloaded once the work issued during its life has finished.
class ModuleState : public std::enable_shared_from_this<ModuleState> {
 public:
  using Function = std::function<void(const Cube&)>;

  ModuleState(std::shared_ptr<DeviceContext> device, const Code& code);
  ModuleState(std::shared_ptr<DeviceContext> device, const std::string& name, Function function);
  ModuleState(const ModuleState&) = delete;
  ModuleState& operator=(const ModuleState&) = delete;
  ~ModuleState();

  [[nodiscard]] std::shared_ptr<KernelState> kernel(const std::string& name);

 private:
  struct Loaded {
    Function function;
    Owned<cubedock_module> handle;
    std::map<std::string, KernelState> kernels;
  };

  std::shared_ptr<DeviceContext> device_;
  std::string name_;
  bool is_named_ = true;
  std::mutex mutex_;
  std::shared_ptr<Loaded> loaded_ = std::make_shared<Loaded>();
};

/// Compiles a source first, or finds it in the cache. `given` has a name.
[[nodiscard]] Owned<cubedock_module> load_module(const DeviceContext& device, const Code& given);

[[nodiscard]] std::vector<sdk::CodeFormat> code_formats(const Driver& driver);

}  // namespace cubedock::detail
