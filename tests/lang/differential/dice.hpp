// Seeded choices, which are the same with every compiler and standard library.
#pragma once

#include "differential/program.hpp"

#include <initializer_list>
#include <random>

namespace cubedock::test::differential {

class Dice {
 public:
  Dice(std::uint64_t seed, const Traits& traits) : engine_(seed), traits_(traits) {}

  std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }
  Word between(Word low, Word high) { return low + static_cast<Word>(below(high - low + 1)); }
  bool percent(std::uint64_t chance) { return below(100) < chance; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

  DType any_type();
  DType number_type();
  DType integer_type();
  DType float_type();
  /// Of a vector.
  std::size_t width() { return one_of<std::size_t>({2, 2, 2, 3, 4, 4, 4, 4, 6, 8}); }
  /// Often one at which some operation changes its ways.
  Word word(DType dtype);

 private:
  Word any_word(DType dtype);

  std::mt19937_64 engine_;
  Traits traits_;
};

}  // namespace cubedock::test::differential
