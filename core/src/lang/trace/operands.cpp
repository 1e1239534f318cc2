#include "lang/trace/operands.hpp"

#include <algorithm>
#include <cstring>

namespace cubedock::lang {

using detail::Access;

namespace {

/// Null for a literal.
const Typed* typed_or_null(const Operand& operand) {
  const auto* handle = std::get_if<detail::Handle>(&Access::content(operand));
  return handle != nullptr ? &Access::trace(operand).get<Typed>(*handle) : nullptr;
}

DType dtype_or_default(const Operand& operand) {
  const Typed* typed = typed_or_null(operand);
  return typed != nullptr ? typed->dtype
                          : default_dtype(std::get<Number>(Access::content(operand)));
}

Typed constant_of(Trace& trace, const Number& number, DType dtype) {
  const auto bits = static_cast<std::int64_t>(bits_of(number, dtype));
  return {dtype, {trace.code.integer(type_of(dtype), bits)}};
}

void check_takes(const Trace& trace, std::string_view subject, Takes takes, DType dtype) {
  const bool is_bool = dtype == DType::Bool;
  const auto [is_taken, wanted] = std::array<std::pair<bool, const char*>, 6>{
      {{true, ""},
       {!is_bool, "a number"},
       {is_float(dtype), "a float"},
       {is_integer(dtype), "an integer"},
       {!is_float(dtype), "an integer or a bool"},
       {is_bool, "a bool"}}}.at(static_cast<std::size_t>(takes));
  if (!is_taken) trace.refuse("{} needs {}, not {}", subject, wanted, to_string(dtype));
}

}  // namespace

bool has_own_type(const Operand& operand) {
  const Typed* typed = typed_or_null(operand);
  return typed != nullptr && !typed->literal_argument;
}

Typed resolve(const Operand& operand) { return resolve(operand, dtype_or_default(operand)); }

Typed resolve(const Operand& operand, DType dtype) {
  Trace& trace = Access::trace(operand);
  const Typed* typed = typed_or_null(operand);
  if (typed == nullptr) {
    const auto& number = std::get<Number>(Access::content(operand));
    if (!can_take(number, dtype)) {
      trace.refuse("{} is no {}: {}", to_text(number), to_string(dtype), why_not(number, dtype));
    }
    return constant_of(trace, number, dtype);
  }
  if (typed->literal_argument &&
      (is_float(dtype) || is_integer(dtype) == is_integer(typed->dtype)) && dtype != DType::Bool) {
    return trace.scalar(*typed->literal_argument, dtype);
  }
  if (typed->dtype != dtype && !(is_float(typed->dtype) && is_float(dtype))) {
    trace.refuse("{} does not become {} without a cast", to_string(typed->dtype), to_string(dtype));
  }
  Typed result{dtype};
  for (const Id id : typed->ids) result.ids.push_back(convert(trace.code, id, typed->dtype, dtype));
  return result;
}

std::vector<Typed> resolve(std::string_view operation, Takes takes,
                           std::span<const Operand> operands) {
  const Trace& trace = Access::trace(operands.front());
  const auto typed = std::ranges::find_if(operands, has_own_type);
  DType dtype = dtype_or_default(typed != operands.end() ? *typed : operands.front());
  if (typed == operands.end()) {
    const auto is_real = [](const Operand& operand) { return is_float(dtype_or_default(operand)); };
    if (takes == Takes::Floats || std::ranges::any_of(operands, is_real)) dtype = DType::F32;
  }
  std::vector<Typed> resolved;
  for (const Operand& operand : operands) {
    if (has_own_type(operand) && dtype_or_default(operand) != dtype) {
      trace.refuse("{} cannot combine {} and {}; cast one of them", operation, to_string(dtype),
                   to_string(dtype_or_default(operand)));
    }
    resolved.push_back(resolve(operand, dtype));
  }
  check_takes(trace, operation, takes, dtype);
  return resolved;
}

Id scalar_of(const Operand& operand, std::string_view role, Takes takes) {
  const Typed value = resolve(role, takes, {operand}).front();
  if (value.ids.size() != 1) Trace::current().refuse("{} cannot be a vector", role);
  return value[0];
}

Id index_of(const Operand& operand, std::string_view role) {
  const Id index = scalar_of(operand, role, Takes::Integers);
  return convert(Trace::current().code, index, dtype_or_default(operand), DType::I64);
}

std::size_t width_of(std::span<const Typed> operands) {
  std::size_t width = 1;
  for (const Typed& operand : operands) {
    const std::size_t own = operand.ids.size();
    if (own != 1 && width != 1 && own != width) {
      Trace::current().refuse("vectors of {} and {} elements do not combine", width, own);
    }
    width = std::max(width, own);
  }
  return width;
}

Number number_of(DType dtype, std::uint64_t bits) {
  return visit_dtype(dtype, [&]<class T>(T element) {
    std::memcpy(&element, &bits, sizeof element);
    return detail::to_number(element);
  });
}

Operand::Operand(const Value<>& value, Where where)
    : content_(Access::handle(value)), where_(where) {}

Operand::Operand(const Variable<>& variable, Where where) : where_(where) {
  Trace& trace = Trace::current(where);
  Typed held = static_cast<const Typed&>(trace.get<VariableData>(Access::handle(variable)));
  for (Id& id : held.ids) id = trace.code.read(id);
  content_ = trace.keep(std::move(held));
}

Value<>::Value(detail::Handle handle) : handle_(handle), block_(Trace::current().block()) {}

Value<>::Value(const Operand& operand, std::optional<DType> dtype)
    : Value(Access::trace(operand).keep(dtype ? resolve(operand, *dtype) : resolve(operand))) {}

Value<>::Value(const Value& other) : Value(other.handle_) {}

Value<>::Value(const Element& element) : Value(element.handle_) {}

Value<>& Value<>::operator=(const Value& other) {  // NOLINT(*-self-assignment): it is a handle
  if (const Trace& trace = Trace::current(); trace.block() != block_) {
    trace.refuse("a Value cannot change under a condition or in a loop; declare it as a Variable");
  }
  handle_ = other.handle_;
  return *this;
}

DType Value<>::dtype() const { return Trace::current().get<Typed>(handle_).dtype; }

std::size_t Value<>::width() const { return Trace::current().get<Typed>(handle_).ids.size(); }

Value<> Value<>::element(std::size_t index, Where where) const {
  const Trace& trace = Trace::current(where);
  if (index >= width()) trace.refuse("a vector of {} has no element {}", width(), index);
  return value_of(dtype(), trace.get<Typed>(handle_)[index]);
}

std::optional<Number> Value<>::constant() const {
  const Trace& trace = Trace::current();
  const Id id = trace.get<Typed>(handle_)[0];
  if (width() != 1) return std::nullopt;
  if (const auto whole = trace.code.known(id)) {
    return number_of(dtype(), static_cast<std::uint64_t>(*whole));
  }
  const ir::Instruction& made = trace.code.program.code[id];
  return made.op == Op::Constant ? std::optional{number_of(dtype(), made.bits)} : std::nullopt;
}

Variable<>::Variable(const Operand& initial, std::optional<DType> dtype) {
  Trace& trace = Access::trace(initial);
  const Typed value = dtype ? resolve(initial, *dtype) : resolve(initial);
  VariableData variable{{value.dtype}};
  for (const Id id : value.ids) {
    variable.ids.push_back(trace.code.add_variable(type_of(value.dtype)));
    trace.code.write(variable.ids.back(), id);
  }
  handle_ = trace.keep(std::move(variable));
}

void Variable<>::operator=(const Operand& value) {
  Trace& trace = Access::trace(value);
  const auto& variable = trace.get<VariableData>(handle_);
  const Typed given = resolve(value, variable.dtype);
  if (given.ids.size() != 1 && given.ids.size() != variable.ids.size()) {
    trace.refuse("a variable of width {} cannot hold a vector of {}", variable.ids.size(),
                 given.ids.size());
  }
  for (std::size_t i = 0; i < variable.ids.size(); ++i) trace.code.write(variable[i], given[i]);
}

Value<> cast(const Operand& x, DType dtype) {
  Trace& trace = Access::trace(x);
  const Typed* typed = typed_or_null(x);
  if (typed == nullptr) {
    return Access::value(constant_of(trace, std::get<Number>(Access::content(x)), dtype));
  }
  if (typed->literal_argument) {
    return Access::value(
        trace.scalar(*typed->literal_argument, dtype, ir::Source::Kind::Converted));
  }
  return for_each_element(dtype, {typed, 1}, [&](std::size_t i) {
    return convert(trace.code, (*typed)[i], typed->dtype, dtype);
  });
}

Value<> bit_cast(const Operand& x, DType dtype) {
  Trace& trace = Access::trace(x);
  const Typed value = resolve(x);
  if (size_of(value.dtype) != size_of(dtype)) {
    trace.refuse("bit_cast needs types of one size, not {} and {}", to_string(value.dtype),
                 to_string(dtype));
  }
  return for_each_element(dtype, {&value, 1}, [&](std::size_t i) {
    return from_bits(trace.code, to_bits(trace.code, value[i], value.dtype), dtype);
  });
}

Value<> vector(std::span<const Operand> elements) {
  if (elements.empty()) Trace::current().refuse("a vector needs an element");
  Typed joined;
  for (const Typed& part : resolve("vector", Takes::Anything, elements)) {
    joined.dtype = part.dtype;
    joined.ids.insert(joined.ids.end(), part.ids.begin(), part.ids.end());
  }
  if (joined.ids.size() > max_width) {
    Trace::current().refuse("a vector has up to {} elements, not {}", max_width, joined.ids.size());
  }
  return Access::value(joined);
}

}  // namespace cubedock::lang
