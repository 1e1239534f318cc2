// A function's entry and exit, its paths, and its jumps.
#include "lang/x86/encode.hpp"

#include "lang/x86/encode_vectors.hpp"

#include <cubedock/cube.h>

#include <cstddef>
#include <deque>
#include <ranges>

namespace cubedock::lang::x86 {
namespace {

/// Round to nearest, keep subnormals, and trap on nothing.
constexpr std::uint32_t default_float_control = 0x1f80;

class Encoder final : VectorEncoder {
 public:
  Encoder(const Code& code, const Allocation& allocation, std::uint32_t level)
      : VectorEncoder(code, allocation, level), labels_(std::size_t{2} * code.label_count) {}

  std::string run(const std::vector<Step>& steps) {
    L(pool_);
    for (const char byte : code_.pool) db(byte);
    while (getSize() % 64 != 0) db(0);
    enter_function();
    encode_path(steps, Path::Full);
    leave_function();
    encode_path(steps, Path::Aside);
    encode_path(steps, Path::Masked);
    ready();
    return {reinterpret_cast<const char*>(getCode()), getSize()};
  }

 private:
  [[nodiscard]] std::array<Xbyak::Reg64, 6> callers_registers() const {
    return {rbx, rbp, r12, r13, r14, r15};
  }

  void enter_function() {
    for (const Xbyak::Reg64& kept : callers_registers()) push(kept);
    push(qword, default_float_control);
    stmxcsr(ptr[rsp + 4]);
    ldmxcsr(ptr[rsp]);
    mov(r15, ptr[rdi + offsetof(cubedock_cube, shared_memory)]);
    mov(ptr[r15], rdi);
    mov(ptr[r15 + 8], rsi);
    lea(rbp, ptr[r15 + allocation_.layout.workspace]);
  }

  void leave_function() {
    ldmxcsr(ptr[rsp + 4]);
    pop(rax);
    const std::array kept = callers_registers();
    for (const Xbyak::Reg64& each : std::views::reverse(kept)) pop(each);
    vzeroupper();
    ret();
  }

  void encode_path(const std::vector<Step>& steps, Path path) {
    path_ = path;
    for (std::size_t at = 0; at < steps.size(); ++at) {
      const Step& step = steps[at];
      if (step.path != path && (step.path != Path::Both || path == Path::Aside)) continue;
      if (step.op <= Opcode::Retire) {
        encode_control(step, at);
        continue;
      }
      const int out = real_or_spare(step.result);
      if (step.op < Opcode::LoadVector) {
        encode_scalar(step, out);
      } else if (step.op < Opcode::Broadcast) {
        encode_access(step, out);
      } else {
        encode_vector(step, out);
      }
      if (step.result != 0 && real(step.result) < 0) save(step.result, out);
    }
  }

  Xbyak::Label& label_of(const Step& step) {
    const Path path = step.to == Path::Both ? path_ : step.to;
    return labels_[std::size_t{2} * step.label + (path == Path::Masked ? 1 : 0)];
  }

  void encode_control(const Step& step, std::size_t at) {
    const Reg result = step.result;
    switch (step.op) {
      case Opcode::Copy:
        return real(result) >= 0 ? fetch(real(result), step.inputs[0])
                                 : save(result, in(step.inputs[0], 0));
      case Opcode::Constant:
        if (real(result) >= 0) restore(real(result), result);
        return;
      case Opcode::Loop:
        if (path_ == Path::Full) nop(-getSize() % 32);
        return;
      case Opcode::Label: return L(label_of(step));
      case Opcode::Jump: return jmp(label_of(step), T_NEAR);
      case Opcode::JumpIf: return jump_if(step);
      case Opcode::StartPlanes: return start_planes(step);
      case Opcode::Yield: return yield(at);
      case Opcode::Retire: {
        Xbyak::Label idle;
        lea(rax, ptr[rip + idle]);
        mov(ptr[rbp], rax);
        L(idle);
        return next_plane();
      }
      default: return;
    }
  }

  void jump_if(const Step& step) {
    compare(step);
    switch (static_cast<Relation>(step.number)) {
      case Relation::Equal: return je(label_of(step), T_NEAR);
      case Relation::NotEqual: return jne(label_of(step), T_NEAR);
      case Relation::Less: return jl(label_of(step), T_NEAR);
      case Relation::NotLess: return jge(label_of(step), T_NEAR);
      case Relation::Below: return jb(label_of(step), T_NEAR);
      case Relation::NotBelow: return jae(label_of(step), T_NEAR);
    }
  }

  /// Links the frames in a ring.
  void start_planes(const Step& step) {
    const auto frame = static_cast<std::uint32_t>(allocation_.layout.frame);
    const std::uint32_t lanes = has_avx512_ ? 16 : 8;
    lea(rbp, ptr[r15 + allocation_.layout.workspace]);
    lea(rdx, ptr[rip + label_of(step)]);
    mov(rax, rbp);
    xor_(ecx, ecx);
    Xbyak::Label next;
    L(next);
    mov(ptr[rax], rdx);
    mov(ptr[rax + first_unit_offset], ecx);
    add(rax, frame);
    mov(ptr[rax - frame + 8], rax);
    add(ecx, lanes);
    cmp(ecx, static_cast<std::uint32_t>(step.number) * lanes);
    jne(next);
    mov(ptr[rax - frame + 8], rbp);
  }

  void next_plane() {
    mov(rbp, ptr[rbp + 8]);
    jmp(ptr[rbp]);
  }

  void yield(std::size_t at) {
    const auto found = allocation_.saved.find(at);
    const auto saved = found == allocation_.saved.end() ? std::vector<Reg>{} : found->second;
    for (const Reg each : saved) save(each, real(each));
    Xbyak::Label resume;
    lea(rax, ptr[rip + resume]);
    mov(ptr[rbp], rax);
    next_plane();
    L(resume);
    for (const Reg each : saved) restore(real(each), each);
  }

  std::deque<Xbyak::Label> labels_;
  Path path_ = Path::Full;
};

}  // namespace

RegisterFile register_file(std::uint32_t level) {
  using Xbyak::Operand;
  std::vector<int> vectors;
  for (int number = 0; number < (level >= 4 ? 32 : 16); ++number) {
    if (number < 13 || number > 15) vectors.push_back(number);
  }
  return {{std::vector<int>{Operand::RBX, Operand::RSI, Operand::RDI, 8, 9, 10, 11, 12, 13, 14},
           vectors, std::vector{1, 2, 3, 4, 5, 6}},
          level >= 4 ? 64U : 32U};
}

std::string encode(Code& code, const Allocation& allocation, std::uint32_t level) {
  return Encoder{code, allocation, level}.run(code.steps());
}

}  // namespace cubedock::lang::x86
