#include "lang/translate.hpp"

#include "lang/passes/passes.hpp"
#include "lang/passes/uniformity.hpp"
#include "lang/trace/trace.hpp"
#include "support/fail.hpp"

namespace cubedock::lang {
namespace {

void check_features(const ir::Program& program, const KernelTarget& target) {
  for (const ir::Instruction& instruction : program.code) {
    const char* missing = nullptr;
    if (instruction.type == ir::Type::F64 && !target.has(kernel_f64)) missing = "f64";
    if (instruction.op == ir::Op::Atomic && instruction.size == 8 &&
        !target.has(kernel_i64_atomics)) {
      missing = "atomics of 64 bits";
    }
    if (missing == nullptr) continue;
    const auto& [file, number] = program.lines[instruction.line];
    cubedock::detail::fail(ErrorCode::Unsupported, "{}:{}: the device has no {}", file, number,
                           missing);
  }
}

}  // namespace

Generated generate(const ir::Program& program, const KernelTarget& target) {
  if (target.target == "c") return generate_c(program, target);
  if (target.target == "ptx") return generate_ptx(program, target);
  if (target.target == "spirv") return generate_spirv(program, target);
  if (target.target == "x86_64") return generate_x86(program, target);
  cubedock::detail::fail(ErrorCode::Unsupported, "the kernel language has no target '{}'",
                         target.target);
}

Translation translate(const Definition& definition, const Signature& signature,
                      const DeviceInfo& device, const KernelTarget& target) {
  Trace trace{definition, signature, device, target};
  ir::Program program = trace.run();
  if (trace.lacks_tiles) {
    KernelTarget plain = target;
    plain.features &= ~kernel_f16_tiles;
    return translate(definition, signature, device, plain);
  }
  remove_unused(program);
  promote_local_arrays(program);
  remove_unused(program);
  fuse_products(program);
  remove_unused(program);
  if (target.target != "x86_64") gather_loads(program);  // A processor reorders by itself.
  check_features(program, target);
  check_convergence(program, target.plane_size);
  if (target.target != "x86_64") hide_patterns(program);
  std::vector<ir::Parameter> overflow = limit_arguments(program, target.max_argument_size);
  Generated code = generate(program, target);
  return {std::move(program), std::move(overflow), std::move(code), trace.hints};
}

}  // namespace cubedock::lang
