// From the IR to steps, with a plane's units as the lanes of vectors. It knows no instruction set.
#pragma once

#include "lang/passes/uniformity.hpp"
#include "lang/x86/allocate.hpp"
#include "lang/x86/selector.hpp"

namespace cubedock::lang::x86 {

using ir::Id;

class Lowering {
 public:
  Lowering(const ir::Program& program, Code& code, Selector& selector);

  /// Gives the room that the code needs for arrays.
  Layout run();
  [[nodiscard]] std::uint32_t frames() const { return switches_planes_ ? planes_ : 1; }

 private:
  /// An If or a Loop. Its masks are clear on the full path, which does not keep them.
  struct Block {
    Op op = Op::If;
    Label other = 0;  ///< A loop's start, or the second branch.
    Label end = 0;
    Label drained = 0;  ///< Where the masked path goes on when no unit is active.
    /// The units that wait for the other branch or the end. An If has none where they agree.
    Value waiting{};
    Value continued{};  ///< Those that wait for the loop's next turn.
    bool has_else = false;
  };

  // lower_launch.cpp
  void load_arguments(const Value& cube);
  void lower_planes();
  void lower_plane();
  /// Those that the plane has.
  Value existing_units();

  // lower_values.cpp
  void lower(Id id);
  Value compute(Id id);
  Value value(Id id);
  void write(Id id);
  void declare(std::uint32_t variable);
  void access(Id id);
  void access_on_path(Id id, const Value& mask);
  Elements elements_of(const ir::Instruction& access);

  // lower_prefetches.cpp
  void find_advance(Id id);
  void prefetch(const ir::Instruction& access);

  // lower_conditions.cpp
  /// A deferred Bool is computed where it is used, and often tested without a mask.
  bool defer(Id id);
  /// Goes on only if all lanes have the wanted value. It may jump though they do, if they are not
  /// known to agree.
  void jump_unless_all(Id condition, bool wanted, Label label);
  void jump_unless_all_compare(const ir::Instruction& comparison, bool wanted, Label label);
  /// Jumps where scalars show that the condition may fail. Gives the rest of it, if there is any.
  Value guard(Id condition, Label label);

  // lower_control.cpp
  void lower_control(Id id);
  void open_branch(Id id);
  void switch_branch();
  void close_branch();
  void open_loop(Id id);
  void close_loop();
  void jump(Id id);
  void barrier();
  /// Gives a label by which the full path can join the masked one here.
  Label offer_entry();
  /// On the masked path, after units have joined: leaves it if none is active, or all are.
  void regroup(Label full);
  void clear_waiting();
  Value new_mask();
  Block& innermost_loop();
  [[nodiscard]] Label drained() const { return blocks_.empty() ? end_ : blocks_.back().drained; }
  [[nodiscard]] Label target_of(Op jump);

  const ir::Program& program_;
  Code& code_;
  Selector& select_;
  ir::Uniformity uniformity_;
  std::uint32_t planes_;
  bool switches_planes_;
  Layout layout_{scratch_size, frame_header_size};

  std::vector<Value> values_, variables_, parameters_;
  /// For a deferred Bool, its number of terms, and whether all of them are scalars.
  struct Deferred {
    std::uint32_t terms = 0;
    bool is_scalar = false;
  };
  std::vector<Deferred> deferred_;
  std::vector<bool> is_overwritten_;  ///< Of each Write: another follows before any use.
  /// A guess at how much an integer grows from one cube to the next, if it does.
  std::vector<Value> advances_;
  std::vector<Address> memories_;
  std::array<Value, 3> cube_pos_;
  Value unit_pos_;
  Value active_;  ///< On the masked path, where it is never empty.
  std::vector<Block> blocks_;
  Label end_ = 0;  ///< Of the plane's work.
};

}  // namespace cubedock::lang::x86
