// What a step of machine code does. Those in lower case are x86's instructions of the same names,
// grouped by the form of their operands.
#pragma once

#include <cstdint>

// clang-format off
/// (vector, vector)
#define CUBEDOCK_X86_BINARY(X) \
  X(vpaddd) X(vpaddq) X(vpsubd) X(vpsubq) X(vpmulld) X(vpmullq) X(vpmuludq) X(vpmaddwd) \
  X(vpminsd) X(vpminsq) X(vpmaxsd) X(vpmaxsq) X(vandps) X(vandnps) X(vorps) X(vxorps) \
  X(vpsllvd) X(vpsllvq) X(vpsrlvd) X(vpsrlvq) X(vpsravd) X(vpsravq) \
  X(vpcmpeqd) X(vpcmpeqq) X(vpcmpgtd) X(vpcmpgtq) X(vpermd) X(vpackusdw) X(vpackuswb) \
  X(vaddps) X(vaddpd) X(vsubps) X(vsubpd) X(vmulps) X(vmulpd) X(vdivps) X(vdivpd) \
  X(vminps) X(vminpd) X(vmaxps) X(vmaxpd)
/// (vector)
#define CUBEDOCK_X86_UNARY(X) \
  X(vsqrtps) X(vsqrtpd) X(vcvtdq2ps) X(vcvttps2dq) X(vcvtqq2pd) X(vcvttpd2qq) X(vplzcntd)
/// (vector), and the number
#define CUBEDOCK_X86_WITH_NUMBER(X) \
  X(vpsllw) X(vpsrlw) X(vpsraw) X(vpslld) X(vpsrld) X(vpsrad) X(vpsllq) X(vpsrlq) X(vpsraq) \
  X(vroundps) X(vroundpd) X(vrndscaleps) X(vrndscalepd)
/// From the low half of a vector to a whole one, and the reverse
#define CUBEDOCK_X86_WIDENING(X) \
  X(vpmovsxdq) X(vpmovzxdq) X(vpmovzxwd) X(vcvtdq2pd) X(vcvtps2pd) X(vcvtph2ps)
#define CUBEDOCK_X86_NARROWING(X) X(vcvtpd2ps) X(vcvttpd2dq) X(vcvtqq2ps) X(vpmovdw)
/// (vector, vector) to one of AVX-512's masks, by the number
#define CUBEDOCK_X86_COMPARING(X) X(vpcmpd) X(vpcmpq) X(vpcmpud) X(vpcmpuq)
/// (mask, mask)
#define CUBEDOCK_X86_OF_MASKS(X) X(kandw) X(kandnw) X(korw) X(kxorw) X(kunpckbw)
// clang-format on

namespace cubedock::lang::x86 {

enum class Opcode : std::uint8_t {
  // For the register allocator
  Declare,  ///< A variable's life starts here.
  Loop,
  EndLoop,
  Copy,
  Constant,  ///< A vector or mask, from the pool

  // Control
  Label,
  Jump,
  JumpIf,       ///< (a, b), by the `Relation` in the number
  StartPlanes,  ///< Gives each of `number` planes a frame, and starts the first at the label.
  Yield,        ///< Runs each other plane, in order, until it yields or retires.
  Retire,       ///< A Yield that never returns

  // Scalars of `size` bytes. One of 4 bytes has zeros above it.
  Add,
  Subtract,
  Multiply,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  ShiftRightUnsigned,
  Divide,  ///< These two trap as x86's do.
  DivideUnsigned,
  CountOnes,
  LeadingZeros,
  TrailingZeros,
  SignExtend,
  LowHalf,
  Choose,  ///< (a, b, if so, if not), by the `Relation` in the number
  Load,
  Store,
  Prefetch,
  AtomicAdd,
  CompareExchange,  ///< (value, expected)

  // Vectors whose elements have `size` bytes. A mask is optional, and the last input.
  LoadVector,  ///< Elements of 1 or 2 bytes are widened to 4, and narrowed by StoreVector.
  LoadSpaced,  ///< Of 4 bytes, that are `number` bytes apart
  LoadRepeated,
  StoreVector,  ///< With AVX2, narrow elements are packed already, and there is no mask for them.
  Gather,       ///< Of 4 bytes, as is Scatter. The address has a vector for its index.
  Scatter,
  Broadcast,
  FirstLane,
  MaskToBits,
  BitsToMask,
  HighMask,
  HighHalf,
  JoinHalves,
  EvenWords,      ///< Those of two vectors, side by side in each 16 bytes
  Blend,          ///< (if so, if not, mask)
  CompareFloats,  ///< By the predicate in the number
  MultiplyAdd,
  AddByteProducts,  ///< (sum, unsigned bytes, signed bytes)
  ToHalves,

#define CUBEDOCK_X86_NAME(name) name,
  // clang-format off
  CUBEDOCK_X86_BINARY(CUBEDOCK_X86_NAME)
  CUBEDOCK_X86_UNARY(CUBEDOCK_X86_NAME)
  CUBEDOCK_X86_WITH_NUMBER(CUBEDOCK_X86_NAME)
  CUBEDOCK_X86_WIDENING(CUBEDOCK_X86_NAME)
  CUBEDOCK_X86_NARROWING(CUBEDOCK_X86_NAME)
  CUBEDOCK_X86_COMPARING(CUBEDOCK_X86_NAME)
  CUBEDOCK_X86_OF_MASKS(CUBEDOCK_X86_NAME)
// clang-format on
#undef CUBEDOCK_X86_NAME
};

/// Each is next to its opposite.
enum class Relation : std::uint8_t { Equal, NotEqual, Less, NotLess, Below, NotBelow };

constexpr Relation opposite(Relation relation) {
  return static_cast<Relation>(static_cast<int>(relation) ^ 1);
}

}  // namespace cubedock::lang::x86
