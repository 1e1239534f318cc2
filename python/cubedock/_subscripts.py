"""Assignment to a tensor's elements, and NumPy's indices that hold arrays."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._elementwise import where
from ._errors import InvalidArgumentError, UnsupportedError
from ._index import put, take
from ._interop import asarray
from ._operands import check_fits
from ._operators import write_from
from ._source import Source
from ._tensor import Tensor
from ._views import is_array_index, items_of, without_ellipsis


def gather(tensor: Tensor, index: Any) -> Tensor:
    """`tensor[index]`, where the index holds an array."""
    selection = _Selection(tensor, index)
    result: Tensor = take(selection.merged(), selection.indices, axis=selection.axis)
    return result


def assign(tensor: Tensor, index: Any, values: Any) -> None:
    """`tensor[index] = values`"""
    check_fits("an assignment", values, tensor.layout.dtype)
    try:
        _assign(tensor, index, values)
    except InvalidArgumentError as error:
        # The caller has called neither of these.
        error.args = (re.sub(r"^(copy|put)\b", "an assignment", str(error)),)
        raise


def _assign(tensor: Tensor, index: Any, values: Any) -> None:
    stream, items = tensor.device.current_stream, items_of(index)
    if not any(map(is_array_index, items)):
        view = tensor[index]
        if isinstance(values, int | float | np.number):
            stream.fill(view, values)  # type: ignore[arg-type]
        else:
            write_from(values, view, lambda source: stream.upload_into(view, source))
        return

    tensor._writable()
    values = asarray(values, tensor.dtype, stream=stream)
    if len(items) == 1 and values.ndim == 0 and _is_mask(items[0]):
        # The number of elements does not matter here, so the mask can stay on the device.
        mask = _apart(items[0], tensor)
        _check_mask(mask.shape, tensor.shape[: mask.ndim])
        mask = mask[(..., *[None] * (tensor.ndim - mask.ndim))]
        where(mask, _apart(values, tensor), tensor, out=tensor)
        return
    selection = _Selection(tensor, index)
    merged, indices = selection.merged(), _apart(selection.indices, tensor)
    write_from(values, merged, lambda source: put(merged, indices, source, axis=selection.axis))
    if merged._sharing is not tensor._sharing:
        stream.copy(selection.view, merged.reshaped(selection.view.shape))


class _Selection:
    """An index with arrays, as one array of `indices` along one `axis` of `merged()`."""

    def __init__(self, tensor: Tensor, index: Any) -> None:
        items: list[Any] = []
        for item in items_of(index):
            items += _arrays_of(item) if is_array_index(item) else [item]
        # As in NumPy, the arrays' axes come first if a slice parts any two arrays or integers.
        picks = [at for at, item in enumerate(items) if not _gives_axes(item)]
        is_parted = picks[-1] - picks[0] >= len(picks)

        items = without_ellipsis(items, tensor.shape)
        view = tensor[tuple(slice(None) if isinstance(x, _Array) else x for x in items)]
        kept = [item for item in items if isinstance(item, _Array) or _gives_axes(item)]
        arrays = {axis: item for axis, item in enumerate(kept) if isinstance(item, _Array)}
        others = [axis for axis in range(view.ndim) if axis not in arrays]
        self.axis = 0 if is_parted else min(arrays)
        self.view = view.permuted([*others[: self.axis], *arrays, *others[self.axis :]])
        self._extents = [view.shape[axis] for axis in arrays]
        indices = [array.along(view, axis) for axis, array in arrays.items()]
        self.indices = indices[0] if len(indices) == 1 else _flat(indices, self._extents)

    def merged(self) -> Tensor:
        """`view` with the arrays' axes as one. It is a copy where the strides do not allow that."""
        shape = list(self.view.shape)
        shape[self.axis : self.axis + len(self._extents)] = [math.prod(self._extents)]
        return self.view.reshape(shape)


@dataclass
class _Array:
    """The indices for one axis."""

    indices: Any
    mask_extent: int | None = None

    def along(self, view: Tensor, axis: int) -> Tensor:
        """On the view's device. Those from the host are checked."""
        indices, extent = self.indices, view.shape[axis]
        if self.mask_extent is not None:
            _check_mask((self.mask_extent,), (extent,))
        if isinstance(indices, np.ndarray):
            if (outside := indices[(indices < -extent) | (indices >= extent)]).size:
                raise IndexError(f"index {outside[0]} is outside an axis of {extent}")
            indices = indices.astype(np.int64)
        return asarray(indices, device=view.device)


def _arrays_of(item: Any) -> list[_Array]:
    """A mask has one for each of its axes. Its values decide a shape, so the host needs them."""
    if not isinstance(item, Tensor):
        item = np.asarray(item) if Source(item).is_on_host else asarray(item)
    if isinstance(item, np.ndarray) and item.size == 0 and item.dtype != bool:
        item = item.astype(np.int64)
    if _is_mask(item):
        if isinstance(item, Tensor) and item.device.current_stream._graph is not None:
            raise UnsupportedError(
                "an index with a mask cannot be recorded in a graph, since the mask's values "
                "decide a shape; use where"
            )
        return list(map(_Array, np.nonzero(np.asarray(item)), item.shape))
    if str(item.dtype)[0] not in "iu":
        raise IndexError(f"an array in an index holds integers or is a mask, not {item.dtype}")
    return [_Array(item)]


def _flat(indices: list[Tensor], extents: list[int]) -> Tensor:
    """Positions in row-major order. Where an index is outside its axis, so is the position."""
    position: Any = 0
    is_inside: Any = True
    for given, extent in zip(indices, extents, strict=True):
        index = given.astype("i64")
        position = position * extent + index % extent
        is_inside = is_inside & (index >= -extent) & (index < extent)
    flat: Tensor = where(is_inside, position, math.prod(extents))
    return flat


def _gives_axes(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor | np.ndarray) and item.dtype == "bool" and item.ndim > 0


def _check_mask(shape: tuple[int, ...], masked: tuple[int, ...]) -> None:
    if shape != masked:
        raise IndexError(f"a mask of shape {shape} does not fit axes of {masked}")


def _apart(operand: Any, tensor: Tensor) -> Tensor:
    """On the tensor's device, and not in its memory."""
    is_view = isinstance(operand, Tensor) and operand._sharing is tensor._sharing
    return asarray(operand, device=tensor.device, copy=is_view or None)
