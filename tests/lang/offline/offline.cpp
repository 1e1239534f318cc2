#include "offline/offline.hpp"

#include "differential/launch.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace cubedock::test::differential {

std::string code_for(const KernelTarget& target, const lang::Definition& definition,
                     CubeSize cube_size, std::span<const lang::Given> arguments,
                     const std::array<std::uint64_t, 3>& cube_count) {
  const DeviceInfo device{.max_cube_count = {INT32_MAX, 65535, 65535}};
  const lang::Invocation invocation{definition, device, cube_count, cube_size, arguments};
  return lang::translate(definition, invocation.signature, device, target).code.content;
}

std::string code_for(const KernelTarget& target, const Program& program) {
  std::vector<lang::Given> given;
  for (const auto& [space, dtype, shape, strides, offset, buffer] : program.memories) {
    if (space != Space::Global) continue;
    const bool is_alone = std::ranges::count(program.memories, buffer, &Memory::buffer) == 1;
    given.push_back({true, dtype, {}, shape, strides, offset * size_of(dtype), is_alone});
  }
  for (const Scalar& scalar : program.scalars) {
    given.push_back({.dtype = scalar.dtype, .number = number_of(scalar.dtype, scalar.word)});
  }
  return code_for(target, definition_of(program), program.cube_size, given, program.cube_count);
}

std::uint64_t program_count(std::uint64_t usual) {
  const char* asked = std::getenv("CUBEDOCK_TEST_PROGRAMS");
  return asked != nullptr ? std::stoull(asked) : usual;
}

bool accepts(const std::string& command, const std::string& input) {
  std::FILE* pipe = popen(command.c_str(), "w");
  if (pipe == nullptr) return false;
  const bool is_written = std::fwrite(input.data(), 1, input.size(), pipe) == input.size();
  return pclose(pipe) == 0 && is_written;
}

}  // namespace cubedock::test::differential
