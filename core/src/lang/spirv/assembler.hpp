// The words of a SPIR-V module with one function. It knows nothing of the IR.
#pragma once

#include "lang/spirv/numbers.hpp"

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace cubedock::lang::spirv {

using Words = std::vector<Word>;

/// The ids of a value and of its type.
struct Result {
  Word id = 0;
  Word type = 0;
};
using Results = std::vector<Result>;

/// Takes words, enumerators, values, lists of words or values, and text.
template <class... Operands>
[[nodiscard]] Words words_of(const Operands&... operands) {
  Words words;
  [[maybe_unused]] const auto append = [&]<class T>(const T& operand) {
    if constexpr (std::is_same_v<T, Result>) {
      words.push_back(operand.id);
    } else if constexpr (std::is_same_v<T, Results>) {
      for (const Result& value : operand) words.push_back(value.id);
    } else if constexpr (std::is_same_v<T, Words>) {
      words.insert(words.end(), operand.begin(), operand.end());
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      const std::size_t first = words.size();
      words.resize(first + operand.size() / 4 + 1);
      operand.copy(reinterpret_cast<char*>(&words[first]), operand.size());
    } else {
      words.push_back(static_cast<Word>(operand));
    }
  };
  (append(operands), ...);
  return words;
}

/// In the order that a module has them.
enum class Section : std::uint8_t {
  Capabilities,
  Extensions,
  Imports,
  Entry,  ///< The memory model, and then the entry point
  Modes,
  Source,
  Decorations,
  Declarations,
  Locals,  ///< The start of the function, and its variables
  Body,
};

class Assembler {
 public:
  Assembler();

  [[nodiscard]] Word fresh() { return bound_++; }
  void put(Section section, Opcode code, const Words& operands);
  void need(Capability capability, std::string_view extension = {});
  void need(std::string_view extension);
  [[nodiscard]] bool needs(Capability capability) const;
  void add_mode(ExecutionMode mode, const Words& operands = {});
  void decorate(Word target, Decoration decoration, const Words& operands = {});
  void decorate_member(Word type, Word member, Decoration decoration, const Words& operands = {});

  /// These declare each type or constant once.
  Word type(Opcode code, const Words& operands = {});
  Result constant(Opcode code, Word type, const Words& operands = {});
  /// With a `count` of 1, it is `element` itself.
  Word vector_type(Word element, Word count);
  Word pointer_type(StorageClass storage, Word pointee);
  /// A type that differs from all others, and so can have its own decorations.
  Word new_type(Opcode code, const Words& operands);
  Result variable(StorageClass storage, Word type);

  /// An instruction of the function that has no value, and one that has.
  template <class... Operands>
  void act(Opcode code, const Operands&... operands) {
    put(Section::Body, code, words_of(operands...));
  }
  template <class... Operands>
  Result emit(Opcode code, Word type, const Operands&... operands) {
    return define(code, type, words_of(operands...));
  }
  /// These two give a value of the first operand's type.
  template <class... Rest>
  Result apply(Opcode code, Result first, const Rest&... rest) {
    return emit(code, first.type, first, rest...);
  }
  template <class... Rest>
  Result apply(Extended function, Result first, const Rest&... rest) {
    return emit(Opcode::ExtInst, first.type, extended_set_, function, first, rest...);
  }
  template <class... Operands>
  Result test(Opcode code, const Operands&... operands) {
    return emit(code, type(Opcode::TypeBool), operands...);
  }
  Result select(Result condition, Result a, Result b);
  /// Where the value has that type already, these two emit nothing.
  Result convert(Opcode code, Word type, Result value);
  Result bitcast(Word type, Result value) { return convert(Opcode::Bitcast, type, value); }
  /// Between scalars and a vector of them. One scalar stands for itself.
  Result join(const Results& elements);
  Results separate(Result vector, Word element, Word count);

  /// Structured control. A jump is the last thing in its branch or loop.
  void begin_if(Result condition);
  void begin_else();
  void end_if();
  void begin_loop(Word control = no_bits);
  void end_loop();
  void break_loop() { jump(loops_.back().after); }
  void continue_loop() { jump(loops_.back().next); }
  void leave();
  /// What `body` gives where the condition holds, and else zeros.
  Results guarded(Result condition, const std::function<Results()>& body);

  [[nodiscard]] std::string finish(std::string_view name, MemoryModel model);

 private:
  struct Branch {
    Word otherwise, after;  ///< The first is 0 once it has begun.
  };
  struct Loop {
    Word header, next, after;
  };

  Result define(Opcode code, Word type, const Words& operands);
  void jump(Word label);
  /// A block that is still open leads to the new one.
  void begin_block(Word label);

  Word bound_ = 1;
  Word function_ = fresh(), extended_set_ = fresh();
  Word block_ = fresh();  ///< 0 after a jump.
  std::array<Words, static_cast<std::size_t>(Section::Body) + 1> sections_;
  std::set<Capability> capabilities_;
  std::set<std::string_view> extensions_;
  std::map<Words, Word> declared_;
  Words interface_;
  std::vector<Branch> branches_;
  std::vector<Loop> loops_;
};

}  // namespace cubedock::lang::spirv
