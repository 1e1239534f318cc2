// Attention. For a quantised cache, `operate` orders the call by the tensor of its bytes.
#include "operation.hpp"

namespace cubedock::python {

void bind_attention(nb::module_& module) {
  module.def(
      "attention",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& q, const Tensor& k,
         const Tensor& v, const OptionalTensor& mask, const OptionalTensor& sinks,
         const OptionalTensor& kv_lengths, const OptionalTensor& block_table,
         const std::optional<QuantizedTensor>& k_blocks,
         const std::optional<QuantizedTensor>& v_blocks, bool causal, std::optional<double> scale,
         std::optional<std::uint64_t> window, std::optional<double> softcap) {
        const Tensor none;
        return into_or_new<attention, attention_into>(
            stream, out, q, k_blocks ? AttentionCache{*k_blocks} : k,
            v_blocks ? AttentionCache{*v_blocks} : v,
            AttentionOptions{causal, mask.value_or(none), scale, window, softcap,
                             sinks.value_or(none), kv_lengths.value_or(none),
                             block_table.value_or(none)});
      },
      without_gil);
}

}  // namespace cubedock::python
