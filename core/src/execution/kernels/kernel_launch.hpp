// Launching a kernel of the language.
#pragma once

#include "execution/kernels/kernel_cache.hpp"
#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

#include <cubedock/lang/kernel.hpp>

namespace cubedock::detail {

/// Views and numbers as a kernel's arguments. The views must outlive it.
class KernelArguments {
 public:
  KernelArguments() = default;
  /// Throws for a tensor that is empty or not on the device.
  KernelArguments(const DeviceContext& device, std::string_view kernel,
                  std::span<const lang::Argument> arguments);

  void add(const View& view);
  void add(lang::Number number, std::optional<DType> dtype = std::nullopt);

  [[nodiscard]] std::span<const lang::Given> given() const {
    return {given_.data(), given_.size()};
  }
  [[nodiscard]] const View& view(std::size_t index) const { return *views_[index]; }

 private:
  boost::container::small_vector<lang::Given, 8> given_;
  boost::container::small_vector<const View*, 8> views_;
};

/// Gives the position of its command, or 0 where nothing runs. By default the command has the
/// name of the kernel.
std::uint64_t launch(StreamState& stream, const std::shared_ptr<const lang::Definition>& definition,
                     const lang::LaunchOptions& options, const KernelArguments& arguments,
                     CommandLabel label = {});

/// The last step of `launch`, for a caller that has ordered the command itself. `buffers` are those
/// of `kernel.buffers`, each from its view's first byte.
void issue(const Driver& driver, const Command& command, const CompiledKernel& kernel,
           const lang::Invocation& invocation, std::span<const cubedock_argument> buffers);

}  // namespace cubedock::detail
