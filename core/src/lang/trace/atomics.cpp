#include "lang/trace/access.hpp"

#include <optional>

namespace cubedock::lang {

using detail::Access;
using ir::AtomicOp;

namespace {

/// An element that atomics work on, as an integer of its size.
class Cell {
 public:
  Cell(std::string_view name, const Element& element, const Operand& value, Takes takes)
      : trace_(Access::trace(value)), place_(Access::place(element)) {
    static_cast<void>(scalar_of(element, name, takes));
    if (size_of(dtype()) < 4) trace_.refuse("{} does not work on {}", name, to_string(dtype()));
    if (trace_.code.program.memories[place_.tensor.memory].space == ir::Space::Local) {
      trace_.refuse("{} is for tensors and shared arrays", name);
    }
  }

  [[nodiscard]] DType dtype() const { return place_.tensor.dtype; }

  Value<> change(AtomicOp op, const Operand& value, const std::optional<Operand>& expected = {}) {
    ir::Builder& code = trace_.code;
    const bool as_float = is_float(dtype()) && op == AtomicOp::Add;
    const auto operand = [&](const Operand& given) {
      const Id id = scalar_of(Value<>{given, dtype()}, "an atomic's operand", Takes::Anything);
      return as_float ? id : to_bits(code, id, dtype());
    };
    const auto [is_inside, index] = locate(trace_, place_);
    const Id given = operand(value);
    ir::Instruction atomic{Op::Atomic,
                           code.type_of(given),
                           {is_inside, index, given},
                           place_.tensor.memory,
                           static_cast<std::uint8_t>(size_of(dtype())),
                           static_cast<std::uint64_t>(op)};
    if (expected) atomic.operands.push_back(operand(*expected));
    const Id before = code.emit(atomic);
    return value_of(dtype(), as_float ? before : from_bits(code, before, dtype()));
  }

  /// For what the device has no instruction for: tries until no other unit came between.
  Value<> retry(const Element& element, const Operand& value,
                Value<> (*combine)(const Operand&, const Operand&)) {
    const Value<> given{value, dtype()};
    const DType bits = size_of(dtype()) == 8 ? DType::I64 : DType::I32;
    Variable<> seen{element};
    loop([&] {
      const Value<> expected = seen;
      seen = change(AtomicOp::CompareExchange, combine(expected, given), expected);
      when(bit_cast(seen, bits) == bit_cast(expected, bits), [] { break_loop(); });
    });
    return seen;
  }

 private:
  Trace& trace_;
  const Place& place_;
};

}  // namespace

Value<> atomic_add(const Element& element, const Operand& value) {
  Cell cell{"atomic_add", element, value, Takes::Numbers};
  const bool is_native =
      is_integer(cell.dtype()) ||
      (cell.dtype() == DType::F32 && Trace::current().target.has(kernel_f32_atomic_add));
  return is_native ? cell.change(AtomicOp::Add, value) : cell.retry(element, value, operator+);
}

Value<> atomic_min(const Element& element, const Operand& value) {
  Cell cell{"atomic_min", element, value, Takes::Numbers};
  if (is_float(cell.dtype())) return cell.retry(element, value, minimum);
  return cell.change(cell.dtype() == DType::U32 ? AtomicOp::MinimumUnsigned : AtomicOp::Minimum,
                     value);
}

Value<> atomic_max(const Element& element, const Operand& value) {
  Cell cell{"atomic_max", element, value, Takes::Numbers};
  if (is_float(cell.dtype())) return cell.retry(element, value, maximum);
  return cell.change(cell.dtype() == DType::U32 ? AtomicOp::MaximumUnsigned : AtomicOp::Maximum,
                     value);
}

Value<> atomic_and(const Element& element, const Operand& value) {
  return Cell{"atomic_and", element, value, Takes::Integers}.change(AtomicOp::And, value);
}

Value<> atomic_or(const Element& element, const Operand& value) {
  return Cell{"atomic_or", element, value, Takes::Integers}.change(AtomicOp::Or, value);
}

Value<> atomic_xor(const Element& element, const Operand& value) {
  return Cell{"atomic_xor", element, value, Takes::Integers}.change(AtomicOp::Xor, value);
}

Value<> atomic_exchange(const Element& element, const Operand& value) {
  return Cell{"atomic_exchange", element, value, Takes::Numbers}.change(AtomicOp::Exchange, value);
}

Value<> atomic_compare_exchange(const Element& element, const Operand& expected,
                                const Operand& value) {
  return Cell{"atomic_compare_exchange", element, value, Takes::Numbers}.change(
      AtomicOp::CompareExchange, value, expected);
}

}  // namespace cubedock::lang
