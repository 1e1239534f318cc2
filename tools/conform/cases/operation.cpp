#include "cases/operation.hpp"

#include "cases/product.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <fmt/ranges.h>

#include <algorithm>

namespace cubedock::conform {
namespace {

/// A call with its operands on the device, and a stream of its own.
class PlacedCall {
 public:
  PlacedCall(const Subject& subject, const OperationSlots& slots, const OperationCall& call)
      : subject_(subject), slots_(slots), call_(call), stream_(subject) {
    for (const HostTensor& operand : call.operands) {
      memory_.push_back(operand.bytes.empty() ? Memory{} : stream_.upload(operand.bytes));
    }
  }

  [[nodiscard]] Outcome list(const Variant& request, Variants& variants) const {
    return slots_.variants.attempt(slots_.table.operation, problem(), AbiVariant{subject_, request},
                                   &add_variant, &variants);
  }

  /// As the sample says. There are none where the plugin declines the call.
  [[nodiscard]] Variants sample(std::uint64_t seed) const {
    subject_.note("{}", describe());
    Variants variants;
    const Outcome outcome = list({}, variants);
    if (outcome.status == CUBEDOCK_UNSUPPORTED) return {};
    outcome.expect(CUBEDOCK_OK);
    require(!variants.empty(), "variants succeeded and gave none; it must fail with the reason");
    return subject_.sample.all_variants ? variants : draw_one_of_each(variants, seed);
  }

  /// Runs it twice, the second time from a graph if `replays`.
  void check(const Variant& variant, bool replays) {
    subject_.note("{} on {}", variant.describe(), describe());
    const auto plan = slots_.create_plan.create(slots_.destroy_plan, slots_.table.operation,
                                                problem(), AbiVariant{subject_, variant});
    const Bytes guard(guard_size, nan_byte);
    const Memory scratch = stream_.upload(Bytes(variant.scratch_size + guard_size, nan_byte));
    const auto issue = [&](cubedock_stream* on) { run(on, plan, scratch); };
    HostTensor result = call_.operands[0];

    stream_.write(memory_[0].at(), result.bytes);
    issue(stream_);
    result.bytes = stream_.read(memory_[0].at(), result.bytes.size());
    expect_right(result);
    stream_.expect(scratch.at(variant.scratch_size), guard, "what follows the scratch memory");

    const auto graph = replays ? record(subject_, issue) : Owned<cubedock_graph>{};
    stream_.write(memory_[0].at(), call_.operands[0].bytes);
    replays ? subject_.graphs.replay(stream_, graph) : issue(stream_);
    stream_.expect(memory_[0].at(), result.bytes,
                   replays ? "a replay's result" : "a second result");
    for (std::size_t input = 1; input < memory_.size(); ++input) {
      const Bytes& bytes = call_.operands[input].bytes;
      if (!bytes.empty()) stream_.expect(memory_[input].at(), bytes, "an input's memory");
    }
  }

 private:
  [[nodiscard]] Sized<cubedock_problem> problem() const {
    return subject_.sized(cubedock_problem{0, static_cast<std::uint64_t>(call_.dtype),
                                           operands_.data(), operands_.size(),
                                           call_.settings.get()});
  }

  void run(cubedock_stream* on, cubedock_operation_plan* plan, const Memory& scratch) const {
    std::vector<cubedock_address> addresses;
    for (std::size_t index = 0; index < memory_.size(); ++index) {
      addresses.push_back(memory_[index].at(call_.operands[index].layout.offset));
    }
    slots_.run(on, plan,
               subject_.sized(cubedock_operation_arguments{0, addresses.data(), addresses.size(),
                                                           call_.scalars.data(),
                                                           call_.scalars.size(), scratch.at()}));
  }

  void expect_right(HostTensor result) const {
    const TensorLayout& layout = result.layout;
    const std::vector<double> found = result.load(layout.shape);
    for (std::size_t index = 0; index < found.size(); ++index) {
      const detail::Expected& right = call_.expected[index];
      require(right.accepts(layout.dtype, found[index]),
              "wrong result: row {}, column {} is {}, not {}", index / layout.shape.back(),
              index % layout.shape.back(), found[index], right.value);
    }
    HostTensor before = call_.operands[0];
    before.paint({});
    result.paint({});
    expect_equal(result.bytes, before.bytes, "the guard bytes around the result");
  }

  [[nodiscard]] std::string describe() const {
    std::string text = call_.options;
    for (std::size_t index = 0; index < operands_.size(); ++index) {
      const cubedock_operand& operand = operands_[index];
      if (operand.alignment == 0) continue;
      text += fmt::format("\n  operand {}: {} {} strides {} alignment {}", index,
                          to_string(static_cast<DType>(operand.dtype)),
                          std::span{operand.shape, operand.rank},
                          std::span{operand.strides, operand.rank}, operand.alignment);
    }
    return text;
  }

  const Subject& subject_;
  const OperationSlots& slots_;
  const OperationCall& call_;
  std::vector<cubedock_operand> operands_ = call_.abi_operands();
  std::vector<Memory> memory_;
  Stream stream_;
};

using CallCheck = std::function<void(const OperationSlots&, OperationCall&, const Variants&)>;

/// Draws calls until the plugin has taken so many.
void with_taken_calls(const Subject& subject, const std::string& operation,
                      const CallFamily& family, int count, const CallCheck& check) {
  if (!subject.sample.kernel.empty()) throw Skip{"--kernel names one of matmul's"};
  const void* table = subject.plugin.extension(subject.device, ("cubedock." + operation).c_str());
  const OperationSlots slots{
      {sdk::detail::current(static_cast<const cubedock_operation_extension*>(table)),
       subject.plugin.trail}};
  std::mt19937_64 random{subject.sample.seed};
  int taken = 0;
  for (int tries = 0; tries < 40 && taken < count; ++tries) {
    OperationCall call = family.draw(random);
    const Variants variants = PlacedCall{subject, slots, call}.sample(random());
    if (variants.empty()) continue;
    ++taken;
    check(slots, call, variants);
  }
  if (taken == 0) throw Skip{"the plugin declines these problems"};
}

void check_results(const Subject& subject, const std::string& operation, const CallFamily& family,
                   int count, bool replays = false) {
  with_taken_calls(subject, operation, family, count, [&](auto& slots, auto& call, auto& variants) {
    PlacedCall placed{subject, slots, call};
    for (const Variant& variant : variants) placed.check(variant, replays);
  });
}

void check_refusals(const Subject& subject, const std::string& operation,
                    const CallFamily& family) {
  with_taken_calls(subject, operation, family, 1, [&](auto& slots, auto& call, auto&) {
    Variants none;
    subject.note("with a kernel that does not exist");
    PlacedCall{subject, slots, call}.list({"no such kernel"}, none).expect_refusal();
    subject.note("with one more operand");
    call.operands.push_back(call.operands[0]);
    PlacedCall{subject, slots, call}.list({}, none).expect(CUBEDOCK_UNSUPPORTED);
  });
}

}  // namespace

std::vector<cubedock_operand> OperationCall::abi_operands() const {
  std::vector<cubedock_operand> all;
  for (const auto& [layout, bytes] : operands) {
    cubedock_operand& operand = all.emplace_back();
    if (bytes.empty()) continue;
    const std::uint64_t bits = layout.offset | 16;
    operand = {bits & (~bits + 1), static_cast<std::uint64_t>(layout.dtype), layout.shape.size()};
    std::ranges::copy(layout.shape, operand.shape);
    std::ranges::copy(layout.strides, operand.strides);
  }
  return all;
}

Cases operation_cases(const std::string& operation, const std::vector<CallFamily>& families) {
  Cases cases;
  for (const CallFamily& family : families) {
    cases.push_back({operation + "." + family.name, family.rule,
                     [=](Subject& subject) { check_results(subject, operation, family, 8); }});
  }
  const CallFamily& first = families.front();
  cases.push_back({operation + ".graph", "A recorded run gives the same bits when it is replayed.",
                   [=](Subject& subject) {
                     require_graphs(subject);
                     check_results(subject, operation, first, 3, true);
                   }});
  cases.push_back({operation + ".refusals",
                   "A plugin refuses a kernel or an operand that it does not know.",
                   [=](Subject& subject) { check_refusals(subject, operation, first); }});
  cases.push_back({operation + ".struct_sizes", rules::sizes, [=](Subject& subject) {
                     for (const Sizing sizing : {Sizing::Shorter, Sizing::Longer, Sizing::Exact}) {
                       subject.sizing = sizing;
                       check_results(subject, operation, first, 1);
                     }
                   }});
  return cases;
}

}  // namespace cubedock::conform
