// What a folder of operations/ implements. CONTRIBUTING.md walks through one.
//
// An `Operation` checks a `Call` and lowers it to a `Problem`. The problem lists the variants that
// can run it. Those in the kernel language are steps (see portable.hpp), and any other it prepares
// as a `Plan`, which launches.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "operation/call.hpp"
#include "operation/expected.hpp"

#include <cubedock/facts.hpp>
#include <cubedock/operation.hpp>

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace cubedock::detail {

struct PortableVariant;

/// What a plan is given to run on. The command is already ordered after other uses of the memory.
struct Launch {
  StreamState& stream;
  const Command& command;
  /// Of the call's operands. One that is absent or empty has no memory.
  std::span<const cubedock_address> operands;
  cubedock_address scratch;
  std::span<const Scalar> scalars;
};

/// A variant that is prepared for one problem. The device owns it, so it holds no `Buffer`.
class Plan {
 public:
  virtual ~Plan() = default;

  /// Issues any number of kernels through `launch.command`. Several threads may call it at once.
  virtual void launch(const Launch& launch) const = 0;

  /// For one that turns out to need more scratch memory than its variant said.
  std::uint64_t scratch_size = 0;
};

/// What a reference is given, for all the elements that it is asked of one output.
class InputReader {
 public:
  using Read = std::function<double(std::size_t operand, const Extents& index)>;

  explicit InputReader(Read read) : read_(std::move(read)) {}

  /// The value of an operand's element, by the operand's number and an index into its layout.
  double operator()(std::size_t operand, const Extents& index) const {
    return read_(operand, index);
  }

  /// For work that many elements share, such as a sum over their row: it is done once for a key.
  template <class Result, class Compute>
  const Result& remembered(const Extents& key, const Compute& compute) const {
    std::any& known = memory_[key];
    if (!known.has_value()) known = Result{compute()};
    return std::any_cast<const Result&>(known);
  }

 private:
  Read read_;
  mutable std::map<Extents, std::any> memory_;
};

/// The work of one launch, with no addresses. Any thread may call it.
class Problem {
 public:
  Problem(const Call& call, Facts own_facts, std::vector<std::optional<View>> own_layouts)
      : operation(call.operation),
        roles(call.roles.begin(), call.roles.end()),
        facts(std::move(own_facts)),
        layouts(std::move(own_layouts)) {}
  virtual ~Problem() = default;

  /// The variants of the portable kernels that can run it, with estimates. The device has a target.
  [[nodiscard]] virtual std::vector<PortableVariant> portable_variants(const Driver& driver) const;

  /// The same for the device's own kernels; with a request, only those that `agree` with it. Where
  /// there are none it may throw `ErrorCode::Unsupported`, with the reason.
  [[nodiscard]] virtual std::vector<KernelVariant> variants(const DeviceContext& device,
                                                            const KernelRequest& request) const;
  [[nodiscard]] virtual std::unique_ptr<Plan> create_plan(const DeviceContext& device,
                                                          const KernelVariant& variant) const;

  /// The reference: an element of an output, from the inputs and `trial_scalars`.
  [[nodiscard]] virtual Expected expect(std::size_t output, const Extents& index,
                                        const InputReader& input) const = 0;
  [[nodiscard]] virtual std::vector<Scalar> trial_scalars() const { return {}; }
  /// What a trial puts into an input, given a number that is drawn from [0, 1). By default a float
  /// lies between -1 and 1, and an integer between -8 and 8.
  [[nodiscard]] virtual double trial_value(std::size_t operand, double drawn) const;
  /// Whatever else than the facts changes which variant is fastest, for the tuning cache's key.
  [[nodiscard]] virtual std::string tuning_note() const { return {}; }

  const Operation& operation;
  const std::vector<Role> roles;
  const Facts facts;  ///< All are set.
  /// Each operand as one launch sees it, with no block. Its offset stands for its alignment.
  const std::vector<std::optional<View>> layouts;
};

/// The axes of a call that its problem has no room for. The plan is launched for each index.
struct OuterAxes {
  std::size_t rank = 0;
  Extents shape{};
  std::vector<Extents> byte_strides{};  ///< For each operand, unless the rank is 0.
};

struct Lowering {
  std::shared_ptr<const Problem> problem;
  OuterAxes outer{};
  bool is_empty = false;  ///< No output has an element, and nothing runs.
};

/// A call on new, dense tensors.
struct Example {
  std::span<const Role> roles;
  std::vector<std::optional<TensorLayout>> operands;
  std::vector<std::uint64_t> settings{};
  double operation_count = 0;  ///< Of arithmetic.
};

/// A family of calls that share kernels, facts and a section of the config. It has no state.
class Operation {
 public:
  /// Those in the kernel language. They run when they are named, or the device's own cannot.
  [[nodiscard]] virtual std::vector<KernelInfo> portable_kernels() const { return {}; }
  /// The device's own, which its plugin brings.
  [[nodiscard]] virtual std::vector<KernelInfo> kernels(const DeviceContext& /*device*/) const {
    return {};
  }

  /// Checks the operands' types and shapes, and the settings. It reads no scalar, and no more of an
  /// address than its alignment.
  [[nodiscard]] virtual Lowering lower(const Call& call) const = 0;

  /// Sets the facts that are not given and whose defaults depend on others.
  virtual void complete(Facts& /*facts*/) const {}
  /// A call that has these facts, for `kernels`, `bench` and `tune`.
  [[nodiscard]] virtual Example example(const Facts& facts) const = 0;

  const OperationInfo info;

 protected:
  constexpr explicit Operation(OperationInfo own_info) : info(own_info) {}
  /// Trivial, so that a call from a static destructor still finds the operation.
  ~Operation() = default;
};

/// For a problem that has the call's operands as they are.
[[nodiscard]] std::vector<std::optional<View>> layouts_of(const Call& call);

/// Whether the variant has the request's kernel, if it names one, and all its parameters.
[[nodiscard]] bool agree(const KernelVariant& variant, const KernelRequest& request);

}  // namespace cubedock::detail
