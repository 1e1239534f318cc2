"""Running sums."""

from typing import Any

from . import _native
from ._compiling import compilable
from ._dtypes import DTypeLike, axis_from, dtype_from
from ._operate import operate
from ._runtime import Device
from ._stream import Stream


@compilable
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    out: Any = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """The running sums along an axis, which a tensor of rank 1 need not name. `out` may be `x`.

    dtype: the elements are converted to it first. Without it, sums of integers are i64.
    include_initial: whether the result starts with a 0, and so is one longer.
    """
    return operate(
        "cumulative_sum",
        _native.cumulative_sum,
        {"x": x},
        None if axis is None else axis_from("cumulative_sum", axis),
        None if dtype is None else dtype_from(dtype),
        bool(include_initial),
        may_be=("x",),
        out=out,
        device=device,
        stream=stream,
    )
