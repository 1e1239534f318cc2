// What the kernel language makes for a processor: this header, and then position-independent code.
#pragma once

#include <cubedock/cube.h>

#include <array>
#include <cstdint>

namespace cubedock::sdk {

/// The whole must be mapped at a multiple of 64 bytes, to be read and executed.
struct MachineCode {
  /// Runs `count` cubes, at least one, from `first` on, with x moving fastest. The cube's shared
  /// memory is the workspace. It sets the rules for floats itself, and puts back the thread's.
  using Function = void(const cubedock_cube* first, std::uint64_t count);
  static constexpr std::array<char, 8> x86_64{'c', 'd', 'x', '8', '6', '_', '6', '4'};

  std::array<char, 8> magic = x86_64;
  /// As in `cubedock_kernel_target_extension`. 5 is x86-64-v4 with VNNI.
  std::uint64_t level = 0;
  std::uint64_t size = 0;   ///< Of the whole.
  std::uint64_t entry = 0;  ///< The offset of the function.
  std::uint64_t workspace_size = 0;
  std::uint64_t cube_size = 0;
  std::uint64_t argument_count = 0;
  std::uint64_t cost = 0;  ///< A cube's instructions, roughly, or 0 if it has a loop.
};
static_assert(sizeof(MachineCode) == 64);

}  // namespace cubedock::sdk
