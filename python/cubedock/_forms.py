"""The shapes of the values in a fused function.

The kernel has one set of axes for all its values, and a reduction leaves the last of them with an
extent of 1. The function may have dropped that axis, and then the two see different shapes.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ._errors import InvalidArgumentError, UnsupportedError


class Form(NamedTuple):
    shape: tuple[int, ...]
    """As the function sees it."""
    in_kernel: tuple[int, ...]
    """The same, but for extents of 1."""
    is_dropped: bool = False
    """Whether the function's last axis is the kernel's last but one."""


def broadcast(name: str, shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """It only compares the extents, which under `torch.compile` may be symbols."""
    common: list[int] = []
    for extents in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        first, *others = [extent for extent in extents if extent != 1] or [1]
        if any(extent != first for extent in others):
            listed = " and ".join(str(list(shape)) for shape in shapes)
            raise InvalidArgumentError(f"{name}: the shapes {listed} do not broadcast")
        common.append(first)
    return tuple(common[::-1])


def joined(name: str, *forms: Form) -> Form:
    """Of an elementwise function of these."""
    try:
        return _joined(name, *forms)
    except TypeError:  # A symbol has no hash.
        return _joined.__wrapped__(name, *forms)


@functools.lru_cache(maxsize=1024)
def _joined(name: str, *forms: Form) -> Form:
    shape = broadcast(name, [form.shape for form in forms])
    # A single element lines up with anything.
    kinds = {form.is_dropped for form in forms if any(extent != 1 for extent in form.shape)}
    if len(kinds) == 2:
        raise UnsupportedError(
            f"{name} cannot be fused here: one operand has lost its last axis to a reduction, and "
            "the other has not; reduce with keepdims=True"
        )
    return Form(shape, broadcast(name, [form.in_kernel for form in forms]), True in kinds)


def check_last_axis(name: str, form: Form, axes: tuple[int, ...] | None) -> None:
    rank = len(form.shape)
    listed = range(rank) if axes is None else axes
    for axis in listed:
        if not -rank <= axis < rank:
            raise InvalidArgumentError(f"{name}: a tensor of rank {rank} has no axis {axis}")
    if [axis % rank for axis in listed] != [rank - 1]:
        raise UnsupportedError(
            f"{name} can be fused only along the last axis, and this is along the axes "
            f"{list(listed)} of {list(form.shape)}; pass axis=-1"
        )
    if form.is_dropped:
        raise UnsupportedError(
            f"{name} cannot be fused here: an earlier reduction has dropped the last axis, so this "
            "is along another"
        )


def reduced(form: Form, keepdims: bool) -> Form:
    rows = (*form.in_kernel[:-1], 1)
    return Form((*form.shape[:-1], 1), rows) if keepdims else Form(form.shape[:-1], rows, True)


def with_last_axis(form: Form) -> Form:
    """Puts back the axis that a reduction dropped."""
    if not form.is_dropped and any(extent != 1 for extent in form.shape):
        raise UnsupportedError("x[..., None] can be fused only where a reduction dropped that axis")
    return Form((*form.shape, 1), form.in_kernel)
