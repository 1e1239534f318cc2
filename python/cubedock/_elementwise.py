"""Functions of each element, under the names of the array API standard."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np

from . import _native
from ._compiling import compilable
from ._dtypes import AS_WORD, INTEGER_RANGES, DTypeLike, dtype_from
from ._errors import InvalidArgumentError
from ._foreign import ArrayLike
from ._operands import FLOATS, is_plain_number, type_and_shape, typed
from ._operate import operate, refuse_keywords
from ._records import DType
from ._runtime import Device
from ._signatures import Binary, Options, Unary, operation
from ._stream import Stream
from ._trace import Trace
from ._traced import Traced

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [  # noqa: RUF022
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "ceil", "clip", "copysign", "cos", "cosh", "divide", "equal", "erf", "exp", "exp2", "expm1",
    "floor", "floor_divide", "gelu", "greater", "greater_equal", "hypot", "isfinite", "isinf",
    "isnan", "less", "less_equal", "log", "log10", "log1p", "log2", "logaddexp", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "multiply", "negative",
    "nextafter", "not_equal", "positive", "pow", "reciprocal", "relu", "remainder", "result_type",
    "round", "rsqrt", "sigmoid", "sign", "signbit", "silu", "sin", "sinh", "sqrt", "square",
    "subtract", "tan", "tanh", "trunc", "where",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NATIVE: dict[int, Callable[..., Any]] = {
    1: _native.map_one,
    2: _native.map_two,
    3: _native.map_three,
}


def _map(
    name: str,
    operands: dict[str, Any],
    out: ArrayLike | None = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
    **unknown: object,
) -> Any:
    if unknown:
        refuse_keywords(name, unknown)
    return operate(
        name,
        _NATIVE[len(operands)],
        operands,
        name,
        out=out,
        device=device,
        stream=stream,
        may_be=operands,
        weak=operands,
        traced=Trace.map,
    )


def _named(function: _Function, name: str, summary: str) -> _Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return compilable(function)


def _unary(name: str, summary: str) -> Unary:
    def function(
        x: ArrayLike,
        /,
        *,
        out: ArrayLike | None = None,
        device: Device | str | None = None,
        stream: Stream | None = None,
    ) -> Any:
        return _map(name, {"x": x}, out, device, stream)

    return _named(function, name, summary)


def _binary(name: str, summary: str) -> Binary:
    def function(
        x1: ArrayLike,
        x2: ArrayLike,
        /,
        *,
        out: ArrayLike | None = None,
        device: Device | str | None = None,
        stream: Stream | None = None,
    ) -> Any:
        return _map(name, {"x1": x1, "x2": x2}, out, device, stream)

    return _named(function, name, summary)


abs = _unary("abs", "|x|. The least value of a signed integer type stays as it is.")
acos = _unary("acos", "The inverse cosine, in radians.")
acosh = _unary("acosh", "The inverse hyperbolic cosine.")
asin = _unary("asin", "The inverse sine, in radians.")
asinh = _unary("asinh", "The inverse hyperbolic sine.")
atan = _unary("atan", "The inverse tangent, in radians.")
atanh = _unary("atanh", "The inverse hyperbolic tangent.")
bitwise_invert = _unary("bitwise_invert", "~x, of integers or bools.")
ceil = _unary("ceil", "The least whole number that is not below x, in x's type.")
cos = _unary("cos", "The cosine of x radians.")
cosh = _unary("cosh", "The hyperbolic cosine.")
erf = _unary("erf", "The error function.")
exp = _unary("exp", "e to the power x.")
exp2 = _unary("exp2", "2 to the power x.")
expm1 = _unary("expm1", "exp(x) - 1, accurate for small x too.")
floor = _unary("floor", "The greatest whole number that is not above x, in x's type.")
isfinite = _unary("isfinite", "Whether x is neither infinite nor NaN.")
isinf = _unary("isinf", "Whether x is infinite.")
isnan = _unary("isnan", "Whether x is NaN.")
log = _unary("log", "The natural logarithm.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "log(1 + x), accurate for small x too.")
log2 = _unary("log2", "The logarithm to base 2.")
logical_not = _unary("logical_not", "Whether x is 0.")
negative = _unary("negative", "-x.")
positive = _unary("positive", "+x, which is a copy.")
reciprocal = _unary("reciprocal", "1 / x.")
relu = _unary("relu", "maximum(x, 0).")
round = _unary("round", "The nearest whole number, in x's type. A tie goes to the even one.")
rsqrt = _unary("rsqrt", "1 / sqrt(x).")
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x)).")
sign = _unary("sign", "-1, 0 or 1, in x's type. NaN stays NaN.")
signbit = _unary("signbit", "Whether the sign bit is set, as it is in -0.0.")
silu = _unary("silu", "x * sigmoid(x).")
sin = _unary("sin", "The sine of x radians.")
sinh = _unary("sinh", "The hyperbolic sine.")
sqrt = _unary("sqrt", "The square root.")
square = _unary("square", "x * x.")
tan = _unary("tan", "The tangent of x radians.")
tanh = _unary("tanh", "The hyperbolic tangent.")
trunc = _unary("trunc", "The nearest whole number toward 0, in x's type.")

add = _binary("add", "x1 + x2.")
atan2 = _binary("atan2", "The angle of the point (x2, x1), from -pi to pi.")
bitwise_and = _binary("bitwise_and", "x1 & x2, of integers or bools.")
bitwise_left_shift = _binary("bitwise_left_shift", "x1 << x2, of integers.")
bitwise_or = _binary("bitwise_or", "x1 | x2, of integers or bools.")
bitwise_right_shift = _binary("bitwise_right_shift", "x1 >> x2, of integers. It keeps the sign.")
bitwise_xor = _binary("bitwise_xor", "x1 ^ x2, of integers or bools.")
copysign = _binary("copysign", "The magnitude of x1 with the sign of x2.")
divide = _binary("divide", "x1 / x2. Integers give f32.")
equal = _binary("equal", "x1 == x2.")
floor_divide = _binary("floor_divide", "x1 // x2, rounded down. An integer over 0 gives 0.")
greater = _binary("greater", "x1 > x2.")
greater_equal = _binary("greater_equal", "x1 >= x2.")
hypot = _binary("hypot", "sqrt(x1 * x1 + x2 * x2), with no overflow on the way.")
less = _binary("less", "x1 < x2.")
less_equal = _binary("less_equal", "x1 <= x2.")
logaddexp = _binary("logaddexp", "log(exp(x1) + exp(x2)), with no overflow on the way.")
logical_and = _binary("logical_and", "Whether neither is 0.")
logical_or = _binary("logical_or", "Whether either is not 0.")
logical_xor = _binary("logical_xor", "Whether exactly one is 0.")
maximum = _binary("maximum", "The greater of the two, or NaN if either is.")
minimum = _binary("minimum", "The lesser of the two, or NaN if either is.")
multiply = _binary("multiply", "x1 * x2.")
nextafter = _binary("nextafter", "The float that is next to x1, toward x2.")
not_equal = _binary("not_equal", "x1 != x2.")
pow = _binary("pow", "x1 ** x2.")
remainder = _binary("remainder", "x1 % x2, with the sign of x2. An integer over 0 leaves 0.")
subtract = _binary("subtract", "x1 - x2.")


@operation
def gelu(
    x: ArrayLike, /, approximate: Literal["none", "tanh"] = "none", **options: Unpack[Options]
) -> Any:
    """x times the normal distribution's share below x, or with "tanh" the usual approximation."""
    if approximate not in ("none", "tanh"):
        raise InvalidArgumentError(f'gelu: approximate is "none" or "tanh", not {approximate!r}')
    return _map("gelu" if approximate == "none" else "gelu_tanh", {"x": x}, **options)


@operation
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /, **options: Unpack[Options]) -> Any:
    """x1 where the condition is not 0, and x2 elsewhere."""
    return _map("where", {"condition": condition, "x1": x1, "x2": x2}, **options)


@operation
def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Any:
    """minimum(maximum(x, min), max). A bound that is None does not count."""
    if unknown := options.keys() - Options.__optional_keys__:
        refuse_keywords("clip", unknown)
    if any(type(bound) is int and bound not in range(128) for bound in (min, max)):
        # A bound beyond the type's own holds for every element.
        given = [typed("clip", "x", x), *(bound for bound in (min, max) if bound is not None)]
        if held := INTEGER_RANGES.get(result_type(*given)):
            min = held[0] if type(min) is int and min < held[0] else min
            max = held[-1] if type(max) is int and max > held[-1] else max
    if max is None:
        return _map("maximum", {"x": x, "min": x if min is None else min}, **options)
    if min is None:
        return _map("minimum", {"x": x, "max": max}, **options)
    return _map("clip", {"x": x, "min": min, "max": max}, **options)


def result_type(*arrays_and_dtypes: ArrayLike | DTypeLike) -> DType:
    """The type in which these are combined. A Python number counts only by its kind."""
    others = [x for x in arrays_and_dtypes if not is_plain_number(x)]
    if not others:
        raise InvalidArgumentError("result_type needs an array or a type")
    common = functools.reduce(_native.result_type, map(_type_of, others), "bool")
    for number in filter(is_plain_number, arrays_and_dtypes):
        if isinstance(number, float) and common not in FLOATS:
            common = "f32"
        elif common == "bool" and not isinstance(number, bool):
            common = "i64"
    return AS_WORD[cast(DType, common)]


def _type_of(x: Any) -> DType:
    if isinstance(x, Traced):
        return x.dtype
    if isinstance(x, (list, tuple)) or (hasattr(x, "shape") and not isinstance(x, type | np.dtype)):
        return type_and_shape(typed("result_type", "each", x))[0]
    return dtype_from(x)
