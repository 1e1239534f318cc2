// The IR: a traced kernel, as the targets get it.
//
// It is small because tracing has done the rest. Vectors are their elements, narrow types are
// 32-bit values, bounds checks are conditions, and reductions and maths are written out.
#pragma once

#include <cubedock/dtype.hpp>

#include <boost/container/static_vector.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace cubedock::lang::ir {

/// Integers have no sign of their own: an operation says how it reads them.
enum class Type : std::uint8_t { Void, Bool, I32, I64, F32, F64 };

constexpr bool is_float(Type type) { return type == Type::F32 || type == Type::F64; }
constexpr bool is_integer(Type type) { return type == Type::I32 || type == Type::I64; }
constexpr std::uint32_t size_of(Type type) {
  return type == Type::I64 || type == Type::F64 ? 8 : 4;
}

/// A value is the position of the instruction that makes it. It is used only after that, and before
/// the end of the branch or loop body that it was made in.
using Id = std::uint32_t;

/// Operands and result have one type, unless it says otherwise. Nothing traps, whatever the
/// operands. Floats round to nearest even and keep subnormals, infinities, NaN and signed zeros; a
/// target neither reorders nor fuses them.
enum class Op : std::uint8_t {
  // Sources
  Constant,   ///< `bits`: of a float, or an integer with its sign extended, or 0 or 1
  Parameter,  ///< The scalar argument `subject`
  UnitPos,    ///< I32. A plane is the units that agree in all but its low bits.
  CubePos,    ///< I32, along the axis `subject` of the launch that the plugin gets

  // Integers, which wrap, and floats
  Add,
  Subtract,
  Multiply,
  /// Signed, towards zero. Any value for a divisor of 0, or where the quotient wraps. Where `bits`
  /// is 1, it is the reciprocal of an F32 of moderate size, and may be off by 3 in the last place.
  Divide,
  Minimum,  ///< Signed. NaN if either is NaN; either of two zeros.
  Maximum,

  // Integers
  MultiplyHigh,    ///< The upper half of the product of two I32 with no sign
  DivideUnsigned,  ///< Any value for a divisor of 0
  And,             ///< These three take Bool too.
  Or,
  Xor,
  ShiftLeft,  ///< The count is an I32. Any value unless it is below the width.
  ShiftRight,
  ShiftRightUnsigned,
  CountOnes,     ///< I32
  LeadingZeros,  ///< I32; 32 for 0
  PackedDot,     ///< I32 (a, b, sum). Bits 0 and 1 of `bits`: a and b hold signed bytes.

  // Floats
  Negate,
  Absolute,
  MultiplyAdd,  ///< (a, b, c), rounded once or twice
  SquareRoot,
  Floor,
  Ceiling,
  Truncate,
  Round,  ///< Ties go to even.
  Exp2,   ///< F32. Its error may grow with the operand, and a subnormal result may be 0.

  // These give Bool. Only NotEqual is true of NaN.
  Equal,      ///< Integers or floats
  NotEqual,   ///< Floats
  Less,       ///< Signed integers or floats
  LessEqual,  ///< Floats
  LessUnsigned,

  Select,  ///< (Bool, if true, if false), of any type

  // From the operand's type to the instruction's
  Convert,  ///< Between the four numbers, signed. To an integer: truncates, and out of its range
            ///< gives any value; from I64 to I32 keeps the low bits.
  ConvertUnsigned,  ///< From I32
  Reinterpret,      ///< Between I32 and F32, or I64 and F64
  FromHalf,         ///< The low 16 bits of an I32, to F32
  /// F32 to an I32 below 2^16. PTX from sm_80 on also takes a second operand for the high half, and
  /// gives bf16 where `bits` is 1.
  ToHalf,

  // Memory `subject`. The first operands are (Bool condition, I32 or I64 index). An access has
  // `size` bytes, at index * element_size, which is not negative and is a multiple of `size`.
  // Where the condition is false the index may be anything, nothing is touched, and a result is 0.
  // 1 or 2 bytes are the low ones of an I32 whose others load as 0. More bytes than the type has
  // are several values, one after the other: 2 or 4. Where the `bits` of a Load or a Store are 1,
  // the cache need not keep the bytes.
  Load,    ///< Gives the first value.
  Part,    ///< Value `subject`, from 1, of the Load that is its operand. It follows that at once.
  Store,   ///< (condition, index, value...)
  Atomic,  ///< (condition, index, value), and for CompareExchange then the expected value. `bits`
           ///< is the `AtomicOp`. Relaxed, across the device, on global or shared memory.

  // Variable `subject`. A unit writes it before it reads it.
  Read,
  Write,

  // Control. A jump is the last instruction of its branch or loop body.
  If,    ///< (Bool)
  Else,  ///< Optional
  EndIf,
  Loop,  ///< Repeats until a jump leaves it.
  EndLoop,
  Break,
  Continue,
  Return,

  // All the units of a cube reach this together. It orders their global and shared accesses.
  Barrier,

  // All the units of a plane reach these together. The last plane may lack units. Where a plane
  // has one unit, there are none of these.
  PlaneBarrier,  ///< Orders the plane's global and shared accesses.
  Shuffle,  ///< (I32 or F32 value, I32 lane below the plane's size); any value of a lacking one
  Ballot,   ///< (Bool) to I64, with 0 for lacking units
  Agreed,   ///< Its operand, which is the same for the whole plane, or cube if `bits` is 1

  // Tile `subject`, of a whole plane, where the target has the feature. An access has the operands
  // (index, I32 stride), the same for the plane: memory `bits`, global or shared, holds rows that
  // are `stride` elements apart, or columns where `size` is 1. Each starts on 16 bytes.
  TileFill,  ///< (F32), of a sum
  TileLoad,
  TileStore,     ///< Of a sum
  TileMultiply,  ///< Adds the product of the tiles `bits >> 32` and `bits & 0xffffffff` to the sum.
};

/// Floats have only Add, of F32, where the target has the feature.
enum class AtomicOp : std::uint8_t {
  Add,
  Minimum,
  Maximum,
  MinimumUnsigned,
  MaximumUnsigned,
  And,
  Or,
  Xor,
  Exchange,
  CompareExchange,
};

struct Instruction {
  Op op = Op::Constant;
  Type type = Type::Void;  ///< Of its value.
  boost::container::static_vector<Id, 6> operands{};
  std::uint32_t subject = 0;
  std::uint8_t size = 0;
  std::uint64_t bits = 0;
  std::uint32_t line = 0;  ///< In `Program::lines`.
};

/// Where a launch finds an argument. Targets have no use for it.
struct Source {
  enum class Kind : std::uint8_t {
    Tensor,  ///< Of argument `index`, as are the next five.
    Offset,  ///< In elements, from the aligned address that the plugin is given.
    Extent,  ///< Along `axis`, as are Stride and the counts.
    Stride,
    Scalar,     ///< As `dtype`, which must hold it.
    Converted,  ///< The same, as `cast` would make it.
    CubeCount,  ///< As the caller gave it.
    Spread,     ///< As the plugin is given it.
    Printed,    ///< The buffer that `print` writes.
    Overflow,   ///< The buffer of the scalars that do not fit among the arguments.
  };

  Kind kind = Kind::Tensor;
  std::uint32_t index = 0;
  std::uint32_t axis = 0;
  DType dtype = DType::F32;

  friend bool operator==(const Source&, const Source&) = default;
};

enum class Space : std::uint8_t { Global, Shared, Local };

/// Local memory is accessed by single elements of one type, of 4 or 8 bytes.
struct Memory {
  Space space = Space::Global;
  std::uint32_t element_size = 4;
  std::uint64_t size = 0;  ///< In bytes, of shared or local memory. It starts on 16 bytes.
  bool is_written = false;
  bool is_alone = false;  ///< Of global memory: it overlaps no other.
  Source source{};
};

struct Parameter {
  Type type = Type::I32;  ///< Not Bool.
  Source source{};
};

enum class TileRole : std::uint8_t { Left, Right, Sum };

struct TileType {
  TileRole role = TileRole::Sum;
  DType dtype = DType::F32;  ///< F32 for a sum, else F16 or BF16.
};

/// A call of `print`.
struct Message {
  std::vector<std::string> texts;  ///< Around the values, so one more than those.
  std::vector<std::pair<DType, std::size_t>> values;  ///< Types and widths.
};

struct Line {
  std::string file;
  std::uint32_t number = 0;
};

/// The kernel's arguments are the global memories, which come first, and then the parameters.
struct Program {
  std::string name;  ///< An identifier in any target's language.
  std::uint32_t cube_size = 1;
  std::vector<Instruction> code;
  std::vector<Memory> memories;
  std::vector<Parameter> parameters;  ///< Those of 8 bytes come first.
  std::vector<Type> variables;
  std::vector<TileType> tiles;
  std::vector<Message> messages;
  std::vector<Line> lines;

  [[nodiscard]] Type type_of(Id value) const { return code[value].type; }
};

/// Whether its value depends on its operands alone, and it does nothing else.
constexpr bool is_pure(Op op) { return op < Op::Load; }
constexpr bool is_jump(Op op) { return op == Op::Break || op == Op::Continue || op == Op::Return; }
constexpr bool is_control(Op op) { return op >= Op::If && op <= Op::Return; }

/// Throws `ErrorCode::InvalidArgument`, as "FILE:LINE: message".
[[noreturn]] void refuse(const Line& line, const std::string& message);

/// One instruction to a line, for people.
[[nodiscard]] std::string to_text(const Program& program);

}  // namespace cubedock::lang::ir
