// Instruction selection: operations on the values of a plane, as steps of AVX2 or AVX-512. With the
// encoder, it is all that knows the processor.
#pragma once

#include "lang/ir/program.hpp"
#include "lang/x86/code.hpp"

#include <span>

namespace cubedock::lang::x86 {

using ir::Op;
using ir::Type;

/// A scalar, which stands for `low + stride * lane`; a vector; or for 8 bytes, two vectors with
/// half of the lanes each. A Bool is a scalar 0 or 1, or a mask. A scalar float is its bits.
struct Value {
  Type type = Type::Void;
  Reg low = 0, high = 0;
  std::int64_t stride = 0;

  explicit operator bool() const { return low != 0; }
  [[nodiscard]] Value as(Type other) const { return {other, low, high, stride}; }
  [[nodiscard]] Value base() const { return {type, low, high}; }
};

/// Each lane's `size` bytes are at `start`, plus `index * start.scale`.
struct Elements {
  Address start;
  Value index;
  std::uint32_t size = 4;
  bool may_be_negative = false;  ///< The index of an active lane.
};

/// Of a comparison of integers.
constexpr Relation relation_of(Op op) {
  return op == Op::Equal ? Relation::Equal : op == Op::Less ? Relation::Less : Relation::Below;
}

class Selector {
 public:
  Selector(Code& code, std::uint32_t level)
      : code_(code), has_avx512_(level >= 4), has_vnni_(level >= 5) {}

  [[nodiscard]] std::uint32_t lanes() const { return has_avx512_ ? 16 : 8; }

  // select_values.cpp
  [[nodiscard]] bool is_scalar(const Value& x) const;
  [[nodiscard]] std::optional<std::uint64_t> known(const Value& x) const;
  Value constant(Type type, std::uint64_t bits);
  Value spread(const Value& x);
  Value first_lane(const Value& x);
  /// As `Code::variable` and `Code::fresh`.
  Value variable(Type type, bool is_scalar);
  Value fresh(Type type, bool is_scalar);
  void assign(const Value& to, const Value& from);
  /// What a variable holds now.
  Value snapshot(const Value& x);
  Value select(const Value& condition, const Value& a, const Value& b);
  Value shuffle(const Value& x, const Value& lane);
  /// A scalar I32, with a bit for each lane.
  Value bits(const Value& mask);
  void jump_if(Relation relation, const Value& a, const Value& b, Label label,
               Path to = Path::Both);
  /// By whether all lanes of the Bool have the value `wanted`.
  void jump_if_all(const Value& truth, bool wanted, Label label, Path to = Path::Both);
  void jump_unless_all(const Value& truth, bool wanted, Label label);
  /// Calls `body` with scalars, for each lane of the mask. The other lanes give 0.
  Value for_each_lane(const Value& mask, const std::vector<Value>& inputs, Type result,
                      const std::function<Value(std::span<const Value>)>& body);

  // select_arithmetic.cpp: the IR's pure operations. Integers that are uniform scalars give such.
  Value apply(Op op, const Value& x);
  Value apply(Op op, const Value& a, const Value& b);
  Value with(Op op, const Value& a, std::uint64_t b);
  Value and_not(const Value& a, const Value& b);
  Value multiply_add(const Value& a, const Value& b, const Value& c);
  Value packed_dot(const Value& a, const Value& b, const Value& sum, std::uint64_t signs);
  /// Of scalars.
  Value choose(Relation relation, const Value& a, const Value& b, const Value& so,
               const Value& otherwise);

  // select_conversions.cpp
  Value convert(Op op, Type type, const Value& x);

  // select_accesses.cpp. Without a mask, all lanes are active. With one, at least one is.
  Value load_scalar(Type type, const Address& address, std::uint32_t size);
  void store_scalar(const Address& address, const Value& x, std::uint32_t size);
  Value load(Type type, const Elements& elements, const Value& mask);
  void store(const Elements& elements, const Value& x, const Value& mask);
  void prefetch(const Elements& elements);
  /// `operands` are the value, and any expected one. Other threads see only what `is_global`.
  Value atomic(ir::AtomicOp op, const Elements& elements, std::vector<Value> operands,
               const Value& mask, bool is_global);

 private:
  [[nodiscard]] bool is_uniform(const Value& x) const { return is_scalar(x) && x.stride == 0; }
  [[nodiscard]] Bank mask_bank() const { return has_avx512_ ? Bank::Mask : Bank::Vector; }
  [[nodiscard]] Bank bank_of(Type type, bool is_scalar) const;
  Reg vector(Opcode op, Reg a, Reg b = 0, std::int64_t number = 0);
  Value scalar(Opcode op, const Value& a, const Value& b = {});
  /// A constant vector, with `lane(i)` in lane i.
  Value table(Type type, const std::function<std::uint64_t(std::uint32_t)>& lane);
  /// The first opcode is for lanes of 4 bytes, and the second for those of 8.
  Value lanewise(Opcode narrow, Opcode wide, const Value& a, const Value& b = {},
                 std::int64_t number = 0);
  /// As masks for the two vectors of a value of that type.
  Value mask_for(Type type, const Value& mask);

  Value apply_to_scalars(Op op, const Value& a, const Value& b);
  Value apply_to_integers(Op op, const Value& a, const Value& b);
  Value apply_to_floats(Op op, const Value& a, const Value& b);
  Value shift(Op op, const Value& x, const Value& count);
  Value compare(Op op, const Value& a, const Value& b);
  Value compare_by(Opcode narrow, Opcode wide, const Value& a, const Value& b, int predicate = 0);

  // select_division.cpp
  Value divide(Op op, const Value& a, const Value& b);
  Value multiply_high(const Value& a, const Value& b);
  Value divide_by_constant(const Value& a, std::uint32_t divisor);

  Value widen(Opcode op, Type type, Reg x);
  Value narrow(Opcode op, Type type, const Value& x);
  Reg low_words(const Value& x);
  /// The low `size` bytes of each lane, side by side.
  Reg pack(const Value& x, std::uint32_t size);
  Value convert_wide_integers(Type type, const Value& x);

  Address address_of(const Elements& elements, const Value& index, bool is_active);
  Value load_vector(Type type, const Address& address, std::uint32_t size, const Value& mask = {});
  void store_vector(const Address& address, const Value& x, std::uint32_t size,
                    const Value& mask = {});
  Value load_spaced(Type type, const Address& address, std::uint32_t size, std::int64_t step);
  void store_spaced(const Address& address, const Value& x, std::uint32_t size, std::int64_t step);
  Value combine(ir::AtomicOp op, const Value& held, std::span<const Value> operands);

  Code& code_;
  bool has_avx512_, has_vnni_;
};

}  // namespace cubedock::lang::x86
