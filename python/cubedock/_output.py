"""The checks on another library's array that takes a result.

The core sees such arrays only where the device can use them in place, and otherwise sees copies.
These are its rules, applied to the arrays themselves, so that every backend refuses the same calls.
"""

from collections.abc import Collection

import numpy as np

from ._dtypes import ELEMENTS
from ._errors import InvalidArgumentError
from ._foreign import ForeignArray
from ._libraries import is_immutable
from ._source import Source

_MOST_WORK = 1_000_000


def check_output(
    operation: str, role: str, out: Source, others: dict[str, Source], may_be: Collection[str]
) -> None:
    """`others` are the arrays that it must not overlap, by name. It may be one of `may_be`."""
    check_takes_writes("out", out)
    result = out.described
    if 0 in result.shape:
        return
    if _overlaps_itself(result):
        raise InvalidArgumentError(f"{operation}: {role} overlaps itself")
    for name, source in others.items():
        if source.tensor is not None or source.place != out.place:
            continue
        operand = source.described
        if not (name in may_be and _steps(operand) == _steps(result)) and _overlap(operand, result):
            raise InvalidArgumentError(f"{operation}: {name} overlaps {role}")


def check_takes_writes(role: str, source: Source) -> None:
    if source.tensor is not None:
        is_read_only = source.tensor.read_only
    elif hasattr(source.array, "__dlpack__"):
        is_read_only = source.described.read_only or is_immutable(source.module)
    else:
        raise InvalidArgumentError(
            f"{role} must be a tensor or an array, not a {type(source.array).__name__}"
        )
    if is_read_only:
        raise InvalidArgumentError(f"cannot write to the memory of a read-only array ({role})")
    if source.tensor is None and source.described.is_copy:
        raise InvalidArgumentError(
            f"{role} must be a writable, aligned array that holds its values as they are, "
            "not with swapped bytes or a sign apart"
        )


def may_overlap(a: Source, b: Source) -> bool:
    """Of other libraries' arrays. One overlaps itself where two indices give one element."""
    if a.tensor is not None or b.tensor is not None:
        return False
    if a is b:
        return _overlaps_itself(a.described)
    return a.place == b.place and _overlap(a.described, b.described)


def _steps(array: ForeignArray) -> tuple[int, int, list[tuple[int, int, int]]]:
    """What tells which element each index gives, with the axes counted from the end."""
    axes = enumerate(zip(array.shape[::-1], array.strides[::-1], strict=True))
    steps = [(axis, extent, stride) for axis, (extent, stride) in axes if extent > 1]
    return array.pointer, ELEMENTS[array.dtype].size, steps


def _overlaps_itself(array: ForeignArray) -> bool:
    """It is enough that each axis steps over all the axes with smaller strides."""
    if 0 in array.shape:
        return False
    reach = 0
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride <= reach:
            return True
        reach += (extent - 1) * stride
    return False


def _overlap(a: ForeignArray, b: ForeignArray) -> bool:
    # NumPy only works with the addresses, so they may be a GPU's.
    try:
        return np.shares_memory(np.asarray(a), np.asarray(b), max_work=_MOST_WORK)
    except np.exceptions.TooHardError:
        return True
