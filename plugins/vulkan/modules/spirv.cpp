#include "modules/spirv.hpp"

#include "driver/api.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <set>

namespace cubedock::vulkan::spirv {
namespace {

constexpr std::size_t header_length = 5;

void require_whole(bool is_whole) {
  if (!is_whole) reject("the SPIR-V is cut short or damaged");
}

/// A binary that ends between two functions lacks one that it names.
void check_functions(const std::vector<Instruction>& instructions) {
  std::set<Id> defined, named;
  for (const Instruction& instruction : instructions) {
    if (instruction.op == Op::OpFunction) defined.insert(instruction[1]);
    if (instruction.op == Op::OpEntryPoint) named.insert(instruction[1]);
    if (instruction.op == Op::OpFunctionCall) named.insert(instruction[2]);
  }
  require_whole(!defined.empty() && instructions.back().op == Op::OpFunctionEnd &&
                std::ranges::includes(defined, named));
}

}  // namespace

std::vector<std::uint32_t> with_modes(std::span<const std::uint32_t> words,
                                      std::span<const FloatMode> modes) {
  auto entry_point = words.begin() + header_length;
  while (Op{*entry_point & spv::OpCodeMask} != Op::OpEntryPoint)
    entry_point += *entry_point >> spv::WordCountShift;
  const auto rest = entry_point + (*entry_point >> spv::WordCountShift);

  std::vector result(words.begin(), words.begin() + header_length);
  const auto emit = [&](Op op, std::initializer_list<std::uint32_t> operands) {
    const auto length = static_cast<std::uint32_t>(operands.size() + 1);
    result.push_back(length << spv::WordCountShift | word(op));
    result.insert(result.end(), operands);
  };
  for (const auto& [control, width] : modes) emit(Op::OpCapability, {word(control.capability)});
  result.insert(result.end(), words.begin() + header_length, rest);
  for (const auto& [control, width] : modes) {
    emit(Op::OpExecutionMode, {entry_point[2], word(control.mode), width});
  }
  result.insert(result.end(), rest, words.end());
  return result;
}

std::uint32_t Instruction::operator[](std::size_t index) const {
  require_whole(index < operands.size());
  return operands[index];
}

std::string Instruction::text_at(std::size_t index) const {
  require_whole(index < operands.size());
  const char* text = reinterpret_cast<const char*>(&operands[index]);
  return {text, strnlen(text, operands.subspan(index).size_bytes())};
}

Binary::Binary(std::string_view bytes) : words_(bytes.size() / 4) {
  std::copy_n(bytes.data(), 4 * words_.size(), reinterpret_cast<char*>(words_.data()));
  if (words_.empty() || words_[0] != spv::MagicNumber) reject("it is not SPIR-V");
  require_whole(bytes.size() % 4 == 0 && words_.size() > header_length);

  for (auto rest = words().subspan(header_length); !rest.empty();) {
    const std::size_t length = rest[0] >> spv::WordCountShift;
    require_whole(length != 0 && length <= rest.size());
    declarations_.push_back({Op{rest[0] & spv::OpCodeMask}, rest.subspan(1, length - 1)});
    rest = rest.subspan(length);
  }
  check_functions(declarations_);
  declarations_.erase(std::ranges::find(declarations_, Op::OpFunction, &Instruction::op),
                      declarations_.end());
}

std::vector<Instruction> Binary::all(Op op) const {
  std::vector<Instruction> found;
  std::ranges::copy_if(declarations_, std::back_inserter(found),
                       [&](const Instruction& instruction) { return instruction.op == op; });
  return found;
}

std::optional<Instruction> Binary::definition(Id id) const {
  for (const Instruction& instruction : declarations_) {
    const bool is_type = instruction.op >= Op::OpTypeBool && instruction.op <= Op::OpTypePointer;
    const bool is_constant =
        instruction.op >= Op::OpConstant && instruction.op <= Op::OpSpecConstantOp;
    if ((is_type || is_constant) && instruction[is_type ? 0 : 1] == id) return instruction;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> Binary::decoration(Id target, Decoration kind) const {
  for (const Instruction& given : declarations_) {
    if (given.op != Op::OpDecorate || given[0] != target || Decoration{given[1]} != kind) continue;
    return given.operands.size() > 2 ? given[2] : 0;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> Binary::decoration(Id structure, std::uint32_t member,
                                                Decoration kind) const {
  for (const Instruction& given : declarations_) {
    if (given.op != Op::OpMemberDecorate || given[0] != structure || given[1] != member) continue;
    if (Decoration{given[2]} == kind) return given.operands.size() > 3 ? given[3] : 0;
  }
  return std::nullopt;
}

// Everything is declared before it is used, so one pass does.
Evaluation::Evaluation(const Binary& binary, const Specialization& specialization)
    : binary_(binary) {
  for (const Instruction& it : binary.declarations()) {
    switch (it.op) {
      case Op::OpConstant: values_[it[1]] = it[2]; break;
      case Op::OpSpecConstant: {
        const auto id = binary.decoration(it[1], Decoration::SpecId);
        values_[it[1]] = id && specialization.contains(*id) ? specialization.at(*id) : it[2];
        break;
      }
      case Op::OpSpecConstantOp: values_[it[1]] = compute(it); break;
      case Op::OpTypeBool: sizes_[it[0]] = 4; break;
      case Op::OpTypeInt:
      case Op::OpTypeFloat: sizes_[it[0]] = it[1] / 8; break;
      case Op::OpTypePointer:
      case Op::OpTypeForwardPointer: sizes_[it[0]] = 8; break;
      case Op::OpTypeVector: sizes_[it[0]] = size_of(it[1]) * it[2]; break;
      // A column of three takes the room of four.
      case Op::OpTypeMatrix: sizes_[it[0]] = std::bit_ceil(size_of(it[1])) * it[2]; break;
      case Op::OpTypeArray: {
        const auto stride = binary.decoration(it[0], Decoration::ArrayStride);
        const auto length = value_of(it[2]);
        sizes_[it[0]] = (stride ? *stride : size_of(it[1])) * length.value_or(0);
        has_empty_array_ |= length == 0U;
        break;
      }
      case Op::OpTypeStruct: sizes_[it[0]] = measure_structure(it); break;
      default: break;
    }
  }
}

std::optional<std::uint32_t> Evaluation::value_of(Id constant) const {
  const auto found = values_.find(constant);
  return found != values_.end() ? found->second : std::nullopt;
}

std::uint64_t Evaluation::size_of(Id type) const {
  const auto found = sizes_.find(type);
  return found != sizes_.end() ? found->second : 0;
}

std::optional<std::uint32_t> Evaluation::compute(const Instruction& operation) const {
  if (operation.operands.size() != 5) return std::nullopt;
  const Op op{operation[2]};
  if (op == Op::OpCompositeExtract) {
    const auto whole = binary_.definition(operation[3]);
    if (!whole || whole->op != Op::OpSpecConstantComposite) return std::nullopt;
    return value_of((*whole)[std::size_t{2} + operation[4]]);
  }
  const auto a = value_of(operation[3]), b = value_of(operation[4]);
  if (!a || !b) return std::nullopt;
  if (op == Op::OpIAdd) return *a + *b;
  if (op == Op::OpISub) return *a - *b;
  if (op == Op::OpIMul) return *a * *b;
  // Signed and unsigned operations agree on what is not negative.
  if ((*a | *b) > INT32_MAX) return std::nullopt;
  if ((op == Op::OpUDiv || op == Op::OpSDiv) && *b != 0) return *a / *b;
  if (op == Op::OpShiftLeftLogical && *b < 32) return *a << *b;
  if ((op == Op::OpShiftRightLogical || op == Op::OpShiftRightArithmetic) && *b < 32)
    return *a >> *b;
  return std::nullopt;
}

std::uint64_t Evaluation::measure_structure(const Instruction& structure) const {
  std::uint64_t end = 0;
  for (std::uint32_t member = 0; member + 1 < structure.operands.size(); ++member) {
    const auto offset = binary_.decoration(structure[0], member, Decoration::Offset);
    end = std::max(end, (offset ? *offset : end) + size_of(structure[member + 1]));
  }
  return end;
}

}  // namespace cubedock::vulkan::spirv
