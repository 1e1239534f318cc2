// The generator's state. Its parts make memories, expressions and statements.
//
// The order in which C++ evaluates arguments is open, so no call has two that throw the dice,
// unless they are within braces.
#pragma once

#include "differential/dice.hpp"

#include <optional>

namespace cubedock::test::differential {

[[nodiscard]] Expression literal(Word whole, DType dtype = DType::I64);
/// As wide as its widest operand.
[[nodiscard]] Expression node(Op op, DType dtype, std::vector<Expression> operands);
[[nodiscard]] inline Expression position(Op op, Word axis = 3) { return {op, DType::I64, 1, axis}; }
[[nodiscard]] Expression fixed(Expression expression);
/// Fixed in all its parts.
[[nodiscard]] Expression frozen(Expression expression);

class Generator {
 public:
  Generator(std::uint64_t seed, const Traits& traits) : dice_(seed, traits), traits_(traits) {}

  [[nodiscard]] Program run();

 private:
  /// How a memory is kept free of races.
  enum class Role : std::uint8_t {
    Input,        ///< It is only read.
    Private,      ///< Each unit keeps to its own row, or has its own array.
    Exchanged,    ///< The same between barriers. Elsewhere, units read each other's rows.
    Accumulated,  ///< By one kind of atomic; if shared, between barriers, and read elsewhere.
  };
  struct Use {
    Role role = Role::Input;
    Scope scope = Scope::Cube;  ///< Of its barriers.
    Word row_length = 1;        ///< Of a memory of rank 1.
    Op atomic = Op::AtomicAdd;
  };
  /// An expression that may stand anywhere in the rest of its block.
  struct Known {
    Expression expression;
    Scope scope = Scope::Unit;
    bool is_variable = false;
  };
  /// Where a statement stands.
  struct Context {
    Scope scope = Scope::Cube;
    int depth = 0;
    std::optional<Scope> loop{};  ///< Of the loop that it may jump in.
  };

  // memories.cpp
  void choose_launch();
  void add_memories();
  void add_memory(Space space, DType dtype, Shape shape, const Use& use);
  void add_rows(Space space, DType dtype, Use use);
  std::optional<std::size_t> find_memory(bool (Generator::*suits)(std::size_t) const,
                                         std::optional<DType> dtype = {});
  [[nodiscard]] bool is_input(std::size_t memory) const;
  [[nodiscard]] bool is_readable(std::size_t memory) const;
  [[nodiscard]] bool is_writable(std::size_t memory) const;
  [[nodiscard]] bool is_accumulating(std::size_t memory) const;
  [[nodiscard]] bool needs_barriers(std::size_t memory) const;
  /// Of a unit of this cube.
  [[nodiscard]] Expression row_of(std::size_t memory, const Expression& unit) const;
  /// One that this unit may access here. It may be narrower than `width`.
  Expression place(std::size_t memory, std::size_t width, int depth, Scope scope = Scope::Unit);
  Statement fill_shared(std::size_t memory);

  // expressions.cpp. Each is the same for all the units of `scope`.
  Expression value(DType dtype, std::size_t width, int depth, Scope scope = Scope::Unit);
  Expression leaf(DType dtype, std::size_t width, Scope scope);
  Expression load(DType dtype, std::size_t width, int depth, Scope scope);
  Expression conversion(DType dtype, std::size_t width, int depth, Scope scope);
  Expression binary(Op op, DType dtype, std::size_t width, int depth, Scope scope);
  Expression truth(std::size_t width, int depth, Scope scope);
  Expression whole(DType dtype, std::size_t width, int depth, Scope scope);
  Expression real(DType dtype, std::size_t width, int depth, Scope scope);
  /// Of a float type, a small whole number, so that sums and products are exact.
  Expression term(DType dtype, std::size_t width, int depth, Scope scope = Scope::Unit);
  /// Arithmetic on positions and sizes, as kernels have it.
  Expression index(int depth, Scope scope);
  Expression index_leaf(Scope scope);
  Expression condition(Scope scope);
  const Known* recall(DType dtype, std::size_t width, Scope scope);
  Expression remember(Expression expression, Scope scope);

  // statements.cpp
  Block block(const Context& context, Word length, bool may_jump = false);
  void add_statement(Block& block, const Context& context);
  void define(Block& block, Statement::Kind kind, Expression expression, Scope scope);
  void observe(Block& block, const Expression& name);
  void add_store(Block& block);
  void add_atomic(Block& block);
  void add_collective(Block& block, Scope scope);
  void add_jump(Block& block, const Context& context);
  /// Tests a comparison of the condition again, with a bound that is up to one off.
  void probe(Block& block, const Expression& condition);
  void add_branch(Block& block, const Context& context);
  Statement loop(const Context& context);
  std::vector<Expression> bounds(Scope scope, int depth);
  Scope scope_within(Scope outer);
  Statement store_digest();

  Dice dice_;
  Traits traits_;
  Program program_;
  std::vector<Use> uses_;  ///< By memory.
  std::vector<Known> known_;
  std::optional<std::size_t> fenced_;  ///< The memory that is being written between barriers.
  bool works_together_ = true;         ///< Once it is false, single units may leave.
  int statements_left_ = 0;
};

/// Values are mixed into name 0, which each unit stores in memory 0 as it ends.
inline const Expression digest{Op::Name, DType::I64, 1, 0};

}  // namespace cubedock::test::differential
