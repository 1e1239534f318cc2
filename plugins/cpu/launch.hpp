#pragma once

#include <cubedock/cube.h>
#include <cubedock/sdk/modules.hpp>

#include <functional>
#include <string>

namespace cubedock::cpu {

/// So that a launch's cubes can be counted in 63 bits.
inline constexpr CubeCount max_cube_count{INT32_MAX, UINT16_MAX, UINT16_MAX};

class Kernel final : public sdk::Kernel {
 public:
  /// Called for each cube, on several threads. If it throws, the launch fails and starts no more.
  using Function = std::function<void(const cubedock_cube&)>;

  Kernel(std::string name, Function function);

  void launch(sdk::Stream& stream, const sdk::Launch& launch) override;

 private:
  class Job;

  std::string name_;
  Function function_;
};

}  // namespace cubedock::cpu
