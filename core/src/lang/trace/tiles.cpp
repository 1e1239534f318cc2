// Tiles on the matrix units, or else spread over the local arrays of a plane's units.
#include "lang/trace/access.hpp"

#include <cubedock/lang/cube.hpp>
#include <cubedock/lang/tile.hpp>

namespace cubedock::lang {

using detail::Access;

namespace {

constexpr int tile_area = tile_size * tile_size;

Trace& trace_for_tiles(Where where) {
  Trace& trace = Trace::current(where);
  if (trace.code.program.cube_size % trace.target.plane_size != 0) {
    trace.refuse("tiles need whole planes of {} units, and the cube has {}",
                 trace.target.plane_size, trace.code.program.cube_size);
  }
  return trace;
}

/// Shares a tile's elements among a plane's units, in row-major order. `visit` gets the element's
/// position among the unit's own, and its row and column.
void for_own_elements(
    const std::function<void(const Value<>&, const Value<>&, const Value<>&)>& visit) {
  for_range(tile_area / plane_size(), [&](const Value<>& own) {
    const Index element = own * plane_size() + lane_pos();
    visit(own, element / tile_size, element % tile_size);
  });
}

/// The part of a tensor that a tile spans.
class Window {
 public:
  Window(const Tensor<>& tensor, std::vector<Operand> indices)
      : trace_(Trace::current()), tensor_(tensor), indices_(std::move(indices)) {
    if (tensor.rank() < 2) trace_.refuse("a tensor of rank {} holds no tile", tensor.rank());
    place_ = place_of(tensor, indices_);
  }

  [[nodiscard]] Element operator()(const Value<>& row, const Value<>& column) const {
    std::vector<Operand> moved = indices_;
    moved.end()[-2] = value_of(DType::I64, place_.indices.end()[-2]) + row;
    moved.back() = value_of(DType::I64, place_.indices.back()) + column;
    return tensor_.at(moved);
  }

  /// Whether the matrix units can reach it as it lies, with elements of this type.
  [[nodiscard]] Id suits(DType dtype) const {
    ir::Builder& code = trace_.code;
    if (place_.tensor.dtype != dtype) return code.truth(false);
    const std::size_t step = 16 / size_of(dtype);
    const int along = is_by_columns() ? -2 : -1;
    Place next = place_, far = place_;
    next.indices.end()[-3 - along] = code.with(Op::Add, next.indices.end()[-3 - along], 1);
    far.indices.end()[-2] = code.with(Op::Add, far.indices.end()[-2], tile_size - 1);
    Id all = code.with(Op::Less, stride(), INT32_MAX / tile_size);
    for (const Id condition :
         {is_aligned(trace_, place_, along, step), is_aligned(trace_, next, along, step),
          locate(trace_, place_).is_inside, locate(trace_, far, tile_size - 1).is_inside}) {
      all = code.apply(Op::And, all, condition);
    }
    return all;
  }

  void access(Op op, std::uint32_t tile) const {
    trace_.code.emit({op,
                      Type::Void,
                      {locate(trace_, place_).index, trace_.code.narrow(stride())},
                      tile,
                      static_cast<std::uint8_t>(is_by_columns() ? 1 : 0),
                      place_.tensor.memory});
  }

 private:
  [[nodiscard]] bool is_by_columns() const {
    return trace_.code.known(place_.tensor.strides.back()) != 1;
  }
  [[nodiscard]] Id stride() const { return place_.tensor.strides.end()[is_by_columns() ? -1 : -2]; }

  Trace& trace_;
  Tensor<> tensor_;
  std::vector<Operand> indices_;
  Place place_;
};

/// The plane's own tile of shared memory, for a window that does not suit the matrix units.
Window staging_for(Trace& trace, DType dtype) {
  ir::Builder& code = trace.code;
  const std::uint32_t rows = code.program.cube_size / trace.target.plane_size * tile_size;
  const auto element_size = static_cast<std::uint32_t>(size_of(dtype));
  const auto [entry, is_new] = trace.tile_staging.try_emplace(dtype);
  if (is_new) {
    entry->second = trace.add_memory(
        {ir::Space::Shared, element_size, std::uint64_t{rows} * tile_size * element_size});
  }
  const auto index = [&](std::int64_t value) { return code.integer(Type::I64, value); };
  return {Access::tensor({dtype,
                          entry->second,
                          {index(rows), index(tile_size)},
                          {index(tile_size), index(1)},
                          index(0)}),
          {plane_pos() * tile_size, 0}};
}

/// It seldom runs, so it is a loop that is not unrolled, and quick to compile.
void copy_window(const Window& to, const Window& from) {
  for_range(lane_pos(), tile_area, plane_size(), [&](const Value<>& element) {
    const Index row = element / tile_size, column = element % tile_size;
    to(row, column) = from(row, column);
  });
}

TileData declare_tile(Trace& trace, DType dtype) {
  if (dtype == DType::BF16 && trace.has_matrix_units && !trace.target.has(kernel_bf16_tiles)) {
    trace.lacks_tiles = true;
  }
  if (!trace.has_matrix_units)
    return {.dtype = dtype, .elements = local<float>({tile_area / plane_size()})};
  std::vector<ir::TileType>& tiles = trace.code.program.tiles;
  const auto first = static_cast<std::uint32_t>(tiles.size());
  if (dtype == DType::F32) {
    tiles.push_back({ir::TileRole::Sum, dtype});
    return {dtype, first, first};
  }
  // Which factor it is shows later, and the other is then removed.
  tiles.insert(tiles.end(), {{ir::TileRole::Left, dtype}, {ir::TileRole::Right, dtype}});
  return {dtype, first, first + 1};
}

const TileData& sum_of(const Trace& trace, detail::Handle handle) {
  const auto& tile = trace.get<TileData>(handle);
  if (tile.dtype != DType::F32)
    trace.refuse("a tile of {} is a factor, not a sum", to_string(tile.dtype));
  return tile;
}

void load_tile(Trace& trace, const TileData& tile, const Window& window) {
  if (tile.elements) {
    for_own_elements([&](const Value<>& own, const Value<>& row, const Value<>& column) {
      (*tile.elements)(own) = window(row, column);
    });
    return;
  }
  const auto load = [&](const Window& source) {
    source.access(Op::TileLoad, tile.as_left);
    if (tile.as_right != tile.as_left) source.access(Op::TileLoad, tile.as_right);
  };
  branch(
      window.suits(tile.dtype), [&] { load(window); },
      [&] {
        const Window staging = staging_for(trace, tile.dtype);
        plane_barrier();
        copy_window(staging, window);
        plane_barrier();
        load(staging);
      });
}

/// Element (row, column) of a tile in local arrays. `near` is the same for the whole plane, and is
/// an element that lies at the same position of some unit's array.
Value<> element_of(const Tensor<>& elements, const Value<>& near, const Value<>& row,
                   const Value<>& column) {
  return plane_shuffle(elements(near / plane_size()), (row * tile_size + column) % plane_size());
}

}  // namespace

Tile::Tile(const Operand& value) {
  const Value<float> filling =
      value_of(DType::F32, scalar_of(Value<float>{value}, "a tile's value", Takes::Floats));
  Trace& trace = trace_for_tiles(Where::current());
  const TileData tile = declare_tile(trace, DType::F32);
  if (tile.elements) {
    for_own_elements([&](const Value<>& own, const Value<>&, const Value<>&) {
      (*tile.elements)(own) = filling;
    });
  } else {
    trace.code.emit({Op::TileFill, Type::Void, {resolve(filling)[0]}, tile.as_left});
  }
  handle_ = trace.keep(tile);
}

Tile::Tile(const Tensor<>& tensor, const std::vector<Operand>& indices, Where where) {
  Trace& trace = trace_for_tiles(where);
  const DType dtype = tensor.dtype();
  if (dtype != DType::F16 && dtype != DType::BF16 && dtype != DType::F32) {
    trace.refuse("a tile holds f16, bf16 or f32, not {}", to_string(dtype));
  }
  const Window window{tensor, indices};
  const TileData tile = declare_tile(trace, dtype);
  handle_ = trace.keep(tile);
  load_tile(trace, tile, window);
}

void Tile::load(const Tensor<>& tensor, const std::vector<Operand>& indices, Where where) {
  Trace& trace = Trace::current(where);
  if (tensor.dtype() != DType::F32) {
    trace.refuse("a sum is loaded from f32, not from {}", to_string(tensor.dtype()));
  }
  const TileData sum = sum_of(trace, handle_);
  load_tile(trace, sum, {tensor, indices});
}

void Tile::add_product(const Tile& a, const Tile& b, Where where) {
  Trace& trace = Trace::current(where);
  const TileData& sum = sum_of(trace, handle_);
  const auto &left = trace.get<TileData>(a.handle_), &right = trace.get<TileData>(b.handle_);
  if (left.dtype != right.dtype || left.dtype == DType::F32) {
    trace.refuse("a product needs two tiles of f16 or two of bf16, not {} and {}",
                 to_string(left.dtype), to_string(right.dtype));
  }
  if (!sum.elements || !left.elements || !right.elements) {
    trace.code.emit({Op::TileMultiply,
                     Type::Void,
                     {},
                     sum.as_left,
                     0,
                     std::uint64_t{left.as_left} << 32 | right.as_right});
    return;
  }
  for_own_elements([&](const Value<>& own, const Value<>& row, const Value<>& column) {
    const Index first = own * plane_size();
    Variable<float> total = (*sum.elements)(own);
    for_range(tile_size, [&](const Value<>& k) {
      total += element_of(*left.elements, first / tile_size * tile_size + k, row, k) *
               element_of(*right.elements, k * tile_size + first % tile_size, k, column);
    });
    (*sum.elements)(own) = total;
  });
}

void Tile::store(const Tensor<>& tensor, const std::vector<Operand>& indices, Where where) const {
  Trace& trace = Trace::current(where);
  const TileData& sum = sum_of(trace, handle_);
  const Window window{tensor, indices};
  if (sum.elements) {
    for_own_elements([&](const Value<>& own, const Value<>& row, const Value<>& column) {
      window(row, column) = (*sum.elements)(own);
    });
    return;
  }
  branch(
      window.suits(DType::F32), [&] { window.access(Op::TileStore, sum.as_left); },
      [&] {
        const Window staging = staging_for(trace, DType::F32);
        plane_barrier();
        staging.access(Op::TileStore, sum.as_left);
        plane_barrier();
        copy_window(window, staging);
      });
}

}  // namespace cubedock::lang
