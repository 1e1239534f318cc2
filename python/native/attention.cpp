// Attention.
#include "operation.hpp"

namespace cubedock::python {

void bind_attention(nb::module_& module) {
  module.def(
      "attention",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& q, const Tensor& k,
         const Tensor& v, const OptionalTensor& mask, const OptionalTensor& sinks,
         const OptionalTensor& kv_lengths, const OptionalTensor& block_table, bool causal,
         std::optional<double> scale, std::optional<std::uint64_t> window,
         std::optional<double> softcap) {
        const Tensor none;
        return into_or_new<attention, attention_into>(
            stream, out, q, k, v,
            AttentionOptions{causal, mask.value_or(none), scale, window, softcap,
                             sinks.value_or(none), kv_lengths.value_or(none),
                             block_table.value_or(none)});
      },
      without_gil);
}

}  // namespace cubedock::python
