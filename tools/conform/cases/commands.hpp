// What holds for every kind of command: it starts unasked, keeps its place in its stream, is
// covered by fences, and may be queued by several threads at once. A plugin usually has separate
// code for each kind, so each is made to do the one thing that all can: move bytes.
#pragma once

#include "cases/cases.hpp"

namespace cubedock::conform {

/// A command that copies a dense block of small whole numbers.
struct Mover {
  static constexpr std::uint64_t width = 32;  ///< Of a block, in elements.

  struct Addresses {
    cubedock_address to, from, scratch;
  };

  std::string description;
  std::function<void(cubedock_stream*, const Addresses&)> queue;
  DType dtype = DType::F32;
  std::uint64_t scratch_size = 0;
  std::uint32_t visible_kind = on_host;  ///< Host memory, if it can write that.
};

/// Gives the movers for blocks of so many rows, or throws `Skip`.
using MakeMovers = std::vector<Mover> (*)(const Subject& subject, std::uint64_t rows);

/// Adds GROUP.starts, GROUP.order, GROUP.fences and GROUP.threads.
[[nodiscard]] Cases with_command_cases(Cases cases, const std::string& group, MakeMovers make);

}  // namespace cubedock::conform
