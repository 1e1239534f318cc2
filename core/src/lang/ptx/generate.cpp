// PTX for arithmetic, control and planes.
#include "lang/ptx/writer.hpp"
#include "lang/reciprocal.hpp"

#include <fmt/ranges.h>

#include <utility>

namespace cubedock::lang::ptx {

using ir::Id;
using ir::Op;
using ir::Type;

namespace {

/// Of an operation that is one instruction, with the operands in the IR's order. A stated rounding
/// keeps the assembler from fusing.
std::string mnemonic_of(const ir::Instruction& instruction, Type from, std::uint32_t level) {
  const Type type = instruction.type;
  const std::string number = suffix(from), bits = suffix(from, As::Bits),
                    natural = suffix(from, As::Unsigned);
  const std::string rounded = is_float(from) ? "rn." + number : number;
  const std::string extreme = from == Type::F32 && level >= 80 ? "NaN.f32" : number;
  const auto conversion = [&](As as) {
    const bool rounds = is_float(type) && !(from == Type::F32 && type == Type::F64);
    const char* rounding = rounds ? "rn." : is_float(from) && is_integer(type) ? "rzi." : "";
    return fmt::format("cvt.{}{}.{}", rounding, suffix(type, as), suffix(from, as));
  };
  switch (instruction.op) {
    case Op::Add: return "add." + rounded;
    case Op::Subtract: return "sub." + rounded;
    case Op::Multiply: return is_float(from) ? "mul." + rounded : "mul.lo." + number;
    case Op::Divide: return "div." + rounded;
    case Op::Minimum: return "min." + extreme;
    case Op::Maximum: return "max." + extreme;
    case Op::MultiplyHigh: return "mul.hi.u32";
    case Op::DivideUnsigned: return "div." + natural;
    case Op::And: return "and." + bits;
    case Op::Or: return "or." + bits;
    case Op::Xor: return "xor." + bits;
    case Op::ShiftLeft: return "shl." + bits;
    case Op::ShiftRight: return "shr." + number;
    case Op::ShiftRightUnsigned: return "shr." + natural;
    case Op::CountOnes: return "popc.b32";
    case Op::LeadingZeros: return "clz.b32";
    case Op::PackedDot:
      return fmt::format("dp4a.{}32.{}32", (instruction.bits & 1) != 0 ? 's' : 'u',
                         (instruction.bits & 2) != 0 ? 's' : 'u');
    case Op::Negate: return "neg." + number;
    case Op::Absolute: return "abs." + number;
    case Op::MultiplyAdd: return "fma." + rounded;
    case Op::SquareRoot: return "sqrt." + rounded;
    case Op::Floor: return fmt::format("cvt.rmi.{0}.{0}", number);
    case Op::Ceiling: return fmt::format("cvt.rpi.{0}.{0}", number);
    case Op::Truncate: return fmt::format("cvt.rzi.{0}.{0}", number);
    case Op::Round: return fmt::format("cvt.rni.{0}.{0}", number);
    case Op::Exp2: return "ex2.approx.ftz.f32";
    case Op::Equal: return "setp.eq." + number;
    case Op::NotEqual: return "setp.neu." + number;
    case Op::Less: return "setp.lt." + number;
    case Op::LessEqual: return "setp.le." + number;
    case Op::LessUnsigned: return "setp.lo." + natural;
    case Op::Convert: return conversion(As::Signed);
    case Op::ConvertUnsigned: return conversion(As::Unsigned);
    default: return "mov." + bits;
  }
}

void write_select(Writer& out, Id id) {
  const auto& operands = out.program.code[id].operands;
  const std::string &condition = out[operands[0]], &a = out[operands[1]], &b = out[operands[2]];
  if (const Type type = out.program.type_of(id); type != Type::Bool) {
    return out.put("selp.{} {}, {}, {}, {}", suffix(type, As::Bits), out[id], a, b, condition);
  }
  out.put("mov.pred {}, {}", out[id], b);
  out.put("@{} mov.pred {}, {}", condition, out[id], a);
}

void write_plain(Writer& out, Id id) {
  const ir::Instruction& instruction = out.program.code[id];
  const Type from = out.program.type_of(instruction.operands[0]);
  const std::string mnemonic = mnemonic_of(instruction, from, out.level);
  std::vector<std::string> operands;
  for (const Id operand : instruction.operands) {
    operands.push_back(instruction.operands.size() == 2 ? out[operand] : out.in_register(operand));
  }
  out.put("{} {}, {}", mnemonic, out[id], fmt::join(operands, ", "));

  const bool is_extreme = instruction.op == Op::Minimum || instruction.op == Op::Maximum;
  if (is_extreme && is_float(from) && mnemonic.find("NaN") == std::string::npos) {
    const std::string is_nan = out.fresh(Type::Bool);
    out.put("setp.nan.{} {}, {}", suffix(from), is_nan, fmt::join(operands, ", "));
    out.put("@{} mov.{} {}, {}", is_nan, suffix(from), out[id],
            from == Type::F32 ? "0f7FC00000" : "0d7FF8000000000000");
  }
}

/// The assembler divides by a constant as by anything else. This multiplies by its reciprocal.
void write_division(Writer& out, Id id) {
  const auto& [op, type, operands, subject, size, bits, line] = out.program.code[id];
  const ir::Instruction& by = out.program.code[operands[1]];
  if (is_float(type) && bits == 1) {
    return out.put("rcp.approx.ftz.f32 {}, {}", out[id], out.in_register(operands[1]));
  }
  if (is_float(type) || by.op != Op::Constant || static_cast<std::int64_t>(by.bits) < 2)
    return write_plain(out, id);

  const auto [shift, factor] = Reciprocal{by.bits, 8 * size_of(type)};
  const std::string &result = out[id], given = out.in_register(operands[0]), high = out.fresh(type);
  const std::string natural = suffix(type, As::Unsigned);
  out.put("{}.{} {}, {}", op == Op::Divide ? "abs" : "mov", suffix(type), result, given);
  out.put("mul.hi.{} {}, {}, {:#x}", natural, high, result, factor);
  out.put("sub.{0} {1}, {1}, {2}", natural, result, high);
  out.put("shr.{0} {1}, {1}, 1", natural, result);
  out.put("add.{0} {1}, {1}, {2}", natural, result, high);
  out.put("shr.{0} {1}, {1}, {2}", natural, result, shift);
  if (op == Op::DivideUnsigned) return;
  const std::string is_negative = out.fresh(Type::Bool);
  out.put("setp.lt.{} {}, {}, 0", suffix(type), is_negative, given);
  out.put("@{0} neg.{1} {2}, {2}", is_negative, suffix(type), result);
}

/// The assembler loses the sign of a zero where it folds a negation into a choice of constants.
void write_negation(Writer& out, Id id) {
  const Id x = out.program.code[id].operands[0];
  const ir::Instruction& made = out.program.code[x];
  if (made.type == Type::F32 && made.op != Op::Select && made.op != Op::Convert)
    return write_plain(out, id);
  out.put("xor.{} {}, {}, {:#x}", suffix(made.type, As::Bits), out[id], out.in_register(x),
          std::uint64_t{1} << (8 * size_of(made.type) - 1));
}

void write_value(Writer& out, Id id) {
  const auto& [op, type, operands, subject, size, bits, line] = out.program.code[id];
  const std::string& result = out[id];
  switch (op) {
    case Op::Constant:
      if (type == Type::Bool) out.put("mov.pred {}, {}", result, bits != 0 ? -1 : 0);
      return;
    case Op::Parameter: return out.put("ld.param.{} {}, [scalar{}]", suffix(type), result, subject);
    case Op::UnitPos: return out.put("mov.u32 {}, %tid.x", result);
    case Op::CubePos: return out.put("mov.u32 {}, %ctaid.{}", result, "xyz"[subject]);
    case Op::Divide:
    case Op::DivideUnsigned: return write_division(out, id);
    case Op::Negate: return write_negation(out, id);
    case Op::Select: return write_select(out, id);
    case Op::FromHalf:
      return out.put("{{ .reg .b16 h; cvt.u16.u32 h, {}; cvt.f32.f16 {}, h; }}",
                     out.in_register(operands[0]), result);
    case Op::ToHalf:
      if (out.level >= 80) {
        const std::string low = out.in_register(operands[0]);
        return out.put("cvt.rn.{}f16x2.f32 {}, {}, {}", bits == 1 ? "b" : "", result,
                       operands.size() == 2 ? out.in_register(operands[1]) : "0f00000000", low);
      }
      return out.put("{{ .reg .b16 h; cvt.rn.f16.f32 h, {}; cvt.u32.u16 {}, h; }}",
                     out.in_register(operands[0]), result);
    case Op::Read:
      return out.put("mov.{} {}, {}", suffix(type, As::Bits), result, out.variable(subject));
    case Op::Write:
      return out.put("mov.{} {}, {}", suffix(out.program.variables[subject], As::Bits),
                     out.variable(subject), out[operands[0]]);
    case Op::Barrier: return out.put("bar.sync 0");
    case Op::PlaneBarrier: return out.put("bar.warp.sync -1");
    case Op::Shuffle:
      return out.put("shfl.sync.idx.b32 {}, {}, {}, 31, -1", result, out.in_register(operands[0]),
                     out[operands[1]]);
    case Op::Ballot:
      return out.put("{{ .reg .b32 b; vote.sync.ballot.b32 b, {}, -1; cvt.u64.u32 {}, b; }}",
                     out[operands[0]], result);
    case Op::Part: return;
    case Op::Load:
    case Op::Store:
    case Op::Atomic: return write_access(out, id);
    default: return write_plain(out, id);
  }
}

/// Whether it can be done while the kernel ahead still runs.
constexpr bool is_preparation(Op op) { return is_pure(op) || op == Op::Read || op == Op::Write; }

/// Waits for the kernel ahead, and only then lets the next one start, so at most two are under way.
/// A larger launch does that by ending: the next one's cubes would crowd where it has left room.
void write_wait(Writer& out) {
  constexpr int few_cubes = 128;
  const std::string is_small = out.fresh(Type::Bool), cubes = out.fresh(Type::I32);
  out.put("mov.u32 {}, 1", cubes);
  for (const char axis : {'x', 'y', 'z'}) {
    out.put("{{ .reg .b32 n; mov.u32 n, %nctaid.{1}; mul.lo.u32 {0}, {0}, n; }}", cubes, axis);
  }
  out.put("setp.le.u32 {}, {}, {}", is_small, cubes, few_cubes);
  out.put("griddepcontrol.wait");
  out.put("@{} griddepcontrol.launch_dependents", is_small);
}

/// Each block's labels are numbered by its first instruction.
class Control {
 public:
  void write(Writer& out, Id id) {
    const ir::Instruction& instruction = out.program.code[id];
    switch (instruction.op) {
      case Op::If:
        out.put("@!{} bra skip{}", out[instruction.operands[0]], id);
        return branches_.push_back(id);
      case Op::Else:
        out.put("bra skip{}", id);
        return out.label("skip", std::exchange(branches_.back(), id));
      case Op::EndIf: out.label("skip", branches_.back()); return branches_.pop_back();
      case Op::Loop: out.label("turn", id); return loops_.push_back(id);
      case Op::EndLoop:
        out.put("bra turn{}", loops_.back());
        out.label("done", loops_.back());
        return loops_.pop_back();
      case Op::Break: return out.put("bra done{}", loops_.back());
      case Op::Continue: return out.put("bra turn{}", loops_.back());
      default: return out.put("ret");
    }
  }

 private:
  std::vector<Id> branches_, loops_;
};

}  // namespace

}  // namespace cubedock::lang::ptx

namespace cubedock::lang {

Generated generate_ptx(const ir::Program& program, const KernelTarget& target) {
  ptx::Writer out{program, target};
  ptx::Control control;
  ptx::Tiles tiles{out};
  ir::Id id = 0;
  for (; id < program.code.size() && ptx::is_preparation(program.code[id].op); ++id) {
    ptx::write_value(out, id);
  }
  if (out.starts_early()) ptx::write_wait(out);
  for (; id < program.code.size(); ++id) {
    const ir::Op op = program.code[id].op;
    if (is_control(op)) {
      control.write(out, id);
    } else if (op >= ir::Op::TileFill) {
      tiles.write(program.code[id]);
    } else {
      ptx::write_value(out, id);
    }
  }
  return out.finish();
}

}  // namespace cubedock::lang
