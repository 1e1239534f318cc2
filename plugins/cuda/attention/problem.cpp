#include "attention/problem.hpp"

#include <algorithm>

namespace cubedock::gpu::attention {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) sdk::refuse(rule);
}

bool is_among(DType dtype, std::initializer_list<DType> dtypes) {
  return std::ranges::count(dtypes, dtype) != 0;
}

std::uint64_t stride_of(const sdk::Operand& operand, std::size_t axis) {
  return operand.shape[axis] > 1 ? operand.strides[axis] * size_of(operand.dtype) : 0;
}

Lines lines_of(const sdk::Operand& x, std::size_t index) {
  if (!x.present()) return {};
  if (index == CUBEDOCK_ATTENTION_SINKS) return {nullptr, 0, stride_of(x, 0), 0, x.dtype};
  if (x.rank < 4) return {nullptr, stride_of(x, 0), 0, stride_of(x, 1), x.dtype};
  return {nullptr, stride_of(x, 0), stride_of(x, 1), stride_of(x, 2), x.dtype};
}

int size_in(const sdk::Operand& heads) {
  return static_cast<int>(heads.dtype == DType::U8 ? heads.shape[3] / 34 * 32 : heads.shape[3]);
}

bool lies_in_chunks(const sdk::Operand& heads) {
  const std::uint64_t starts =
      heads.alignment | stride_of(heads, 0) | stride_of(heads, 1) | stride_of(heads, 2);
  return heads.strides[3] == 1 && size_in(heads) % chunk_length == 0 &&
         starts % (heads.dtype == DType::U8 ? 2 : 16) == 0;
}

}  // namespace

Problem::Problem(const sdk::OperationProblem& given) {
  using enum DType;
  const auto settings = given.settings<cubedock_attention_settings>(operands.size());
  for (std::size_t index = 0; index < operands.size(); ++index) {
    operands[index] = given.operand(index);
    call.*operand_lines[index] = lines_of(operands[index], index);
  }
  const auto& [y, q, k, v, mask, sinks, lengths, table] = operands;
  dtype = q.dtype != F32 ? q.dtype : k.dtype == U8 ? F16 : k.dtype;
  require(is_among(dtype, {F16, BF16}) && k.dtype == v.dtype && is_among(k.dtype, {dtype, U8}),
          "k and v must both be f16, bf16 or q8_0, and q of that type or f32");
  require(std::ranges::all_of(std::span{operands}.first(4), lies_in_chunks),
          "each head must be contiguous, start on 16 bytes, and have a multiple of 8 elements");
  require(!mask.present() || (is_among(mask.dtype, {Bool, F16, BF16, F32}) &&
                              (mask.strides[3] == 1 || mask.shape[3] == 1)),
          "the mask must be bool, f16, bf16 or f32, and contiguous along the keys");
  require(!sinks.present() || is_among(sinks.dtype, {F16, BF16, F32}),
          "sinks must be f16, bf16 or f32");
  for (const sdk::Operand* integers : {&lengths, &table}) {
    require(!integers->present() || is_among(integers->dtype, {I32, U32, I64}),
            "lengths and pages must have 32 or 64 bits");
  }
  // In floating point, a product cannot wrap.
  const auto count = [](auto... extents) { return (1.0 * ... * static_cast<double>(extents)); };
  const double capacity = count(k.shape[2], table.present() ? table.shape[1] : 1);
  require(capacity > 0 && k.shape[0] > 0, "there must be a key");
  require(2 * capacity < far && count(k.shape[0]) < far &&
              count(8, q.shape[0], q.shape[1], q.shape[2]) < far,
          "there must be fewer than 2^28 keys, and 2^26 queries in all");

  batch = q.shape[0];
  kv_heads = k.shape[1];
  has_softcap = settings.has_softcap != 0;
  call.heads = static_cast<int>(q.shape[1]);
  call.queries = static_cast<int>(q.shape[2]);
  call.capacity = static_cast<int>(capacity);
  call.head_size = size_in(q);
  call.value_size = size_in(v);
  call.group = SmallDivisor::of(q.shape[1] / kv_heads);
  call.page_size = SmallDivisor::of(k.shape[2]);
  call.pages = static_cast<unsigned>(k.shape[0]);
  if (settings.window != 0) call.behind = call.ahead = static_cast<int>(settings.window - 1);
  if (settings.is_causal != 0) call.ahead = 0;
  call.hides_keys =
      mask.present() || call.behind + 1 < call.capacity || call.ahead + 1 < call.queries;
}

}  // namespace cubedock::gpu::attention
