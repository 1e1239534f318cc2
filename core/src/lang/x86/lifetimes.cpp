#include "lang/x86/lifetimes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace cubedock::lang::x86 {
namespace {

/// Guesses: the turns of a loop, and the share of them that leave the full path.
constexpr double turns_of_a_loop = 6, share_of_other_paths = 0.125;

template <class Visit>
void for_each_input(Step& step, const Visit& visit) {
  for (Reg& input : step.inputs) visit(input);
  visit(step.address.base);
  visit(step.address.index);
}

/// Also lets a step write straight to where a copy would take its result.
void remove_unused_results(Code& code) {
  std::vector<std::uint32_t> uses(code.registers.size()), writes(uses.size());
  for (Step& step : code.steps()) {
    for_each_input(step, [&](Reg input) { ++uses[input]; });
    ++writes[step.result];
  }
  std::vector<Step> kept;
  for (Step& step : std::views::reverse(code.steps())) {
    if (step.is_pure && uses[step.result] == 0) {
      for_each_input(step, [&](Reg input) { --uses[input]; });
      continue;
    }
    if (!kept.empty() && kept.back().op == Opcode::Copy && kept.back().inputs[0] == step.result &&
        kept.back().path == step.path && uses[step.result] == 1 && writes[step.result] == 1 &&
        step.op != Opcode::Constant) {
      step.result = kept.back().result;
      kept.pop_back();
    }
    kept.push_back(step);
  }
  code.steps().assign(kept.rbegin(), kept.rend());
}

/// A copy is not needed while its source stays as it is.
void read_through_copies(Code& code) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(code);
  std::vector<Step>& steps = code.steps();
  std::vector<std::vector<std::size_t>> writes(code.registers.size());
  for (std::size_t at = 0; at < steps.size(); ++at) writes[steps[at].result].push_back(at);
  std::vector<Reg> sources(code.registers.size());
  std::iota(sources.begin(), sources.end(), Reg{0});

  for (std::size_t at = 0; at < steps.size(); ++at) {
    Step& step = steps[at];
    for_each_input(step, [&](Reg& input) { input = sources[input]; });
    if (step.op != Opcode::Copy || writes[step.result].size() != 1) continue;
    const std::vector<std::size_t>& changes = writes[step.inputs[0]];
    const auto next = std::ranges::upper_bound(changes, at);
    if (next == changes.end() || *next >= lifetimes[step.result].end) {
      sources[step.result] = step.inputs[0];
    }
  }
  std::erase_if(steps, [&](const Step& step) { return sources[step.result] != step.result; });
}

}  // namespace

std::vector<Lifetime> find_lifetimes(Code& code) {
  std::vector<Step>& steps = code.steps();
  std::vector<Lifetime> lifetimes(code.registers.size());
  // By the position of a loop's start: its end, and for each register the last that it reaches
  // into.
  std::vector<std::size_t> open, ends(steps.size() + 1), reached(lifetimes.size(), steps.size());
  double turns = 1;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    Step& step = steps[at];
    if (step.op == Opcode::Loop) open.push_back(at);
    if (step.op == Opcode::EndLoop) {
      ends[open.back()] = at;
      open.pop_back();
    }
    if (step.op == Opcode::Loop || step.op == Opcode::EndLoop) {
      turns = std::pow(turns_of_a_loop, std::min<std::size_t>(open.size(), 16));
    }
    const bool is_rare = step.path == Path::Masked || step.path == Path::Aside;
    const auto touch = [&](Reg touched, double cost) {
      const Register& described = code.registers[touched];
      if (touched <= frame_pointer || (described.constant && described.bank == Bank::General)) {
        return;
      }
      Lifetime& lifetime = lifetimes[touched];
      lifetime.start = std::min(lifetime.start, at);
      lifetime.end = at;
      lifetime.weight += cost * turns * (is_rare ? share_of_other_paths : 1);
      const auto loop = std::ranges::upper_bound(open, lifetime.start);
      if (loop != open.end()) reached[touched] = *loop;
    };
    for_each_input(step, [&](Reg input) { touch(input, 1); });
    touch(step.result, step.op == Opcode::Declare ? 0 : 3);
  }
  for (Reg each = 0; each < lifetimes.size(); ++each) {
    lifetimes[each].end = std::max(lifetimes[each].end, ends[reached[each]]);
  }
  return lifetimes;
}

void remove_needless_steps(Code& code) {
  remove_unused_results(code);
  read_through_copies(code);
}

}  // namespace cubedock::lang::x86
