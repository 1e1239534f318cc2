"""Sorting along an axis. It is stable, NaN is greater than any number, and -0 equals 0."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from . import _native
from ._compiling import compilable
from ._dtypes import axis_from
from ._errors import InvalidArgumentError
from ._foreign import ArrayLike
from ._operate import operate
from ._runtime import Device
from ._stream import Stream

__all__ = ["TopK", "argsort", "sort", "top_k"]


class TopK(NamedTuple):
    """What `top_k` gives."""

    values: Any
    indices: Any


@compilable
def sort(
    x: ArrayLike,
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    stable: bool = True,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """The elements in order, with their bits as they were. It is stable whatever `stable` says."""
    settings = axis_from("sort", axis), bool(descending)
    return operate("sort", _native.sort, {"x": x}, *settings, out=out, device=device, stream=stream)


@compilable
def argsort(
    x: ArrayLike,
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    stable: bool = True,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """The i64 indices that sort x. Those of equal elements ascend, whatever `stable` says."""
    settings = axis_from("argsort", axis), bool(descending)
    return operate(
        "argsort", _native.argsort, {"x": x}, *settings, out=out, device=device, stream=stream
    )


@compilable
def top_k(
    x: ArrayLike,
    k: int,
    /,
    *,
    axis: int = -1,
    largest: bool = True,
    out: tuple[ArrayLike, ArrayLike] | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> TopK:
    """The k largest or least elements, in order, and their indices. Of equals, the first win."""
    if not 0 <= operator.index(k) < 2**63:
        raise InvalidArgumentError(f"top_k: k is {k}, which is no number of elements")
    settings = operator.index(k), axis_from("top_k", axis), bool(largest)
    values, indices = operate(
        "top_k",
        _native.top_k,
        {"x": x},
        *settings,
        out=out,
        device=device,
        stream=stream,
        results=2,
    )
    return TopK(values, indices)
