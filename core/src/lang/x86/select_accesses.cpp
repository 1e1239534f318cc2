// Loads, stores and atomics, each in the cheapest way that its index allows.
#include "lang/x86/selector.hpp"

#include <algorithm>

namespace cubedock::lang::x86 {
namespace {

/// Between the elements of neighbouring lanes, where an address can hold a plane's worth of that.
std::optional<std::int64_t> step_in_bytes(const Elements& elements) {
  const std::int64_t stride = elements.index.stride;
  if (stride == 0 || stride <= -(1 << 20) || stride >= 1 << 20) return std::nullopt;
  return stride * elements.start.scale;
}

constexpr Address scratch_address{workspace_pointer};

}  // namespace

/// The first lane's index may be negative where that lane is not active.
Address Selector::address_of(const Elements& elements, const Value& index, bool is_active) {
  Address address = elements.start;
  const bool is_ready = index.type == Type::I64 || (is_active && !elements.may_be_negative);
  address.index = is_ready ? index.low : convert(Op::Convert, Type::I64, index.base()).low;
  return address;
}

Value Selector::load_scalar(Type type, const Address& address, std::uint32_t size) {
  return {type, code_.effect(Bank::General, {Opcode::Load, size, {}, 0, address})};
}

void Selector::store_scalar(const Address& address, const Value& x, std::uint32_t size) {
  code_.emit({Opcode::Store, size, {first_lane(x).low}, 0, address});
}

Value Selector::load_vector(Type type, const Address& address, std::uint32_t size,
                            const Value& mask) {
  const Value masks = mask_for(type, mask);
  const auto part = [&](const Address& from, Reg by) {
    return code_.effect(Bank::Vector, {Opcode::LoadVector, size, {by}, 0, from});
  };
  return {type, part(address, masks.low), size == 8 ? part(address + 4L * lanes(), masks.high) : 0};
}

void Selector::store_vector(const Address& address, const Value& x, std::uint32_t size,
                            const Value& mask) {
  const Value masks = mask_for(x.type, mask), whole = spread(x);
  const Reg low = size < 4 && !has_avx512_ ? pack(whole, size) : whole.low;
  code_.emit({Opcode::StoreVector, size, {low, masks.low}, 0, address});
  if (size < 8) return;
  code_.emit({Opcode::StoreVector, size, {whole.high, masks.high}, 0, address + 4L * lanes()});
}

Value Selector::load_spaced(Type type, const Address& address, std::uint32_t size,
                            std::int64_t step) {
  if (size != 4) {
    for (std::int64_t lane = 0; lane < lanes(); ++lane) {
      store_scalar(scratch_address + lane * size_of(type),
                   load_scalar(type, address + lane * step, size), size_of(type));
    }
    return load_vector(type, scratch_address, size_of(type));
  }
  if (step < 0 || step > 2L * lanes()) {
    return {type, code_.effect(Bank::Vector, {Opcode::LoadSpaced, size, {}, step, address})};
  }
  // A few whole vectors hold them all. The last is moved back, to end with the last element.
  const auto stride = static_cast<std::uint32_t>(step / 4);
  Value found;
  for (std::uint32_t part = 0; part < stride; ++part) {
    const std::uint32_t first = std::min(part * lanes(), (stride - 1) * (lanes() - 1));
    const Value moved =
        shuffle(load_vector(type, address + 4L * first, size),
                table(Type::I32, [&](std::uint32_t i) { return i * stride - first; }));
    const auto is_from_here = [&](std::uint32_t i) { return i * stride >= first ? 1U : 0U; };
    found = part == 0 ? moved : select(table(Type::Bool, is_from_here), moved, found);
  }
  return found;
}

void Selector::store_spaced(const Address& address, const Value& x, std::uint32_t size,
                            std::int64_t step) {
  // AVX2's masked stores are slower than scalar ones on AMD's processors.
  if (has_avx512_ && size == 4 && step > 0 && step <= lanes()) {
    const auto stride = static_cast<std::uint32_t>(step / 4);
    for (std::uint32_t first = 0; first < stride * lanes(); first += lanes()) {
      const Value source = table(Type::I32, [&](std::uint32_t i) { return (first + i) / stride; });
      const auto is_own = [&](std::uint32_t i) { return (first + i) % stride == 0 ? 1U : 0U; };
      store_vector(address + 4L * first, shuffle(x, source), size, table(Type::Bool, is_own));
    }
    return;
  }
  const std::uint32_t held = size_of(x.type);
  store_vector(scratch_address, x, held);
  for (std::int64_t lane = 0; lane < lanes(); ++lane) {
    store_scalar(address + lane * step, load_scalar(x.type, scratch_address + lane * held, held),
                 size);
  }
}

Value Selector::load(Type type, const Elements& elements, const Value& mask) {
  const Value& index = elements.index;
  const std::uint32_t size = elements.size;
  const auto step = step_in_bytes(elements);
  if (is_uniform(index)) {
    const Address address = address_of(elements, index, true);
    Value found{type};
    if (is_float(type)) {
      found.low = code_.effect(Bank::Vector, {Opcode::LoadRepeated, size, {}, 0, address});
      if (size == 8) found.high = found.low;
    } else {
      found = load_scalar(type, address, size);
    }
    return mask ? select(mask, found, constant(type, 0)) : found;
  }
  if (step == size && (!mask || size >= 4 || has_avx512_)) {
    return load_vector(type, address_of(elements, index, !mask), size, mask);
  }
  if (step && !mask) return load_spaced(type, address_of(elements, index, true), size, *step);
  if (index.type == Type::I32 && size == 4) {
    Address address = elements.start;
    address.index = spread(index).low;
    const Reg by = spread(mask ? mask : constant(Type::Bool, 1)).low;
    return {type, code_.effect(Bank::Vector, {Opcode::Gather, size, {by}, 0, address})};
  }
  return for_each_lane(mask, {index}, type, [&](std::span<const Value> own) {
    return load_scalar(type, address_of(elements, own[0], true), size);
  });
}

void Selector::store(const Elements& elements, const Value& x, const Value& mask) {
  const Value& index = elements.index;
  const std::uint32_t size = elements.size;
  const auto step = step_in_bytes(elements);
  if (is_uniform(index) && is_uniform(x)) {
    store_scalar(address_of(elements, index, true), x, size);
  } else if (step == size && (!mask || size >= 4 || has_avx512_)) {
    store_vector(address_of(elements, index, !mask), x, size, mask);
  } else if (step && !mask) {
    store_spaced(address_of(elements, index, true), x, size, *step);
  } else if (index.type == Type::I32 && size == 4 && has_avx512_ && !is_uniform(index)) {
    Address address = elements.start;
    address.index = spread(index).low;
    const Reg by = spread(mask ? mask : constant(Type::Bool, 1)).low;
    code_.emit({Opcode::Scatter, size, {spread(x).low, by}, 0, address});
  } else {
    for_each_lane(mask, {index, x}, Type::Void, [&](std::span<const Value> own) {
      store_scalar(address_of(elements, own[0], true), own[1], size);
      return Value{};
    });
  }
}

void Selector::prefetch(const Elements& elements) {
  code_.emit({.op = Opcode::Prefetch, .address = address_of(elements, elements.index, true)});
}

Value Selector::combine(ir::AtomicOp op, const Value& held, std::span<const Value> operands) {
  using enum ir::AtomicOp;
  const Value& x = operands[0];
  switch (op) {
    case Add: return first_lane(apply(Op::Add, held, x));
    case Minimum: return apply(Op::Minimum, held, x);
    case Maximum: return apply(Op::Maximum, held, x);
    case MinimumUnsigned: return choose(Relation::Below, held, x, held, x);
    case MaximumUnsigned: return choose(Relation::Below, held, x, x, held);
    case And: return apply(Op::And, held, x);
    case Or: return apply(Op::Or, held, x);
    case Xor: return apply(Op::Xor, held, x);
    case Exchange: return x;
    default: return choose(Relation::Equal, held, operands[1], x, held);
  }
}

Value Selector::atomic(ir::AtomicOp op, const Elements& elements, std::vector<Value> operands,
                       const Value& mask, bool is_global) {
  const Type type = operands[0].type;
  const std::uint32_t size = elements.size;
  operands.insert(operands.begin(), elements.index);
  return for_each_lane(mask, operands, type, [&](std::span<const Value> own) {
    const Address address = address_of(elements, own[0], true);
    const auto locked = [&](Opcode code, const Value& x, const Value& expected) {
      return Value{type,
                   code_.effect(Bank::General, {code, size, {x.low, expected.low}, 0, address})};
    };
    if (!is_global) {
      const Value held = load_scalar(type, address, size);
      store_scalar(address, combine(op, held, own.subspan(1)), size);
      return held;
    }
    if (op == ir::AtomicOp::Add && is_integer(type)) return locked(Opcode::AtomicAdd, own[1], {});
    const Value held = variable(type, true);
    code_.repeat([&](Label end) {
      assign(held, load_scalar(type, address, size));
      const Value seen = locked(Opcode::CompareExchange, combine(op, held, own.subspan(1)), held);
      jump_if(Relation::Equal, seen, held, end);
    });
    return held;
  });
}

}  // namespace cubedock::lang::x86
