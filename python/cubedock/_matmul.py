"""D = activation(alpha · A·B + beta · C + bias)"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, TypedDict, TypeVar, overload

from . import _native
from ._call import Call
from ._compiling import breaks_graphs, compilable
from ._config import text_of
from ._dtypes import DTypeLike, dtype_from
from ._foreign import ArrayLike, SupportsDLPack
from ._guests import guest_among, guest_of
from ._quantized import QuantizedTensor
from ._quantized_matmul import multiply_by_weights, takes_weights
from ._records import Activation, MatmulSelection, Precision
from ._runtime import Device
from ._short_way import take_short_way
from ._source import Source
from ._stream import Stream
from ._tensor import Tensor

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Array = TypeVar("_Array", bound=SupportsDLPack)
# The options that are arrays, with the names that messages give them.
_ARRAYS = {"c": "C", "bias": "the bias", "scale_a": "scale_a", "scale_b": "scale_b"}
_NO_SETTINGS = {*_ARRAYS, "device", "stream"}
_PLAIN_NUMBERS = {int, float, list, tuple}
_KINDS: dict[str, tuple[Any, str]] = {
    "alpha": (SupportsFloat, "a number"),
    "beta": ((SupportsFloat, type(None)), "a number"),
    "activation": (str, "a word"),
    "precision": (str, "a word"),
    "kernel": (str | None, "a name"),
    "params": (Mapping | None, "a mapping"),
}


class MatmulOptions(TypedDict, total=False):
    """The keyword arguments that `matmul`, `explain_matmul` and `tune_matmul` share."""

    alpha: float
    beta: float | None
    c: ArrayLike | None
    bias: ArrayLike | None
    activation: Activation
    out_dtype: DTypeLike | None
    precision: Precision | Literal["bf16", "f16", "int8"]
    scale_a: ArrayLike | None
    scale_b: ArrayLike | None
    kernel: str | None
    params: Mapping[str, object] | None
    device: Device | str | None
    stream: Stream | None


def _convert(options: MatmulOptions) -> _native.MatmulOptions:
    """All but the arrays."""
    if unknown := options.keys() - MatmulOptions.__optional_keys__:
        raise TypeError(f"matmul has no option {min(unknown)!r}")
    params, out_dtype = options.get("params"), options.get("out_dtype")
    try:
        return _native.MatmulOptions(
            options.get("alpha", 1.0),
            options.get("beta"),
            options.get("activation", "none"),
            None if out_dtype is None else dtype_from(out_dtype),
            options.get("precision", "full"),
            options.get("kernel") or "",
            {name: text_of(value) for name, value in params.items()} if params else {},
        )
    except (TypeError, AttributeError):
        for name, value in options.items():
            kind, words = _KINDS.get(name, (object, ""))
            if not isinstance(value, kind):
                raise TypeError(f"matmul's {name} is {words}, not {value!r}") from None
        raise


_DEFAULTS = _convert({})
_NO_OPTIONS: tuple[Any, ...] = (*[None] * len(_ARRAYS), _DEFAULTS)
_Arguments = tuple[_native.Tensor, _native.Tensor, _native.Tensor, _native.MatmulOptions]


def _prepare(a: Any, b: Any, out: Any, options: MatmulOptions) -> tuple[Call, Source, _Arguments]:
    """The call, the operand that its result takes after, and D, A, B and the native options."""
    operands, converted = {"A": a, "B": b}, _DEFAULTS
    extras: list[tuple[str, Any]] = []
    if options:
        converted = _convert(options)
        for key, value in options.items():
            if key in _ARRAYS and value is not None:
                operands[_ARRAYS[key]] = value
                extras.append((key, value))
    outs = () if out is None else (out,)
    call = Call("matmul", operands, outs, options.get("device"), options.get("stream"))
    model = call.model(a, b)

    if out is not None:
        d = call.output("D", out, may_be=["C"], unread=["C"] if options.get("beta") == 0 else [])
    a, b = call.input(a), call.input(b)
    if out is None:
        d = _native.allocate_product(call.stream._handle, a, b, converted, model.tensor is None)
    for key, array in extras:
        setattr(converted, key, _extra(call, key, array, d))
    return call, model, (d, a, b, converted)


def _extra(call: Call, key: str, array: Any, d: _native.Tensor) -> _native.Tensor:
    # Plain numbers have no type of their own to disagree with a floating-point result's.
    if type(array) in _PLAIN_NUMBERS and key in ("c", "bias"):
        dtype = d.layout().dtype
        if dtype not in ("f32", "i32"):
            return call.stream.upload(array, dtype)._handle
    return call.input(array)


@overload
def matmul(
    a: ArrayLike, b: ArrayLike | QuantizedTensor, *, out: _Array, **options: Unpack[MatmulOptions]
) -> _Array: ...
@overload
def matmul(a: Tensor, b: ArrayLike, **options: Unpack[MatmulOptions]) -> Tensor: ...
@overload
def matmul(
    a: ArrayLike, b: Tensor | QuantizedTensor, **options: Unpack[MatmulOptions]
) -> Tensor: ...
@overload
def matmul(a: ArrayLike, b: ArrayLike, **options: Unpack[MatmulOptions]) -> Any: ...
@compilable
def matmul(a: Any, b: Any, *, out: Any = None, **options: Unpack[MatmulOptions]) -> Any:
    """activation(alpha · a @ b + beta · c + bias), with NumPy's rules for shapes.

    The result is a `Tensor` if `a` or `b` is, and otherwise an array of their library, where they
    are. It runs on the operands' device, or on the best one if all are host arrays. PyTorch's and
    CuPy's GPU arrays are multiplied on that library's current stream. Inside `with stream:` and
    `Device.record`, it runs there instead.

    out: takes the result, and is returned. It may be `c`, but overlaps no other operand.
    alpha, beta: by default 1, and 1 where there is a `c`. With beta = 0, `c` is not read.
    c, bias: have the result's type, or are plain numbers for a floating-point one. They broadcast.
    activation: "none", "relu", "gelu", "gelu_tanh" or "silu".
    out_dtype: by default the operands' type, "bf16" for e4m3 and "i32" for i8.
    precision: for f32, "full", "tf32" or "split"; see below for "bf16", "f16" and "int8".
    scale_a, scale_b: for e4m3, f32 factors for the tensor, or for a's rows and b's columns.
    kernel, params: name a kernel, some parameters or both, ahead of the config's rules.
    device, stream: where it runs.

    `b` may be the `.T` of a `QuantizedTensor`, or f16 or bf16 where `a` is f32, and a result of 16
    bits may have an f32 bias. The precisions "bf16", "f16" and "int8" let `a` be rounded to that.
    These products have kernels and rules of their own, as the operation `quantized_matmul`.
    """
    if out is None and (guest := guest_of(type(a))) and guest.may_autocast():
        addends = options.get("c"), options.get("bias")
        a, b, options["c"], options["bias"] = guest.autocast(a, b, *addends)
    return multiply(a, b, out, options)


def multiply(a: Any, b: Any, out: Any, options: MatmulOptions) -> Any:
    """`matmul`, in the types that the operands have."""
    get: Callable[[str], Any] = options.get
    operands = {"A": a, "B": b}
    if not (is_mixed := takes_weights(a, b, out, options)):
        settings = _NO_OPTIONS
        if options:
            operands.update({key: get(key) for key in _ARRAYS})
            settings = (_DEFAULTS if _NO_SETTINGS.issuperset(options) else _convert(options),)
        device, stream = get("device"), get("stream")
        made = take_short_way(
            _native.multiply, operands, settings, out, device, stream, 1, (), _ARRAYS, ()
        )
        if made is not NotImplemented:
            return made
    operands.update({key: get(key) for key in options.keys() & _ARRAYS})
    if guest := guest_among((*operands.values(), out)):
        made = guest.dispatch("matmul", operands, out, options)
        if made is not NotImplemented:
            return made
    if is_mixed:
        return multiply_by_weights("matmul", a, b, None, out=out, **options)
    call, model, arguments = _prepare(a, b, out, options)
    call.run(_native.matmul_into, arguments)
    return call.result(arguments[0], model) if out is None else out


@breaks_graphs
def explain_matmul(
    a: ArrayLike, b: ArrayLike, *, out: ArrayLike | None = None, **options: Unpack[MatmulOptions]
) -> MatmulSelection:
    """Which variant `matmul` would run for these arguments, and why. Multiplies nothing."""
    call, _, arguments = _prepare(a, b, out, options)
    return _native.explain_matmul(call.stream.device._handle, *arguments)


@breaks_graphs
def tune_matmul(
    a: ArrayLike, b: ArrayLike, *, out: ArrayLike | None = None, **options: Unpack[MatmulOptions]
) -> MatmulSelection:
    """Times the likely variants on memory of its own. The winner goes into the tuning cache."""
    call, _, arguments = _prepare(a, b, out, options)
    return _native.tune_matmul(call.stream.device._handle, *arguments)
