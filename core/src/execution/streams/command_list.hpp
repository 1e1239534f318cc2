// A graph for a plugin that has none: the commands as they were given, to be issued again.
#pragma once

#include "execution/streams/command_slots.hpp"
#include "loader/driver.hpp"

#include <cubedock/plugin_operation.h>

#include <functional>
#include <vector>

namespace cubedock::detail {

using RunSlot = decltype(cubedock_operation_extension::run);

/// It keeps none of the memory, plans and kernels that its commands name.
class CommandList {
 public:
  /// They take `as_stream()` in place of a plugin's stream, and add to the list.
  [[nodiscard]] static CommandSlots slots();
  /// The same for an operation's extension, each of which has a slot of its own.
  static void add_run(cubedock_stream* list, RunSlot run, cubedock_operation_plan* plan,
                      const cubedock_operation_arguments& arguments);
  [[nodiscard]] cubedock_stream* as_stream() { return reinterpret_cast<cubedock_stream*>(this); }

  /// The plugin first sees the commands here, so it may refuse one. Those before it then still run.
  void replay(const Driver& driver, cubedock_stream* stream) const;

 private:
  using Issue = std::function<cubedock_status(const Driver&, cubedock_stream*, cubedock_error*)>;

  static cubedock_status add(cubedock_stream* list, Issue issue);

  std::vector<Issue> commands_;
};

}  // namespace cubedock::detail
