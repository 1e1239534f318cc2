"""Products with weights that are quantised, or of another type than x, or chosen by experts."""

from collections.abc import Mapping
from typing import Any

from . import _native
from ._compiling import compilable
from ._config import text_of
from ._dtypes import DTypeLike, dtype_from
from ._errors import UnsupportedError
from ._foreign import ArrayLike
from ._guests import autocast
from ._operands import is_array, type_of
from ._operate import operate
from ._quantized import QuantizedTensor
from ._records import Activation
from ._runtime import Device
from ._stream import Stream

_NARROW = ("f16", "bf16")


def _dtype_of(array: Any) -> str | None:
    return type_of(array) if is_array(array) else None


def takes_weights(a: Any, b: Any, out: Any, options: Mapping[str, Any]) -> bool:
    """Whether a call of `matmul` is one of these products."""
    if isinstance(a, QuantizedTensor):
        raise UnsupportedError("matmul: only B may be quantised, as in matmul(x, w.T)")
    is_alike = getattr(a, "dtype", None) is getattr(b, "dtype", ())
    if is_alike and not options:
        return False
    if isinstance(b, QuantizedTensor) or options.get("precision") in ("bf16", "f16", "int8"):
        return True
    if not is_alike and _dtype_of(b) in _NARROW and _dtype_of(a) == "f32":
        return True
    if (bias := options.get("bias")) is None or _dtype_of(bias) != "f32":
        return False
    named = options.get("out_dtype")
    result = _dtype_of(a if out is None else out) if named is None else dtype_from(named)
    return result in _NARROW and _dtype_of(a) in _NARROW


def multiply_by_weights(
    name: str,
    x: Any,
    weights: Any,
    experts: Any,
    *,
    alpha: float = 1.0,
    beta: float | None = None,
    c: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    activation: Activation = "none",
    out_dtype: DTypeLike | None = None,
    precision: str = "full",
    kernel: str | None = None,
    params: Mapping[str, object] | None = None,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
    **unknown: Any,
) -> Any:
    for key, value in unknown.items():
        if value is not None or key not in ("scale_a", "scale_b"):
            raise TypeError(f"{name} has no option {key!r} for such weights")
    is_quantized = isinstance(weights, QuantizedTensor)
    memory = weights._memory if is_quantized else weights
    return operate(
        name,
        _native.multiply_by_weights,
        {"x": x, "the weights": memory, "the experts": experts, "C": c, "the bias": bias},
        weights._handle if is_quantized else None,
        float(alpha),
        None if beta is None else float(beta),
        activation,
        None if out_dtype is None else dtype_from(out_dtype),
        precision,
        kernel or "",
        {key: text_of(value) for key, value in params.items()} if params else {},
        may_be=("C",),
        optional=("C", "the bias", "the experts") if name == "matmul" else ("C", "the bias"),
        out=out,
        device=device,
        stream=stream,
    )


@compilable
def grouped_matmul(
    x: ArrayLike, weights: ArrayLike | QuantizedTensor, experts: ArrayLike, **options: Any
) -> Any:
    """Multiplies each token by the experts that its slots name, with no wait for the host.

    x is [tokens, k] or [tokens, slots, k], the weights are [experts, n, k], `experts` are integers
    [tokens, slots], and the result is [tokens, slots, n]. An id out of range gives zeros. The
    options are those of `matmul`, and the bias broadcasts to [experts, n].
    """
    if options.get("out") is None:
        x, weights = autocast(x, weights)
    return multiply_by_weights("grouped_matmul", x, weights, experts, **options)
