#include "lang/maths/rough.hpp"

#include "lang/maths/reals.hpp"
#include "lang/trace/operands.hpp"

#include <numbers>

namespace cubedock::lang::maths {

Value<> exp(const Value<>& x, Accuracy accuracy) {
  if (accuracy == Accuracy::Full || !has_quick_exp2(x)) return lang::exp(x);
  // The device's own may drop a subnormal result, but its root is none.
  const Value<> root = quick_exp2(x * (std::numbers::log2e / 2));
  return root * root;
}

Value<> reciprocal(const Value<>& x, Accuracy accuracy) {
  if (accuracy == Accuracy::Full || x.dtype() != DType::F32) return 1 / x;
  return lift("/", Takes::Floats, {1, x}, [](ir::Builder& code, DType, const Ids& operands) {
    return code.emit(
        {.op = Op::Divide, .type = Type::F32, .operands = {operands[0], operands[1]}, .bits = 1});
  });
}

}  // namespace cubedock::lang::maths
