// Machine code on virtual registers.
//
// A kernel is there twice. On the *full* path all of a plane's units are active, so there are no
// masks, and each condition is a branch. Where the units disagree, it jumps to the same point of
// the *masked* path, which jumps back once they are together again. The two paths are written as
// one list and share their registers, so a jump between them moves nothing.
#pragma once

#include "lang/x86/opcodes.hpp"

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace cubedock::lang::x86 {

/// 0 is none.
using Reg = std::uint32_t;
using Label = std::uint32_t;

/// These point to the thread's memory, and to the running plane's part of it.
inline constexpr Reg workspace_pointer = 1, frame_pointer = 2;
/// The workspace starts with room for taking vectors apart. On entry, that holds the function's two
/// arguments. A frame starts with where its plane resumes, the next frame, and its first unit.
inline constexpr std::int32_t scratch_size = 512, frame_header_size = 64, first_unit_offset = 16;
/// The loop over cubes has depth 1, and that over planes this.
inline constexpr std::uint32_t plane_depth = 2;

enum class Bank : std::uint8_t { General, Vector, Mask };

/// What is aside belongs to the full path, and is kept out of its way.
enum class Path : std::uint8_t { Both, Full, Masked, Aside };

struct Register {
  Bank bank = Bank::General;
  std::uint32_t depth = 0;  ///< Of the loops in which it changes.
  bool is_variable = false;
  bool is_transient = false;  ///< It need not outlast a Yield.
  /// A scalar's value, or the offset of a vector or mask in the pool.
  std::optional<std::uint64_t> constant{};
};

struct Address {
  Reg base = 0, index = 0;
  std::uint8_t scale = 1;
  std::int32_t offset = 0;

  [[nodiscard]] Address operator+(std::int64_t bytes) const {
    return {base, index, scale, static_cast<std::int32_t>(offset + bytes)};
  }
};

/// It reads all its inputs before it writes its result.
struct Step {
  Opcode op = Opcode::Copy;
  std::uint32_t size = 0;
  std::array<Reg, 4> inputs{};
  std::int64_t number = 0;
  Address address{};
  Reg result = 0;
  Label label = 0;       ///< Each path has its own of this number.
  Path to = Path::Both;  ///< Of a jump to the other path.
  Path path = Path::Both;
  bool is_pure = false;
};

/// It computes each pure value once, and outside the loops that do not change it.
class Code {
 public:
  using Body = std::function<void()>;

  Code();

  Reg pure(Bank bank, Step step);
  /// For a step that must stay where it is.
  Reg effect(Bank bank, Step step);
  void emit(Step step);

  Reg scalar_constant(std::uint64_t value);
  Reg pooled_constant(Bank bank, const std::string& bytes);
  /// Copies set it, on each path, before any step reads it.
  Reg fresh(Bank bank);
  /// Copies may change it at any time after this.
  Reg variable(Bank bank);
  void copy(Reg to, Reg from) { emit({.inputs = {from}, .result = to}); }

  Label new_label() { return label_count++; }
  void place(Label label) { emit({.op = Opcode::Label, .label = label}); }
  void jump(Label label, Path to = Path::Both) {
    emit({.op = Opcode::Jump, .label = label, .to = to});
  }

  /// What is computed in a scope is not used after it, so a scope may be jumped over.
  void open_scope() { scopes_.emplace_back(); }
  void close_scope();
  void scoped(const Body& body);
  /// In a scope of its own.
  void on(Path path, const Body& body);
  /// A scope that runs many times, on both paths.
  void open_loop();
  void close_loop();
  /// A loop on the current path, within one operation. The body gets the label of its end.
  void repeat(const std::function<void(Label)>& body);

  [[nodiscard]] std::vector<Step>& steps() { return levels_.front().steps; }

  std::vector<Register> registers;
  std::string pool;
  Label label_count = 0;

 private:
  using Key = std::tuple<Opcode, std::uint32_t, std::array<Reg, 4>, std::int64_t>;

  struct Level {
    std::vector<Step> steps{};
    std::size_t scope = 0;  ///< The one in which the next level's loop was opened.
  };

  Reg add(const Register& described);
  [[nodiscard]] std::uint32_t depth() const {
    return static_cast<std::uint32_t>(levels_.size() - 1);
  }

  std::vector<Level> levels_{1};
  std::vector<std::vector<Key>> scopes_{1};
  std::map<Key, Reg> values_;
  std::map<std::uint64_t, Reg> scalars_;
  std::map<std::pair<Bank, std::string>, Reg> pooled_;
  Path path_ = Path::Both;
};

}  // namespace cubedock::lang::x86
