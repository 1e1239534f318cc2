// A tile is four blocks of 8 x 8, in the order top left, bottom left, top right, bottom right. Lane
// l holds two neighbours of row l / 4 of each, from column 2 * (l % 4). A right factor is held
// transposed, and its blocks go down its columns. That is how `mma` takes them.
#include "lang/ptx/writer.hpp"

#include <fmt/ranges.h>

#include <span>

namespace cubedock::lang::ptx {

using ir::Op;
using ir::TileRole;
using ir::Type;

Tiles::Tiles(Writer& out) : out_(out) {
  for (const ir::TileType& tile : out.program.tiles) {
    const bool is_sum = tile.role == TileRole::Sum;
    for (std::string& name : registers_.emplace_back(is_sum ? 8 : 4)) {
      name = out.fresh(is_sum ? Type::F32 : Type::I32);
    }
  }
}

void Tiles::write(const ir::Instruction& instruction) {
  if (instruction.op == Op::TileMultiply) return multiply(instruction);
  if (out_.program.tiles[instruction.subject].role != TileRole::Sum)
    return load_factor(instruction);
  if (instruction.op != Op::TileFill) return move_sum(instruction);
  for (const std::string& name : registers_[instruction.subject]) {
    out_.put("mov.f32 {}, {}", name, out_[instruction.operands[0]]);
  }
}

std::string Tiles::lane_field(int position, int bits) {
  std::string field = out_.fresh(Type::I32);
  out_.put("mov.u32 {}, %tid.x", field);
  out_.put("bfe.u32 {0}, {0}, {1}, {2}", field, position, bits);
  return field;
}

/// Of element `along * step` of the row or column `line + more_lines` of memory.
std::string Tiles::address(const ir::Instruction& access, const std::string& line, int more_lines,
                           const std::string& along, int step) {
  const std::string offset = out_.fresh(Type::I32);
  out_.put("add.s32 {}, {}, {}", offset, line, more_lines);
  out_.put("mul.lo.s32 {0}, {0}, {1}", offset, out_[access.operands[1]]);
  out_.put("mad.lo.s32 {0}, {1}, {2}, {0}", offset, along, step);
  return out_.address(static_cast<std::uint32_t>(access.bits), access.operands[0], offset);
}

void Tiles::move_sum(const ir::Instruction& access) {
  const std::string_view space = out_.space(static_cast<std::uint32_t>(access.bits));
  const auto move = [&](const char* kind, const std::string& value, const std::string& at,
                        int along) {
    if (access.op == Op::TileLoad)
      return out_.put("ld.{}.{} {}, [{}+{}]", space, kind, value, at, 4 * along);
    out_.put("st.{}.{} [{}+{}], {}", space, kind, at, 4 * along, value);
  };
  const std::string row = lane_field(2, 3), pair = lane_field(0, 2), column = out_.fresh(Type::I32);
  out_.put("shl.b32 {}, {}, 1", column, pair);
  for (int block = 0; block < 4; ++block) {
    const std::string* values = &registers_[access.subject][2 * static_cast<std::size_t>(block)];
    const int top = block % 2 * 8, left = block / 2 * 8;
    if (access.size == 0) {
      move("v2.f32", fmt::format("{{{}, {}}}", values[0], values[1]),
           address(access, row, top, column, 1), left);
      continue;
    }
    for (const int i : {0, 1})
      move("f32", values[i], address(access, column, left + i, row, 1), top);
  }
}

void Tiles::load_factor(const ir::Instruction& load) {
  const std::vector<std::string>& blocks = registers_[load.subject];
  const bool by_columns = load.size == 1;
  const bool transposes = by_columns != (out_.program.tiles[load.subject].role == TileRole::Right);
  if (out_.space(static_cast<std::uint32_t>(load.bits)) == "shared") {
    // Each 8 lanes name the lines of one block.
    const std::string line = lane_field(0, 3);
    out_.put("mad.lo.s32 {0}, {1}, 8, {0}", line, lane_field(by_columns ? 4 : 3, 1));
    out_.put("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{{}}}, [{}]", transposes ? ".trans" : "",
             fmt::join(blocks, ", "), address(load, line, 0, lane_field(by_columns ? 3 : 4, 1), 8));
    return;
  }
  const std::string line = lane_field(2, 3), pair = lane_field(0, 2);
  for (int block = 0; block < 4; ++block) {
    const int top = block % 2 * 8, left = block / 2 * 8;
    out_.put("ld.global.b32 {}, [{}+{}]", blocks[block],
             address(load, line, by_columns ? left : top, pair, 2), 2 * (by_columns ? top : left));
  }
  for (const std::string& block : blocks) {
    if (transposes) out_.put("movmatrix.sync.aligned.m8n8.trans.b16 {0}, {0}", block);
  }
}

void Tiles::multiply(const ir::Instruction& product) {
  const std::span<const std::string> a = registers_[product.bits >> 32];
  const std::string_view type = to_string(out_.program.tiles[product.bits >> 32].dtype);
  // Before sm_80 an instruction is half as deep.
  const std::size_t depth = out_.level >= 80 ? 2 : 1;
  for (const std::size_t half : {0, 1}) {
    const auto sum = std::span{registers_[product.subject]}.subspan(4 * half, 4);
    const auto b = std::span{registers_[product.bits & UINT32_MAX]}.subspan(2 * half, 2);
    for (std::size_t k = 0; k < 2; k += depth) {
      out_.put(
          "mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {{{2}}}, {{{3}}}, {{{4}}}, {{{2}}}",
          8 * depth, type, fmt::join(sum, ", "), fmt::join(a.subspan(2 * k, 2 * depth), ", "),
          fmt::join(b.subspan(k, depth), ", "));
    }
  }
}

}  // namespace cubedock::lang::ptx
