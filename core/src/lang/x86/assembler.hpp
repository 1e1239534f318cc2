// Xbyak, with virtual registers for operands. It is slow to compile, so only encode.cpp includes
// it.
#pragma once

#include "lang/x86/allocate.hpp"

// The host need not be the processor that runs the code.
#define XBYAK64
#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <bit>
#include <optional>
#include <utility>

namespace cubedock::lang::x86 {

/// The code is only written here, so its memory is never executable.
struct PlainMemory {
  struct Source : Xbyak::Allocator {
    [[nodiscard]] bool useProtect() const override { return false; }
  } source;
};

/// What has no real register passes through a spare one. Each bank's spares are numbered from 0:
/// rax, rdx and rcx; vectors 13 to 15; k7 and k0. A result uses spare 0, and an address 1 and 2.
class Assembler : PlainMemory, public Xbyak::CodeGenerator {
 protected:
  using Operand = Xbyak::Operand;
  using Vector = Xbyak::Ymm;  ///< Of any width.
  static constexpr int first_spare_vector = 13;

  Assembler(const Code& code, const Allocation& allocation, std::uint32_t level)
      : CodeGenerator(1 << 16, Xbyak::AutoGrow, &source),
        code_(code),
        allocation_(allocation),
        has_avx512_(level >= 4) {}

  [[nodiscard]] Bank bank(Reg x) const { return code_.registers[x].bank; }
  /// Negative where it has no real register.
  [[nodiscard]] int real(Reg x) const {
    if (x == workspace_pointer || x == frame_pointer) {
      return x == frame_pointer ? Operand::RBP : Operand::R15;
    }
    return allocation_.homes[x].number;
  }
  [[nodiscard]] int real_or_spare(Reg x, int spare = 0) const {
    if (real(x) >= 0) return real(x);
    if (bank(x) == Bank::Vector) return first_spare_vector + spare;
    if (bank(x) == Bank::Mask) return spare == 0 ? 7 : 0;
    return spare == 0 ? Operand::RAX : spare == 1 ? Operand::RDX : Operand::RCX;
  }

  static Xbyak::Reg32e general(int number, std::uint32_t size = 8) {
    return Xbyak::Reg32e{number, size == 8 ? 64 : 32};
  }
  /// `halvings` narrows it, to no less than 16 bytes.
  [[nodiscard]] Vector vector(int number, int halvings = 0) const {
    const int width = std::max((has_avx512_ ? 512 : 256) >> halvings, 128);
    const auto kind = width == 512 ? Operand::ZMM : width == 256 ? Operand::YMM : Operand::XMM;
    return Vector{number, kind, width};
  }

  /// A scalar constant that an instruction of that size can hold.
  [[nodiscard]] std::optional<std::int32_t> immediate(Reg x, std::uint32_t size) const {
    const std::optional<std::uint64_t> bits = code_.registers[x].constant;
    if (!bits || (size == 8 && !std::in_range<std::int32_t>(static_cast<std::int64_t>(*bits)))) {
      return std::nullopt;
    }
    return static_cast<std::int32_t>(*bits);
  }

  Xbyak::Address home(Reg x) {
    const Register& described = code_.registers[x];
    if (described.constant) return ptr[rip + pool_ + static_cast<int>(*described.constant)];
    return ptr[(described.depth >= plane_depth ? rbp : r15) + allocation_.homes[x].offset];
  }

  /// These three leave the flags as they are.
  void restore(int to, Reg x) {
    if (bank(x) == Bank::Vector) return vmovaps(vector(to), home(x));
    if (bank(x) == Bank::Mask) return kmovw(Xbyak::Opmask{to}, home(x));
    if (const auto bits = code_.registers[x].constant) return mov(general(to), *bits);
    mov(general(to), home(x));
  }
  void save(Reg x, int from) {
    if (bank(x) == Bank::Vector) return vmovaps(home(x), vector(from));
    if (bank(x) == Bank::Mask) return kmovw(home(x), Xbyak::Opmask{from});
    mov(home(x), general(from));
  }
  void fetch(int to, Reg x) {
    if (real(x) == to) return;
    if (real(x) < 0) return restore(to, x);
    if (bank(x) == Bank::Vector) return vmovaps(vector(to), vector(real(x)));
    if (bank(x) == Bank::Mask) return kmovw(Xbyak::Opmask{to}, Xbyak::Opmask{real(x)});
    mov(general(to), general(real(x)));
  }

  /// Gives the number of a real register that holds it.
  int in(Reg x, int spare) {
    const int number = real_or_spare(x, spare);
    fetch(number, x);
    return number;
  }
  /// A register or memory. It lasts until the next call.
  const Operand& vector_operand(Reg x) {
    if (real(x) < 0) return memory_.emplace(home(x));
    return vector_ = vector(real(x));
  }
  const Operand& general_operand(Reg x, std::uint32_t size, int spare) {
    if (real(x) < 0 && !code_.registers[x].constant) return memory_.emplace(home(x));
    return general_ = general(in(x, spare), size);
  }

  Xbyak::RegExp locate(const Address& address) {
    const Xbyak::RegExp start = Xbyak::RegExp{general(in(address.base, 1))} +
                                static_cast<std::size_t>(std::int64_t{address.offset});
    if (address.index == 0) return start;
    if (bank(address.index) == Bank::Vector) {
      return start + vector(in(address.index, 1)) * address.scale;
    }
    if (const auto index = code_.registers[address.index].constant; index && *index < 1 << 24) {
      return start + static_cast<std::size_t>(*index * address.scale);
    }
    return start + general(in(address.index, 2)) * address.scale;
  }

  const Code& code_;
  const Allocation& allocation_;
  bool has_avx512_;
  Xbyak::Label pool_;

 private:
  std::optional<Xbyak::Address> memory_;
  Vector vector_;
  Xbyak::Reg32e general_{0, 64};
};

}  // namespace cubedock::lang::x86
