// A matmul to test, described without any data.
#pragma once

#include <cubedock/tensor.hpp>
#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace cubedock::conform {

/// What lies between one row (or column) of an operand and the next.
enum class Pitch : std::uint8_t {
  Padded,  ///< A gap, after which the row starts on 16 bytes.
  Dense,   ///< Nothing.
  Odd,     ///< A gap that makes the stride odd.
};

struct Storage {
  bool by_columns = false;
  Pitch pitch = Pitch::Padded;
  std::uint64_t offset = 0;  ///< In elements, from an aligned address.
  Strides strides{};         ///< If given, in place of the first two fields.
};

inline const Storage by_rows{};
inline const Storage by_columns{.by_columns = true};
inline const Storage dense{.pitch = Pitch::Dense};

/// The shape of an operand that broadcasts to D's.
enum class Extent : std::uint8_t { Absent, Scalar, Row, Column, Matrix, Full };

enum class Values : std::uint8_t {
  Integers,  ///< From -3 to 3. Every sum is exact, so the result must be.
  Positive,  ///< From 0 to 3. Exact too, but long sums outgrow 16-bit floats.
  Ones,
  Reals,  ///< From -1 to 1; for i8, its whole range.
};

struct Problem {
  DType dtype = DType::F32;
  std::optional<DType> out_dtype{};
  Shape a_batch{}, b_batch{};
  std::uint64_t m = 1, n = 1, k = 1;
  Storage a{}, b{}, d{};
  Storage addends{};  ///< Of C and the bias.
  double alpha = 1;
  double beta = 0;  ///< With 0, a C is full of NaN and infinity.
  Extent c = Extent::Absent;
  bool c_is_d = false;
  Extent bias = Extent::Absent;
  Extent scale_a = Extent::Absent, scale_b = Extent::Absent;
  Activation activation = Activation::None;
  Precision precision = Precision::Full;
  Values values = Values::Integers;

  [[nodiscard]] DType output() const;
  [[nodiscard]] Shape a_shape() const;
  [[nodiscard]] Shape b_shape() const;
  [[nodiscard]] Shape shape(Extent extent = Extent::Full) const;
  [[nodiscard]] std::string describe() const;
};

/// The bytes before an operand's first element and after its last.
inline constexpr std::uint64_t guard_size = 1024;

/// With the leading guard in its offset.
[[nodiscard]] TensorLayout lay_out(DType dtype, const Shape& shape, const Storage& storage);
/// Of a buffer for that layout and both guards.
[[nodiscard]] std::uint64_t guarded_size(const TensorLayout& layout);
[[nodiscard]] std::uint64_t element_count(const Shape& shape);

/// The type in which products of `input` are summed.
[[nodiscard]] DType accumulator_of(DType input);
[[nodiscard]] std::vector<DType> outputs_of(DType input);

}  // namespace cubedock::conform
