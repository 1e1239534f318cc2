#include "cpu/graph.hpp"

#include <utility>

namespace cubedock::cpu {

Graph::Graph(std::vector<Command> commands)
    : commands_(std::make_shared<const std::vector<Command>>(std::move(commands))) {}

Command Graph::replay_command() const {
  return [commands = commands_](Workers& workers) {
    for (const Command& command : *commands) command(workers);
  };
}

void Recorder::submit(Command command) { commands_.push_back(std::move(command)); }

std::unique_ptr<sdk::Graph> Recorder::finish_recording() {
  return std::make_unique<Graph>(std::move(commands_));
}

}  // namespace cubedock::cpu
