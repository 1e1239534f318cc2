"""What a kernel's annotations say, and what that makes of a launch's arguments."""

import enum
import importlib
import numbers
import operator
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Literal

import numpy as np

from .._dtypes import ELEMENTS, FROM_NUMPY, dtype_from
from .._operands import SYMBOLS
from .._records import DType
from ._kinds import host_number, own_dtype
from ._memory import Tensor
from ._types import IS_CONSTANT, ScalarType

Role = Literal["tensor", "number", "constant"]


class Unresolved(str):
    """An annotation in quotes that names something unknown."""


def annotations_of(function: FunctionType, around: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Those in quotes are evaluated among the function's globals, its closure and `around`."""
    names = dict(around)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            names[name] = cell.cell_contents
        except ValueError:
            continue  # It is assigned later.

    def resolve(hint: Any) -> Any:
        if not isinstance(hint, str) or hint in ELEMENTS:
            return hint
        try:
            return eval(hint, function.__globals__, names)
        except (NameError, AttributeError, SyntaxError, TypeError):
            return Unresolved(hint)

    try:
        hints = function.__annotations__
    except NameError:  # From Python 3.14 on, they are evaluated only now.
        library = importlib.import_module("annotationlib")
        hints = library.get_annotations(function, format=library.Format.STRING)
    return {name: resolve(hint) for name, hint in hints.items()}


def dtype_in(hint: Any) -> DType | None:
    """The type that an annotation fixes."""
    hint = getattr(hint, "__forward_arg__", hint)
    if isinstance(hint, ScalarType) or (isinstance(hint, str) and hint in ELEMENTS):
        return dtype_from(typing.cast(DType, hint))
    is_numpys = isinstance(hint, type) and hint.__module__ == "numpy"
    return FROM_NUMPY.get(hint.__name__) if is_numpys else None


@dataclass(frozen=True)
class Parameter:
    name: str
    role: Role | None = None
    dtype: DType | None = None
    to_number: Callable[[Any], Any] = host_number

    @classmethod
    def declared(cls, name: str, hint: Any) -> "Parameter":
        if IS_CONSTANT in getattr(hint, "__metadata__", ()):
            return cls(name, "constant")
        if hint is Tensor or typing.get_origin(hint) is Tensor:
            return cls(name, "tensor", dtype_in((*typing.get_args(hint), None)[0]))
        if hint is int or hint is float:
            return cls(name, "number", None, operator.index if hint is int else float)
        dtype = "bool" if hint is bool else dtype_in(hint)
        return cls(name, "number" if dtype else None, dtype)

    def given(self, kind: type) -> "Parameter":
        """As it is for an argument of this type."""
        if kind.__module__ == "torch":
            kind = SYMBOLS.get(kind.__name__, kind)
        role = _role_of(kind)
        if self.role == "constant" or (
            role == "constant" and (self.role is None or kind is type(None))
        ):
            return Parameter(self.name, "constant")
        is_whole = issubclass(kind, numbers.Integral)
        if self.role not in (None, role) or (self.to_number is operator.index and not is_whole):
            wanted = "an int" if self.to_number is operator.index else f"a {self.role}"
            raise TypeError(f"{self.name} is {wanted}, and was given a {kind.__name__}")
        dtype = self.dtype if self.role else own_dtype(kind)
        return Parameter(self.name, role, dtype, self.to_number)

    def in_launch(self, kernel: str, position: int) -> str:
        """How a message begins that refuses its argument. The core's begin alike."""
        return f"cannot launch {kernel}: argument {position + 1} ({self.name})"

    def takes_as_it_is(self, kind: type) -> bool:
        return kind is self.to_number or (
            self.to_number is host_number and kind in (bool, int, float)
        )


def _role_of(kind: type) -> Role:
    if issubclass(kind, (str, enum.Enum, type(None), np.dtype, Callable)):  # type: ignore[arg-type]
        return "constant"
    return "number" if issubclass(kind, numbers.Real) or own_dtype(kind) else "tensor"
