"""NumPy's ways of naming a view, turned into layouts."""

import math
import operator
from types import EllipsisType
from typing import SupportsIndex

from ._dtypes import ELEMENTS, ShapeLike, extents, integers
from ._errors import InvalidArgumentError, UnsupportedError
from ._records import TensorLayout

Index = SupportsIndex | slice | EllipsisType | None


def axes_from(axes: ShapeLike, rank: int) -> tuple[int, ...]:
    """Negative axes count from the end."""
    return extents([axis + rank if -rank <= axis < 0 else axis for axis in integers(axes)], "axes")


def shape_from(shape: ShapeLike, count: int) -> tuple[int, ...]:
    """An extent of -1 becomes what makes `count` elements."""
    given = integers(shape)
    if given.count(-1) != 1:
        return extents(given)
    rest = -math.prod(given)
    if rest <= 0 or count % rest != 0:
        raise InvalidArgumentError(f"cannot reshape {count} elements to {given}")
    return extents([count // rest if extent == -1 else extent for extent in given])


def indexed(layout: TensorLayout, index: Index | tuple[Index, ...]) -> TensorLayout:
    items = list(index) if isinstance(index, tuple) else [index]
    gaps = [place for place, item in enumerate(items) if item is ...]
    left_out = len(layout.shape) - sum(item is not None and item is not ... for item in items)
    if left_out < 0 or len(gaps) > 1:
        raise IndexError(f"{index} is not an index into shape {layout.shape}")
    gap = gaps[0] if gaps else len(items)
    items[gap : gap + 1] = [slice(None)] * left_out

    old_axes = zip(layout.shape, layout.strides, strict=True)
    shape, strides, first = [], [], 0
    for item in items:
        extent, stride = (1, 0) if item is None else next(old_axes)
        if item is None or isinstance(item, slice):
            kept = range(extent)[item or slice(None)]
            if kept.step < 0:
                raise UnsupportedError("a tensor has no negative strides, so a step is positive")
            shape.append(len(kept))
            strides.append(stride * (kept.step if len(kept) > 1 else 1))
            first += stride * kept.start if kept else 0
        elif isinstance(item, bool) or not isinstance(item, SupportsIndex):
            raise IndexError(f"an index holds integers, slices, ... and None, not {item!r}")
        elif -extent <= (position := operator.index(item)) < extent:
            first += stride * (position % extent)
        else:
            raise IndexError(f"index {position} is outside an axis of {extent}")
    offset = layout.offset + first * ELEMENTS[layout.dtype].size
    return TensorLayout(layout.dtype, tuple(shape), tuple(strides), offset)
