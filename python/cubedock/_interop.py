"""Other libraries' arrays as tensors."""

from ._choice import choose_stream, device_of
from ._compiling import breaks_graphs
from ._current import entered_streams
from ._dtypes import DTypeLike
from ._foreign import ArrayLike, SupportsDLPack
from ._numbers import with_standard_type
from ._runtime import Device
from ._source import Source
from ._stream import Stream
from ._tensor import Tensor
from ._transfer import bring


def typed_source(values: ArrayLike) -> Source:
    """Python's numbers and lists take the array API's types."""
    source = Source(values)
    if not isinstance(values, int | float | list | tuple | range) or hasattr(values, "dtype"):
        return source
    typed = with_standard_type(values)
    return Source(typed if typed.ndim else typed[()])


@breaks_graphs
def asarray(
    values: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: Device | str | None = None,
    stream: Stream | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor that holds a copy of the values. The caller may change them at once.

    Unless told otherwise, it is on the array's GPU, and host values go to the best device. Python's
    numbers and lists become bool, i64 or f32. A `Tensor` that has the type and the device is
    returned as it is, unless it came from `from_dlpack`. With `copy=False` the tensor shares the
    array's memory, or else BufferError is raised.
    """
    source = typed_source(values) if dtype is None and copy is not False else Source(values)
    tensor = source.tensor
    if copy is None and (tensor is None or tensor._sharing.lender or tensor.read_only):
        copy = True
    return bring(source, choose_stream([source], device, stream), dtype=dtype, copy=copy)


@breaks_graphs
def from_dlpack(
    array: SupportsDLPack,
    *,
    device: Device | str | None = None,
    stream: Stream | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor that shares the array's memory where it can, and otherwise is a read-only copy.

    Unless told otherwise, it is where the array is. With `copy=False`, a copy that is needed raises
    BufferError. With `copy=True` it is a copy that may be written.
    """
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"a {type(array).__name__} has no __dlpack__")
    source = Source(array)
    if device is None and stream is None:
        here = (s.device for s in entered_streams() if s.device._place == source.place)
        device = (source.tensor is None and next(here, None)) or device_of(source)
    tensor = bring(source, choose_stream([source], device, stream), copy=copy)
    if copy is None and tensor.size and tensor is not array and not tensor._sharing.lender:
        tensor.read_only = True  # A write would be lost here, and reach the array elsewhere.
    return tensor
