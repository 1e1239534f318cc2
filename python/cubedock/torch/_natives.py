"""An operator for each function that `operate` calls, from the types and shapes of its results.

These rules take what the function takes after its stream and `out`. They check little, since the
function checks all once there is data.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

from .. import _native
from .._elementwise import result_type
from .._errors import UnsupportedError
from .._forms import broadcast
from .._operands import type_of
from .._records import DType
from .._shaping import concatenated, stacked
from .._trace import Trace
from .._views import place_among
from ._guest import GUEST, device_of
from ._operator import Forms, Operator
from ._packing import tensors_in


def _run(native: Callable[..., Any], operands: Any, settings: Any, written: Any) -> Any:
    device = device_of(next(tensors_in(operands)))
    made = GUEST.on(device).call(native, operands, settings)
    if made is NotImplemented:
        raise UnsupportedError(f"the tensors are not all on {device.id}, with memory of their own")
    for x in written:
        GUEST.library.note_write(x)
    return made


def operator_of(
    native: Callable[..., Any],
    rule: Callable[..., Forms] | None = None,
    differentiate: Callable[..., Any] | None = None,
) -> Operator:
    """It takes the operands, of which `out` is the first, the settings, and what is written."""

    def spread(function: Callable[..., Any] | None) -> Any:
        return function and (lambda operands, settings, _: function(*operands[1:], *settings))

    return Operator(functools.partial(_run, native), spread(rule), spread(differentiate))


def _like_first(x: Any, *_: Any) -> Forms:
    return [(type_of(x), x.shape)]


def _map(*operands_and_name: Any) -> Forms:
    result = Trace().map(operands_and_name[:-1], operands_and_name[-1])
    return [(result.dtype, result.shape)]


def _reduced_type(name: str, x: Any, dtype: DType | None) -> DType:
    steps = ("tensor", type_of(x), ()), ("reduce", name, (0, None))
    return dtype or cast(DType, _native.type_of_last(steps))


def _reduce(x: Any, name: str, axes: Any, keepdims: bool, dtype: DType | None, _: float) -> Forms:
    gone = range(x.ndim) if axes is None else [place_among(name, axis, x.ndim) for axis in axes]
    extents = [(1 if axis in gone else extent, axis in gone) for axis, extent in enumerate(x.shape)]
    shape = [extent for extent, is_gone in extents if keepdims or not is_gone]
    return [(_reduced_type(name, x, dtype), shape)]


def _replaced(name: str, shape: Sequence[int], axis: int, *extents: int) -> tuple[int, ...]:
    place = place_among(name, axis, len(shape))
    return *shape[:place], *extents, *shape[place + 1 :]


def _scan(x: Any, axis: int | None, dtype: DType | None, has_initial: bool) -> Forms:
    place = place_among("cumulative_sum", axis or 0, x.ndim)
    shape = _replaced("cumulative_sum", x.shape, place, x.shape[place] + int(has_initial))
    return [(_reduced_type("sum", x, dtype), shape)]


def _take(x: Any, indices: Any, axis: int | None) -> Forms:
    shape = indices.shape if axis is None else _replaced("take", x.shape, axis, *indices.shape)
    return [(type_of(x), shape)]


def _take_along_axis(x: Any, indices: Any, axis: int) -> Forms:
    name = "take_along_axis"
    return [(type_of(x), broadcast(name, [_replaced(name, x.shape, axis, 1), indices.shape]))]


def _top_k(x: Any, k: int, axis: int, _: bool) -> Forms:
    shape = _replaced("top_k", x.shape, axis, k)
    return [(type_of(x), shape), ("i64", shape)]


def _concat(*arrays_and_axis: Any) -> Forms:
    *arrays, axis = arrays_and_axis
    if axis is None:
        return [(result_type(*arrays), [sum(math.prod(x.shape) for x in arrays)])]
    place = place_among("concat", axis, arrays[0].ndim)
    shape = _replaced("concat", arrays[0].shape, place, sum(x.shape[place] for x in arrays))
    return [(result_type(*arrays), shape)]


def _stack(*arrays_and_axis: Any) -> Forms:
    *arrays, axis = arrays_and_axis
    shape, place = arrays[0].shape, place_among("stack", axis, arrays[0].ndim + 1)
    return [(result_type(*arrays), (*shape[:place], len(arrays), *shape[place:]))]


def _attention(q: Any, _: Any, v: Any, *__: Any) -> Forms:
    return [(type_of(q), (*q.shape[:-1], v.shape[-1]))]


def _grouped(x: Any, weights: Any, experts: Any, *rest: Any) -> Forms:
    out_dtype = rest[6]
    return [(out_dtype or type_of(x), (*experts.shape, weights.shape[-2]))]


def _draw(_: Any, shape: Sequence[int], seed: int, offset: int, dtype: DType | None) -> Forms:
    return [(dtype or "f32", shape)]


_RULES: dict[str, tuple[Callable[..., Any], Callable[..., Forms] | None]] = {
    "arange": (_native.arange, None),
    "argsort": (_native.argsort, lambda x, *_: [("i64", x.shape)]),
    "astype": (_native.astype, lambda x, dtype: [(dtype, x.shape)]),
    "attention": (_native.attention, _attention),
    "binary": (_native.map_two, _map),
    "concat": (concatenated, _concat),
    "cumulative_sum": (_native.cumulative_sum, _scan),
    "grouped_matmul": (_native.multiply_by_weights, _grouped),
    "index_add": (_native.index_add, _like_first),
    "norm": (_native.norm, _like_first),
    "normal": (_native.random_normal, _draw),
    "put": (_native.put, None),
    "reduce": (_native.reduce, _reduce),
    "rope": (_native.rope, _like_first),
    "softmax": (_native.softmax, _like_first),
    "sort": (_native.sort, _like_first),
    "stack": (stacked, _stack),
    "take": (_native.take, _take),
    "take_along_axis": (_native.take_along_axis, _take_along_axis),
    "ternary": (_native.map_three, _map),
    "top_k": (_native.top_k, _top_k),
    "unary": (_native.map_one, _map),
    "uniform": (_native.random_uniform, _draw),
}
OPERATORS = {
    native: operator_of(native, rule).register(name) for name, (native, rule) in _RULES.items()
}
