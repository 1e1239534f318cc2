#pragma once

#include "cpu/arena.hpp"
#include "cpu/memory.hpp"

#include <cubedock/sdk/detail/divide_up.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace cubedock::cpu {

/// What a stream's commands run with: the device's threads, and a workspace for each of them.
class Workers {
 public:
  static constexpr std::size_t workspace_size = std::size_t{4} << 20;

  /// A task has its workspace to itself while it runs, and must not throw.
  using Task = std::function<void(std::uint64_t index, std::byte* workspace)>;

  explicit Workers(Arena& arena);

  [[nodiscard]] std::size_t threads() const { return arena_.threads(); }

  /// Runs the tasks 0 to `count` - 1, in no fixed order, and returns when all have finished.
  /// Workspaces beyond the usual size are mapped for this call alone.
  void for_each(std::uint64_t count, const Task& task, std::uint64_t needed = workspace_size);

 private:
  Arena& arena_;
  Mapping workspaces_;
};

using sdk::detail::divide_up;

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace cubedock::cpu
