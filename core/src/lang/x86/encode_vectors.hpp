// The part of the encoder for steps on vectors and masks.
#pragma once

#include "lang/x86/encode_scalars.hpp"

namespace cubedock::lang::x86 {

class VectorEncoder : public ScalarEncoder {
 protected:
  using ScalarEncoder::ScalarEncoder;

  /// `out` is the real register for the step's result.
  void encode_access(const Step& step, int out) {
    const Xbyak::RegExp at = locate(step.address);
    const Vector result = vector(out), spare = vector(first_spare_vector);
    switch (step.op) {
      case Opcode::LoadVector: return load(step, result, ptr[at]);
      case Opcode::StoreVector: return store(step, ptr[at]);
      case Opcode::LoadSpaced: return load_spaced(out, at, step.number);
      case Opcode::LoadRepeated:
        return step.size == 8 ? vbroadcastsd(result, ptr[at]) : vbroadcastss(result, ptr[at]);
      case Opcode::Scatter:
        fetch(7, step.inputs[1]);
        return vscatterdps(ptr[at] | k7, vector(in(step.inputs[0], 0)));
      default:
        // It clears its mask, and its result must not be its index.
        fetch(has_avx512_ ? 7 : first_spare_vector + 2, step.inputs[0]);
        vxorps(spare, spare, spare);
        has_avx512_ ? vgatherdps(spare | k7, ptr[at])
                    : vgatherdps(spare, ptr[at], vector(first_spare_vector + 2));
        return vmovaps(result, spare);
    }
  }

  void encode_vector(const Step& step, int out) {
    using Xbyak::Opmask;
    if (step.op == Opcode::MultiplyAdd) return multiply_add(step, out);
    if (step.op == Opcode::AddByteProducts) return add_byte_products(step, out);
    if (step.op == Opcode::Broadcast) return broadcast(step, out);
    const Reg second = step.inputs[1];
    const bool is_wide = step.size == 8;
    const auto number = static_cast<std::uint8_t>(step.number);
    const int first = in(step.inputs[0], 0);
    const Vector result = vector(out), a = vector(first);
    switch (step.op) {
      case Opcode::FirstLane:
        return is_wide ? vmovq(Xbyak::Reg64{out}, Xbyak::Xmm{first})
                       : vmovd(Xbyak::Reg32{out}, Xbyak::Xmm{first});
      case Opcode::MaskToBits:
        return has_avx512_ ? kmovw(Xbyak::Reg32{out}, Opmask{first})
                           : vmovmskps(Xbyak::Reg32{out}, a);
      case Opcode::BitsToMask: return kmovw(Opmask{out}, Xbyak::Reg32{first});
      case Opcode::HighMask: return kshiftrw(Opmask{out}, Opmask{first}, 8);
      case Opcode::HighHalf:
        return has_avx512_ ? vextractf64x4(vector(out, 1), Xbyak::Zmm{first}, 1)
                           : vextractf128(vector(out, 1), a, 1);
      case Opcode::JoinHalves: {
        const Vector high = vector(in(second, 1), 1);
        return has_avx512_ ? vinsertf64x4(Xbyak::Zmm{out}, Xbyak::Zmm{first}, high, 1)
                           : vinsertf128(result, a, high, 1);
      }
      case Opcode::EvenWords: return vshufps(result, a, vector_operand(second), 0x88);
      case Opcode::Blend: {
        const Vector otherwise = vector(in(second, 1));
        if (!has_avx512_) return vblendvps(result, otherwise, a, vector(in(step.inputs[2], 2)));
        const Vector masked = result | Opmask{in(step.inputs[2], 0)};
        return is_wide ? vblendmpd(masked, otherwise, a) : vblendmps(masked, otherwise, a);
      }
      case Opcode::CompareFloats: {
        const Operand& b = vector_operand(second);
        if (!has_avx512_)
          return is_wide ? vcmppd(result, a, b, number) : vcmpps(result, a, b, number);
        return is_wide ? vcmppd(Opmask{out}, a, b, number) : vcmpps(Opmask{out}, a, b, number);
      }
      case Opcode::ToHalves:
        return vcvtps2ph(vector(out, 1), a, 0);

        // clang-format off
#define CUBEDOCK_X86_CASE(name, ...) case Opcode::name: return name(__VA_ARGS__);
#define CUBEDOCK_AS_BINARY(name) CUBEDOCK_X86_CASE(name, result, a, vector_operand(second))
#define CUBEDOCK_AS_UNARY(name) CUBEDOCK_X86_CASE(name, result, a)
#define CUBEDOCK_AS_WITH_NUMBER(name) CUBEDOCK_X86_CASE(name, result, a, number)
#define CUBEDOCK_AS_WIDENING(name) CUBEDOCK_X86_CASE(name, result, vector(first, 1))
#define CUBEDOCK_AS_NARROWING(name) CUBEDOCK_X86_CASE(name, vector(out, 1), a)
#define CUBEDOCK_AS_COMPARING(name) \
  CUBEDOCK_X86_CASE(name, Opmask{out}, a, vector_operand(second), number)
#define CUBEDOCK_AS_OF_MASKS(name) \
  CUBEDOCK_X86_CASE(name, Opmask{out}, Opmask{first}, Opmask{in(second, 1)})
      CUBEDOCK_X86_BINARY(CUBEDOCK_AS_BINARY)
      CUBEDOCK_X86_UNARY(CUBEDOCK_AS_UNARY)
      CUBEDOCK_X86_WITH_NUMBER(CUBEDOCK_AS_WITH_NUMBER)
      CUBEDOCK_X86_WIDENING(CUBEDOCK_AS_WIDENING)
      CUBEDOCK_X86_NARROWING(CUBEDOCK_AS_NARROWING)
      CUBEDOCK_X86_COMPARING(CUBEDOCK_AS_COMPARING)
      CUBEDOCK_X86_OF_MASKS(CUBEDOCK_AS_OF_MASKS)
      // clang-format on
      default: return;
    }
  }

 private:
  void load(const Step& step, Vector result, const Xbyak::Address& from) {
    if (const Reg mask = step.inputs[0]) {
      if (!has_avx512_) return vmaskmovps(result, vector(in(mask, 1)), from);
      result = result | Xbyak::Opmask{in(mask, 0)} | T_z;
    }
    if (step.size < 4) return step.size == 1 ? vpmovzxbd(result, from) : vpmovzxwd(result, from);
    step.size == 4 ? vmovups(result, from) : vmovupd(result, from);
  }

  void store(const Step& step, const Xbyak::Address& to) {
    const int number = in(step.inputs[0], 0);
    const Vector x = vector(number);
    const Reg mask = step.inputs[1];
    if (!has_avx512_) {
      if (mask != 0) return vmaskmovps(to, vector(in(mask, 1)), x);
      return step.size == 1 ? vmovq(to, Xbyak::Xmm{number})
                            : vmovups(to, vector(number, step.size == 2 ? 1 : 0));
    }
    const Xbyak::Address masked = mask == 0 ? to : to | Xbyak::Opmask{in(mask, 0)};
    if (step.size < 4) return step.size == 1 ? vpmovdb(masked, x) : vpmovdw(masked, x);
    step.size == 4 ? vmovups(masked, x) : vmovupd(masked, x);
  }

  /// Loads and blends are faster than a gather.
  void load_spaced(int out, const Xbyak::RegExp& first, std::int64_t step) {
    const Xbyak::Ymm low{first_spare_vector}, high{first_spare_vector + 1};
    const Xbyak::Ymm next{first_spare_vector + 2};
    for (int lane = 0; lane < (has_avx512_ ? 16 : 8); ++lane) {
      const Xbyak::Ymm& half = lane < 8 ? low : high;
      vbroadcastss(lane % 8 == 0 ? half : next, ptr[first + lane * step]);
      if (lane % 8 != 0) vblendps(half, half, next, 1 << lane % 8);
    }
    has_avx512_ ? vinsertf64x4(Xbyak::Zmm{out}, Xbyak::Zmm{low.getIdx()}, high, 1)
                : vmovaps(vector(out), low);
  }

  void multiply_add(const Step& step, int out) {
    Reg a = step.inputs[0], b = step.inputs[1];
    const Reg c = step.inputs[2];
    const Vector result = vector(out);
    if (real(b) == out || real(b) < 0) std::swap(a, b);
    if (real(c) == out) {
      const Vector factor = vector(in(b, 1));
      return step.size == 8 ? vfmadd231pd(result, factor, vector_operand(a))
                            : vfmadd231ps(result, factor, vector_operand(a));
    }
    if (real(b) == out) std::swap(a, b);
    fetch(out, a);
    const Vector factor = vector(in(b, 1));
    step.size == 8 ? vfmadd213pd(result, factor, vector_operand(c))
                   : vfmadd213ps(result, factor, vector_operand(c));
  }

  /// The instruction adds to its result, which therefore must not be a factor.
  void add_byte_products(const Step& step, int out) {
    const Reg sum = step.inputs[0], a = step.inputs[1], b = step.inputs[2];
    const int total = real(a) == out || real(b) == out ? first_spare_vector : out;
    fetch(total, sum);
    vpdpbusd(vector(total), vector(in(a, 1)), vector_operand(b));
    if (total != out) vmovaps(vector(out), vector(total));
  }

  void broadcast(const Step& step, int out) {
    const int from = in(step.inputs[0], 0);
    const Xbyak::Xmm first{out};
    if (step.size == 8) {
      if (has_avx512_) return vpbroadcastq(vector(out), Xbyak::Reg64{from});
      vmovq(first, Xbyak::Reg64{from});
      return vpbroadcastq(vector(out), first);
    }
    if (has_avx512_) return vpbroadcastd(vector(out), Xbyak::Reg32{from});
    vmovd(first, Xbyak::Reg32{from});
    vpbroadcastd(vector(out), first);
  }
};

}  // namespace cubedock::lang::x86
