#include "formula/transposition.hpp"

#include "execution/kernels/built_in.hpp"
#include "formula/problem.hpp"
#include "formula/term.hpp"
#include "operation/calling.hpp"
#include "operation/workload.hpp"
#include "support/fail.hpp"

namespace cubedock::formula {
namespace {

using namespace detail;

/// A smaller copy would not repay the time that its kernel takes to compile.
constexpr std::uint64_t least_transposed_count = 1 << 18;

constexpr std::array copy_roles{Role{"the destination", OperandUse::Write}, Role{"the source"}};

/// It is not among the registered operations, and so has no rules.
class Copy final : public FormulaOperation {
 public:
  constexpr Copy() : FormulaOperation({"copy", last_axis_fact_infos<Elementwise>}) {}

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const Tracer tracer;
    return lower_formula(call, to_string(Elementwise::Positive),
                         tracer.finish(tracer.tensor(1, call.operands[1]->dtype)),
                         call.operands[0]->extents(), {}, layouts_of(call));
  }

  [[nodiscard]] Example example(const Facts&) const override {
    fail(ErrorCode::Internal, "a copy has no example");
  }
};

constexpr Copy copy_operation;

}  // namespace

bool is_transposition(const StreamState& stream, const View& destination, const View& source) {
  if (destination.element_count() < least_transposed_count) return false;
  const DeviceContext& device = stream.device();
  return fastest_axis(source) != source.rank && fastest_axis(source) != fastest_axis(destination) &&
         is_gpu(device.driver.info) && device.owns(*source.block) &&
         has_kernels_for(device.driver, destination.dtype) &&
         has_kernels_for(device.driver, source.dtype);
}

void transpose(const Stream& stream, const View& destination, const View& source) {
  run(stream, {copy_operation, copy_roles, std::array{&destination, &source}});
}

}  // namespace cubedock::formula
