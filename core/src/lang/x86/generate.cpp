#include "lang/targets.hpp"
#include "lang/x86/encode.hpp"
#include "lang/x86/lowering.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <cubedock/sdk/machine_code.hpp>

#include <algorithm>

namespace cubedock::lang {

Generated generate_x86(const ir::Program& program, const KernelTarget& target) {
  x86::Code code;
  x86::Selector selector{code, target.level};
  if (target.level < 3 || target.plane_size != selector.lanes()) {
    cubedock::detail::fail(
        ErrorCode::Unsupported,
        "x86_64 has planes of 8 at level 3 and of 16 at level 4, not of {} at {}",
        target.plane_size, target.level);
  }
  x86::Lowering lowering{program, code, selector};
  const x86::Allocation allocation =
      allocate(code, x86::register_file(target.level), lowering.run());
  const std::string body = encode(code, allocation, target.level);

  const bool has_loop = std::ranges::count(program.code, ir::Op::Loop, &ir::Instruction::op) != 0;
  const std::uint64_t planes = (program.cube_size - 1) / target.plane_size + 1;
  const sdk::MachineCode header{
      .level = target.level,
      .size = sizeof header + body.size(),
      .entry = sizeof header + cubedock::detail::align_up(code.pool.size(), 64),
      .workspace_size = allocation.layout.workspace + allocation.layout.frame * lowering.frames(),
      .cube_size = program.cube_size,
      .argument_count = program.parameters.size() +
                        std::ranges::count(program.memories, ir::Space::Global, &ir::Memory::space),
      .cost = has_loop ? 0 : planes * (program.code.size() + 1)};
  return {std::string{reinterpret_cast<const char*>(&header), sizeof header} + body};
}

}  // namespace cubedock::lang
