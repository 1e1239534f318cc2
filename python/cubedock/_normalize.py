"""Softmax and the norms. They take floats, and give the type of x. `out` may be exactly x."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

from . import _native
from ._dtypes import axis_from
from ._foreign import ArrayLike
from ._operate import operate, refuse_keywords
from ._runtime import Device
from ._signatures import Options, operation
from ._stream import Stream
from ._tensor import Tensor
from ._trace import Trace

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _softmax(
    name: str,
    x: ArrayLike,
    axis: int,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
    **unknown: object,
) -> Any:
    if unknown:
        refuse_keywords(name, unknown)
    return operate(
        name,
        _native.softmax,
        {"x": x},
        name,
        axis_from(name, axis),
        out=out,
        device=device,
        stream=stream,
        may_be=("x",),
        traced=Trace.softmax,
    )


def _check_is_array(name: str, role: str, given: Any) -> None:
    """Other libraries have a shape, or eps, in these places."""
    items = given if isinstance(given, list | tuple) else [given]
    if all(isinstance(item, int) for item in items) and items:
        hint = "it works along the last axis, and takes no normalized_shape"
    elif isinstance(given, numbers.Real):
        hint = "eps is given by its keyword"
    else:
        return
    raise TypeError(f"{name}: the {role} is an array of floats, not {given!r:.60}; {hint}")


def _norm(
    name: str,
    x: ArrayLike,
    weight: ArrayLike | None,
    bias: ArrayLike | None,
    eps: float,
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
    **unknown: object,
) -> Any:
    if unknown:
        refuse_keywords(name, unknown)
    for role, given in (("weight", weight), ("bias", bias)):
        if given is not None and type(given) is not Tensor:
            _check_is_array(name, role, given)
    return operate(
        name,
        _native.norm,
        {"x": x, "the weight": weight, "the bias": bias},
        name,
        float(eps),
        out=out,
        device=device,
        stream=stream,
        may_be=("x",),
        optional=("the weight", "the bias"),
        traced=Trace.norm,
    )


@operation
def softmax(x: ArrayLike, /, axis: int = -1, **options: Unpack[Options]) -> Any:
    """exp(x) / sum(exp(x)) along an axis, with no overflow on the way."""
    return _softmax("softmax", x, axis, **options)


@operation
def log_softmax(x: ArrayLike, /, axis: int = -1, **options: Unpack[Options]) -> Any:
    """log(softmax(x)), which stays finite where that would round to 0."""
    return _softmax("log_softmax", x, axis, **options)


@operation
def layer_norm(
    x: ArrayLike,
    /,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    eps: float = 1e-5,
    **options: Unpack[Options],
) -> Any:
    """(x - mean) / sqrt(variance + eps) * weight + bias, along the last axis.

    The weight and the bias broadcast to x, and have any float type.
    """
    return _norm("layer_norm", x, weight, bias, eps, **options)


@operation
def rms_norm(
    x: ArrayLike,
    /,
    weight: ArrayLike | None = None,
    *,
    eps: float = 1e-5,
    **options: Unpack[Options],
) -> Any:
    """x / sqrt(mean(x * x) + eps) * weight, along the last axis.

    The weight broadcasts to x, and has any float type.
    """
    return _norm("rms_norm", x, weight, None, eps, **options)
