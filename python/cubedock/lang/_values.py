"""Numbers on the device, with Python's operators and their meaning."""

from __future__ import annotations

import functools
import itertools
import operator
import typing
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from .. import _native
from .._dtypes import ELEMENTS, DTypeLike, dtype_from
from .._errors import InvalidArgumentError, UnsupportedError
from .._operands import is_array
from .._records import DType
from ._handles import read
from ._kinds import (
    FLOATS,
    INTEGERS,
    DeviceObject,
    Kind,
    common_fits,
    host_number,
    kind_of,
    stays_plain,
)
from ._trace import NotAtRunTime, current, running_trace

MARK = "\ufdd0"
"""In a string, a value stands as its number between two of these. Unicode has no use for it."""

TYPES: dict[str, type[Value]] = {}
"""By their names. _types.py fills it."""

_KEEP_RANGE = {
    "&",
    "|",
    "^",
    "vector",
    "minimum",
    "maximum",
    "cube_min",
    "cube_max",
    "plane_min",
    "plane_max",
}
"""A type that holds the operands of one of these holds its result."""


def expect_kind(x: Any) -> Kind:
    kind = kind_of(x) or kind_of(read(x))  # A handle says itself why it is no number.
    if kind is None:
        advice = "; pass it as an argument" if hasattr(x, "__dlpack__") else ""
        raise InvalidArgumentError(f"expected a number, not a {type(x).__name__}{advice}")
    return kind


def native(x: Any, meets: DType | None = None) -> Any:
    """As the core takes it. That types a literal or an argument itself, and checks its range."""
    kind = expect_kind(x := read(x))
    if not isinstance(x, Value):
        number = host_number(x)
        if kind.is_plain and meets in FLOATS and abs(number) >= 2**63:
            return float(number)
        return number if kind.is_plain else _native.cast(number, kind.dtype)
    if not kind.is_plain or x._parameter or not meets:
        return x._handle
    if kind.dtype == "i64" and meets in INTEGERS and meets not in ("i64", *kind.fits):
        known = x._handle.constant()
        if known is None or int(known) not in INTEGERS[meets]:
            raise InvalidArgumentError(
                f"this int may not fit in {meets}; cast it with lang.{meets}(...), which wraps, "
                "after min and max if it should saturate"
            )
    is_cast = meets in FLOATS or (meets in INTEGERS and kind.dtype == "i64")
    return cast(x, meets)._handle if is_cast else x._handle


def cast(x: Operand, dtype: DTypeLike) -> Value:
    """Floats round to nearest even. To an integer, a float truncates and saturates, and an integer
    wraps. All but zero is true."""
    dtype, kind = dtype_from(dtype), expect_kind(x := read(x))
    if isinstance(x, Value):
        if dtype == "f64" and kind.is_plain and kind.dtype == "f32" and not x._parameter:
            current().need_f64()
        return Value(_native.cast(x._handle, dtype))
    number = host_number(x)
    if isinstance(number, int) and abs(number) >= 2**63:
        number = (number + 2**63) % 2**64 - 2**63 if dtype in INTEGERS else float(number)
    return Value(_native.cast(number, dtype))


def convert(x: Operand, dtype: DType) -> Value:
    """By the rule of a store: a float converts, and any other change of type needs a cast."""
    return Value(_native.convert(native(x, dtype), dtype))


def plain_int(x: Operand) -> Value:
    return Value(cast(x, "i64")._handle, is_plain=True, fits=common_fits(x))


def plain_float(x: Operand) -> Value:
    if expect_kind(x).dtype == "f64":
        current().need_f64()
    return Value(cast(x, current().real)._handle, is_plain=True)


def _check_mix(kinds: list[Kind]) -> None:
    """Names the cast that is missing, if one is."""
    for a, b in itertools.combinations(kinds, 2):
        lesser, greater = sorted((a, b), key=lambda x: (x.dtype in FLOATS, ELEMENTS[x.dtype].size))
        needs_float = greater.dtype in FLOATS and lesser.dtype not in FLOATS
        if lesser.is_plain or a.dtype == b.dtype or (greater.is_plain and not needs_float):
            continue
        function = "float" if needs_float else f"lang.{greater.dtype}"
        raise InvalidArgumentError(
            f"cannot combine {a} and {b}; cast the {lesser.dtype} with {function}(...)"
        )


def unify(operands: tuple[Any, ...], floats: bool = False) -> tuple[list[Any], bool]:
    """The operands as the core takes them, and whether all are plain."""
    kinds = list(map(expect_kind, operands))
    if typed := [kind.dtype for kind in kinds if not kind.is_plain]:
        _check_mix(kinds)
        if not any(stays_plain(x, typed[0]) for x in operands):
            return [native(x, typed[0]) for x in operands], False
        if typed[0] in INTEGERS:
            operands = tuple(x if expect_kind(x).is_plain else plain_int(x) for x in operands)
    if floats or any(kind.dtype in FLOATS for kind in kinds):
        return [plain_float(x)._handle for x in operands], True
    return [native(x) for x in operands], True


def apply(name: str, *operands: Any, floats: bool = False) -> Value:
    """The core's function of this name, whose operands have one type."""
    handles, is_plain = unify(operands, floats)
    fits = common_fits(*operands) if is_plain and name in _KEEP_RANGE else frozenset()
    return Value(_native.apply(name, handles), is_plain, fits)


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Value:
    """Both are computed. With a vector of conditions, each element is chosen apart."""
    handles, is_plain = unify((if_true, if_false))
    chosen = _native.apply("select", [native(condition), *handles])
    return Value(chosen, is_plain, common_fits(if_true, if_false))


def truth(x: Any) -> bool | Value:
    """Python's truth of anything: a bool where that is known at compile time."""
    if not isinstance(x := read(x), Value):
        return bool(x)
    if x.width > 1:
        raise InvalidArgumentError("a vector is neither true nor false; use any, all or select")
    holds: Value = x if x._kind.dtype == "bool" else x != 0
    known = holds._handle.constant()
    return holds if known is None else bool(known)


def _counted(x: Any, meets: Any = 0) -> Any:
    """In arithmetic, a bool is 0 or 1, which any type holds."""
    if expect_kind(x).dtype != "bool":
        return x
    kind = expect_kind(meets)
    return plain_int(x) if kind.is_plain or kind.dtype == "bool" else cast(x, kind.dtype)


def _arithmetic(name: str, a: Any, b: Any) -> Value:
    return apply(name, _counted(a, b), _counted(b, a))


def _divide(a: Any, b: Any) -> Value:
    if any(kind.dtype in FLOATS and not kind.is_plain for kind in map(expect_kind, (a, b))):
        return _arithmetic("/", a, b)
    return apply("/", plain_float(a), plain_float(b))


def _compare(name: str, a: Any, b: Any) -> Value:
    def may_not_fit(x: Any, other: Any) -> bool:
        kind, held = expect_kind(x), INTEGERS.get(expect_kind(other).dtype)
        if held is None or not kind.is_plain or kind.dtype in FLOATS:
            return False
        return isinstance(x, Value) or int(x) not in held

    if may_not_fit(a, b) or may_not_fit(b, a):
        return apply(name, *(plain_int(x) if isinstance(x, Value) else x for x in (a, b)))
    if name in ("==", "!=") and expect_kind(a).dtype == expect_kind(b).dtype:
        return apply(name, a, b)
    return _arithmetic(name, a, b)


def _shift(name: str, x: Any, count: Any) -> Value:
    x, count = _counted(x), _counted(count)
    kind = expect_kind(count)
    if expect_kind(x).is_plain and not kind.is_plain and not stays_plain(x, kind.dtype):
        x = convert(x, kind.dtype)
    return Value(_native.apply(name, [native(x), native(count)]), expect_kind(x).is_plain)


def _power(base: Any, exponent: Any) -> Value:
    base, exponent = _counted(base), _counted(exponent)
    is_whole = all(expect_kind(x).dtype in INTEGERS for x in (base, exponent))
    if isinstance(exponent, int) and 0 <= exponent <= (2**63 if is_whole else 4):
        result: Value = select(base == base, 1, base) if exponent == 0 and is_whole else base
        for bit in f"{exponent:b}"[1:]:
            result = result * result * base if bit == "1" else result * result
        if exponent or is_whole:
            return result
    if is_whole and not isinstance(exponent, int):
        return _whole_power(base, exponent)
    reals = (plain_float(x) if expect_kind(x).dtype in INTEGERS else x for x in (base, exponent))
    return apply("pow", *reals)


def _whole_power(base: Any, exponent: Any) -> Value:
    """By squaring. A negative exponent gives the fraction's whole part."""
    base = base + (exponent ^ exponent)  # Both now have the result's type and width.
    exponent = exponent + (base ^ base)
    is_fraction = (exponent < 0) & (abs(base) != 1)
    initial = (base ^ base) + 1, base, select(exponent < 0, exponent & 1, exponent)
    variables = [_native.LangVariable(x._handle) for x in initial]

    def turn() -> None:
        product, square, rest = (Value(variable.read()) for variable in variables)
        is_done = apply("vector_sum", cast(rest != 0, "i32")) == 0
        _native.when(is_done._handle, _native.break_loop, None)
        following = select((rest & 1) != 0, product * square, product), square * square, rest >> 1
        for variable, x in zip(variables, following, strict=True):
            variable.write(x._handle)

    _native.loop(turn)
    return select(is_fraction, 0, Value(variables[0].read(), base._kind.is_plain))


_Operator = Callable[[Any, Any], Any]


def _operator(function: Callable[..., Value], *name: str) -> tuple[_Operator, _Operator]:
    """A method and its reflection. What is no number may have an operator of its own."""
    compute = functools.partial(function, *name)
    return (
        lambda self, other: compute(self, read(other)) if kind_of(other) else NotImplemented,
        lambda self, other: compute(read(other), self) if kind_of(other) else NotImplemented,
    )


def _equality(name: str) -> _Operator:
    """Python takes two things for unequal where neither knows the other."""
    compare = _operator(_compare, name)[0]

    def method(self: Value, other: Any) -> Any:
        is_sequence = isinstance(other, tuple | list)
        if is_array(other) or (is_sequence and self.width > 1):
            advice = "use lang.vector" if is_sequence else "pass it as an argument"
            raise InvalidArgumentError(f"{name} cannot take a {type(other).__name__}; {advice}")
        return compare(self, other)

    return method


class Value(DeviceObject):
    """A number of each unit's own, or a short vector of them, that exists when the kernel runs."""

    __slots__ = "_handle", "_kind", "_parameter", "_place"
    __array_ufunc__ = None  # NumPy's scalars then leave their operators to this class.

    def __init__(
        self, handle: _native.LangValue, is_plain: bool = False, fits: frozenset[str] = frozenset()
    ) -> None:
        dtype = typing.cast(DType, handle.dtype())
        self._handle = handle
        is_plain = is_plain and dtype in ("i64", "f32", "f64")
        fits = fits if is_plain and dtype == "i64" else frozenset()
        self._kind = Kind(dtype, handle.width(), is_plain, fits)
        self._parameter: str | None = None  # Its name, if it is one of the kernel's arguments.
        self._place: Any = None  # Where it was loaded from.

    @property
    def dtype(self) -> Any:
        """Such as `lang.f32`, which equals "f32"."""
        return TYPES[self._kind.dtype]

    @property
    def width(self) -> int:
        """The elements of a vector; 1 for a scalar."""
        return self._kind.width

    __add__, __radd__ = _operator(_arithmetic, "+")
    __sub__, __rsub__ = _operator(_arithmetic, "-")
    __mul__, __rmul__ = _operator(_arithmetic, "*")
    __floordiv__, __rfloordiv__ = _operator(_arithmetic, "floor_divide")
    __mod__, __rmod__ = _operator(_arithmetic, "remainder")
    __truediv__, __rtruediv__ = _operator(_divide)
    __pow__, __rpow__ = _operator(_power)
    __and__, __rand__ = _operator(apply, "&")
    __or__, __ror__ = _operator(apply, "|")
    __xor__, __rxor__ = _operator(apply, "^")
    __lshift__, __rlshift__ = _operator(_shift, "<<")
    __rshift__, __rrshift__ = _operator(_shift, ">>")
    __lt__, __gt__ = _operator(_compare, "<")
    __le__, __ge__ = _operator(_compare, "<=")
    __eq__ = _equality("==")
    __ne__ = _equality("!=")

    def __neg__(self) -> Any:
        return apply("-", _counted(self))

    def __pos__(self) -> Any:
        return _counted(self)

    def __abs__(self) -> Any:
        return apply("abs", _counted(self))

    def __invert__(self) -> Any:
        return apply("~", self)

    def __divmod__(self, other: Operand) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple[Any, Any]:
        return other // self, other % self

    def _whole(self, name: str) -> Value:
        return plain_int(apply(name, self) if self._kind.dtype in FLOATS else self)

    def __floor__(self) -> Any:
        return self._whole("floor")

    def __ceil__(self) -> Any:
        return self._whole("ceil")

    def __trunc__(self) -> Any:
        return self._whole("trunc")

    def __round__(self, digits: None = None) -> Any:
        if digits is not None:
            raise UnsupportedError("round takes no digits in a kernel")
        return self._whole("round")

    def _refuse_as_tensor(self) -> NoReturn:
        subject = f"`{self._parameter}`" if self._parameter else "this"
        what = "a vector" if self.width > 1 else "a number"
        raise InvalidArgumentError(f"{subject} is {what}, not a tensor")

    def __len__(self) -> int:
        """Any scalar but an argument may be a vector of 1, in code that takes any width."""
        if self._parameter:
            self._refuse_as_tensor()
        return self.width

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """An element of a vector, or by a slice a part of it."""
        if isinstance(index, slice):
            return apply("vector", *list(self)[index])
        if isinstance(index, tuple) or (len(self) == 1 and is_unknown(index)):
            self._refuse_as_tensor()
        check_index(f"vector of {self.width}", index)
        position = operator.index(index)
        if not -self.width <= position < self.width:
            raise InvalidArgumentError(f"a vector of {self.width} has no element {position}")
        return Value(
            self._handle.element(position % self.width), self._kind.is_plain, self._kind.fits
        )

    def _known(self) -> Any:
        number = self._handle.constant()
        if number is None:
            raise NotAtRunTime(
                f"this {self._kind} is known only when the kernel runs, and Python needs it at "
                "compile time; use a lang.Constant parameter, or loop over lang.unroll"
            )
        return number

    def __bool__(self) -> bool:
        return bool(self._known())

    def __index__(self) -> int:
        return operator.index(self._known())

    def __float__(self) -> float:
        return float(self._known())

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise NotAtRunTime(
            f"NumPy runs at compile time, and this {self._kind} is known only at run time; "
            "pass an array as an argument to index it, or use a lang.local array"
        )

    def __repr__(self) -> str:
        trace = running_trace()
        if trace is None:
            return f"<cubedock.lang.Value {self._kind}>"
        trace.shown.append(self)
        return f"{MARK}{len(trace.shown) - 1}{MARK}"

    def __format__(self, specification: str) -> str:
        if specification:
            raise UnsupportedError(f"a kernel prints values with no format, not '{specification}'")
        return repr(self)

    def __setitem__(self, index: object, value: object) -> NoReturn:
        if self.width == 1:
            self._refuse_as_tensor()
        raise InvalidArgumentError("a vector cannot change; make a new one with lang.vector")


def is_unknown(x: Any) -> bool:
    """Whether it is a number that only the device will know."""
    is_devices = isinstance(x, DeviceObject) and kind_of(x) is not None
    return is_devices and read(x)._handle.constant() is None


def check_index(holder: str, index: Any) -> None:
    """Into something that is no memory of the device's."""
    if is_unknown(index):
        raise NotAtRunTime(
            f"a {holder} is indexed at compile time, and this index is known only when the kernel "
            "runs; use a lang.local array, or pass an array as an argument"
        )


Operand = Value | bool | int | float
