#include "execution/streams/command_list.hpp"

#include <cstddef>
#include <memory>
#include <utility>

namespace cubedock::detail {
namespace {

/// A launch that owns what it points to.
struct KeptLaunch {
  explicit KeptLaunch(const cubedock_launch& given)
      : launch(given), arguments(given.arguments, given.arguments + given.argument_count) {
    launch.arguments = arguments.data();
    scalars.reserve(arguments.size());
    for (cubedock_argument& argument : arguments) {
      if (argument.kind != CUBEDOCK_ARGUMENT_SCALAR) continue;
      const auto* bytes = static_cast<const std::byte*>(argument.value);
      argument.value = scalars.emplace_back(bytes, bytes + argument.size).data();
    }
  }

  cubedock_launch launch;
  std::vector<cubedock_argument> arguments;
  std::vector<std::vector<std::byte>> scalars;
};

}  // namespace

CommandSlots CommandList::slots() {
  return {[](auto* list, auto destination, auto source, auto size, auto*) {
            return add(list, [=](const Driver& driver, auto* stream, auto* error) {
              return driver.table.copy(stream, destination, source, size, error);
            });
          },
          [](auto* list, auto* given, auto*) {
            return add(list, [kept = *given](const Driver& driver, auto* stream, auto* error) {
              return driver.transform->transform(stream, &kept, error);
            });
          },
          [](auto* list, auto* plan, auto* given, auto*) {
            return add(list,
                       [plan, kept = *given](const Driver& driver, auto* stream, auto* error) {
                         return driver.matmul->run(stream, plan, &kept, error);
                       });
          },
          [](auto* list, auto* kernel, auto* given, auto*) {
            const auto kept = std::make_shared<const KeptLaunch>(*given);
            return add(list, [=](const Driver& driver, auto* stream, auto* error) {
              return driver.modules->launch(stream, kernel, &kept->launch, error);
            });
          }};
}

void CommandList::add_run(cubedock_stream* list, RunSlot run, cubedock_operation_plan* plan,
                          const cubedock_operation_arguments& arguments) {
  const std::vector operands(arguments.operands, arguments.operands + arguments.operand_count);
  const std::vector scalars(arguments.scalars, arguments.scalars + arguments.scalar_count);
  add(list, [=](const Driver&, auto* stream, auto* error) {
    cubedock_operation_arguments kept = arguments;
    kept.operands = operands.data();
    kept.scalars = scalars.data();
    return run(stream, plan, &kept, error);
  });
}

void CommandList::replay(const Driver& driver, cubedock_stream* stream) const {
  for (const Issue& issue : commands_) {
    driver.call("replay a graph", std::cref(issue), std::cref(driver), stream);
  }
}

cubedock_status CommandList::add(cubedock_stream* list, Issue issue) {
  reinterpret_cast<CommandList*>(list)->commands_.push_back(std::move(issue));
  return CUBEDOCK_OK;
}

}  // namespace cubedock::detail
