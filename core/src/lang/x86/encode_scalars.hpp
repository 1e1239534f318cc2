// The part of the encoder for steps on scalars.
#pragma once

#include "lang/x86/assembler.hpp"

namespace cubedock::lang::x86 {

class ScalarEncoder : public Assembler {
 protected:
  using Assembler::Assembler;

  /// `out` is the real register for the step's result.
  void encode_scalar(const Step& step, int out) {
    const Reg a = step.inputs[0];
    const std::uint32_t size = step.size;
    const auto result = general(out, size);
    switch (step.op) {
      case Opcode::ShiftLeft:
      case Opcode::ShiftRight:
      case Opcode::ShiftRightUnsigned: return shift(step, result);
      case Opcode::Divide:
      case Opcode::DivideUnsigned: return divide(step, out);
      case Opcode::CountOnes: return popcnt(result, general(in(a, 0), size));
      case Opcode::LeadingZeros: return lzcnt(result, general(in(a, 0), size));
      case Opcode::TrailingZeros: return tzcnt(result, general(in(a, 0), size));
      case Opcode::SignExtend: return movsxd(Xbyak::Reg64{out}, general(in(a, 0), 4));
      case Opcode::LowHalf: return mov(general(out, 4), general(in(a, 0), 4));
      case Opcode::Choose: return choose(step, out);
      case Opcode::Load:
        if (size >= 4) return mov(result, ptr[locate(step.address)]);
        return movzx(result, (size == 1 ? byte : word)[locate(step.address)]);
      case Opcode::Store: {
        const Xbyak::Reg value = general(in(a, 0)).changeBit(static_cast<int>(8 * size));
        return mov(ptr[locate(step.address)], value);
      }
      case Opcode::Prefetch: return prefetcht1(ptr[locate(step.address)]);
      case Opcode::AtomicAdd:
      case Opcode::CompareExchange: return atomic(step, out);
      default: return arithmetic(step, out);
    }
  }

  void compare(const Step& step) {
    const auto a = general(in(step.inputs[0], 0), step.size);
    if (const auto number = immediate(step.inputs[1], step.size)) return cmp(a, *number);
    cmp(a, general_operand(step.inputs[1], step.size, 1));
  }

 private:
  void arithmetic(const Step& step, int out) {
    Reg a = step.inputs[0], b = step.inputs[1];
    if (real(b) == out && step.op != Opcode::Subtract) std::swap(a, b);
    const auto result = general(real(b) == out ? Operand::RAX : out, step.size);
    const auto number = immediate(b, step.size);
    if (step.op == Opcode::Add && real(a) >= 0 && real(a) != out && (number || real(b) >= 0)) {
      const Xbyak::RegExp first{general(real(a))};
      if (number) return lea(general(out, step.size), ptr[first + std::int64_t{*number}]);
      return lea(general(out, step.size), ptr[first + general(real(b))]);
    }
    if (step.op == Opcode::Multiply && number) {
      return imul(result, general_operand(a, step.size, 0), *number);
    }
    fetch(result.getIdx(), a);
    const auto with = [&](const auto& other) {
      switch (step.op) {
        case Opcode::Add: return add(result, other);
        case Opcode::Subtract: return sub(result, other);
        case Opcode::And: return and_(result, other);
        case Opcode::Or: return or_(result, other);
        default: return xor_(result, other);
      }
    };
    if (step.op == Opcode::Multiply) {
      imul(result, general_operand(b, step.size, 1));
    } else {
      number ? with(static_cast<std::uint32_t>(*number)) : with(general_operand(b, step.size, 1));
    }
    if (result.getIdx() != out) mov(general(out), rax);
  }

  void shift(const Step& step, const Xbyak::Reg32e& result) {
    if (const auto number = immediate(step.inputs[1], 4)) {
      const int by = *number & static_cast<int>(8 * step.size - 1);
      fetch(result.getIdx(), step.inputs[0]);
      if (step.op == Opcode::ShiftLeft) return shl(result, by);
      return step.op == Opcode::ShiftRight ? sar(result, by) : shr(result, by);
    }
    const auto x = general(in(step.inputs[0], 0), step.size);
    const auto by = general(in(step.inputs[1], 1), step.size);
    if (step.op == Opcode::ShiftLeft) return shlx(result, x, by);
    step.op == Opcode::ShiftRight ? sarx(result, x, by) : shrx(result, x, by);
  }

  void divide(const Step& step, int out) {
    const auto by = general(in(step.inputs[1], 2), step.size);
    fetch(Operand::RAX, step.inputs[0]);
    if (step.op == Opcode::Divide) {
      step.size == 8 ? cqo() : cdq();
      idiv(by);
    } else {
      xor_(edx, edx);
      div(by);
    }
    mov(general(out), rax);
  }

  void choose(const Step& step, int out) {
    compare(step);
    fetch(Operand::RAX, step.inputs[3]);
    const Operand& so = general_operand(step.inputs[2], 8, 1);
    switch (static_cast<Relation>(step.number)) {
      case Relation::Equal: cmove(rax, so); break;
      case Relation::NotEqual: cmovne(rax, so); break;
      case Relation::Less: cmovl(rax, so); break;
      case Relation::NotLess: cmovge(rax, so); break;
      case Relation::Below: cmovb(rax, so); break;
      case Relation::NotBelow: cmovae(rax, so); break;
    }
    mov(general(out), rax);
  }

  void atomic(const Step& step, int out) {
    lea(rdx, ptr[locate(step.address)]);
    const bool adds = step.op == Opcode::AtomicAdd;
    fetch(adds ? Operand::RAX : Operand::RCX, step.inputs[0]);
    if (!adds) fetch(Operand::RAX, step.inputs[1]);
    lock();
    adds ? xadd(ptr[rdx], general(Operand::RAX, step.size))
         : cmpxchg(ptr[rdx], general(Operand::RCX, step.size));
    mov(general(out), rax);
  }
};

}  // namespace cubedock::lang::x86
