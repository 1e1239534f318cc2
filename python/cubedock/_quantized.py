"""Matrices whose rows are blocks of a few bits a value."""

from __future__ import annotations

import operator
from typing import Any, Literal, NoReturn, get_args

import numpy as np

from . import _native
from ._buffer import Buffer
from ._choice import choose_stream
from ._compiling import breaks_graphs
from ._dtypes import DTypeLike, ShapeLike, dtype_from, extents, unsigned
from ._errors import InvalidArgumentError, UnsupportedError, expect
from ._foreign import ArrayLike, SupportsDLPack
from ._interop import from_dlpack
from ._operands import typed
from ._operate import operate
from ._operators import FUNCTIONS
from ._pickling import stream_for
from ._runtime import Device
from ._sharing import Sharing
from ._source import Source
from ._stream import Stream
from ._tensor import Tensor

BlockFormat = Literal[
    "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k", "mxfp4",
    "int4_g32", "int4_g64", "int4_g128",
]  # fmt: skip
_WRITTEN = [format for format in get_args(BlockFormat) if not format.endswith("_k")]


def check_is_written(name: str, format: object) -> None:
    """Refuses all but the formats that `quantize` makes."""
    if format in _WRITTEN:
        return
    choices = f"the formats that can be written are {', '.join(_WRITTEN)}"
    if format in get_args(BlockFormat):
        raise UnsupportedError(f"{name}: {format} has super-blocks, and is only read; {choices}")
    cause = "no format is given" if format is None else f"unknown format {format!r:.60}"
    raise InvalidArgumentError(f"{name}: {cause}; {choices}")


class QuantizedTensor:
    """It has the shape [..., n, k], and its blocks run along k. Views share the memory.

    With `repack`, the bytes are in the order that the device multiplies fastest.
    """

    __array_ufunc__ = None

    def __init__(self, blocks: SupportsDLPack, format: BlockFormat) -> None:
        """A view of plain blocks: a u8 array with a row's bytes along its last axis."""
        self._memory = blocks if isinstance(blocks, Tensor) else from_dlpack(blocks, copy=False)
        self._handle = _native.QuantizedTensor.of_bytes(self._memory._handle, format)

    @classmethod
    def _of(
        cls, handle: _native.QuantizedTensor, sharing: Sharing, read_only: bool = False
    ) -> QuantizedTensor:
        tensor = cls.__new__(cls)
        tensor._handle, tensor._memory = handle, Tensor._of(handle.memory(), sharing, read_only)
        return tensor

    def _view(self, handle: _native.QuantizedTensor) -> QuantizedTensor:
        return self._of(handle, self._memory._sharing, self._memory.read_only)

    @classmethod
    def from_blocks(
        cls,
        blocks: Any,
        format: BlockFormat,
        shape: ShapeLike,
        *,
        repack: bool = True,
        device: Device | str | None = None,
        stream: Stream | None = None,
    ) -> QuantizedTensor:
        """Uploads the bytes of a file's blocks: `bytes`, or a contiguous array on the host."""
        on = choose_stream([], device, stream)
        made = _native.QuantizedTensor.from_blocks(
            on._handle, blocks, format, extents(shape), repack
        )
        return cls._of(made, Sharing(on.device))

    @classmethod
    def from_int4(
        cls,
        qweight: Any,
        qzeros: Any,
        scales: Any,
        order: Literal["gptq", "gptq_v2", "awq"],
        *,
        g_idx: Any = None,
        repack: bool = True,
        device: Device | str | None = None,
        stream: Stream | None = None,
    ) -> QuantizedTensor:
        """The [n, k] weights of a layer of GPTQ or AWQ, from its arrays on the host."""
        weights, zeros, factors = map(np.ascontiguousarray, (qweight, qzeros, scales))
        found = [(x.dtype.name, x.ndim) for x in (weights, zeros, factors)]
        if found != [("int32", 2), ("int32", 2), ("float16", 2)]:
            raise InvalidArgumentError(
                f"qweight, qzeros and scales are matrices of int32, int32 and float16, not {found}"
            )
        (groups, n), k = factors.shape, len(weights) * (1 if order == "awq" else 8)
        if g_idx is not None and not np.array_equal(g_idx, np.arange(k) * groups // k):
            raise UnsupportedError("g_idx is out of order; sort the inputs by it first")
        on = choose_stream([], device, stream)
        made = _native.QuantizedTensor.from_int4(
            on._handle, order, weights, zeros, factors, n, k, repack
        )
        return cls._of(made, Sharing(on.device))

    @classmethod
    def from_buffer(
        cls,
        buffer: Buffer,
        format: BlockFormat,
        shape: ShapeLike,
        *,
        offset: int = 0,
        repack: bool = True,
    ) -> QuantizedTensor:
        """A view of `size_for` bytes. With `repack`, the offset is a multiple of 16."""
        device, start = expect(Buffer, buffer).device._handle, unsigned(offset, "an offset")
        made = _native.QuantizedTensor.in_buffer(
            device, buffer._handle, start, format, extents(shape), repack
        )
        return cls._of(made, buffer._sharing, buffer.read_only)

    @staticmethod
    def size_for(
        format: BlockFormat,
        shape: ShapeLike,
        *,
        repack: bool = True,
        device: Device | str | None = None,
    ) -> int:
        """The bytes that such a tensor takes on the device."""
        handle = choose_stream([], device).device._handle
        return _native.QuantizedTensor.size_for(handle, format, extents(shape), repack)

    def __repr__(self) -> str:
        return f"<cubedock.QuantizedTensor {self.format} {self.shape} on {self.device.id}>"

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"{self} is no array; dequantize() gives its values")

    def __copy__(self) -> QuantizedTensor:
        return self._view(self._handle)

    def __deepcopy__(self, memo: object) -> QuantizedTensor:
        return _restore(*self._contents(), self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (*self._contents(), self.device.id)

    def _contents(self) -> tuple[bytearray, Any, tuple[int, ...], bool, bool]:
        is_transposed = self._handle.is_transposed()
        shape = (self.T if is_transposed else self).shape
        return self.download_blocks(), self.format, shape, self.is_repacked, is_transposed

    @property
    def format(self) -> str:
        return self._handle.format()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.shape())

    @property
    def device(self) -> Device:
        return self._memory.device

    @property
    def is_repacked(self) -> bool:
        """False also where repacking was asked for, but would pad too many rows."""
        return self._handle.is_repacked()

    @property
    def T(self) -> QuantizedTensor:
        """With the last two axes swapped, as `matmul` takes it."""
        return self._view(self._handle.transposed())

    def __getitem__(self, index: slice | tuple[slice, ...]) -> QuantizedTensor:
        """Slices of the leading axes, and of the rows if they are not repacked."""
        handle, items = self._handle, index if isinstance(index, tuple) else (index,)
        if len(items) > len(self.shape) or any(
            type(x) is not slice or x.step not in (None, 1) for x in items
        ):
            raise IndexError(
                f"{self} takes up to one slice with no step for each axis, not {index}"
            )
        for axis, (item, extent) in enumerate(zip(items, self.shape, strict=False)):
            begin, end, _ = item.indices(extent)
            if end - begin != extent:
                handle = handle.sliced(axis, begin, max(begin, end))
        return self._view(handle)

    def __rmatmul__(self, x: Any) -> Any:
        return FUNCTIONS["matmul"](x, self)

    def _stream(self, stream: Stream | None) -> Stream:
        return choose_stream([Source(self._memory)], None, stream)

    def upload_blocks(self, blocks: Any, *, stream: Stream | None = None) -> None:
        """Replaces all the blocks, as `from_blocks` takes them."""
        on = self._stream(stream)
        self._memory._writable()
        with on._using(writes=[self._memory._sharing]):
            self._handle.upload_blocks(on._handle, blocks)

    def download_blocks(self, *, stream: Stream | None = None) -> bytearray:
        """Waits for the blocks, as `from_blocks` takes them."""
        on, blocks = self._stream(stream), bytearray(self._handle.plain_size())
        with on._using([self._memory._sharing]):
            self._handle.download_blocks(on._handle, blocks)
        return blocks

    def dequantize(
        self,
        dtype: DTypeLike = "f32",
        *,
        out: ArrayLike | None = None,
        stream: Stream | None = None,
    ) -> Any:
        """The values, which are exact in f32. `out` may have any float type."""
        return self._expand("dequantize", None, dtype, out=out, stream=stream)

    def _take(self, indices: Any, axis: int | None, **where: Any) -> Any:
        if axis is None or operator.index(axis) not in (-2, len(self.shape) - 2):
            raise InvalidArgumentError(
                f"take reads whole rows of {self}, so axis is -2, not {axis}"
            )
        return self._expand("take", indices, "f32", **where)

    def _expand(self, name: str, indices: Any, dtype: DTypeLike, **where: Any) -> Any:
        operands = {"the blocks": self._memory, "the indices": indices}
        return operate(
            name,
            _native.dequantize,
            operands,
            self._handle,
            dtype_from(dtype),
            optional=("the indices",),
            **where,
        )


def _restore(
    blocks: bytearray,
    format: BlockFormat,
    shape: tuple[int, ...],
    repack: bool,
    is_transposed: bool,
    device: Device | str,
) -> QuantizedTensor:
    """Pickles name this function."""
    w = QuantizedTensor.from_blocks(blocks, format, shape, repack=repack, stream=stream_for(device))
    return w.T if is_transposed else w


@breaks_graphs
def quantize(
    x: ArrayLike,
    format: BlockFormat | None = None,
    *,
    out: QuantizedTensor | None = None,
    rows: ArrayLike | None = None,
    repack: bool = True,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> QuantizedTensor:
    """Floats of shape [..., n, k] as blocks, of any format but "q4_k", "q5_k" and "q6_k".

    out: takes the blocks, in its own format, and is returned.
    rows: where in `out` each row of `x` goes. They are [n], or have all the axes of `x` but the
        last, of which the leading ones broadcast. One that is negative or out of bounds is dropped,
        and of one that is named twice the last wins.
    repack: False for a cache, whose rows are sliced or given to `attention`.
    """
    if out is None:
        if rows is not None:
            raise InvalidArgumentError("quantize: rows are places in out, and no out is given")
        check_is_written("quantize", format)
        assert format is not None
        x = typed("quantize", "x", x)
        source = Source(x)
        stream = choose_stream([source], device, stream)
        shape = source.typed.shape
        size = QuantizedTensor.size_for(format, shape, repack=repack, device=stream.device)
        out = QuantizedTensor.from_buffer(
            stream.allocate_buffer(size), format, shape, repack=repack
        )
    elif format not in (None, expect(QuantizedTensor, out).format):
        raise InvalidArgumentError(f"quantize: the format is {format}, and out is {out.format}")
    out._memory._writable()
    operate(
        "quantize",
        _native.quantize_into,
        {"out": out._memory, "x": x, "rows": rows},
        out._handle,
        optional=("rows",),
        written=("out",),
        device=device,
        stream=stream,
    )
    return out
