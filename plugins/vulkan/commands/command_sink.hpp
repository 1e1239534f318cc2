#pragma once

#include "commands/command_list.hpp"

#include <cubedock/sdk/backend.hpp>

#include <mutex>
#include <span>

namespace cubedock::vulkan {

/// The right to add to `commands`, for as long as it lives.
struct Opening {
  std::unique_lock<std::mutex> lock;
  CommandList& commands;
};

/// A run of one of the plugin's own shaders, which number their cubes with `cube_index`.
struct Pass {
  Pipeline pipeline;
  std::uint64_t cubes = 0;
  double seconds = 0;  ///< An estimate.
};

/// What streams and recorders have in common: somewhere to put commands.
class CommandSink : public sdk::Stream {
 public:
  void copy(sdk::Address destination, sdk::Address source, std::uint64_t size) final;
  void transform(const sdk::Transform& transform) final;
  /// Cuts a pass that is too long for one submission.
  void run(const Pass& pass, std::span<const std::byte> arguments,
           std::span<const Access> accesses);
  void add(CommandList::Command command, std::span<const Access> accesses, double seconds);

 protected:
  CommandSink(Context& context, Pipelines& pipelines) : context_(context), pipelines_(pipelines) {}

  /// A list that takes work which is estimated at `seconds`.
  [[nodiscard]] virtual Opening open(double seconds) = 0;

  Context& context_;
  Pipelines& pipelines_;
};

}  // namespace cubedock::vulkan
