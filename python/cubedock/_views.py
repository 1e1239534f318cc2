"""NumPy's ways of naming a view, turned into layouts."""

import math
import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, SupportsIndex

from ._dtypes import ELEMENTS, ShapeLike, axis_from, extents, integers
from ._errors import InvalidArgumentError, UnsupportedError
from ._host_values import HostValues
from ._records import TensorLayout

Index = SupportsIndex | slice | EllipsisType | None


def axes_from(axes: ShapeLike, rank: int) -> tuple[int, ...]:
    """Negative axes count from the end."""
    return extents([axis + rank if -rank <= axis < 0 else axis for axis in integers(axes)], "axes")


def place_among(name: str, axis: SupportsIndex, rank: int) -> int:
    """A negative axis counts from the end."""
    if not -rank <= (number := axis_from(name, axis)) < rank:
        raise InvalidArgumentError(f"{name}: axis {number} is not one of {rank}")
    return number % rank


def squeezed(shape: tuple[int, ...], axes: ShapeLike | None) -> list[int]:
    """The shape without these axes, or with None, without all that have one element."""
    if axes is None:
        return [extent for extent in shape if extent != 1]
    places = {place_among("squeeze", axis, len(shape)) for axis in integers(axes)}
    if any(shape[place] != 1 for place in places):
        raise InvalidArgumentError(f"squeeze: axis {axes} of {shape} does not have one element")
    return [extent for place, extent in enumerate(shape) if place not in places]


def shape_from(shape: ShapeLike, count: int) -> tuple[int, ...]:
    """An extent of -1 becomes what makes `count` elements."""
    given = integers(shape)
    if given.count(-1) != 1:
        return extents(given)
    rest = -math.prod(given)
    if rest <= 0 or count % rest != 0:
        raise InvalidArgumentError(f"cannot reshape {count} elements to {given}")
    return extents([count // rest if extent == -1 else extent for extent in given])


def items_of(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def is_array_index(item: object) -> bool:
    """Another library's single number is an integer, but a tensor's stays on the device."""
    if isinstance(item, (HostValues, list, tuple, range)):
        return True
    return hasattr(item, "__dlpack__") and getattr(item, "ndim", 1) > 0


def without_ellipsis(items: Sequence[Any], shape: tuple[int, ...]) -> list[Any]:
    """With an item for each axis, beside those that are None."""
    gaps = [place for place, item in enumerate(items) if item is ...]
    named = sum(item is not None and item is not ... for item in items)
    if len(gaps) > 1:
        raise IndexError("an index holds ... only once")
    if named > len(shape):
        raise IndexError(f"an index of {named} axes does not fit shape {shape}")
    gap = gaps[0] if gaps else len(items)
    return [*items[:gap], *[slice(None)] * (len(shape) - named), *items[gap + 1 :]]


def indexed(layout: TensorLayout, index: Sequence[Index]) -> TensorLayout:
    items = without_ellipsis(index, layout.shape)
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
            raise IndexError(f"an index holds integers, slices, arrays, ... and None, not {item!r}")
        elif -extent <= (position := operator.index(item)) < extent:
            first += stride * (position % extent)
        else:
            raise IndexError(f"index {position} is outside an axis of {extent}")
    offset = layout.offset + first * ELEMENTS[layout.dtype].size
    return TensorLayout(layout.dtype, tuple(shape), tuple(strides), offset)
