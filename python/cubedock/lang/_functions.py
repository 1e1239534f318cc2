"""Positions, the work that units do together, and maths."""

from collections.abc import Callable, Iterable
from typing import Any

from .. import _native
from .._dtypes import DTypeLike, dtype_from
from ._kinds import common_fits, kind_of
from ._values import Operand, Value, apply, expect_kind, native, truth, unify


def _named(function: Any, name: str, text: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = text or None
    return function


def _position(name: str, text: str) -> Callable[..., Any]:
    def function(axis: int | None = None) -> Value:
        return Value(getattr(_native, name)(axis))

    along = "`axis` is 0, 1 or 2. With none, the three count as one, in which 0 moves fastest."
    return _named(function, name, f"{text}\n\n{along}")  # type: ignore[no-any-return]


def _function(
    name: str, count: int = 1, text: str = "", floats: bool = False
) -> Callable[..., Any]:
    def function(*operands: Operand) -> Value:
        if len(operands) != count:
            raise TypeError(f"{name} takes {count} operands, not {len(operands)}")
        return apply(name, *operands, floats=floats)

    return _named(function, name, text)  # type: ignore[no-any-return]


def _maths(name: str, count: int = 1) -> Callable[..., Any]:
    return _function(name, count, "Of floats, with the same error on every backend.", floats=True)


unit_pos = _position("unit_pos", "The unit's position in its cube.")
cube_pos = _position("cube_pos", "The cube's position in the launch.")
absolute_pos = _position("absolute_pos", "cube_pos(axis) * cube_size(axis) + unit_pos(axis)")
cube_count = _position("cube_count", "The cubes of the launch.")
cube_size = _position("cube_size", "The units of a cube. It is known at compile time.")


def plane_size() -> Any:
    """A plane is so many units that follow each other in a cube. It is known at compile time."""
    return Value(_native.plane_size())


def plane_pos() -> Any:
    """The plane's position in its cube."""
    return Value(_native.plane_pos())


def lane_pos() -> Any:
    """The unit's position in its plane."""
    return Value(_native.lane_pos())


def barrier() -> None:
    """What the cube's units wrote before it, they can all read after it. All must reach it."""
    _native.barrier()


def plane_barrier() -> None:
    """Like `barrier`, for the units of a plane."""
    _native.plane_barrier()


_OF_CUBE = "Each unit gets the result. All the units of the cube must reach it together."
_OF_PLANE = _OF_CUBE.replace("cube", "plane")
cube_sum = _function("cube_sum", text=_OF_CUBE)
cube_min = _function("cube_min", text=_OF_CUBE)
cube_max = _function("cube_max", text=_OF_CUBE)
plane_sum = _function("plane_sum", text=_OF_PLANE)
plane_min = _function("plane_min", text=_OF_PLANE)
plane_max = _function("plane_max", text=_OF_PLANE)


def plane_any(condition: Operand) -> Any:
    return apply("plane_any", truth(condition))


def plane_all(condition: Operand) -> Any:
    return apply("plane_all", truth(condition))


def plane_ballot(condition: Operand) -> Any:
    """An i64 in which bit i is the condition of lane i."""
    return apply("plane_ballot", truth(condition))


def plane_shuffle(x: Operand, lane: Operand) -> Any:
    """The `x` of that lane, or 0 where the plane has no such lane."""
    handles, is_plain = unify((x,))
    return Value(_native.apply("plane_shuffle", [*handles, native(lane)]), is_plain, common_fits(x))


def bit_cast(x: Operand, dtype: DTypeLike) -> Any:
    """The same bits as another type of the same size."""
    return Value(_native.bit_cast(native(x), dtype_from(dtype)))


def vector(*elements: Operand | Iterable[Operand]) -> Any:
    """Joins scalars or vectors of one type, or one sequence of them, up to 16 elements."""
    first: Any = elements[0] if len(elements) == 1 else 0
    return apply("vector", *(elements if kind_of(first) else first))


def packed_dot(a: Operand, b: Operand, sum: Operand = 0) -> Any:
    """`sum` plus the products of the four bytes of `a` and `b`: signed in an i32, else unsigned."""
    words = [
        _native.convert(native(x, "i32"), "i32") if expect_kind(x).is_plain else native(x)
        for x in (a, b)
    ]
    return Value(_native.apply("packed_dot", [*words, native(sum, "i32")]))


vector_sum = _function("vector_sum", text="The sum of a vector's elements.")
minimum = _function("minimum", 2, "NaN where either is NaN.")
maximum = _function("maximum", 2, "NaN where either is NaN.")
abs = _function("abs")
count_ones = _function("count_ones", text="The bits that are set, as an i32.")
leading_zeros = _function("leading_zeros", text="The bits above the highest one, as an i32.")
fma = _function("fma", 3, "a * b + c, rounded once where the device can.", floats=True)
round = _function("round", text="A whole float. A tie goes to the even one.", floats=True)

floor, ceil, trunc, sqrt, rsqrt = map(_maths, ["floor", "ceil", "trunc", "sqrt", "rsqrt"])
exp, exp2, expm1, erf = map(_maths, ["exp", "exp2", "expm1", "erf"])
log, log2, log10, log1p = map(_maths, ["log", "log2", "log10", "log1p"])
sin, cos, tan, asin, acos, atan = map(_maths, ["sin", "cos", "tan", "asin", "acos", "atan"])
sinh, cosh, tanh = map(_maths, ["sinh", "cosh", "tanh"])
asinh, acosh, atanh = map(_maths, ["asinh", "acosh", "atanh"])
isnan, isinf, isfinite = map(_maths, ["isnan", "isinf", "isfinite"])
pow, atan2, hypot = _maths("pow", 2), _maths("atan2", 2), _maths("hypot", 2)
fmod, copysign = _maths("fmod", 2), _maths("copysign", 2)
