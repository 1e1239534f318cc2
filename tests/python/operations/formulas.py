"""What the elementwise functions and the reductions should give, worked out with NumPy."""

import functools
import math

import numpy as np
from support import DTYPES, FLOATS, FORMATS, INTEGERS, NUMPY, rounded, spacing

import cubedock

_erfc = np.vectorize(math.erfc, [np.float64])


def _sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def _gated(share):
    """At minus infinity, the limit."""
    return lambda x: np.where(x == -np.inf, -0.0, x * share(x))


def _power(x1, x2):
    if x1.dtype.kind == "f":
        return np.power(x1, x2)
    # NumPy refuses a negative exponent. The whole part of the true power is 0, 1 or -1.
    return np.where((x2 < 0) & (abs(x1) != 1), 0, np.power(x1, np.where(x2 < 0, x2 & 1, x2)))


def _whole(function):
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _same(*names):
    return {name: getattr(np, name) for name in names}


# Each is computed in floats, and may be so many units in the last place from the true value.
REAL = {
    **{f"a{name}": (getattr(np, f"arc{name}"), 4) for name in ("cos", "sin", "tan")},
    **{f"a{name}": (getattr(np, f"arc{name}"), 4) for name in ("cosh", "sinh", "tanh")},
    **{name: (getattr(np, name), 4) for name in ("cos", "sin", "tan", "cosh", "sinh", "tanh")},
    **{name: (getattr(np, name), 4) for name in ("exp", "exp2", "expm1", "hypot", "logaddexp")},
    **{name: (getattr(np, name), 3) for name in ("log", "log2", "log10", "log1p")},
    **{name: (getattr(np, name), 3) for name in ("sqrt", "reciprocal", "divide")},
    "atan2": (np.arctan2, 4),
    "copysign": (np.copysign, 0),
    "erf": (np.vectorize(math.erf, [np.float64]), 4),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 4),
    "sigmoid": (_sigmoid, 8),
    "silu": (_gated(_sigmoid), 8),
    "gelu": (_gated(lambda x: _erfc(-x / math.sqrt(2)) / 2), 8),
    "gelu_tanh": (_gated(lambda x: _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))), 8),
}
TESTS = _same("isfinite", "isinf", "isnan", "signbit")
COMPARISONS = _same("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
LOGICAL = _same("logical_and", "logical_or", "logical_xor", "logical_not")
BITWISE = _same("bitwise_and", "bitwise_or", "bitwise_xor") | {"bitwise_invert": np.invert}
SHIFTS = {"bitwise_left_shift": np.left_shift, "bitwise_right_shift": np.right_shift}
OF_NUMBERS = {
    **_same("negative", "positive", "sign", "square", "subtract", "floor_divide", "remainder"),
    "pow": _power,
    "relu": lambda x: np.maximum(x, 0),
}
OF_ANYTHING = {
    **_same("abs", "add", "multiply", "maximum", "minimum", "where"),
    **{name: _whole(getattr(np, name)) for name in ("ceil", "floor", "round", "trunc")},
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
}
FUNCTIONS = {
    **{name: function for name, (function, _) in REAL.items()},
    **(TESTS | COMPARISONS | LOGICAL | BITWISE | SHIFTS | OF_NUMBERS | OF_ANYTHING),
    "nextafter": np.nextafter,
}
REDUCTIONS = ("sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "any", "all")
NORMS = ("softmax", "log_softmax", "layer_norm", "rms_norm")


def function_of(name):
    if name == "gelu_tanh":
        return functools.partial(cubedock.gelu, approximate="tanh")
    return getattr(cubedock, name)


def operand_count(name):
    return {"where": 3, "clip": 3, "pow": 2}.get(name) or getattr(FUNCTIONS[name], "nin", 1)


def types_for(name):
    if name in BITWISE or name in SHIFTS:
        return (*INTEGERS, "bool") if name in BITWISE else INTEGERS
    return (*FLOATS, *INTEGERS) if name in OF_NUMBERS else DTYPES


def kind_of(dtype):
    return 2 if dtype in FLOATS else 1 if dtype in INTEGERS else 0


def promoted(*dtypes):
    """The narrowest type of the latest kind that holds every value of that kind's operands."""
    kind = max(map(kind_of, dtypes))
    given = [dtype for dtype in dtypes if kind_of(dtype) == kind]

    def holds(wide, narrow):
        if kind < 2:
            return np.can_cast(NUMPY[narrow], NUMPY[wide])
        a, b = FORMATS[wide], FORMATS[narrow]
        return a.fraction_bits >= b.fraction_bits and a.largest >= b.largest

    by_size = [["bool"], ["i8", "u8", "i32", "u32", "i64"], ["e4m3", "f16", "bf16", "f32", "f64"]]
    return next(wide for wide in by_size[kind] if all(holds(wide, own) for own in given))


def _common_type(name, operands):
    counted = operands[1:] if name == "where" else operands
    common = promoted("bool", *(dtype for _, dtype in counted if dtype))
    for number in (x for x, dtype in counted if dtype is None):
        own = {bool: "bool", int: "i64", float: "f32"}[type(number)]
        common = own if kind_of(own) > kind_of(common) else common
    is_real = name in REAL or name in TESTS or name == "nextafter"
    return "f32" if is_real and common not in FLOATS else common


def computed_as(dtype):
    return "f32" if dtype in FLOATS and dtype != "f64" else dtype


def _next_after(x1, x2, dtype):
    largest = FORMATS[dtype].largest
    size = np.minimum(abs(x1), largest)
    grows = (x1 == 0) | ((x1 < x2) == (x1 > 0))
    step = np.where(grows, spacing(size, dtype), -spacing(np.nextafter(size, 0), dtype))
    moved = np.copysign(np.where(np.isinf(x1), largest, size + step), np.where(x1 == 0, x2, x1))
    return np.where(np.isnan(x1) | np.isnan(x2), np.nan, np.where(x1 == x2, x2, moved))


@np.errstate(all="ignore")
def expected_map(name, operands):
    """Takes pairs of values and a type, which is None for a Python number.

    Gives the true values, their type, and the tolerances of `assert_close`.
    """
    common = "bool" if name in LOGICAL else _common_type(name, operands)
    values = []
    for x, dtype in operands:
        is_rounded = name == "nextafter" or (name in COMPARISONS and dtype is None)
        if name == "where" and not values:
            values.append(np.asarray(x) != 0)
        else:
            values.append(
                rounded(
                    rounded(x, computed_as(common)), common if is_rounded else computed_as(common)
                )
            )
    ulps, atol = REAL.get(name, (None, 2 if name == "pow" else 0))[1], 0
    if name == "nextafter":
        return _next_after(*(x.astype(np.float64) for x in values), common), common, {}
    if name in REAL or (name == "pow" and common in FLOATS):
        values = [x.astype(np.longdouble if name not in ("erf", "gelu") else float) for x in values]
    result = FUNCTIONS[name](*values)
    if name in ("gelu", "gelu_tanh"):
        # The tail falls so steeply that it magnifies the rounding of its exponent.
        steepness = np.nan_to_num(np.abs(np.log(np.abs(result))), posinf=0)
        ulps = ulps + 4 * np.where(values[0] < 0, steepness, 0).astype(float)
    if name == "logaddexp":
        atol = 4 * spacing(np.minimum(np.abs(np.maximum(*values)), 1), computed_as(common))
    if common != computed_as(common):
        ulps = np.minimum(ulps, 1)
    dtype = "bool" if name in TESTS or name in COMPARISONS else common
    return result, dtype, {"ulps": ulps, "atol": atol}


@np.errstate(all="ignore")
def expected_reduction(name, values, dtype, axis, keepdims=False, correction=0):
    """Gives the true values, their type, and the tolerances of `assert_close`."""
    along = {"axis": axis, "keepdims": keepdims}
    if name in ("argmin", "argmax") and isinstance(axis, tuple):
        axes = sorted(each % values.ndim for each in axis)
        rows = np.moveaxis(values, axes, range(-len(axes), 0))
        kept = rows.shape[: values.ndim - len(axes)]
        found = getattr(np, name)(rows.reshape(*kept, math.prod(rows.shape[len(kept) :])), -1)
        return np.expand_dims(found, axes) if keepdims else found, "i64", {}
    if name in ("min", "max", "argmin", "argmax", "any", "all"):
        result = dtype if name in ("min", "max") else "i64" if name[:3] == "arg" else "bool"
        return getattr(np, name)(values, **along), result, {}
    if name in ("sum", "prod") and dtype not in FLOATS:
        return getattr(np, name)(values.astype(np.int64), **along), "i64", {}

    dtype = dtype if dtype in FLOATS else "f32"
    x = rounded(values, computed_as(dtype)).astype(np.longdouble)
    count = np.ones_like(x).sum(**along)
    unit = 2.0 ** -FORMATS[computed_as(dtype)].fraction_bits
    mean, size = x.sum(**along) / count, abs(x).sum(**along)
    if name == "prod":
        result = x.prod(**along)
        error = count * unit * abs(result)
    elif name in ("sum", "mean"):
        result, error = (x.sum(**along), size) if name == "sum" else (mean, size / count)
        error = 16 * unit * error
    else:
        centred = x - x.sum(axis, keepdims=True) / np.ones_like(x).sum(axis, keepdims=True)
        result = (centred**2).sum(**along) / np.maximum(count - correction, 0)
        error = 16 * unit * (result + np.sqrt(result) * abs(mean))
        if name == "std":
            result, error = np.sqrt(result), error / np.sqrt(result)
    return result, dtype, {"ulps": 2, "atol": np.nan_to_num(error.astype(float), posinf=0)}


@np.errstate(all="ignore")
def expected_norm(name, values, dtype, axis=-1, weight=1, bias=0, eps=1e-5):
    """Gives the true values, their type, and the tolerances of `assert_close`."""
    x = values.astype(np.longdouble)
    along = {"axis": axis, "keepdims": True}
    unit = 2.0 ** -FORMATS[computed_as(dtype)].fraction_bits
    if name in ("softmax", "log_softmax"):
        shifted = x - x.max(initial=-np.inf, **along)
        result = shifted - np.log(np.exp(shifted).sum(**along))
        error = 16 + 2 * abs(shifted)
        if name == "softmax":
            result, error = np.exp(result), error * np.exp(result)
    else:
        mean = x.sum(**along) / x.shape[axis] if name == "layer_norm" else 0
        scale = weight / np.sqrt(((x - mean) ** 2).sum(**along) / x.shape[axis] + eps)
        result = (x - mean) * scale + bias
        size = abs(x).max(initial=0, **along) if name == "layer_norm" else abs(x)
        error = 16 * (size * abs(scale) + abs(np.float64(bias)))
    return result, dtype, {"ulps": 2, "atol": np.nan_to_num(unit * error.astype(float), posinf=0)}


def least_float(device, dtype):
    """Vulkan's drivers may take anything smaller for zero."""
    if device.backend != "vulkan" or dtype not in FLOATS:
        return 0
    return 2.0 ** FORMATS[computed_as(dtype)].least_exponent


def without_subnormals(device, values, dtype):
    least = np.float64(least_float(device, dtype))
    return np.where(abs(values) < least, 0 * np.sign(values), values) if least else values
