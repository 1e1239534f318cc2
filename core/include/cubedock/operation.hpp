// Any built-in operation, by its name and its facts: for tools that list kernels, explain a choice,
// tune or measure. A program that computes calls the operation's own function, such as `matmul`.
//
//   Facts facts{find_operation("matmul")};
//   facts.set("m", 8).set("n", 4096).set("k", 4096).set("layout", "NT");
//   const KernelSelection selection = explain_operation(device, facts);
#pragma once

#include <cubedock/config.hpp>
#include <cubedock/device.hpp>
#include <cubedock/export.hpp>
#include <cubedock/facts.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/vocabulary.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock {

namespace detail {
struct TrialState;
}

/// The kernels of every operation describe themselves as matmul's do.
using KernelInfo = MatmulKernelInfo;

/// A kernel, and some of its parameters, ahead of the config's rules. Empty for no request.
struct KernelRequest {
  std::string kernel{};
  Parameters params{};
};

/// A kernel with a value for each of its parameters.
struct KernelVariant {
  std::string kernel{};
  Parameters params{};
  double seconds = 0;  ///< The cost model's estimate, or what tuning measured.
  std::uint64_t scratch_size = 0;
};

struct KernelSelection {
  /// Its `kernel` is empty where the result has no element, and nothing runs.
  KernelVariant chosen{};
  std::string reason{};
  /// The variants that can run the problem, fastest first. Params with no kernel narrow them.
  std::vector<KernelVariant> candidates{};
  /// What a rule must say to match the problem's facts and no others.
  RuleCondition condition{};
};

/// What one call has to do.
struct OperationWork {
  double operation_count = 0;  ///< Of arithmetic.
  double byte_count = 0;       ///< Of each operand, once.
};

/// What a comparison with an operation's reference found.
struct CheckVerdict {
  std::string fault{};  ///< Describes the first wrong element, if there is one.
  /// Of a right result: the norm of the sample's errors over the norm of the sample.
  std::optional<double> relative_error{};
};

[[nodiscard]] CUBEDOCK_API std::span<const OperationInfo* const> list_operations();
/// Throws where there is none of that name.
[[nodiscard]] CUBEDOCK_API const OperationInfo& find_operation(std::string_view name);

[[nodiscard]] CUBEDOCK_API const std::vector<KernelInfo>& kernels_of(
    const Device& device, const OperationInfo& operation);

/// Checks the kernels and parameters of each rule of the device's config that is meant for it.
CUBEDOCK_API void check_rules(const Device& device);

/// With the defaults of those that are not set, as the functions below take them.
[[nodiscard]] CUBEDOCK_API Facts complete_facts(Facts facts);
[[nodiscard]] CUBEDOCK_API OperationWork work_of(const Facts& facts);

/// Which variant a call on new tensors would run, and why. Runs nothing. The tensors are laid out
/// as `layout` says, and by default as the device's config does.
[[nodiscard]] CUBEDOCK_API KernelSelection
explain_operation(const Device& device, const Facts& facts, const KernelRequest& request = {},
                  std::optional<MemoryLayout> layout = {});

/// Times the likely variants for such a call, whatever the rules say, and drops those that give a
/// wrong result or lack scratch memory. The winner goes into the tuning cache.
[[nodiscard]] CUBEDOCK_API KernelSelection tune_operation(const Device& device, const Facts& facts);

/// A call on dense tensors of its own, which hold known values.
class CUBEDOCK_API OperationTrial {
 public:
  /// Makes as many sets of operands as it takes to miss the device's cache, if they fit.
  OperationTrial(const Stream& stream, const Facts& facts);

  [[nodiscard]] std::size_t set_count() const;
  /// Makes the call on one set, as a program would. The stream may be one that records.
  void run(const Stream& stream, std::size_t set, const KernelRequest& request = {}) const;

  /// Resets the outputs of set 0, so that an element that is not written shows.
  void reset() const;
  /// After one run on set 0, compares a sample of its outputs with the operation's reference.
  [[nodiscard]] CheckVerdict check() const;

 private:
  std::shared_ptr<detail::TrialState> state_;
};

}  // namespace cubedock
