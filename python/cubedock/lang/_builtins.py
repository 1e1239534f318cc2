"""What stands in for Python's own functions, and for `math`'s, when they are given values."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _native
from .._dtypes import FROM_NUMPY
from .._errors import InvalidArgumentError, UnsupportedError
from . import _functions
from ._handles import Handle, read
from ._kinds import FLOATS, DeviceObject, common_kind, kind_of
from ._memory import Tensor
from ._trace import NotAtRunTime, current
from ._values import (
    MARK,
    Value,
    apply,
    cast,
    is_unknown,
    plain_float,
    plain_int,
    select,
    truth,
    unify,
)

_MOST_UNROLLED_TURNS = 2**16


@dataclass(frozen=True, eq=False)
class Range(Handle):
    """A `range` with a bound that is a value."""

    start: Any
    stop: Any
    step: Any = 1

    def __iter__(self) -> Iterator[int]:
        if any(map(is_unknown, (self.start, self.stop, self.step))):
            raise NotAtRunTime(
                "this range is known only when the kernel runs, so it cannot be unrolled, as a "
                "comprehension, sum, enumerate or lang.unroll would; write a plain `for` over it"
            )
        return iter(range(self.start, self.stop, self.step))

    def __reversed__(self) -> Range:
        start, stop, step = (plain_int(x) for x in (self.start, self.stop, self.step))
        first, end = start - (start - stop) // step * step - step, start - step
        kind = common_kind((self.start, self.stop))
        if kind and not kind.is_plain:
            first, end = cast(first, kind.dtype), cast(end, kind.dtype)
        return Range(first, end, -step)


def unroll(*bounds: Any) -> tuple[Any, ...]:
    """A loop over this is repeated at compile time. It takes what `range` takes, or a range."""
    is_iterable = len(bounds) == 1 and kind_of(bounds[0]) is None
    return tuple(unrolled(bounds[0] if is_iterable else _range(*bounds)))


def unrolled(items: Iterable[Any]) -> Iterator[Any]:
    """The items, unless they seem to have no end."""
    for count, item in enumerate(items):
        if count == _MOST_UNROLLED_TURNS:
            raise InvalidArgumentError(f"this loop is unrolled, and has over {count} turns")
        yield item


def _range(*bounds: Any) -> Range:
    numbers = list(map(read, bounds))
    return Range(0, *numbers) if len(numbers) == 1 else Range(*numbers)


def _reversed(items: Any) -> Any:
    return items[::-1] if isinstance(items, range) else reversed(items)


def _len(x: Any) -> Any:
    return Value(x._handle.shape(0)) if isinstance(x, Tensor) else len(x)


def _isinstance(x: Any, kinds: Any) -> bool:
    """A value passes for the Python number that it stands for."""
    if not isinstance(x, Value):
        return isinstance(x, kinds)
    number = bool if x.dtype == "bool" else float if x.dtype in FLOATS else int
    return isinstance(x, kinds) or issubclass(number, kinds)


def _extreme(builtin: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    items = list(arguments[0] if len(arguments) == 1 else arguments)
    if "key" in options or not any(isinstance(x, Value | Handle) for x in items):
        return builtin(items, **options)

    def better(best: Any, other: Any) -> Any:
        if not (isinstance(best, Value) or isinstance(other, Value)):
            return builtin(best, other)
        if not any(kind and kind.dtype in FLOATS for kind in map(kind_of, (best, other))):
            return apply("minimum" if builtin is min else "maximum", +best, +other)
        # Python keeps the first unless the second is better, which a NaN never is.
        return select(other < best if builtin is min else other > best, other, best)

    return functools.reduce(better, map(read, items))


def _settled_by(decisive: bool, items: Iterable[Any]) -> bool | Value:
    """`any` for True, and `all` for False."""
    result: bool | Value = not decisive
    for holds in map(truth, items):
        if holds is decisive:
            return decisive
        if isinstance(holds, Value):
            result = result | holds if decisive else result & holds
    return result


def _print(*items: Any, sep: str | None = " ", end: str | None = "\n", flush: bool = False) -> None:
    text = (" " if sep is None else sep).join(map(str, items)) + ("\n" if end is None else end)
    if not text.endswith("\n"):
        raise UnsupportedError("a kernel prints whole lines, so `end` must end one")
    trace, pieces = current(), text[:-1].split(MARK)
    texts = (piece.replace("{", "{{").replace("}", "}}") for piece in pieces[::2])
    values = [unify((trace.shown[int(number)],))[0][0] for number in pieces[1::2]]
    _native.print_values("{}".join(texts), values)
    trace.prints = True


def _of_floats(function: Callable[..., Any]) -> Callable[..., Any]:
    """`math` takes integers too."""

    def is_whole(x: Any) -> bool:
        return isinstance(x, Value) and x._kind.dtype not in FLOATS

    return lambda *given: function(
        *(plain_float(x) if is_whole(x) else x for x in map(read, given))
    )


def _log(x: Any, base: Any = None) -> Any:
    return _functions.log(x) if base is None else _functions.log(x) / _functions.log(base)


_MATH: dict[str, Callable[..., Any]] = {
    name: getattr(_functions, name)
    for name in dir(math)
    if name in vars(_functions) and name[0] != "_" and name not in ("floor", "ceil", "trunc")
} | {
    "degrees": lambda x: x * (180 / math.pi),
    "fabs": operator.abs,
    "hypot": lambda *sides: abs(functools.reduce(_functions.hypot, sides)),
    "log": _log,
    "radians": lambda x: x * (math.pi / 180),
}

# These are for a call that has a value among its arguments.
_FOR_VALUES: dict[Any, Callable[..., Any]] = {
    bool: truth,
    float: plain_float,
    int: plain_int,
    isinstance: _isinstance,
    len: _len,
    range: _range,
    **{getattr(math, name): _of_floats(function) for name, function in _MATH.items()},
    **{
        np.dtype(name).type: functools.partial(cast, dtype=dtype)
        for name, dtype in FROM_NUMPY.items()
        if hasattr(np, name)
    },
}
_FOR_ALL: dict[Any, Callable[..., Any]] = {
    all: functools.partial(_settled_by, False),
    any: functools.partial(_settled_by, True),
    max: functools.partial(_extreme, max),
    min: functools.partial(_extreme, min),
    print: _print,
    reversed: _reversed,
}


def stand_in(function: Any, arguments: Iterable[Any]) -> Any:
    """The function that does this one's work in a kernel."""
    if not isinstance(function, type | type(len)):
        return function
    if function in _FOR_VALUES and any(isinstance(x, DeviceObject) for x in arguments):
        return _FOR_VALUES[function]
    return _FOR_ALL.get(function, function)


_INSTEAD = {
    "clip": "lang.minimum and lang.maximum",
    "power": "**",
    "where": "`a if c else b`, or lang.select",
    **dict.fromkeys(["array", "asarray", "empty", "full", "ones", "zeros"], "a lang.local array"),
    **dict.fromkeys(["dot", "max", "mean", "min", "prod", "sum"], "a `for` loop"),
}


def refuse_array_function(function: Any) -> None:
    """For a call with a kernel's values that failed. Returns unless it is NumPy's or cubedock's."""
    module = "numpy" if isinstance(function, np.ufunc) else getattr(function, "__module__", None)
    library, *parts = str(module).split(".")
    if library not in ("numpy", "cubedock") or parts[:1] == ["lang"]:
        return
    own = getattr(function, "__name__", type(function).__name__)
    name = own.replace("arc", "a").replace("absolute", "abs")
    advice = f"lang.{name}" if name in vars(_functions) else "an operator or a function of lang"
    raise NotAtRunTime(
        f"{library}.{own} cannot take a kernel's values; use {_INSTEAD.get(name, advice)}"
    ) from None
