// Global memory.
#include "lang/spirv/memory.hpp"

namespace cubedock::lang::spirv {

using ir::Type;

namespace {

class AddressedBuffer final : public Storage {
 public:
  AddressedBuffer(Writer& out, const Ordering& ordering, std::uint32_t memory)
      : out_(out),
        ordering_(ordering),
        index_(memory),
        memory_(out.program.memories[memory]),
        base_(out.address_of(memory)) {}

  Results load(ir::Id index, Type type, Word size) override {
    const Word moved = moved_type(type, size);
    const Result held = out_.emit(Opcode::Load, moved, pointer(index, moved, size),
                                  ordering_.operands(index_, false, size));
    if (size < 4) return {out_.emit(Opcode::UConvert, out_.type_of(type), held)};
    return out_.separate(held, out_.type_of(type), size / size_of(type));
  }

  void store(ir::Id index, Type type, Word size, const Results& values) override {
    const Word moved = moved_type(type, size);
    const Result held = out_.convert(Opcode::UConvert, moved, out_.join(values));
    out_.act(Opcode::Store, pointer(index, moved, size), held,
             ordering_.operands(index_, true, size));
  }

  Result element(ir::Id index, Type type) override {
    return pointer(index, out_.type_of(type), size_of(type));
  }

  TilePlace tile(const ir::Instruction& access, Word element_type) override {
    if (memory_.element_size == 2) out_.need(Capability::StorageBuffer16BitAccess);
    return {pointer(access.operands[0], element_type, memory_.element_size),
            out_[access.operands[1]],
            ordering_.operands(index_, access.op == ir::Op::TileStore, 16)};
  }

 private:
  Word moved_type(Type type, Word size) {
    if (size >= 4) return out_.vector_type(out_.type_of(type), size / size_of(type));
    out_.need(size == 1 ? Capability::StorageBuffer8BitAccess
                        : Capability::StorageBuffer16BitAccess);
    return out_.integer_type(size);
  }

  /// A driver may compute an array's offsets in 32 bits, so the whole index goes into the address.
  Result pointer(ir::Id index, Word type, Word size) {
    const auto bytes = [&](std::int64_t elements) {
      return out_.literal(Type::I64, static_cast<std::uint64_t>(elements * memory_.element_size));
    };
    const auto [rest, constant] = out_.terms_of(index);
    const Result offset =
        out_.apply(Opcode::IMul, out_.convert(Opcode::SConvert, base_.type, rest), bytes(1));
    Result address = out_.apply(Opcode::IAdd, base_, offset);
    if (constant != 0) address = out_.apply(Opcode::IAdd, address, bytes(constant));

    constexpr StorageClass storage = StorageClass::PhysicalStorageBuffer;
    const Result block =
        out_.emit(Opcode::ConvertUToPtr, out_.pointer_type(storage, view(type, size)), address);
    return out_.emit(Opcode::AccessChain, out_.pointer_type(storage, type), block, out_.word(0),
                     out_.word(0));
  }

  /// A block that holds an array of the type.
  Word view(Word type, Word size) {
    Word& block = views_[type];
    if (block != 0) return block;
    const Word array = out_.new_type(Opcode::TypeRuntimeArray, {type});
    out_.decorate(array, Decoration::ArrayStride, {size});
    block = out_.new_type(Opcode::TypeStruct, {array});
    out_.decorate(block, Decoration::Block);
    out_.decorate_member(block, 0, Decoration::Offset, {0});
    // Each access has a pointer of its own, so those to written memory do alias.
    if (memory_.is_alone && !memory_.is_written) {
      out_.decorate_member(block, 0, Decoration::NonWritable);
      out_.decorate_member(block, 0, Decoration::Restrict);
    }
    if (ordering_.is_ordered(index_) && !out_.has(sdk::spirv_memory_model)) {
      out_.decorate_member(block, 0, Decoration::Coherent);
    }
    return block;
  }

  Writer& out_;
  const Ordering& ordering_;
  std::uint32_t index_;
  const ir::Memory& memory_;
  Result base_;
  std::map<Word, Word> views_;
};

}  // namespace

std::unique_ptr<Storage> declare_buffer(Writer& out, const Ordering& ordering,
                                        std::uint32_t memory) {
  return std::make_unique<AddressedBuffer>(out, ordering, memory);
}

}  // namespace cubedock::lang::spirv
