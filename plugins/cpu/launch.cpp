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

struct alignas(16) ScalarSlot {
  std::byte bytes[16];
};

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
      : name_(kernel.name_), function_(kernel.function_) {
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

 private:
  void* keep(const sdk::Argument& scalar) {
    auto& slots = scalars_.emplace_back(scalar.size / sizeof(ScalarSlot) + 1);
    return std::memcpy(slots.data(), scalar.value, scalar.size);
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
  std::vector<std::vector<ScalarSlot>> scalars_;
  std::vector<void*> arguments_;
  cubedock_cube first_{};
};

Kernel::Kernel(std::string name, Function function)
    : name_(std::move(name)), function_(std::move(function)) {}

void Kernel::launch(sdk::Stream& stream, const sdk::Launch& launch) {
  static_cast<CommandSink&>(stream).submit(
      [job = std::make_shared<const Job>(*this, launch)](Workers& workers) { job->run(workers); });
}

}  // namespace cubedock::cpu
