// Scalars, vectors and masks, and the ways between them.
#include "lang/x86/selector.hpp"

namespace cubedock::lang::x86 {

bool Selector::is_scalar(const Value& x) const {
  return code_.registers[x.low].bank == Bank::General;
}

std::optional<std::uint64_t> Selector::known(const Value& x) const {
  return is_uniform(x) ? code_.registers[x.low].constant : std::nullopt;
}

Bank Selector::bank_of(Type type, bool is_scalar) const {
  return is_scalar ? Bank::General : type == Type::Bool ? mask_bank() : Bank::Vector;
}

Value Selector::constant(Type type, std::uint64_t bits) {
  return {type, code_.scalar_constant(size_of(type) == 4 ? bits & UINT32_MAX : bits)};
}

Reg Selector::vector(Opcode op, Reg a, Reg b, std::int64_t number) {
  return code_.pure(Bank::Vector, {op, 0, {a, b}, number});
}

Value Selector::scalar(Opcode op, const Value& a, const Value& b) {
  return {a.type, code_.pure(Bank::General, {op, size_of(a.type), {a.low, b.low}})};
}

Value Selector::table(Type type, const std::function<std::uint64_t(std::uint32_t)>& lane) {
  std::string bytes;
  const auto append = [&](std::uint64_t bits, std::uint32_t size) {
    for (std::uint32_t at = 0; at < size; ++at) bytes += static_cast<char>(bits >> 8 * at);
  };
  if (type == Type::Bool && has_avx512_) {
    std::uint64_t all = 0;
    for (std::uint32_t i = 0; i < lanes(); ++i) all |= lane(i) << i;
    append(all, 2);
    return {type, code_.pooled_constant(Bank::Mask, bytes)};
  }
  for (std::uint32_t i = 0; i < lanes(); ++i) {
    append(type == Type::Bool ? 0 - lane(i) : lane(i), size_of(type));
  }
  const std::size_t size = std::size_t{4} * lanes();
  Value made{type, code_.pooled_constant(Bank::Vector, bytes.substr(0, size))};
  if (bytes.size() > size) made.high = code_.pooled_constant(Bank::Vector, bytes.substr(size));
  return made;
}

Value Selector::lanewise(Opcode narrow, Opcode wide, const Value& a, const Value& b,
                         std::int64_t number) {
  const Value x = spread(a), y = b ? spread(b) : b;
  if (x.high == 0) return {x.type, vector(narrow, x.low, y.low, number)};
  return {x.type, vector(wide, x.low, y.low, number), vector(wide, x.high, y.high, number)};
}

Value Selector::spread(const Value& x) {
  if (!is_scalar(x)) return x;
  const auto stride = static_cast<std::uint64_t>(x.stride);
  if (const auto base = known(x.base())) {
    return table(x.type, [&](std::uint32_t lane) { return *base + stride * lane; });
  }
  if (x.type == Type::Bool) {
    const Value all = apply(Op::Subtract, constant(Type::I32, 0), x.as(Type::I32));
    if (!has_avx512_) return spread(all).as(Type::Bool);
    return {x.type, code_.pure(Bank::Mask, {Opcode::BitsToMask, 0, {all.low}})};
  }
  const Reg same = code_.pure(Bank::Vector, {Opcode::Broadcast, size_of(x.type), {x.low}});
  const Value base{x.type, same, size_of(x.type) == 8 ? same : 0};
  if (stride == 0) return base;
  return apply(Op::Add, base, table(x.type, [&](std::uint32_t lane) { return stride * lane; }));
}

Value Selector::first_lane(const Value& x) {
  if (is_scalar(x)) return x.base();
  if (x.type == Type::Bool) return with(Op::And, bits(x), 1).as(Type::Bool);
  return {x.type, code_.pure(Bank::General, {Opcode::FirstLane, size_of(x.type), {x.low}})};
}

Value Selector::variable(Type type, bool is_scalar) {
  const Bank bank = bank_of(type, is_scalar);
  return {type, code_.variable(bank), is_scalar || size_of(type) == 4 ? 0 : code_.variable(bank)};
}

Value Selector::fresh(Type type, bool is_scalar) {
  const Bank bank = bank_of(type, is_scalar);
  return {type, code_.fresh(bank), is_scalar || size_of(type) == 4 ? 0 : code_.fresh(bank)};
}

void Selector::assign(const Value& to, const Value& from) {
  const Value fitted = is_scalar(to) ? first_lane(from) : spread(from);
  code_.copy(to.low, fitted.low);
  if (to.high != 0) code_.copy(to.high, fitted.high);
}

Value Selector::snapshot(const Value& x) {
  const auto copy = [&](Reg part) {
    return part == 0 ? 0 : code_.pure(code_.registers[part].bank, {Opcode::Copy, 0, {part}});
  };
  return {x.type, copy(x.low), copy(x.high), x.stride};
}

Value Selector::mask_for(Type type, const Value& mask) {
  if (!mask) return mask;
  const Value whole = spread(mask);
  if (size_of(type) == 4) return whole;
  if (!has_avx512_) return widen(Opcode::vpmovsxdq, Type::Bool, whole.low);
  return {Type::Bool, whole.low, code_.pure(Bank::Mask, {Opcode::HighMask, 0, {whole.low}})};
}

Value Selector::select(const Value& condition, const Value& a, const Value& b) {
  if (is_uniform(condition) && is_uniform(a) && is_uniform(b)) {
    return choose(Relation::NotEqual, condition, constant(Type::Bool, 0), a, b);
  }
  if (a.type == Type::Bool)
    return apply(Op::Or, apply(Op::And, condition, a), and_not(b, condition));
  const Value mask = mask_for(a.type, condition), x = spread(a), y = spread(b);
  const auto blend = [&](Reg so, Reg otherwise, Reg by) {
    return so == 0
               ? 0
               : code_.pure(Bank::Vector, {Opcode::Blend, size_of(a.type), {so, otherwise, by}});
  };
  return {a.type, blend(x.low, y.low, mask.low), blend(x.high, y.high, mask.high)};
}

Value Selector::shuffle(const Value& x, const Value& lane) {
  return lanewise(Opcode::vpermd, Opcode::vpermd, lane, x).as(x.type);
}

Value Selector::bits(const Value& mask) {
  return {Type::I32, code_.pure(Bank::General, {Opcode::MaskToBits, 0, {spread(mask).low}})};
}

void Selector::jump_if(Relation relation, const Value& a, const Value& b, Label label, Path to) {
  code_.emit({.op = Opcode::JumpIf,
              .size = size_of(a.type),
              .inputs = {a.low, b.low},
              .number = static_cast<int>(relation),
              .label = label,
              .to = to});
}

void Selector::jump_if_all(const Value& truth, bool wanted, Label label, Path to) {
  const std::uint64_t all = is_scalar(truth) ? 1 : (1U << lanes()) - 1;
  jump_if(Relation::Equal, is_scalar(truth) ? truth : bits(truth),
          constant(Type::I32, wanted ? all : 0), label, to);
}

void Selector::jump_unless_all(const Value& truth, bool wanted, Label label) {
  if (known(truth) == (wanted ? 1U : 0U)) return;
  const std::uint64_t all = is_scalar(truth) ? 1 : (1U << lanes()) - 1;
  jump_if(Relation::NotEqual, is_scalar(truth) ? truth : bits(truth),
          constant(Type::I32, wanted ? all : 0), label);
}

Value Selector::for_each_lane(const Value& mask, const std::vector<Value>& inputs, Type result,
                              const std::function<Value(std::span<const Value>)>& body) {
  // The result has the first place in the scratch memory, and the inputs the others.
  const auto place = [](std::size_t which, Type type, Reg lane = 0) {
    return Address{workspace_pointer, lane, static_cast<std::uint8_t>(size_of(type)),
                   static_cast<std::int32_t>(which * scratch_size / 4)};
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = inputs[i];
    if (!is_uniform(input)) store_vector(place(i + 1, input.type), input, size_of(input.type));
  }
  if (mask && result != Type::Void) {
    store_vector(place(0, result), constant(result, 0), size_of(result));
  }
  const Value left = variable(Type::I32, true);
  assign(left, mask ? bits(mask) : constant(Type::I32, (1U << lanes()) - 1));
  code_.repeat([&](Label end) {
    const Reg lane = scalar(Opcode::TrailingZeros, left).low;
    std::vector<Value> own = inputs;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const Type type = own[i].type;
      if (!is_uniform(own[i])) own[i] = load_scalar(type, place(i + 1, type, lane), size_of(type));
    }
    const Value found = body(own);
    if (result != Type::Void) store_scalar(place(0, result, lane), found, size_of(result));
    assign(left, apply(Op::And, left, with(Op::Subtract, left, 1)));
    jump_if(Relation::Equal, left, constant(Type::I32, 0), end);
  });
  return result == Type::Void ? Value{} : load_vector(result, place(0, result), size_of(result));
}

}  // namespace cubedock::lang::x86
