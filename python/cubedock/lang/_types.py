"""The scalar types. Each is a cast when called, and fixes a type as an annotation."""

from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import numpy as np

from .._dtypes import AS_WORD, ELEMENTS, dtype_from
from ._values import TYPES, Operand, Value, cast

_T = TypeVar("_T")

IS_CONSTANT = object()
Constant = Annotated[_T, IS_CONSTANT]
"""Marks a parameter that the function gets as it is. Each value of it is compiled anew."""


class ScalarType(type):
    """Such a type equals all that a tensor's dtype equals, and serves wherever one is taken."""

    def __call__(cls, x: Operand) -> Any:
        return cast(x, cls)

    def __eq__(cls, other: object) -> bool:
        if isinstance(other, ScalarType):
            return cls is other
        return cls.__name__ in TYPES and AS_WORD[dtype_from(cls.__name__)] == other

    @property
    def dtype(cls) -> np.dtype[Any]:
        """NumPy asks for this, where it compares one of its own with the type."""
        element = ELEMENTS[dtype_from(cls.__name__)]
        try:
            return np.dtype(element.numpy_name)
        except TypeError:
            return np.dtype([(element.numpy_name, element.storage)])  # It equals no other.

    def __hash__(cls) -> int:
        return hash(cls.__name__)

    def __repr__(cls) -> str:
        return cls.__name__


class _Scalar(Value, metaclass=ScalarType):
    def __init_subclass__(cls) -> None:
        cls.__name__ = cls.__name__.rstrip("_")
        TYPES[cls.__name__] = cls

    if TYPE_CHECKING:

        def __init__(self, x: Operand) -> None: ...


class bool_(_Scalar): ...


class i8(_Scalar): ...


class u8(_Scalar): ...


class i32(_Scalar): ...


class u32(_Scalar): ...


class i64(_Scalar): ...


class e4m3(_Scalar): ...


class f16(_Scalar): ...


class bf16(_Scalar): ...


class f32(_Scalar): ...


class f64(_Scalar): ...
