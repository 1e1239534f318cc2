// What a kernel is specialised on, and how a launch's arguments reach it.
#pragma once

#include "lang/ir/program.hpp"

#include <cubedock/lang/definition.hpp>
#include <cubedock/vocabulary.hpp>

#include <boost/container/small_vector.hpp>

#include <array>
#include <span>

namespace cubedock::lang {

/// Below this, two sizes can be added in 32 bits.
inline constexpr std::int64_t narrow_limit = std::int64_t{1} << 30;
inline constexpr std::int64_t wide_limit = std::int64_t{1} << 60;

/// An argument of a launch, with all but its memory.
struct Given {
  bool is_tensor = false;
  std::optional<DType> dtype{};
  Number number{};
  std::span<const std::uint64_t> shape{};
  std::span<const std::uint64_t> strides{};
  std::uint64_t offset = 0;  ///< In bytes, from the start of the plugin's memory.
  bool is_alone = false;     ///< It overlaps no other argument.
};

struct ArgumentType {
  ParameterType::Kind kind = ParameterType::Kind::Tensor;
  bool is_literal = false;    ///< A number with no type of its own; `dtype` is then its default.
  bool is_aligned = false;    ///< Its start, and every stride but the unit one, to 16 bytes.
  bool ends_aligned = false;  ///< So is the end of each run along the unit axis.
  bool is_alone = false;
  std::uint8_t rank = 0;
  std::int8_t unit_axis = -1;  ///< The last with a stride of 1.
  DType dtype = DType::F32;
  std::uint64_t bits = 0;  ///< Of a constant.

  friend bool operator==(const ArgumentType&, const ArgumentType&) = default;
};

/// Parts of a signature that only make some kernels quicker. One that did not ask for them serves
/// every launch that differs in those alone. Each is a bit.
enum Hint : std::uint8_t { hint_alignment = 1, hint_one_axis = 2, all_hints = 3 };

struct Signature {
  boost::container::small_vector<ArgumentType, 8> arguments;
  CubeSize cube_size;
  bool is_wide = false;       ///< Some size, offset, position or i64 reaches `narrow_limit`.
  bool is_spread = false;     ///< The cube count is past the device's, and is spread over its axes.
  bool has_one_axis = false;  ///< There is one cube along y and z.

  [[nodiscard]] Signature without(unsigned hints) const;
  [[nodiscard]] std::size_t hash() const;
  friend bool operator==(const Signature&, const Signature&) = default;
};

/// A launch that has been checked against its kernel's parameters and its device's limits.
class Invocation {
 public:
  /// It views `device` and `arguments`.
  Invocation(const Definition& definition, const DeviceInfo& device,
             const std::array<std::uint64_t, 3>& cube_count, CubeSize cube_size,
             std::span<const Given> arguments);

  /// For a later launch whose arguments differ only in their offsets and their values.
  Invocation(const Invocation& first, std::span<const Given> arguments)
      : launched(first.launched),
        definition_(first.definition_),
        device_(first.device_),
        cube_count_(first.cube_count_),
        arguments_(arguments) {}

  /// The bits of a parameter, in the low bytes. Throws where a number does not fit its type.
  [[nodiscard]] std::uint64_t value_of(const ir::Parameter& parameter) const;

  Signature signature;           ///< Empty for a later launch.
  cubedock::CubeCount launched;  ///< What the plugin is given. A side of 0 launches nothing.

 private:
  void add(const ParameterType& declared, const Given& given);
  [[nodiscard]] std::uint64_t scalar_of(std::size_t index, DType dtype) const;
  [[noreturn]] void refuse(std::size_t index, const std::string& reason) const;

  const Definition& definition_;
  const DeviceInfo& device_;
  std::array<std::uint64_t, 3> cube_count_;
  std::span<const Given> arguments_;
};

/// The type of a literal that meets no other operand.
[[nodiscard]] DType default_dtype(const Number& number);
/// Whether a literal can take the type: no fraction or range is lost, short of rounding a float.
[[nodiscard]] bool can_take(const Number& number, DType dtype);
/// For a message, where it cannot.
[[nodiscard]] std::string_view why_not(const Number& number, DType dtype);
/// As `cast` converts it, and as the IR holds it.
[[nodiscard]] std::uint64_t bits_of(const Number& number, DType dtype);
[[nodiscard]] std::string to_text(const Number& number);

}  // namespace cubedock::lang
