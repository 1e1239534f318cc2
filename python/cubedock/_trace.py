"""The steps of one call of a fused function, which are noted and not yet taken."""

from __future__ import annotations

import functools
import threading
from collections.abc import Collection
from typing import Any, cast

from . import _forms, _native
from ._errors import InvalidArgumentError, UnsupportedError
from ._forms import Form
from ._operands import FLOATS, I64, SYMBOLS, huge_as_float, is_plain_number, type_and_shape, typed
from ._records import DType
from ._sharing import PENDING_READS
from ._tensor import Tensor
from ._traced import Traced

# A kind, a word, and the positions of earlier steps. native/formulas.cpp takes them.
Step = tuple[str, str, tuple[int | None, ...]]

_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_IN_EVERY_TYPE = range(128)
_NUMBER = Form((), ())


@functools.lru_cache(maxsize=1024)
def _type_of_last(steps: tuple[Step, ...]) -> DType:
    return cast(DType, _native.type_of_last(steps))


class Trace:
    """No step holds a size, an address or a number's value, so equal steps can share a kernel."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.arguments: list[Any] = []  # One for each step of the kinds "tensor" and "number".
        self._known: dict[int, tuple[int, Form]] = {}  # By the ids of the arguments.

    def __enter__(self) -> Trace:
        PENDING_READS[self] = threading.get_ident(), self.arguments
        return self

    def __exit__(self, *_: object) -> None:
        del PENDING_READS[self]

    def type_of(self, position: int) -> DType:
        kind, word, _ = self.steps[position]
        if kind == "tensor":
            return cast(DType, word)
        return _type_of_last(tuple(self.steps[: position + 1]))

    def is_argument(self, position: int) -> bool:
        return self.steps[position][0] == "tensor"

    def operand(self, name: str, x: Any, beside: Collection[Any] = ()) -> tuple[int, Form]:
        """The step that stands for anything that the function `name` takes, and its form."""
        if type(x) is Traced:
            if x._trace is not self or self not in PENDING_READS:
                raise UnsupportedError(
                    f"{name}: a value of a fused function is used outside the call that made it"
                )
            return x._position, x._form
        if known := self._known.get(id(x)):
            return known
        if type(x) is not Tensor and is_plain_number(x):
            kind = SYMBOLS.get(type(x).__name__, type(x))
            word = "float" if issubclass(kind, float) else "bool" if kind is bool else "int"
            known = self._note("number", word), _NUMBER
        else:
            x = typed(name, "an operand", x, beside)
            dtype, shape = type_and_shape(x)
            known = self._note("tensor", dtype), Form(shape, shape)
        self.arguments.append(x)
        self._known[id(x)] = known
        return known

    def map(self, operands: Collection[Any], name: str) -> Traced:
        positions: list[int] = []
        forms: list[Form] = []
        for x in operands:
            if isinstance(x, int) or (name == "pow" and type(x) is float):
                position = self._number(name, x, operands, is_first=not positions)
            else:
                position, form = self.operand(name, x, operands)
                if form is not _NUMBER and form not in forms:
                    forms.append(form)
            positions.append(position)
        form = forms[0] if len(forms) == 1 else _forms.joined(name, *forms)
        return Traced(self, self._note("map", name, *positions), form)

    def astype(self, operands: Collection[Traced], dtype: DType) -> Traced:
        position, form = self.operand("astype", *operands)
        return Traced(self, self._note("astype", dtype, position), form)

    def reduce(
        self,
        operands: Collection[Traced],
        name: str,
        axes: tuple[int, ...] | None,
        keepdims: bool,
        dtype: DType | None,
        correction: float,
    ) -> Traced:
        (x,) = operands
        position, form = self.operand(name, x.astype(dtype) if dtype and dtype != x.dtype else x)
        _forms.check_last_axis(name, form, axes)
        less = self.operand(name, correction)[0] if correction else None
        position = self._note("reduce", name, position, less)
        result = Traced(self, position, _forms.reduced(form, keepdims))
        return result if dtype is None else result._wrapped_to(dtype)

    def softmax(self, operands: Collection[Traced], name: str, axis: int) -> Traced:
        position, form = self.operand(name, *operands)
        _forms.check_last_axis(name, form, (axis,))
        return Traced(self, self._note("normalize", name, position), form)

    def norm(self, operands: Collection[Any], name: str, eps: float) -> Traced:
        if not eps >= 0:
            raise InvalidArgumentError(f"{name}: eps is {eps}, and must not be negative")
        given = [x if x is None else self.operand(name, x, operands) for x in operands]
        forms = [operand[1] for operand in given if operand is not None]
        _forms.check_last_axis(name, forms[0], (-1,))
        form = _forms.joined(name, *forms)
        if form.shape != forms[0].shape:
            raise InvalidArgumentError(
                f"{name}: the weight and the bias must broadcast to x's {list(forms[0].shape)}"
            )
        positions = [operand and operand[0] for operand in (*given, self.operand(name, eps))]
        return Traced(self, self._note("normalize", name, *positions), form)

    def _note(self, kind: str, word: str, *positions: int | None) -> int:
        self.steps.append((kind, word, positions))
        return len(self.steps) - 1

    def _number(self, name: str, x: Any, operands: Collection[Any], is_first: bool) -> int:
        """For the few numbers whose values change what a function does when it is not fused."""

        def met() -> list[DType]:
            others = (other for other in operands if not is_plain_number(other))
            return [self.type_of(self.operand(name, other)[0]) for other in others]

        if name == "pow" and not is_first and x in (0.5, 2, 3) and FLOATS.issuperset(met()):
            return self._note("constant", str(int(2 * x)))  # In halves. These powers are quick.
        if isinstance(x, int) and int(x) not in I64:
            x = huge_as_float(name, x, met())
        position = self.operand(name, x)[0]
        if name in _COMPARISONS and int(x) not in _IN_EVERY_TYPE and FLOATS.isdisjoint(met()):
            return self._note("astype", "i64", position)
        return position
