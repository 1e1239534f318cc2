"""D = activation(alpha · A·B + beta · C + bias)"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, SupportsFloat, TypedDict, TypeVar, overload

import numpy as np

from . import _native
from ._current import entered_streams, running_stream
from ._dtypes import DTypeLike, dtype_from
from ._export import export, is_in_numpys_reach
from ._foreign import HOST, ArrayLike, SupportsDLPack
from ._interop import bring, check_recordable
from ._libraries import are_plain, note_write
from ._output import check_output
from ._records import Activation, MatmulSelection, Precision
from ._sharing import Sharing
from ._source import Source, choose_stream, device_at, foremost, wrap_foreign_stream
from ._tensor import Tensor

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._runtime import Device
    from ._stream import Stream

_Array = TypeVar("_Array", bound=SupportsDLPack)
_NAMES = "A", "B", "C", "the bias", "scale_a", "scale_b"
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
    precision: Precision
    scale_a: ArrayLike | None
    scale_b: ArrayLike | None
    kernel: str | None
    params: Mapping[str, object] | None
    device: Device | str | None
    stream: Stream | None


def text_of(value: object) -> str:
    """A parameter's value, as YAML writes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _arrays_in(options: MatmulOptions) -> tuple[Any, ...]:
    if unknown := options.keys() - MatmulOptions.__optional_keys__:
        raise TypeError(f"matmul has no option {', '.join(map(repr, sorted(unknown)))}")
    return options.get("c"), options.get("bias"), options.get("scale_a"), options.get("scale_b")


def _convert(
    options: MatmulOptions,
    c: _native.Tensor | None = None,
    bias: _native.Tensor | None = None,
    scale_a: _native.Tensor | None = None,
    scale_b: _native.Tensor | None = None,
) -> _native.MatmulOptions:
    params, out_dtype = options.get("params"), options.get("out_dtype")
    try:
        return _native.MatmulOptions(
            options.get("alpha", 1.0),
            options.get("beta"),
            c,
            bias,
            options.get("activation", "none"),
            None if out_dtype is None else dtype_from(out_dtype),
            options.get("precision", "full"),
            scale_a,
            scale_b,
            options.get("kernel") or "",
            {name: text_of(value) for name, value in params.items()} if params else {},
        )
    except (TypeError, AttributeError):
        for name, value in options.items():
            kind, words = _KINDS.get(name, (object, ""))
            if not isinstance(value, kind):
                raise TypeError(f"matmul's {name} is {words}, not {value!r}") from None
        raise


def _multiply_directly(a: Any, b: Any, out: Any, options: MatmulOptions) -> Any:
    """The short way for one library's GPU arrays, by DLPack's C API. None where it is closed."""
    if options.get("stream") or options.get("device") or entered_streams():
        return None
    arrays = a, b, out, *_arrays_in(options)
    if not are_plain(arrays) or not (found := _native.find_gpu_stream(a)):
        return None
    place, native = found
    stream = wrap_foreign_stream(device_at(place), native)
    result = _native.exchange_matmul(stream._handle, stream, place, arrays, _convert(options))
    if out is not None and result is out:
        note_write(out)
    return result


class _Call:
    """The arguments, as tensors on one device."""

    def __init__(self, a: Any, b: Any, out: Any, options: MatmulOptions) -> None:
        extras = _arrays_in(options)
        # An array that is passed twice, as C and D for one, becomes one tensor.
        given = [a, b, *(array for array in (out, *extras) if array is not None)]
        self.sources = {id(array): Source(array) for array in given}
        self._tensors: dict[int, Tensor] = {}
        self.model = foremost([self.sources[id(a)], self.sources[id(b)]])
        self.stream = choose_stream(
            list(self.sources.values()), options.get("device"), options.get("stream")
        )
        self.out = None if out is None else self.sources[id(out)]
        operands = dict(zip(_NAMES, (a, b, *extras), strict=True))
        if self.stream._graph is not None:
            for name, array in (*operands.items(), ("out", out)):
                if array is not None:
                    check_recordable(self.sources[id(array)], f"matmul: {name}")
        if self.out and self.out.tensor is None:
            if options.get("beta") == 0:
                del operands["C"]
            read = {name: self.sources[id(x)] for name, x in operands.items() if x is not None}
            check_output(self.out, read)
        self._is_in_place = True
        d = None if self.out is None else self._output(self.out)
        self.a, self.b = self._tensor(a), self._tensor(b)
        self.d = self._allocate_output(_convert(options)) if d is None else d
        c, bias, *scales = extras
        tensors = self._addend(c), self._addend(bias), *map(self._optional, scales)
        self._reads = [t._sharing for t in (self.a, self.b, *tensors) if t is not None]
        self.options = _convert(options, *(t if t is None else t._handle for t in tensors))

    def _optional(self, array: Any) -> Tensor | None:
        return None if array is None else self._tensor(array)

    def _addend(self, array: Any) -> Tensor | None:
        # Plain numbers have no type of their own to disagree with a floating-point result's.
        if type(array) in (int, float, list, tuple) and self.d.dtype not in ("f32", "i32"):
            return self.stream.upload(array, self.d.dtype)
        return self._optional(array)

    def _tensor(self, array: Any, copy: bool | None = None) -> Tensor:
        key, source = id(array), self.sources[id(array)]
        if source.tensor is not None:
            return source.tensor
        if key not in self._tensors:
            self._tensors[key] = bring(source, self.stream, copy=copy)
        return self._tensors[key]

    def _output(self, out: Source) -> Tensor:
        try:
            return self._tensor(out.array, copy=False)
        except BufferError:
            self._is_in_place = False
        return self.stream.allocate(out.described.dtype, out.described.shape)

    def _allocate_output(self, options: _native.MatmulOptions) -> Tensor:
        operands, contiguous = (self.a._handle, self.b._handle), self.model.tensor is None
        handle = _native.allocate_product(self.stream._handle, *operands, options, contiguous)
        return Tensor._of(handle, Sharing(self.stream.device))

    def run(self) -> None:
        stream, d = self.stream, self.d._writable()
        with stream._using(self._reads, [self.d._sharing]):
            _native.matmul_into(stream._handle, d, self.a._handle, self.b._handle, self.options)
        if self.out is None or self._is_in_place:
            return
        if self.out.is_on_host:
            np.asarray(self.out.described)[...] = stream._read(self.d)
            note_write(self.out.array)
        else:
            there = choose_stream([self.out], self.out.device())
            there.copy(bring(self.out, there, copy=False), self.d)

    def select(self, function: Any) -> MatmulSelection:
        tensors = self.d._handle, self.a._handle, self.b._handle
        selection: MatmulSelection = function(self.stream.device._handle, *tensors, self.options)
        return selection


@overload
def matmul(
    a: ArrayLike, b: ArrayLike, *, out: _Array, **options: Unpack[MatmulOptions]
) -> _Array: ...
@overload
def matmul(a: Tensor, b: ArrayLike, **options: Unpack[MatmulOptions]) -> Tensor: ...
@overload
def matmul(a: ArrayLike, b: Tensor, **options: Unpack[MatmulOptions]) -> Tensor: ...
@overload
def matmul(a: ArrayLike, b: ArrayLike, **options: Unpack[MatmulOptions]) -> Any: ...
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
    precision: for f32, "full", "tf32" or "split".
    scale_a, scale_b: for e4m3, f32 factors for the tensor, or for a's rows and b's columns.
    kernel, params: name a kernel and some of its parameters, ahead of the config's rules.
    device, stream: where it runs.
    """
    if hasattr(a, "__dlpack_c_exchange_api__"):
        result = _multiply_directly(a, b, out, options)
        if result is not None:
            return result
    call = _Call(a, b, out, options)
    call.run()
    return _result_like(call.model, call.d, call.stream) if out is None else out


def _result_like(model: Source, d: Tensor, stream: Stream) -> Any:
    """No one else has `d`, so the result may take over its memory."""
    if model.library is None:
        return d
    if model.is_on_host:
        with stream:
            if model.library is not np:
                return model.library.from_dlpack(export(d, place=HOST))
            values = np.asarray(export(d)) if is_in_numpys_reach(d) else d.numpy()
        return values if d.ndim else values[()]
    if model.place != d.device._place:
        there = choose_stream([model], model.device())
        d = bring(Source(d), there).contiguous(stream=there)
    with running_stream(d.device):
        result = model.library.from_dlpack(d)
    if stream._graph is not None:
        stream._graph._results.append(result)
    return result


def explain_matmul(
    a: ArrayLike, b: ArrayLike, *, out: ArrayLike | None = None, **options: Unpack[MatmulOptions]
) -> MatmulSelection:
    """Which variant `matmul` would run for these arguments, and why. Multiplies nothing."""
    return _Call(a, b, out, options).select(_native.explain_matmul)


def tune_matmul(
    a: ArrayLike, b: ArrayLike, *, out: ArrayLike | None = None, **options: Unpack[MatmulOptions]
) -> MatmulSelection:
    """Times the likely variants on memory of its own. The winner goes into the tuning cache."""
    return _Call(a, b, out, options).select(_native.tune_matmul)
