#include "lang/trace/trace.hpp"

#include "lang/trace/operands.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <utility>

namespace cubedock::lang {
namespace {

constexpr std::uint64_t max_local_size = 16 * cubedock::detail::kib;

/// The language's functions take no context, so each thread has one.
thread_local Trace* running = nullptr;

std::string identifier_for(std::string_view name) {
  std::string identifier = "lang_";
  for (const unsigned char letter : name.substr(0, 64)) {
    identifier += letter < 0x80 && std::isalnum(letter) != 0 ? static_cast<char>(letter) : '_';
  }
  return identifier;
}

std::uint32_t next_serial() {
  static std::atomic<std::uint32_t> count = 0;
  return ++count;
}

}  // namespace

Trace::Trace(const Definition& given_definition, const Signature& given_signature,
             const DeviceInfo& given_device, const KernelTarget& given_target)
    : definition(given_definition),
      signature(given_signature),
      device(given_device),
      target(given_target),
      outer_(std::exchange(running, this)),
      serial_(next_serial()) {}

Trace::~Trace() { running = outer_; }

ir::Program Trace::run() {
  const auto [x, y, z] = signature.cube_size;
  code.program.name = identifier_for(definition.name);
  code.program.cube_size = x * y * z;
  set_line(definition.file, definition.line, false);
  dismiss_idle_cubes(*this);
  std::vector<Parameter> arguments;
  arguments.reserve(signature.arguments.size());
  for (std::uint32_t index = 0; index < signature.arguments.size(); ++index) {
    arguments.push_back(argument(index));
  }
  definition.function(arguments);
  return code.finish();
}

Trace& Trace::current(Where where) {
  if (running == nullptr) {
    cubedock::detail::reject("the language's values and functions work only inside a kernel");
  }
  const std::string_view file = where.file_name();
  const auto is_in = [&](std::string_view folder) { return file.find(folder) != file.npos; };
  if (!running->is_pinned_ && !is_in("core/src/lang/") && !is_in("cubedock/lang/") &&
      !is_in("/include/c++/")) {
    running->set_line(file, where.line(), false);
  }
  return *running;
}

void Trace::set_line(std::string_view file, std::uint32_t line, bool pins) {
  is_pinned_ = pins;
  std::vector<ir::Line>& lines = code.program.lines;
  const auto [found, is_new] = lines_.try_emplace({std::string{file}, line}, lines.size());
  if (is_new) lines.push_back({std::string{file}, line});
  code.line = found->second;
}

detail::Handle Trace::keep(Entry entry) {
  entries_.emplace_back(std::move(entry), block());
  return {serial_, static_cast<std::uint32_t>(entries_.size() - 1)};
}

const Entry& Trace::entry(detail::Handle handle) const {
  if (handle.trace != serial_) refuse("this was made while another kernel was traced");
  const auto& [found, made_in] = entries_[handle.index];
  if (!is_open_[made_in]) {
    refuse(
        "this was made under a condition or in a loop that has ended; a variable that is "
        "declared before that can carry a value out");
  }
  return found;
}

void Trace::nest(const ir::Instruction& start, const Body& body) {
  code.emit(start);
  blocks_.push_back(static_cast<std::uint32_t>(is_open_.size()));
  is_open_.push_back(true);
  body();
  is_open_[block()] = false;
  blocks_.pop_back();
}

Id Trace::parameter(Type type, ir::Source source) {
  std::vector<ir::Parameter>& parameters = code.program.parameters;
  const auto index =
      std::ranges::find(parameters, source, &ir::Parameter::source) - parameters.begin();
  if (std::cmp_equal(index, parameters.size())) parameters.push_back({type, source});
  return code.emit({Op::Parameter, type, {}, static_cast<std::uint32_t>(index)});
}

Id Trace::size(ir::Source source, std::int64_t most) {
  if (!signature.is_wide) most = std::min(most, narrow_limit - 1);
  const Id given = parameter(most <= INT32_MAX ? Type::I32 : Type::I64, source);
  return code.convert(Op::Convert, Type::I64, code.refine(given, {0, most}));
}

Typed Trace::scalar(std::uint32_t index, DType dtype, ir::Source::Kind kind) {
  const ir::Source source{kind, index, 0, dtype};
  if (dtype == DType::Bool) {
    return {dtype, {code.invert(code.with(Op::Equal, parameter(Type::I32, source), 0))}};
  }
  if (dtype == DType::I64 && signature.arguments[index].dtype == dtype && !signature.is_wide) {
    const Id half = code.refine(parameter(Type::I32, source), {1 - narrow_limit, narrow_limit - 1});
    return {dtype, {code.convert(Op::Convert, Type::I64, half)}};
  }
  return {dtype, {parameter(type_of(dtype), source)}};
}

std::uint32_t Trace::add_memory(const ir::Memory& memory) {
  std::vector<ir::Memory>& memories = code.program.memories;
  memories.push_back(memory);
  std::uint64_t total = 0;
  for (const ir::Memory& other : memories) {
    if (other.space == memory.space) total += cubedock::detail::align_up(other.size, 16);
  }
  const std::uint64_t limit = device.max_shared_memory_size;
  if (memory.space == ir::Space::Shared && limit != 0 && total > limit) {
    refuse("this brings the cube's shared memory to {} bytes, and the device has {}", total, limit);
  }
  if (memory.space == ir::Space::Local && total > max_local_size) {
    refuse("this brings a unit's local arrays to {} bytes, and the limit is {}", total,
           max_local_size);
  }
  return static_cast<std::uint32_t>(memories.size() - 1);
}

Parameter Trace::argument(std::uint32_t index) {
  using Kind = ir::Source::Kind;
  const ArgumentType& type = signature.arguments[index];
  if (type.kind == ParameterType::Kind::Constant) return number_of(type.dtype, type.bits);
  if (type.kind == ParameterType::Kind::Value) {
    Typed value = scalar(index, type.dtype);
    if (type.is_literal) value.literal_argument = index;
    return detail::Access::value(value);
  }

  const auto element_size = static_cast<std::uint32_t>(size_of(type.dtype));

  TensorData tensor{.dtype = type.dtype,
                    .memory = add_memory({.element_size = element_size,
                                          .is_alone = type.is_alone,
                                          .source = {Kind::Tensor, index}}),
                    .offset = code.integer(Type::I64, 0),
                    .argument = index};
  if (const std::uint64_t step = device.argument_alignment; step > element_size) {
    tensor.offset = size({Kind::Offset, index, 0, type.dtype}, static_cast<std::int64_t>(step));
  }
  for (std::uint8_t axis = 0; axis < type.rank; ++axis) {
    tensor.shape.push_back(size({Kind::Extent, index, axis}));
    tensor.strides.push_back(axis == type.unit_axis ? code.integer(Type::I64, 1)
                                                    : size({Kind::Stride, index, axis}));
  }
  return detail::Access::tensor(tensor);
}

void detail::set_line(std::string_view file, std::uint32_t line) {
  Trace::current().set_line(file, line, true);
}

}  // namespace cubedock::lang
