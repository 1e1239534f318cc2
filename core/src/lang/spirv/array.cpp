// Shared and local memory. An array is made of cells, and a cell is a vector of one to four pieces.
// A piece is as narrow as the narrowest store, so that no store touches its neighbours, and a cell
// is as wide as the widest access, so that this is one instruction.
#include "lang/spirv/memory.hpp"
#include "support/arithmetic.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::lang::spirv {

using ir::Op;
using ir::Type;

namespace {

struct CellLayout {
  CellLayout(Writer& out, std::uint32_t memory) {
    const ir::Program& program = out.program;
    piece_size = std::max(program.memories[memory].element_size, 4U);
    Word widest = 1, narrowest_store = piece_size;
    bool has_floats = false, has_integers = false;
    for (const ir::Instruction& access : program.code) {
      if (access.op >= Op::TileFill || memory_of(access) != memory) continue;
      const bool stores = access.op == Op::Store;
      const Type type = stores ? program.type_of(access.operands[2]) : access.type;
      (is_float(type) ? has_floats : has_integers) = true;
      widest = std::max<Word>(widest, access.size);
      if (stores) narrowest_store = std::min<Word>(narrowest_store, access.size);
    }
    if (narrowest_store < 4 && out.has(narrowest_store == 1 ? sdk::spirv_int8 : sdk::spirv_int16)) {
      piece_size = narrowest_store;
      out.need(piece_size == 1 ? Capability::Int8 : Capability::Int16);
    }
    piece_type = has_floats && !has_integers ? out.type_of(piece_size == 8 ? Type::F64 : Type::F32)
                 : piece_size == 8           ? out.type_of(Type::I64)
                                             : out.integer_type(piece_size);
    pieces = std::clamp(widest / piece_size, 1U, 4U);
    size = pieces * piece_size;
    type = out.vector_type(piece_type, pieces);
  }

  Word piece_size = 0, piece_type = 0, pieces = 0;
  Word size = 0, type = 0;
};

class CellArray final : public Storage {
 public:
  CellArray(Writer& out, const Ordering& ordering, std::uint32_t memory)
      : out_(out),
        element_size_(out.program.memories[memory].element_size),
        storage_(out.program.memories[memory].space == ir::Space::Shared ? StorageClass::Workgroup
                                                                         : StorageClass::Function),
        cell_(out, memory),
        for_loads_(ordering.operands(memory, false)),
        for_stores_(ordering.operands(memory, true)) {
    const std::uint64_t size = cubedock::detail::align_up(out.program.memories[memory].size, 16);
    array_ = out.variable(
        storage_, out.type(Opcode::TypeArray, words_of(cell_.type, out.word(size / cell_.size))));
  }

  Results load(ir::Id index, Type type, Word size) override {
    Results pieces;
    for (Word done = 0; done < size; done += step_for(size)) {
      const bool is_whole = size >= cell_.size;
      const Result held = out_.emit(Opcode::Load, is_whole ? cell_.type : cell_.piece_type,
                                    pointer(index, done, is_whole), for_loads_);
      const Results more = out_.separate(held, cell_.piece_type, is_whole ? cell_.pieces : 1);
      pieces.insert(pieces.end(), more.begin(), more.end());
    }
    Results values = values_from(pieces, out_.type_of(type));
    if (size >= cell_.piece_size) return values;
    const Result low = out_.apply(Opcode::ShiftRightLogical, values[0], bit_position(index));
    return {out_.with(Opcode::BitwiseAnd, low, (1 << 8 * size) - 1)};
  }

  void store(ir::Id index, Type /*type*/, Word size, const Results& values) override {
    if (size < cell_.piece_size) return store_within_piece(index, size, values[0]);
    const bool is_whole = size >= cell_.size;
    for (Word done = 0; done < size; done += step_for(size)) {
      Results pieces;
      for (Word at = done; at < done + step_for(size); at += cell_.piece_size) {
        pieces.push_back(piece_of(values, at));
      }
      const Result held = out_.join(pieces);
      out_.act(Opcode::Store, pointer(index, done, is_whole), held, for_stores_);
    }
  }

  Result element(ir::Id index, Type /*type*/) override { return pointer(index, 0, false); }

  TilePlace tile(const ir::Instruction& access, Word /*element_type*/) override {
    return {pointer(access.operands[0], 0, true), in_units(out_[access.operands[1]], cell_.size),
            access.op == Op::TileStore ? for_stores_ : for_loads_};
  }

 private:
  [[nodiscard]] Word step_for(Word size) const {
    return size >= cell_.size ? cell_.size : cell_.piece_size;
  }

  /// A number of elements as one of larger units, rounded down.
  Result in_units(Result elements, Word unit) {
    const int shift = std::countr_zero(unit / element_size_);
    return shift == 0 ? elements : out_.with(Opcode::ShiftRightArithmetic, elements, shift);
  }

  /// To the cell, or else the piece, that holds the byte `offset` of an access.
  Result pointer(ir::Id index, Word offset, bool to_cell) {
    auto [rest, constant] = out_.terms_of(index);
    constant += offset / element_size_;
    const std::int64_t per_cell = cell_.size / element_size_, within = constant & (per_cell - 1);
    if (within != 0) rest = out_.with(Opcode::IAdd, rest, within);
    Results path{in_units(rest, cell_.size)};
    if (constant != within)
      path[0] = out_.with(Opcode::IAdd, path[0], (constant - within) / per_cell);
    if (!to_cell && cell_.pieces != 1) {
      path.push_back(
          out_.with(Opcode::BitwiseAnd, in_units(rest, cell_.piece_size), cell_.pieces - 1));
    }
    return out_.emit(Opcode::AccessChain,
                     out_.pointer_type(storage_, to_cell ? cell_.type : cell_.piece_type), array_,
                     path);
  }

  /// Of a narrow element in its piece.
  Result bit_position(ir::Id index) {
    return out_.with(Opcode::BitwiseAnd, out_.with(Opcode::IMul, out_[index], 8L * element_size_),
                     8L * cell_.piece_size - 1);
  }

  Results values_from(const Results& pieces, Word type) {
    Results values;
    for (Word i = 0; i < pieces.size(); ++i) {
      const Result piece =
          out_.convert(cell_.piece_size < 4 ? Opcode::UConvert : Opcode::Bitcast, type, pieces[i]);
      if (const Word shift = i * cell_.piece_size % 4 * 8; shift == 0) {
        values.push_back(piece);
      } else {
        values.back() = out_.apply(Opcode::BitwiseOr, values.back(),
                                   out_.with(Opcode::ShiftLeftLogical, piece, shift));
      }
    }
    return values;
  }

  Result piece_of(const Results& values, Word offset) {
    if (cell_.piece_size >= 4) {
      return out_.bitcast(cell_.piece_type, values[offset / cell_.piece_size]);
    }
    return out_.emit(Opcode::UConvert, cell_.piece_type,
                     out_.with(Opcode::ShiftRightLogical, values[offset / 4], offset % 4 * 8L));
  }

  /// For a device with no integers so narrow. Other units may be storing to the rest of the piece.
  void store_within_piece(ir::Id index, Word size, Result value) {
    const Result piece = pointer(index, 0, false), position = bit_position(index);
    const Result mask =
        out_.apply(Opcode::ShiftLeftLogical, out_.word((1 << 8 * size) - 1), position);
    const auto change = [&](Opcode code, Result bits) {
      out_.emit(code, bits.type, piece, out_.word(Scope::Workgroup), out_.word(no_bits), bits);
    };
    change(Opcode::AtomicAnd, out_.apply(Opcode::Not, mask));
    change(Opcode::AtomicOr,
           out_.apply(Opcode::BitwiseAnd, out_.apply(Opcode::ShiftLeftLogical, value, position),
                      mask));
  }

  Writer& out_;
  Word element_size_;
  StorageClass storage_;
  CellLayout cell_;
  Words for_loads_, for_stores_;
  Result array_;
};

}  // namespace

std::unique_ptr<Storage> declare_array(Writer& out, const Ordering& ordering,
                                       std::uint32_t memory) {
  return std::make_unique<CellArray>(out, ordering, memory);
}

}  // namespace cubedock::lang::spirv
