// A plugin's own kernels for the operations after matmul. See plugin_operation.h.
#pragma once

#include <cubedock/plugin_operation.h>
#include <cubedock/sdk/detail/abi.hpp>
#include <cubedock/sdk/matmul.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace cubedock::sdk {

using OperationKernelInfo = MatmulKernelInfo;
using OperationVariant = MatmulVariant;

/// See `cubedock_operand`.
struct Operand {
  std::uint64_t alignment = 0;
  DType dtype = DType::F32;
  std::uint64_t rank = 0;
  Extents shape{};
  Extents strides{};

  [[nodiscard]] constexpr bool present() const { return alignment != 0; }
};

/// See `cubedock_problem`. It is valid during the call that it is given to.
class OperationProblem {
 public:
  explicit OperationProblem(const cubedock_problem* given) : abi_(detail::current(given)) {}

  [[nodiscard]] DType dtype() const { return static_cast<DType>(abi_.dtype); }

  /// One that the host does not know is absent.
  [[nodiscard]] Operand operand(std::size_t index) const {
    if (index >= abi_.operand_count) return {};
    const cubedock_operand& own = abi_.operands[index];
    return {own.alignment, static_cast<DType>(own.dtype), own.rank, std::to_array(own.shape),
            std::to_array(own.strides)};
  }

  /// `Settings` is the operation's struct. This refuses a problem with a present operand past the
  /// `known` ones, since a kernel would ignore it.
  template <class Settings>
  [[nodiscard]] Settings settings(std::size_t known) const {
    for (std::size_t index = known; index < abi_.operand_count; ++index) {
      if (operand(index).present()) refuse("an operand is newer than this plugin");
    }
    return detail::current(static_cast<const Settings*>(abi_.settings));
  }

 private:
  cubedock_problem abi_;
};

struct OperationArguments {
  std::span<const Address> operands;
  std::span<const cubedock_scalar> scalars;
  Address scratch;

  [[nodiscard]] Address operand(std::size_t index) const {
    return index < operands.size() ? operands[index] : Address{};
  }
};

class OperationPlan : public Object {
 public:
  virtual void run(Stream& stream, const OperationArguments& arguments) const = 0;
};

/// Its functions are as those of `MatmulKernel`. Where all of a device's kernels `refuse` a
/// problem, the host's portable ones run it.
class OperationKernel : public Object {
 public:
  [[nodiscard]] virtual OperationKernelInfo info() const = 0;
  [[nodiscard]] virtual std::vector<OperationVariant> variants(const OperationProblem& problem,
                                                               const Parameters& fixed) const = 0;
  [[nodiscard]] virtual std::unique_ptr<OperationPlan> create_plan(const OperationProblem& problem,
                                                                   const Parameters& params) = 0;
};

}  // namespace cubedock::sdk
