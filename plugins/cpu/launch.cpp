#include "cpu/launch.hpp"

#include "cpu/stream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

namespace cubedock::cpu {
namespace {

/// Enough to even out cubes of uneven cost, and few enough that claiming them costs nothing.
constexpr std::uint64_t tasks_per_thread = 64;
/// The instructions that take about as long as waking a thread.
constexpr std::uint64_t least_task_cost = 1 << 15;

/// Call it while an exception is being handled.
Error explain_failure(const std::string& kernel, std::uint64_t cube) {
  const auto failure = [&](ErrorCode code, const char* cause) {
    return Error(code, fmt::format("the kernel '{}' failed in cube {}: {}", kernel, cube, cause));
  };
  try {
    throw;
  } catch (const Error& error) {
    return failure(error.code(), error.what());
  } catch (const std::exception& error) {
    return failure(ErrorCode::Internal, error.what());
  } catch (...) {
    return failure(ErrorCode::Internal, "unknown exception");
  }
}

}  // namespace

/// A launch with its own copy of the arguments.
class Kernel::Job {
 public:
  Job(const Kernel& kernel, const sdk::Launch& launch)
      : function_(kernel.function_), code_(kernel.code_) {
    if (function_) name_ = kernel.name_;
    std::size_t slots = 0;
    for (std::size_t index = 0; index < launch.argument_count(); ++index) {
      if (const sdk::Argument given = launch.argument(index); !given.is_buffer()) {
        slots += slots_of(given);
      }
    }
    scalars_.reserve(slots);
    arguments_.reserve(launch.argument_count());
    for (std::size_t index = 0; index < launch.argument_count(); ++index) {
      const sdk::Argument argument = launch.argument(index);
      arguments_.push_back(argument.is_buffer() ? pointer_to(argument.address) : keep(argument));
    }
    const CubeCount count = launch.cube_count;
    const CubeSize size = launch.cube_size;
    first_ = {.struct_size = sizeof first_,
              .index = 0,
              .position = {},
              .count = {count.x, count.y, count.z},
              .size = {size.x, size.y, size.z},
              .argument_count = static_cast<std::uint32_t>(arguments_.size()),
              .shared_memory = nullptr,
              .arguments = arguments_.data()};
  }

  void run(Workers& workers) const {
    const std::uint64_t total = std::uint64_t{first_.count[0]} * first_.count[1] * first_.count[2];
    const std::uint64_t step = divide_up(total, workers.threads() * tasks_per_thread);
    code_ != nullptr ? run_code(workers, total, step) : run_function(workers, total, step);
  }

 private:
  struct alignas(16) ScalarSlot {
    std::byte bytes[16];
  };

  void run_code(Workers& workers, std::uint64_t total, std::uint64_t step) const {
    if (code_->cost != 0) step = std::max(step, least_task_cost / code_->cost);
    const auto function = reinterpret_cast<sdk::MachineCode::Function*>(
        reinterpret_cast<std::uintptr_t>(code_) + code_->entry);
    const auto run_task = [&](std::uint64_t task, std::byte* workspace) {
      const cubedock_cube cube = cube_at(task * step, workspace);
      function(&cube, std::min(step, total - cube.index));
    };
    workers.for_each(divide_up(total, step), std::cref(run_task), code_->workspace_size);
  }

  void run_function(Workers& workers, std::uint64_t total, std::uint64_t step) const {
    std::atomic<bool> failed = false;
    std::optional<Error> failure;
    workers.for_each(divide_up(total, step), [&](std::uint64_t task, std::byte* workspace) {
      cubedock_cube cube = cube_at(task * step, workspace);
      const std::uint64_t end = std::min(total, cube.index + step);
      try {
        for (; cube.index < end && !failed.load(std::memory_order_relaxed); advance(cube)) {
          function_(cube);
        }
      } catch (...) {
        if (!failed.exchange(true)) failure = explain_failure(name_, cube.index);
      }
    });
    if (failure) throw Error(*failure);
  }

  static std::size_t slots_of(const sdk::Argument& scalar) {
    return scalar.size / sizeof(ScalarSlot) + 1;
  }

  /// The room is reserved, so the earlier ones stay where they are.
  void* keep(const sdk::Argument& scalar) {
    const auto slots = scalars_.insert(scalars_.end(), slots_of(scalar), {});
    return std::memcpy(&*slots, scalar.value, scalar.size);
  }

  [[nodiscard]] cubedock_cube cube_at(std::uint64_t index, std::byte* workspace) const {
    cubedock_cube cube = first_;
    cube.index = index;
    cube.shared_memory = workspace;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      cube.position[axis] = static_cast<std::uint32_t>(index % cube.count[axis]);
      index /= cube.count[axis];
    }
    return cube;
  }

  static void advance(cubedock_cube& cube) {
    ++cube.index;
    for (std::size_t axis = 0; axis < 3 && ++cube.position[axis] == cube.count[axis]; ++axis) {
      cube.position[axis] = 0;
    }
  }

  std::string name_;
  Function function_;
  const sdk::MachineCode* code_;
  std::vector<ScalarSlot> scalars_;
  std::vector<void*> arguments_;
  cubedock_cube first_{};
};

Kernel::Kernel(std::string name, Function function)
    : name_(std::move(name)), function_(std::move(function)) {}

Kernel::Kernel(std::string name, const sdk::MachineCode& code)
    : name_(std::move(name)), code_(&code) {}

void Kernel::launch(sdk::Stream& stream, const sdk::Launch& launch) {
  const auto [x, y, z] = launch.cube_size;
  if (code_ != nullptr && (launch.argument_count() != code_->argument_count ||
                           std::uint64_t{x} * y * z != code_->cube_size)) {
    throw Error(ErrorCode::InvalidArgument,
                fmt::format("the kernel '{}' was made for {} arguments and cubes of {} units",
                            name_, code_->argument_count, code_->cube_size));
  }
  static_cast<CommandSink&>(stream).submit(
      [job = std::make_shared<const Job>(*this, launch)](Workers& workers) { job->run(workers); });
}

}  // namespace cubedock::cpu
