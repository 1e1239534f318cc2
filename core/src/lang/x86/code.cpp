#include "lang/x86/code.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::lang::x86 {

Code::Code() : registers(frame_pointer + 1) {}

Reg Code::add(const Register& described) {
  registers.push_back(described);
  return static_cast<Reg>(registers.size() - 1);
}

Reg Code::pure(Bank bank, Step step) {
  step.is_pure = true;
  std::uint32_t level = 0;
  for (const Reg input : step.inputs) {
    if (registers[input].is_variable) return effect(bank, step);
    level = std::max(level, registers[input].depth);
  }
  const Key key{step.op, step.size, step.inputs, step.number};
  if (const auto found = values_.find(key); found != values_.end()) return found->second;

  // The full path does not pay, for each cube or plane, for what only the others need.
  if (level != 0 && (path_ == Path::Masked || path_ == Path::Aside)) level = depth();
  const bool is_hoisted = level < depth();
  step.result = add({bank, level});
  step.path = !is_hoisted ? path_ : level < plane_depth ? Path::Full : Path::Both;
  levels_[level].steps.push_back(step);
  values_.emplace(key, step.result);
  (is_hoisted ? scopes_[levels_[level].scope] : scopes_.back()).push_back(key);
  return step.result;
}

Reg Code::effect(Bank bank, Step step) {
  step.result = fresh(bank);
  emit(step);
  return step.result;
}

void Code::emit(Step step) {
  step.path = path_;
  levels_.back().steps.push_back(step);
}

Reg Code::scalar_constant(std::uint64_t value) {
  Reg& found = scalars_[value];
  if (found == 0) found = add({.constant = value});
  return found;
}

Reg Code::pooled_constant(Bank bank, const std::string& bytes) {
  Reg& found = pooled_[{bank, bytes}];
  if (found != 0) return found;
  pool.resize((pool.size() + bytes.size() - 1) / bytes.size() * bytes.size());
  found = add({.bank = bank, .constant = pool.size()});
  pool += bytes;
  steps().push_back({.op = Opcode::Constant, .result = found, .path = Path::Full, .is_pure = true});
  return found;
}

Reg Code::fresh(Bank bank) { return add({bank, depth()}); }

Reg Code::variable(Bank bank) {
  const Reg made = add({bank, depth(), true});
  emit({.op = Opcode::Declare, .result = made});
  return made;
}

void Code::close_scope() {
  for (const Key& key : scopes_.back()) values_.erase(key);
  scopes_.pop_back();
}

void Code::scoped(const Body& body) {
  open_scope();
  body();
  close_scope();
}

void Code::on(Path path, const Body& body) {
  const Path outer = std::exchange(path_, path);
  scoped(body);
  path_ = outer;
}

void Code::open_loop() {
  levels_.back().scope = scopes_.size() - 1;
  levels_.emplace_back();
  open_scope();
  emit({Opcode::Loop});
}

void Code::close_loop() {
  emit({Opcode::EndLoop});
  close_scope();
  const std::vector<Step> body = std::move(levels_.back().steps);
  levels_.pop_back();
  levels_.back().steps.insert(levels_.back().steps.end(), body.begin(), body.end());
}

void Code::repeat(const std::function<void(Label)>& body) {
  const Label start = new_label(), end = new_label();
  emit({Opcode::Loop});
  place(start);
  scoped([&] { body(end); });
  jump(start);
  emit({Opcode::EndLoop});
  place(end);
}

}  // namespace cubedock::lang::x86
