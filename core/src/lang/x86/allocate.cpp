#include "lang/x86/allocate.hpp"

#include "lang/x86/lifetimes.hpp"
#include "support/arithmetic.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::lang::x86 {
namespace {

using cubedock::detail::align_up;

/// A linear scan.
class RegisterAllocator {
 public:
  RegisterAllocator(Code& code, const RegisterFile& file, Layout layout)
      : code_(code),
        file_(file),
        lifetimes_(find_lifetimes(code)),
        result_{std::vector<Home>(lifetimes_.size()), {}, layout} {
    for (std::size_t at = 0; at < code.steps().size(); ++at) {
      const Step& step = code.steps()[at];
      if (step.op == Opcode::Yield) yields_.push_back(at);
      if (lifetimes_[step.result].start == at) in_order_.push_back(step.result);
    }
  }

  Allocation run() && {
    for (const Reg each : in_order_) give_register(each);
    for (const Reg each : in_order_) {
      const bool is_saved = note_saves(each);
      if (is_saved || (number(each) < 0 && !code_.registers[each].constant)) give_place(each);
    }
    for (std::uint64_t* size : {&result_.layout.workspace, &result_.layout.frame}) {
      *size = align_up(*size, 64);
    }
    return std::move(result_);
  }

 private:
  int& number(Reg each) { return result_.homes[each].number; }

  [[nodiscard]] double worth(Reg each) const {
    const auto& [start, end, weight] = lifetimes_[each];
    return weight / static_cast<double>(end - start + 16);
  }

  void give_register(Reg wanting) {
    const Bank bank = code_.registers[wanting].bank;
    const std::size_t now = lifetimes_[wanting].start;
    auto& holders = holders_[static_cast<std::size_t>(bank)];
    const auto is_free = [&](int real) {
      return holders[real] == 0 || lifetimes_[holders[real]].end <= now;
    };
    const auto take = [&](int real) { holders[number(wanting) = real] = wanting; };

    // Many instructions overwrite an input, so one that ends here saves a move.
    for (const Reg input : code_.steps()[now].inputs) {
      if (code_.registers[input].bank == bank && number(input) >= 0 && is_free(number(input))) {
        return static_cast<void>(take(number(input)));
      }
    }
    const std::vector<int>& available = file_.available[static_cast<std::size_t>(bank)];
    const int real = std::ranges::min(
        available, {}, [&](int other) { return is_free(other) ? -1 : worth(holders[other]); });
    if (!is_free(real)) {
      if (worth(holders[real]) >= worth(wanting)) return;
      number(holders[real]) = -1;
    }
    take(real);
  }

  bool note_saves(Reg each) {
    const Register& described = code_.registers[each];
    if (number(each) < 0 || described.depth < plane_depth || described.is_transient) return false;
    const auto first = std::ranges::upper_bound(yields_, lifetimes_[each].start);
    const auto last = std::lower_bound(first, yields_.end(), lifetimes_[each].end);
    for (auto yield = first; yield != last; ++yield) result_.saved[*yield].push_back(each);
    return first != last;
  }

  void give_place(Reg each) {
    const Register& described = code_.registers[each];
    const bool is_in_frame = described.depth >= plane_depth;
    const std::uint32_t size = described.bank == Bank::Vector ? file_.vector_size : 8;
    std::multimap<std::size_t, std::int32_t>& places = places_[{is_in_frame, size}];
    std::int32_t& offset = result_.homes[each].offset;
    if (!places.empty() && places.begin()->first < lifetimes_[each].start) {
      offset = places.extract(places.begin()).mapped();
    } else {
      std::uint64_t& used = is_in_frame ? result_.layout.frame : result_.layout.workspace;
      used = align_up(used, size) + size;
      offset = static_cast<std::int32_t>(used - size);
    }
    places.emplace(lifetimes_[each].end, offset);
  }

  Code& code_;
  const RegisterFile& file_;
  std::vector<Lifetime> lifetimes_;
  Allocation result_;
  std::vector<Reg> in_order_;
  std::vector<std::size_t> yields_;
  std::array<std::array<Reg, 32>, 3> holders_{};
  /// For each kind of place, the offsets by when they are free again.
  std::map<std::pair<bool, std::uint32_t>, std::multimap<std::size_t, std::int32_t>> places_;
};

}  // namespace

Allocation allocate(Code& code, const RegisterFile& file, Layout layout) {
  remove_needless_steps(code);
  return RegisterAllocator{code, file, layout}.run();
}

}  // namespace cubedock::lang::x86
