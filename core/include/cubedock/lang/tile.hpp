// Matrices of 16 x 16 that a plane holds together, for the device's matrix units if it has any.
//
// All the units of a plane must reach each call, with the same indices. The cube's size must be a
// multiple of the plane's.
#pragma once

#include <cubedock/lang/tensor.hpp>

#include <vector>

namespace cubedock::lang {

inline constexpr int tile_size = 16;

/// A tile of f16 or bf16 is a factor, and one of f32 a sum. Like a variable, a sum can change under
/// conditions and in loops.
class CUBEDOCK_API Tile {
 public:
  /// A sum with this value everywhere.
  explicit Tile(const Operand& value = 0);
  /// The indices are those of its first element. It spans the last two axes.
  Tile(const Tensor<>& tensor, const std::vector<Operand>& indices, Where where = Where::current());
  Tile(const Tile&) = delete;
  Tile(Tile&&) noexcept = default;
  Tile& operator=(const Tile&) = delete;
  ~Tile() = default;

  /// Gives this sum the elements of a tensor of f32, in place of its own.
  void load(const Tensor<>& tensor, const std::vector<Operand>& indices,
            Where where = Where::current());
  /// Adds the matrix product of two factors of one type to this sum.
  void add_product(const Tile& a, const Tile& b, Where where = Where::current());
  /// Stores this sum to a tensor of any float type.
  void store(const Tensor<>& tensor, const std::vector<Operand>& indices,
             Where where = Where::current()) const;

 private:
  detail::Handle handle_;
};

}  // namespace cubedock::lang
