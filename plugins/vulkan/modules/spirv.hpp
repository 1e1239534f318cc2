// Just enough of SPIR-V to learn what a shader takes, and to set how it treats floats.
#pragma once

#include <spirv/unified1/spirv.hpp11>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::vulkan::spirv {

using spv::Capability, spv::Decoration, spv::Id, spv::Op, spv::StorageClass;

/// One of SPIR-V's enumerators, as a binary holds it.
template <class Enum>
constexpr std::uint32_t word(Enum value) {
  return static_cast<std::uint32_t>(value);
}

struct Instruction {
  Op op;
  std::span<const std::uint32_t> operands;

  /// Both refuse an instruction that is too short.
  [[nodiscard]] std::uint32_t operator[](std::size_t index) const;
  [[nodiscard]] std::string text_at(std::size_t index) const;
};

/// An execution mode, and the capability that it needs.
struct FloatControl {
  spv::ExecutionMode mode;
  Capability capability;
};
constexpr FloatControl keep_subnormals{spv::ExecutionMode::DenormPreserve,
                                       Capability::DenormPreserve};
/// And NaN, and the sign of zero.
constexpr FloatControl keep_infinities{spv::ExecutionMode::SignedZeroInfNanPreserve,
                                       Capability::SignedZeroInfNanPreserve};

struct FloatMode {
  FloatControl control;
  std::uint32_t width;  ///< Of the type, in bits.
};

/// `words` is valid SPIR-V 1.4 or later, with one entry point and none of these modes.
[[nodiscard]] std::vector<std::uint32_t> with_modes(std::span<const std::uint32_t> words,
                                                    std::span<const FloatMode> modes);

/// Values of specialization constants, by their ids.
using Specialization = std::map<std::uint32_t, std::uint32_t>;

class Binary {
 public:
  /// Refuses bytes that are not SPIR-V, or are cut short. It does not validate the code.
  explicit Binary(std::string_view bytes);
  Binary(const Binary&) = delete;
  Binary& operator=(const Binary&) = delete;

  [[nodiscard]] std::span<const std::uint32_t> words() const { return words_; }
  [[nodiscard]] std::uint32_t minor_version() const { return words_[1] >> 8 & 0xff; }

  /// The instructions that precede the functions.
  [[nodiscard]] const std::vector<Instruction>& declarations() const { return declarations_; }
  [[nodiscard]] std::vector<Instruction> all(Op op) const;
  /// Of a type or a constant.
  [[nodiscard]] std::optional<Instruction> definition(Id id) const;
  /// Its first literal, or zero where it has none.
  [[nodiscard]] std::optional<std::uint32_t> decoration(Id target, Decoration kind) const;
  [[nodiscard]] std::optional<std::uint32_t> decoration(Id structure, std::uint32_t member,
                                                        Decoration kind) const;

 private:
  std::vector<std::uint32_t> words_;
  std::vector<Instruction> declarations_;
};

/// What a binary's integer constants and types come to under a specialization.
class Evaluation {
 public:
  Evaluation(const Binary& binary, const Specialization& specialization);

  /// Nothing where it takes more than simple arithmetic.
  [[nodiscard]] std::optional<std::uint32_t> value_of(Id constant) const;
  /// In bytes. An array of unknown length counts as empty.
  [[nodiscard]] std::uint64_t size_of(Id type) const;
  [[nodiscard]] bool has_empty_array() const { return has_empty_array_; }

 private:
  [[nodiscard]] std::optional<std::uint32_t> compute(const Instruction& operation) const;
  [[nodiscard]] std::uint64_t measure_structure(const Instruction& structure) const;

  const Binary& binary_;
  std::map<Id, std::optional<std::uint32_t>> values_;
  std::map<Id, std::uint64_t> sizes_;
  bool has_empty_array_ = false;
};

}  // namespace cubedock::vulkan::spirv
