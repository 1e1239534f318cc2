// The numbers of SPIR-V that the target uses, under the specification's names. With them here, the
// core builds without Vulkan's packages.
#pragma once

#include <cstdint>

namespace cubedock::lang::spirv {

using Word = std::uint32_t;

// NOLINTBEGIN(performance-enum-size): each is a word of the binary

// clang-format off
enum class Opcode : Word {
  SourceExtension = 4, Extension = 10, ExtInstImport = 11, ExtInst = 12, MemoryModel = 14,
  EntryPoint = 15, ExecutionMode = 16, Capability = 17, Decorate = 71, MemberDecorate = 72,

  TypeVoid = 19, TypeBool = 20, TypeInt = 21, TypeFloat = 22, TypeVector = 23, TypeArray = 28,
  TypeRuntimeArray = 29, TypeStruct = 30, TypePointer = 32, TypeFunction = 33,
  ConstantTrue = 41, ConstantFalse = 42, Constant = 43, ConstantNull = 46,

  Function = 54, FunctionEnd = 56, Variable = 59, Load = 61, Store = 62, AccessChain = 65,
  CompositeConstruct = 80, CompositeExtract = 81,

  ConvertFToS = 110, ConvertSToF = 111, ConvertUToF = 112, UConvert = 113, SConvert = 114,
  FConvert = 115, ConvertUToPtr = 120, Bitcast = 124,

  FNegate = 127, IAdd = 128, FAdd = 129, ISub = 130, FSub = 131, IMul = 132, FMul = 133,
  UDiv = 134, SDiv = 135, FDiv = 136, UMulExtended = 151, SDot = 4450, UDot = 4451, SUDot = 4452,
  ShiftRightLogical = 194, ShiftRightArithmetic = 195, ShiftLeftLogical = 196, BitwiseOr = 197,
  BitwiseXor = 198, BitwiseAnd = 199, Not = 200, BitCount = 205,

  LogicalEqual = 164, LogicalNotEqual = 165, LogicalOr = 166, LogicalAnd = 167, Select = 169,
  IEqual = 170, ULessThan = 176, SLessThan = 177, FOrdEqual = 180, FUnordNotEqual = 183,
  FOrdLessThan = 184, FOrdLessThanEqual = 188,

  ControlBarrier = 224, MemoryBarrier = 225, AtomicExchange = 229, AtomicCompareExchange = 230,
  AtomicIAdd = 234, AtomicSMin = 236, AtomicUMin = 237, AtomicSMax = 238, AtomicUMax = 239,
  AtomicAnd = 240, AtomicOr = 241, AtomicXor = 242, AtomicFAddEXT = 6035,

  Phi = 245, LoopMerge = 246, SelectionMerge = 247, Label = 248, Branch = 249,
  BranchConditional = 250, Return = 253,

  GroupNonUniformBallot = 339, GroupNonUniformShuffle = 345,
  TypeCooperativeMatrixKHR = 4456, CooperativeMatrixLoadKHR = 4457,
  CooperativeMatrixStoreKHR = 4458, CooperativeMatrixMulAddKHR = 4459,
};

/// Of the set GLSL.std.450.
enum class Extended : Word {
  RoundEven = 2, Trunc = 3, FAbs = 4, Floor = 8, Ceil = 9, Exp2 = 29, Sqrt = 31, InverseSqrt = 32,
  UMin = 38, SMin = 39, FMax = 40, SMax = 42, Fma = 50, FindUMsb = 75,
};

enum class Capability : Word {
  Shader = 1, Float16 = 9, Float64 = 10, Int64 = 11, Int64Atomics = 12, Int16 = 22, Int8 = 39,
  GroupNonUniform = 61, GroupNonUniformBallot = 64, GroupNonUniformShuffle = 65,
  StorageBuffer16BitAccess = 4433, StorageBuffer8BitAccess = 4448, DenormPreserve = 4464,
  SignedZeroInfNanPreserve = 4466, RoundingModeRTE = 4467, BFloat16TypeKHR = 5116,
  BFloat16CooperativeMatrixKHR = 5118, VulkanMemoryModel = 5345,
  PhysicalStorageBufferAddresses = 5347, DotProductInput4x8BitPacked = 6018, DotProduct = 6019,
  CooperativeMatrixKHR = 6022, AtomicFloat32AddEXT = 6033,
};

enum class ExecutionMode : Word {
  LocalSize = 17, DenormPreserve = 4459, SignedZeroInfNanPreserve = 4461, RoundingModeRTE = 4462,
  MaximallyReconvergesKHR = 6023,
};

enum class Decoration : Word {
  Block = 2, ArrayStride = 6, BuiltIn = 11, Restrict = 19, Coherent = 23, NonWritable = 24,
  Offset = 35, NoContraction = 42,
};

enum class StorageClass : Word {
  Input = 1, Workgroup = 4, Function = 7, PushConstant = 9, PhysicalStorageBuffer = 5349,
};
// clang-format on

enum class AddressingModel : Word { PhysicalStorageBuffer64 = 5348 };
enum class MemoryModel : Word { Glsl450 = 1, Vulkan = 3 };
enum class ExecutionModel : Word { GlCompute = 5 };
enum class BuiltIn : Word {
  WorkgroupId = 26,
  LocalInvocationId = 27,
  SubgroupLocalInvocationId = 41
};
enum class Scope : Word { Device = 1, Workgroup = 2, Subgroup = 3, QueueFamily = 5 };
enum class FloatEncoding : Word { BFloat16 = 0 };
enum class PackedVectorFormat : Word { FourBytes = 0 };

// NOLINTEND(performance-enum-size)

/// An empty mask, of any kind.
inline constexpr Word no_bits = 0;
/// Loop control
inline constexpr Word dont_unroll = 0x2;
/// Memory semantics
inline constexpr Word acquire_release = 0x8, uniform_memory = 0x40, workgroup_memory = 0x100;
/// Memory operands
inline constexpr Word aligned_access = 0x2, make_available = 0x8, make_visible = 0x10,
                      non_private = 0x20;

}  // namespace cubedock::lang::spirv
