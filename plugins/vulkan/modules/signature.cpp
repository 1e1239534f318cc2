#include "modules/signature.hpp"

#include "commands/descriptors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace cubedock::vulkan {
namespace {

using spirv::Decoration;
using spirv::Id;
using spirv::Instruction;
using spirv::Op;
using spirv::StorageClass;
using spirv::word;

constexpr std::uint32_t shared_memory_constant = 3;

Instruction find_entry_point(const spirv::Binary& binary, const std::string& name) {
  std::vector<std::string> names;
  for (const Instruction& entry : binary.all(Op::OpEntryPoint)) {
    if (entry[0] != word(spv::ExecutionModel::GLCompute)) continue;
    if (names.emplace_back(entry.text_at(2)) == name) return entry;
  }
  if (names.empty()) reject("it holds no compute shader");
  reject(fmt::format("it has no entry point '{}', only '{}'", name, fmt::join(names, "', '")));
}

/// From version 1.4 on, an entry point lists the variables that it uses.
bool belongs_to(const spirv::Binary& binary, const Instruction& entry, Id variable) {
  if (binary.minor_version() < 4 || binary.all(Op::OpEntryPoint).size() == 1) return true;
  const std::size_t first = std::min(3 + entry.text_at(2).size() / 4, entry.operands.size());
  return std::ranges::count(entry.operands.subspan(first), variable) != 0;
}

Instruction defined(const spirv::Binary& binary, Id id) {
  const auto definition = binary.definition(id);
  if (!definition) reject("the SPIR-V uses a type that a kernel cannot take, or is damaged");
  return *definition;
}

/// A buffer reference, a 64-bit integer or a `uvec2`.
bool can_hold_address(const spirv::Binary& binary, const Instruction& type, std::uint64_t size) {
  const Op element = type.op == Op::OpTypeVector ? defined(binary, type[1]).op : type.op;
  return size == 8 && (element == Op::OpTypePointer || element == Op::OpTypeInt);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void check_member(std::size_t index, const sdk::Argument& argument, const Member& member) {
  if (argument.is_buffer()) {
    if (member.can_hold_address) return;
    reject(
        fmt::format("argument {} is a buffer, but the shader has no bindings, and its push "
                    "constant {} is no 64-bit address",
                    index + 1, member.name));
  }
  // C++ pads a structure at its end.
  const std::uint64_t padded = member.is_structure ? round_up(member.size, 8) : member.size;
  if (argument.size == member.size || argument.size == padded) return;
  reject(fmt::format("argument {} has {} bytes, but the push constant {} has {}", index + 1,
                     argument.size, member.name, member.size));
}

}  // namespace

Signature::Signature(const Adapter& adapter, const spirv::Binary& binary,
                     const std::string& entry_point)
    : adapter_(adapter), binary_(binary) {
  const Instruction entry = find_entry_point(binary, entry_point);
  for (const Instruction& variable : binary.all(Op::OpVariable)) {
    if (!belongs_to(binary, entry, variable[1])) continue;
    const StorageClass storage{variable[2]};
    const Id type = defined(binary, variable[0])[2];
    if (storage == StorageClass::Workgroup) shared_types_.push_back(type);
    if (storage == StorageClass::PushConstant) read_members(type);
    if (binary.decoration(variable[1], Decoration::Binding))
      add_binding(variable[1], storage, type);
  }
  read_cube_size(entry[1]);
}

void Signature::add_binding(Id variable, StorageClass storage, Id type) {
  const std::uint32_t binding = *binary_.decoration(variable, Decoration::Binding);
  const std::uint32_t set = binary_.decoration(variable, Decoration::DescriptorSet).value_or(0);
  const bool is_storage =
      storage == StorageClass::StorageBuffer || binary_.decoration(type, Decoration::BufferBlock);
  if (set != 0 || !is_storage || defined(binary_, type).op != Op::OpTypeStruct) {
    reject(
        fmt::format("binding {} of set {} cannot be given: a kernel takes single storage "
                    "buffers in set 0, and its other values as push constants",
                    binding, set));
  }
  const std::uint32_t limit =
      std::min(adapter_.limits.maxPerStageDescriptorStorageBuffers, max_bindings);
  if (binding >= limit) {
    reject(fmt::format("it uses binding {}, past the limit of {} bindings", binding, limit));
  }
  binding_count_ = std::max(binding_count_, binding + 1);
  if (binary_.decoration(variable, Decoration::NonReadable) ||
      binary_.decoration(type, 0, Decoration::NonReadable)) {
    write_only_bindings_.push_back(binding);
  }
}

void Signature::read_members(Id block) {
  if (!members_.empty()) reject("it has several blocks of push constants");
  const spirv::Evaluation defaults{binary_, {}};
  if (defaults.size_of(block) > adapter_.limits.maxPushConstantsSize) {
    reject(fmt::format("its push constants take {} bytes, past the device's limit of {}",
                       defaults.size_of(block), adapter_.limits.maxPushConstantsSize));
  }
  push_constant_size_ = static_cast<std::uint32_t>(round_up(defaults.size_of(block), 4));
  const Instruction structure = defined(binary_, block);
  if (structure.op != Op::OpTypeStruct) reject("its push constants are not a block");
  for (std::uint32_t i = 0; i + 1 < structure.operands.size(); ++i) {
    const Instruction type = defined(binary_, structure[i + 1]);
    const std::uint64_t size = defaults.size_of(structure[i + 1]);
    members_.push_back({fmt::format("number {}", i + 1),
                        binary_.decoration(block, i, Decoration::Offset).value_or(0), size,
                        type.op == Op::OpTypeStruct, can_hold_address(binary_, type, size)});
  }
  for (const Instruction& name : binary_.all(Op::OpMemberName)) {
    if (name[0] != block || name[1] >= members_.size()) continue;
    members_[name[1]].name = fmt::format("'{}'", name.text_at(2));
  }
}

void Signature::read_cube_size(Id function) {
  for (const Instruction& it : binary_.declarations()) {
    if (it.op == Op::OpExecutionMode && it[0] == function &&
        it[1] == word(spv::ExecutionMode::LocalSize)) {
      fixed_cube_size_ = {it[2], it[3], it[4]};
    }
    const bool is_mode = it.op == Op::OpExecutionModeId && it[0] == function &&
                         it[1] == word(spv::ExecutionMode::LocalSizeId);
    // It comes after the modes, and overrides them.
    const bool is_built_in =
        (it.op == Op::OpSpecConstantComposite || it.op == Op::OpConstantComposite) &&
        binary_.decoration(it[1], Decoration::BuiltIn) == word(spv::BuiltIn::WorkgroupSize);
    if (is_mode || is_built_in) cube_size_ids_ = {it[2], it[3], it[4]};
  }
}

void Signature::check_arguments(const sdk::Launch& launch) const {
  std::size_t buffers = 0;
  for (std::size_t i = 0; i < launch.argument_count(); ++i) {
    if (launch.argument(i).is_buffer()) ++buffers;
  }
  const std::size_t scalars = launch.argument_count() - buffers;
  if (binding_count_ == 0 ? buffers + scalars != members_.size()
                          : buffers != binding_count_ || scalars != members_.size()) {
    reject(fmt::format("the shader has {} and {}, but its arguments are {} and {}",
                       counted(binding_count_, "binding"),
                       counted(members_.size(), "push constant"), counted(buffers, "buffer"),
                       counted(scalars, "scalar")));
  }
  std::uint32_t binding = 0;
  for (std::size_t i = 0; i < launch.argument_count(); ++i) {
    const sdk::Argument argument = launch.argument(i);
    if (argument.is_buffer() && binding_count_ != 0) {
      check_binding(i, argument, binding++);
    } else {
      check_member(i, argument, members_[i - binding]);
    }
  }
}

void Signature::check_binding(std::size_t index, const sdk::Argument& buffer,
                              std::uint32_t binding) const {
  constexpr const char* advice = "a shader that takes buffers by address has no such limit";
  const std::uint64_t alignment = adapter_.limits.minStorageBufferOffsetAlignment;
  if (buffer.address.memory != nullptr && buffer.address.offset % alignment != 0) {
    reject(
        fmt::format("argument {} starts {} bytes past a multiple of {}, the device's alignment "
                    "for a binding; {}",
                    index + 1, buffer.address.offset % alignment, alignment, advice));
  }
  if (buffer.size > adapter_.limits.maxStorageBufferRange) {
    reject(fmt::format("argument {} has {} bytes, past the device's limit of {} for a binding; {}",
                       index + 1, buffer.size, adapter_.limits.maxStorageBufferRange, advice));
  }
  if (!buffer.writes && std::ranges::count(write_only_bindings_, binding) != 0) {
    reject(fmt::format("argument {} is marked as read, but binding {} is writeonly", index + 1,
                       binding));
  }
}

spirv::Specialization Signature::specialize(const sdk::Launch& launch) const {
  spirv::Specialization values;
  if (launch.shared_memory_size != 0) {
    values[shared_memory_constant] = static_cast<std::uint32_t>(launch.shared_memory_size);
  }
  const std::array wanted{launch.cube_size.x, launch.cube_size.y, launch.cube_size.z};
  for (std::size_t axis = 0; cube_size_ids_ && axis < 3; ++axis) {
    const auto id = binary_.decoration((*cube_size_ids_)[axis], Decoration::SpecId);
    if (id) values[*id] = wanted[axis];
  }

  const spirv::Evaluation evaluation{binary_, values};
  std::array size = fixed_cube_size_;
  for (std::size_t axis = 0; cube_size_ids_ && axis < 3; ++axis) {
    size[axis] = evaluation.value_of((*cube_size_ids_)[axis]).value_or(0);
  }
  if (size != wanted) {
    reject(
        fmt::format("the launch's cube size is {}, but the shader's local size is {}; with "
                    "local_size_x_id = 0 and so on, it would take the launch's",
                    fmt::join(wanted, " x "), fmt::join(size, " x ")));
  }
  if (evaluation.has_empty_array()) {
    reject(
        fmt::format("with {} bytes of shared memory and cubes of {}, an array of the shader "
                    "has no elements",
                    launch.shared_memory_size, fmt::join(wanted, " x ")));
  }
  std::uint64_t shared_size = 0;
  for (const Id type : shared_types_) shared_size += evaluation.size_of(type);
  if (shared_size > adapter_.info.max_shared_memory_size) {
    reject(fmt::format("the shader takes {} bytes of shared memory, past the device's limit of {}",
                       shared_size, adapter_.info.max_shared_memory_size));
  }
  return values;
}

}  // namespace cubedock::vulkan
