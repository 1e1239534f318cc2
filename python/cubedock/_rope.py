"""The rotary position embedding."""

from typing import Any

from . import _native
from ._compiling import compilable
from ._dtypes import unsigned
from ._operate import operate
from ._runtime import Device
from ._stream import Stream


@compilable
def rope(
    x: Any,
    positions: Any,
    *,
    base: float = 10000.0,
    frequencies: Any = None,
    scale: float = 1.0,
    rotary_size: int | None = None,
    interleaved: bool = False,
    out: Any = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """Turns pair i of each head by the angle `position * scale * base ** (-2 * i / rotary_size)`.

    The last axis of `x` is a head, and `positions` broadcast to its other axes. `out` may be `x`.

    frequencies: one for each pair, in place of the powers of `base`.
    rotary_size: so many elements of a head are turned, and the others are copied.
    interleaved: whether a pair is two neighbours, or else an element of each half.
    """
    return operate(
        "rope",
        _native.rope,
        {"x": x, "positions": positions, "frequencies": frequencies},
        float(base),
        float(scale),
        None if rotary_size is None else unsigned(rotary_size, "rope: rotary_size"),
        bool(interleaved),
        may_be=("x",),
        optional=("frequencies",),
        out=out,
        device=device,
        stream=stream,
    )
