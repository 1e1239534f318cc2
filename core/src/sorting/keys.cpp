#include "sorting/keys.hpp"

#include "lang/trace/indexing.hpp"

namespace cubedock::sorting {
namespace {

/// The bits of an element, with the highest repeated above them.
lang::Value<> signed_bits(const lang::Value<>& element) {
  switch (element.dtype()) {
    case DType::U8: return cast(cast(element, DType::I8), DType::I32);
    case DType::BF16: return bit_cast(cast(element, DType::F32), DType::I32) >> 16;
    default: return element;
  }
}

/// The bits of the greatest float that is no NaN.
std::int64_t greatest_number(DType dtype) {
  switch (dtype) {
    case DType::E4M3: return 0x7e;
    case DType::F16: return 0x7c00;
    case DType::BF16: return 0x7f80;
    case DType::F32: return 0x7f800000;
    default: return 0x7ff0000000000000;
  }
}

}  // namespace

lang::Value<> Keys::of(const lang::Value<>& element) const {
  lang::Value<> key = signed_bits(element);
  if (is_float(order_.dtype)) {
    const std::int64_t top = greatest_number(order_.dtype);
    const lang::Value<> magnitude = key & greatest();
    key = select(magnitude > top, top + 1, select(key < 0, -magnitude, magnitude));
  } else if (order_.dtype == DType::U8 || order_.dtype == DType::U32) {
    key = cast(element, DType::I32) + least();
  }
  return order_.descends != 0 ? ~key : key;
}

Row::Row(const lang::Index& number, const lang::Tensor<>& rows) : index_(unravel(number, rows)) {}

lang::Element Row::at(const lang::Tensor<>& tensor, const lang::Operand& position,
                      std::size_t width) const {
  std::vector<lang::Operand> index(index_.begin(), index_.end());
  index.push_back(position);
  return tensor.at(index, width);
}

}  // namespace cubedock::sorting
