// The rotary position embedding.
#include "operation.hpp"

namespace cubedock::python {

void bind_rope(nb::module_& module) {
  module.def(
      "rope",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& x, const Tensor& positions,
         const OptionalTensor& frequencies, double base, double scale,
         std::optional<std::uint64_t> rotary_size, bool interleaved) {
        return into_or_new<rope, rope_into>(
            stream, out, x, positions,
            RopeOptions{base, frequencies.value_or(Tensor{}), scale, rotary_size, interleaved});
      },
      without_gil);
}

}  // namespace cubedock::python
