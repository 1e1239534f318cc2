// A generated kernel with its launch and its data, in a form that owes nothing to the compiler's.
#pragma once

#include <cubedock/cube_count.hpp>
#include <cubedock/tensor.hpp>

#include <array>
#include <bit>
#include <string>
#include <vector>

namespace cubedock::test::differential {

/// An integer or a bool as its value, and a float of any type as the bits of the equal double.
using Word = std::int64_t;
inline double real_of(Word word) { return std::bit_cast<double>(word); }
inline Word word_of(double real) { return std::bit_cast<Word>(real); }

/// Each means what the language's function of that name does.
// clang-format off
enum class Op : std::uint8_t {
  // `subject` is a word, the number of a name or a scalar, or an axis, of which 3 is all of them.
  Literal, Name, Scalar, UnitPos, CubePos, AbsolutePos, CubeCount, CubeSize,
  PlaneSize, PlanePos, LanePos,
  // Of memory `subject`. The operands are an axis, or the indices.
  Extent, Load,
  // Of vectors. An element's index is `subject`.
  Join, Element, VectorSum,
  // These work on each element. The bits of NaN count as 0.
  Cast, BitCast, Negate, Invert, Not, Abs, Sqrt, Floor, Ceil, Trunc, Round, IsNan, IsInf, IsFinite,
  CountOnes, LeadingZeros,
  Add, Subtract, Multiply, Divide, Modulo, FloorDivide, Remainder, Minimum, Maximum, CopySign,
  And, Or, Xor, Both, Either, ShiftLeft, ShiftRight,
  Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
  Select, Fma, PackedDot,
  // The rest are only the whole of a `Let`. An atomic's first operand is a `Load`.
  AtomicAdd, AtomicMin, AtomicMax, AtomicAnd, AtomicOr, AtomicXor, Exchange, CompareExchange,
  CubeSum, CubeMin, CubeMax, PlaneSum, PlaneMin, PlaneMax, PlaneAny, PlaneAll, Ballot, Shuffle,
};
// clang-format on

struct Expression {
  Op op = Op::Literal;
  DType dtype = DType::I64;
  std::size_t width = 1;
  Word subject = 0;
  std::vector<Expression> operands{};
  /// With another in its place, or with it in its parent's, the program might have several answers.
  bool is_fixed = false;
};

/// Which units agree on a value, or reach a statement together.
enum class Scope : std::uint8_t { Cube, Plane, Unit };

struct Statement {
  enum class Kind : std::uint8_t {
    Let,      ///< These three give the name `subject` a value.
    Declare,  ///< As a variable.
    Assign,
    Store,     ///< (a `Load`, value)
    When,      ///< (condition)
    ForRange,  ///< (begin, end, step), with the name `subject` as its counter.
    While,     ///< (condition), for at most `subject` turns.
    Fenced,    ///< The body between two barriers of the scope `subject`.
    Break,
    Continue,
    Leave,
  };

  Kind kind = Kind::Let;
  Word subject = 0;
  std::vector<Expression> operands{};
  std::vector<Statement> body{}, otherwise{};
  bool is_fixed = false;  ///< The program needs it, to have one answer.
};

using Block = std::vector<Statement>;

enum class Space : std::uint8_t { Global, Shared, Local };

struct Memory {
  Space space = Space::Global;
  DType dtype = DType::F32;
  Shape shape{};
  Strides strides{};
  std::uint64_t offset = 0;  ///< In elements.
  std::size_t buffer = 0;
};

/// All the elements that a memory lies among.
struct Storage {
  DType dtype = DType::F32;
  std::vector<Word> words{};
};

struct Scalar {
  DType dtype = DType::F32;
  Word word = 0;
  bool is_typed = true;  ///< Else it is passed as a plain number, and takes its type in the kernel.
};

struct Program {
  std::array<std::uint64_t, 3> cube_count{1, 1, 1};
  CubeSize cube_size{};
  std::uint64_t cube_step = 1;  ///< Only a cube whose position is a multiple of it does anything.
  std::vector<Memory> memories{};
  std::vector<Storage> buffers{};
  std::vector<Scalar> scalars{};
  std::size_t name_count = 0;
  Block body{};

  [[nodiscard]] std::uint64_t cubes() const {
    return cube_count[0] * cube_count[1] * cube_count[2];
  }
  [[nodiscard]] std::uint32_t units() const { return cube_size.x * cube_size.y * cube_size.z; }
};

/// What differs between devices.
struct Traits {
  std::uint32_t plane_size = 1;
  bool has_f64 = true;
  bool has_i64_atomics = true;
  bool divides_exactly = true;       ///< Quotients and roots of floats are correctly rounded.
  bool keeps_f32_subnormals = true;  ///< And those of bf16.
  bool keeps_f64_subnormals = true;

  /// Whether the device may take the word for zero.
  [[nodiscard]] bool may_flush(DType dtype, Word word) const;
};

/// Free of races, and with one right answer.
[[nodiscard]] Program generate(std::uint64_t seed, const Traits& traits);

[[nodiscard]] std::string to_text(DType dtype, Word word);
[[nodiscard]] std::string to_text(const Program& program);

}  // namespace cubedock::test::differential
