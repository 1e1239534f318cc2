#pragma once

#include <cubedock/cube.h>
#include <cubedock/sdk/machine_code.hpp>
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
  /// The code must be executable, and outlast the launches.
  Kernel(std::string name, const sdk::MachineCode& code);

  void launch(sdk::Stream& stream, const sdk::Launch& launch) override;

 private:
  class Job;

  std::string name_;
  Function function_;
  const sdk::MachineCode* code_ = nullptr;
};

}  // namespace cubedock::cpu
