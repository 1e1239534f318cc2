// The text of one PTX kernel, and the names of its registers.
#pragma once

#include "lang/targets.hpp"

#include <fmt/format.h>

#include <array>
#include <iterator>

namespace cubedock::lang::ptx {

/// How an instruction reads a type: as bits, or with or without a sign.
enum class As : std::uint8_t { Bits, Signed, Unsigned };

[[nodiscard]] std::string suffix(ir::Type type, As as = As::Signed);

class Writer {
 public:
  Writer(const ir::Program& source, const KernelTarget& target);

  template <class... Arguments>
  void put(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    body_ += "  " + fmt::format(format, std::forward<Arguments>(arguments)...);
    body_ += body_.ends_with("; }") ? "\n" : ";\n";
  }
  void label(std::string_view kind, ir::Id block) { body_ += fmt::format("{}{}:\n", kind, block); }

  [[nodiscard]] std::string fresh(ir::Type type);
  /// A register or a literal.
  [[nodiscard]] const std::string& operator[](ir::Id value) const { return names_[value]; }
  /// For an operand that cannot be a literal.
  [[nodiscard]] std::string in_register(ir::Id value);
  [[nodiscard]] std::string variable(std::uint32_t index) const { return variables_[index]; }

  /// Of an element, as "register+bytes". `more` is a 32-bit register to add to the index.
  [[nodiscard]] std::string address(std::uint32_t memory, ir::Id index,
                                    const std::string& more = {});
  [[nodiscard]] std::string_view space(std::uint32_t memory) const;

  /// Whether the kernel may be launched while the one ahead of it still runs.
  [[nodiscard]] bool starts_early() const { return level >= 90; }

  [[nodiscard]] Generated finish() const;

  const ir::Program& program;
  const std::uint32_t level;

 private:
  std::array<std::uint32_t, 6> counts_{};
  std::vector<std::string> names_, variables_, bases_;
  std::uint64_t shared_size_ = 0;
  std::string body_;
};

void write_access(Writer& out, ir::Id id);

class Tiles {
 public:
  explicit Tiles(Writer& out);
  void write(const ir::Instruction& instruction);

 private:
  void move_sum(const ir::Instruction& access);
  void load_factor(const ir::Instruction& load);
  void multiply(const ir::Instruction& product);
  [[nodiscard]] std::string lane_field(int position, int bits);
  [[nodiscard]] std::string address(const ir::Instruction& access, const std::string& line,
                                    int more_lines, const std::string& along, int step);

  Writer& out_;
  std::vector<std::vector<std::string>> registers_;
};

}  // namespace cubedock::lang::ptx
