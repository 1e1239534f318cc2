// The memories of a program. A buffer is reached by address, as any type. A shared or local array
// has one type, which must serve all its accesses.
#pragma once

#include "lang/spirv/ordering.hpp"

#include <memory>

namespace cubedock::lang::spirv {

/// An index is the IR's value, and a size is in bytes.
class Storage {
 public:
  /// Where a tile starts, and its stride in units of what that points to.
  struct TilePlace {
    Result pointer, stride;
    Words operands;
  };

  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// These two move values as `Op::Load` and `Op::Store` do.
  virtual Results load(ir::Id index, ir::Type type, Word size) = 0;
  virtual void store(ir::Id index, ir::Type type, Word size, const Results& values) = 0;
  /// For an atomic. It may point to an integer in place of a float.
  virtual Result element(ir::Id index, ir::Type type) = 0;
  virtual TilePlace tile(const ir::Instruction& access, Word element_type) = 0;
};

[[nodiscard]] std::unique_ptr<Storage> declare_buffer(Writer& out, const Ordering& ordering,
                                                      std::uint32_t memory);
[[nodiscard]] std::unique_ptr<Storage> declare_array(Writer& out, const Ordering& ordering,
                                                     std::uint32_t memory);

/// Of a Load, Store or Atomic.
void write_access(Writer& out, Storage& storage, ir::Id id);

class Tiles {
 public:
  explicit Tiles(Writer& out);
  /// Of a TileFill or TileMultiply, and of a TileLoad or TileStore.
  void compute(const ir::Instruction& instruction);
  void move(const ir::Instruction& access, Storage& storage);

 private:
  struct Held {
    Word element_type, type;
    Result variable;
  };

  Result read(std::uint64_t tile);

  Writer& out_;
  std::vector<Held> tiles_;
};

}  // namespace cubedock::lang::spirv
