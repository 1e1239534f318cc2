"""What a kernel has beside its numbers. By default Python takes each for true, and for unequal."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from .._errors import InvalidArgumentError
from ._kinds import DeviceObject, kind_of
from ._trace import NotAtRunTime

_Method = Callable[..., Any]


def _forwarded(*functions: _Method) -> list[_Method]:
    def method(function: _Method) -> _Method:
        return lambda self, *others: function(self._number(), *others)

    return list(map(method, functions))


def _operator(function: _Method) -> tuple[_Method, _Method]:
    """A method and its reflection. What is no number may have an operator of its own."""

    def method(compute: _Method) -> _Method:
        def run(self: Handle, other: Any) -> Any:
            is_data = isinstance(other, Handle | tuple | list | range) or hasattr(
                other, "__dlpack__"
            )
            return compute(self._number(), other) if is_data or kind_of(other) else NotImplemented

        return run

    return method(function), method(lambda own, other: function(other, own))


class Handle(DeviceObject):
    """Wherever a number is wanted, it gives the one that it stands for, or is refused."""

    __slots__ = ()
    __array_ufunc__ = None  # NumPy's scalars then leave their operators to this class.

    def _number(self) -> Any:
        name = type(self).__name__.lower()
        raise InvalidArgumentError(f"a {name} is no number, and is neither true nor false")

    __add__, __radd__ = _operator(operator.add)
    __sub__, __rsub__ = _operator(operator.sub)
    __mul__, __rmul__ = _operator(operator.mul)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv)
    __mod__, __rmod__ = _operator(operator.mod)
    __divmod__, __rdivmod__ = _operator(divmod)
    __truediv__, __rtruediv__ = _operator(operator.truediv)
    __pow__, __rpow__ = _operator(operator.pow)
    __and__, __rand__ = _operator(operator.and_)
    __or__, __ror__ = _operator(operator.or_)
    __xor__, __rxor__ = _operator(operator.xor)
    __lshift__, __rlshift__ = _operator(operator.lshift)
    __rshift__, __rrshift__ = _operator(operator.rshift)
    __lt__, __gt__ = _operator(operator.lt)
    __le__, __ge__ = _operator(operator.le)
    __eq__ = _operator(operator.eq)[0]
    __ne__ = _operator(operator.ne)[0]
    __neg__, __pos__, __invert__ = _forwarded(operator.neg, operator.pos, operator.invert)
    __floor__, __ceil__, __trunc__ = _forwarded(math.floor, math.ceil, math.trunc)
    __abs__, __round__ = _forwarded(abs, round)
    __bool__, __float__, __index__ = _forwarded(bool, float, operator.index)

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        name = type(self).__name__.lower()
        raise NotAtRunTime(f"NumPy runs at compile time, and this {name} exists only at run time")


def read(x: Any) -> Any:
    """Where a number is wanted: a handle's number, and anything else as it is."""
    return x._number() if isinstance(x, Handle) else x
