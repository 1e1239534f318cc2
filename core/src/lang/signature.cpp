#include "lang/signature.hpp"

#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace cubedock::lang {

using cubedock::detail::reject;
using cubedock::detail::saturating_multiply;

namespace {

/// Gives the largest number that indexing it involves.
std::uint64_t describe_tensor(const Given& tensor, ArgumentType& type) {
  type.rank = static_cast<std::uint8_t>(tensor.shape.size());
  type.is_alone = tensor.is_alone;
  std::uint64_t span = 1, count = 1, largest = 0, steps = 0;
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    const std::uint64_t extent = tensor.shape[axis], stride = tensor.strides[axis];
    largest = std::max({largest, extent, stride});
    count = saturating_multiply(count, extent);
    if (extent != 0) span += (extent - 1) * stride;
    if (stride == 1 && type.unit_axis < 0) {
      type.unit_axis = static_cast<std::int8_t>(axis);
    } else {
      steps |= stride;
    }
  }
  type.is_aligned = (tensor.offset | steps * size_of(type.dtype)) % 16 == 0;
  type.ends_aligned = type.is_aligned && type.unit_axis >= 0 &&
                      tensor.shape[type.unit_axis] * size_of(type.dtype) % 16 == 0;
  return std::max({span, count, largest});
}

/// Whether rounding it to a float gives neither zero nor a value at the end of the range.
bool keeps_its_size(const Number& number, DType dtype) {
  const double size = std::abs(std::visit([](auto x) { return static_cast<double>(x); }, number));
  const double rounded =
      visit_dtype(dtype, [&]<class T>(T) { return static_cast<double>(element_cast<T>(size)); });
  const bool saturates = dtype == DType::E4M3 && size > 464;
  return size == 0 || !std::isfinite(size) ||
         (rounded != 0 && std::isfinite(rounded) && !saturates);
}

}  // namespace

DType default_dtype(const Number& number) {
  return std::array{DType::Bool, DType::I64, DType::F32}.at(number.index());
}

bool can_take(const Number& number, DType dtype) {
  if (std::holds_alternative<bool>(number)) return dtype == DType::Bool;
  const auto* whole = std::get_if<std::int64_t>(&number);
  if (is_float(dtype)) return dtype == DType::F64 || keeps_its_size(number, dtype);
  if (whole == nullptr || !is_integer(dtype)) return false;
  return static_cast<std::int64_t>(bits_of(number, dtype)) == *whole;
}

std::string_view why_not(const Number& number, DType dtype) {
  if (std::holds_alternative<bool>(number) || dtype == DType::Bool) {
    return "a bool and a number do not mix without a cast";
  }
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr || (is_float(dtype) && std::abs(*real) > 1)) return "it is out of range";
  return is_float(dtype) ? "it would underflow to 0, so compute in a wider type"
                         : "a float and an integer do not mix without a cast";
}

std::uint64_t bits_of(const Number& number, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) {
    const auto* real = std::get_if<double>(&number);
    const auto* truth = std::get_if<bool>(&number);
    const std::int64_t whole = real != nullptr    ? 0
                               : truth != nullptr ? *truth
                                                  : std::get<1>(number);
    if constexpr (std::is_integral_v<T>) {
      return static_cast<std::uint64_t>(real != nullptr ? element_cast<T>(*real)
                                                        : static_cast<T>(whole));
    } else {
      const T element = real != nullptr ? element_cast<T>(*real) : element_cast<T>(whole);
      std::uint64_t bits = 0;
      std::memcpy(&bits, &element, sizeof element);
      return bits;
    }
  });
}

std::string to_text(const Number& number) {
  const std::string text = std::visit([](auto value) { return fmt::to_string(value); }, number);
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return looks_whole && std::holds_alternative<double>(number) ? text + ".0" : text;
}

Signature Signature::without(unsigned hints) const {
  Signature plain = *this;
  if ((hints & hint_one_axis) != 0) plain.has_one_axis = false;
  for (ArgumentType& type : plain.arguments) {
    if ((hints & hint_alignment) != 0) type.is_aligned = type.ends_aligned = false;
  }
  return plain;
}

std::size_t Signature::hash() const {
  std::uint64_t sum = cube_size.x + (is_wide ? 1U << 16 : 0);
  for (const ArgumentType& type : arguments) {
    sum = sum * 0x9e3779b97f4a7c15 + (type.bits ^ type.bits >> 32) +
          (static_cast<std::uint64_t>(type.dtype) << 24) + (type.rank << 20);
  }
  return sum;
}

[[gnu::flatten]] Invocation::Invocation(const Definition& definition, const DeviceInfo& device,
                                        const std::array<std::uint64_t, 3>& cube_count,
                                        CubeSize cube_size, std::span<const Given> arguments)
    : definition_(definition), device_(device), cube_count_(cube_count), arguments_(arguments) {
  const std::string& name = definition.name;
  if (arguments.size() != definition.parameters.size()) {
    reject("cannot launch {}: it takes {} arguments, not {}", name, definition.parameters.size(),
           arguments.size());
  }
  for (const ParameterType& declared : definition.parameters) {
    add(declared, arguments[signature.arguments.size()]);
  }

  signature.cube_size = cube_size;
  const auto units = saturating_multiply(std::uint64_t{cube_size.x} * cube_size.y, cube_size.z);
  const std::uint64_t most = std::min<std::uint64_t>(
      device.max_cube_size.x, device.max_units_per_cube != 0 ? device.max_units_per_cube : 1024);
  if (units == 0 || units > most) {
    reject("cannot launch {}: a cube has {} units, and the device takes 1 to {}", name, units,
           most);
  }
  const auto [x, y, z] = cube_count;
  const std::uint64_t cubes = saturating_multiply(saturating_multiply(x, y), z);
  if (saturating_multiply(cubes, units) >= wide_limit || std::max({x, y, z}) >= wide_limit) {
    reject("cannot launch {} with {} x {} x {} cubes: that is negative, or over 2^60 units", name,
           static_cast<std::int64_t>(x), static_cast<std::int64_t>(y),
           static_cast<std::int64_t>(z));
  }
  signature.is_wide |= cubes * units >= narrow_limit;
  signature.has_one_axis = y == 1 && z == 1;
  const cubedock::CubeCount limits = device.max_cube_count;
  signature.is_spread = x > limits.x || y > limits.y || z > limits.z;
  launched = signature.is_spread
                 ? CubeCountSelection{cubes, limits}.cube_count()
                 : cubedock::CubeCount{static_cast<std::uint32_t>(x), static_cast<std::uint32_t>(y),
                                       static_cast<std::uint32_t>(z)};
}

void Invocation::add(const ParameterType& declared, const Given& given) {
  using enum ParameterType::Kind;
  const std::size_t index = signature.arguments.size();
  ArgumentType& type = signature.arguments.emplace_back();
  type.kind = declared.kind != Any ? declared.kind : given.is_tensor ? Tensor : Value;
  if (given.is_tensor != (type.kind == Tensor)) {
    refuse(index, given.is_tensor ? "is a tensor, and the kernel takes a number"
                                  : "is a number, and the kernel takes a tensor");
  }
  const std::optional<DType> dtype = declared.dtype ? declared.dtype : given.dtype;
  type.dtype = dtype.value_or(default_dtype(given.number));
  if (given.is_tensor) {
    if (given.dtype != type.dtype) {
      refuse(index,
             fmt::format("is a tensor of {}, and the kernel takes {}",
                         to_string(given.dtype.value_or(type.dtype)), to_string(type.dtype)));
    }
    signature.is_wide |= describe_tensor(given, type) >= narrow_limit;
  } else if (type.kind == Constant) {
    if (!dtype && type.dtype == DType::F32) type.dtype = DType::F64;
    type.bits = scalar_of(index, type.dtype);
  } else {
    type.is_literal = !dtype && type.dtype != DType::Bool;
    const auto* whole = std::get_if<std::int64_t>(&given.number);
    signature.is_wide |= whole != nullptr && type.dtype == DType::I64 &&
                         (*whole >= narrow_limit || *whole <= -narrow_limit);
  }
}

std::uint64_t Invocation::value_of(const ir::Parameter& parameter) const {
  using enum ir::Source::Kind;
  const auto [kind, index, axis, dtype] = parameter.source;
  switch (kind) {
    case Extent: return arguments_[index].shape[axis];
    case Stride: return arguments_[index].strides[axis];
    case Offset: return arguments_[index].offset % device_.argument_alignment / size_of(dtype);
    case CubeCount: return cube_count_.at(axis);
    case Spread: return axis == 0 ? launched.x : launched.y;
    case Converted: return bits_of(arguments_[index].number, dtype);
    default: return scalar_of(index, dtype);
  }
}

std::uint64_t Invocation::scalar_of(std::size_t index, DType dtype) const {
  const Number& number = arguments_[index].number;
  if (!can_take(number, dtype)) {
    refuse(index, fmt::format("is {}, which is no {}: {}", to_text(number), to_string(dtype),
                              why_not(number, dtype)));
  }
  return bits_of(number, dtype);
}

[[gnu::cold, gnu::noinline]] void Invocation::refuse(std::size_t index,
                                                     const std::string& reason) const {
  const std::string& name = definition_.parameters[index].name;
  reject("cannot launch {}: argument {}{} {}", definition_.name, index + 1,
         name.empty() ? "" : " (" + name + ")", reason);
}

}  // namespace cubedock::lang
