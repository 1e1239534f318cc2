#include "lang/spirv/assembler.hpp"

#include <utility>

namespace cubedock::lang::spirv {

Assembler::Assembler() {
  need(Capability::Shader);
  put(Section::Imports, Opcode::ExtInstImport,
      words_of(extended_set_, std::string_view{"GLSL.std.450"}));
  const Word nothing = type(Opcode::TypeVoid);
  put(Section::Locals, Opcode::Function,
      {nothing, function_, no_bits, type(Opcode::TypeFunction, {nothing})});
  put(Section::Locals, Opcode::Label, {block_});
}

void Assembler::put(Section section, Opcode code, const Words& operands) {
  Words& words = sections_.at(static_cast<std::size_t>(section));
  words.push_back(static_cast<Word>(operands.size() + 1) << 16 | static_cast<Word>(code));
  words.insert(words.end(), operands.begin(), operands.end());
}

void Assembler::need(Capability capability, std::string_view extension) {
  if (capabilities_.insert(capability).second) {
    put(Section::Capabilities, Opcode::Capability, words_of(capability));
  }
  if (!extension.empty()) need(extension);
}

void Assembler::need(std::string_view extension) {
  if (extensions_.insert(extension).second) {
    put(Section::Extensions, Opcode::Extension, words_of(extension));
  }
}

bool Assembler::needs(Capability capability) const { return capabilities_.contains(capability); }

void Assembler::add_mode(ExecutionMode mode, const Words& operands) {
  put(Section::Modes, Opcode::ExecutionMode, words_of(function_, mode, operands));
}

void Assembler::decorate(Word target, Decoration decoration, const Words& operands) {
  put(Section::Decorations, Opcode::Decorate, words_of(target, decoration, operands));
}

void Assembler::decorate_member(Word type, Word member, Decoration decoration,
                                const Words& operands) {
  put(Section::Decorations, Opcode::MemberDecorate, words_of(type, member, decoration, operands));
}

Word Assembler::type(Opcode code, const Words& operands) {
  Word& id = declared_[words_of(code, operands)];
  if (id == 0) id = new_type(code, operands);
  return id;
}

Result Assembler::constant(Opcode code, Word type, const Words& operands) {
  Word& id = declared_[words_of(code, type, operands)];
  if (id == 0) {
    id = fresh();
    put(Section::Declarations, code, words_of(type, id, operands));
  }
  return {id, type};
}

Word Assembler::vector_type(Word element, Word count) {
  return count == 1 ? element : type(Opcode::TypeVector, {element, count});
}

Word Assembler::pointer_type(StorageClass storage, Word pointee) {
  return type(Opcode::TypePointer, words_of(storage, pointee));
}

Word Assembler::new_type(Opcode code, const Words& operands) {
  const Word id = fresh();
  put(Section::Declarations, code, words_of(id, operands));
  return id;
}

Result Assembler::variable(StorageClass storage, Word type) {
  const Result pointer{fresh(), pointer_type(storage, type)};
  const bool is_local = storage == StorageClass::Function;
  put(is_local ? Section::Locals : Section::Declarations, Opcode::Variable,
      words_of(pointer.type, pointer, storage));
  if (!is_local) interface_.push_back(pointer.id);
  return pointer;
}

Result Assembler::define(Opcode code, Word type, const Words& operands) {
  const Word id = fresh();
  act(code, type, id, operands);
  return {id, type};
}

Result Assembler::select(Result condition, Result a, Result b) {
  return emit(Opcode::Select, a.type, condition, a, b);
}

Result Assembler::convert(Opcode code, Word type, Result value) {
  return value.type == type ? value : emit(code, type, value);
}

Result Assembler::join(const Results& elements) {
  if (elements.size() == 1) return elements[0];
  return emit(Opcode::CompositeConstruct,
              vector_type(elements[0].type, static_cast<Word>(elements.size())), elements);
}

Results Assembler::separate(Result vector, Word element, Word count) {
  if (count == 1) return {vector};
  Results elements;
  for (Word i = 0; i < count; ++i) {
    elements.push_back(emit(Opcode::CompositeExtract, element, vector, i));
  }
  return elements;
}

void Assembler::jump(Word label) {
  if (std::exchange(block_, 0) != 0) act(Opcode::Branch, label);
}

void Assembler::begin_block(Word label) {
  jump(label);
  act(Opcode::Label, label);
  block_ = label;
}

void Assembler::begin_if(Result condition) {
  const Word then = fresh();
  const Branch& branch = branches_.emplace_back(Branch{fresh(), fresh()});
  act(Opcode::SelectionMerge, branch.after, no_bits);
  act(Opcode::BranchConditional, condition, then, branch.otherwise);
  block_ = 0;
  begin_block(then);
}

void Assembler::begin_else() {
  jump(branches_.back().after);
  begin_block(std::exchange(branches_.back().otherwise, 0));
}

void Assembler::end_if() {
  if (branches_.back().otherwise != 0) begin_else();
  begin_block(branches_.back().after);
  branches_.pop_back();
}

void Assembler::begin_loop(Word control) {
  const Loop& loop = loops_.emplace_back(Loop{fresh(), fresh(), fresh()});
  begin_block(loop.header);
  act(Opcode::LoopMerge, loop.after, loop.next, control);
  begin_block(fresh());
}

void Assembler::end_loop() {
  begin_block(loops_.back().next);
  jump(loops_.back().header);
  begin_block(loops_.back().after);
  loops_.pop_back();
}

void Assembler::leave() {
  if (std::exchange(block_, 0) != 0) act(Opcode::Return);
}

Results Assembler::guarded(Result condition, const std::function<Results()>& body) {
  begin_if(condition);
  Results values = body();
  const Word then = block_, otherwise = branches_.back().otherwise;
  end_if();
  for (Result& value : values) {
    value = apply(Opcode::Phi, value, then, constant(Opcode::ConstantNull, value.type), otherwise);
  }
  return values;
}

std::string Assembler::finish(std::string_view name, MemoryModel model) {
  leave();
  act(Opcode::FunctionEnd);
  need(Capability::PhysicalStorageBufferAddresses);
  if (model == MemoryModel::Vulkan) need(Capability::VulkanMemoryModel);
  put(Section::Entry, Opcode::MemoryModel,
      words_of(AddressingModel::PhysicalStorageBuffer64, model));
  put(Section::Entry, Opcode::EntryPoint,
      words_of(ExecutionModel::GlCompute, function_, name, interface_));

  constexpr Word magic = 0x07230203, version = 0x00010500;
  Words words{magic, version, 0, bound_, 0};
  for (const Words& section : sections_) words.insert(words.end(), section.begin(), section.end());
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(Word)};
}

}  // namespace cubedock::lang::spirv
