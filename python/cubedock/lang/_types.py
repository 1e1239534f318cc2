"""The scalar types. Each is a cast when called, and fixes a type as an annotation."""

from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from ._values import TYPES, Operand, Value, cast

_T = TypeVar("_T")

IS_CONSTANT = object()
Constant = Annotated[_T, IS_CONSTANT]
"""Marks a parameter that the function gets as it is. Each value of it is compiled anew."""


class ScalarType(type):
    """Such a type equals its name, so it serves wherever the package takes a dtype."""

    def __call__(cls, x: Operand) -> Any:
        return cast(x, cls)

    def __eq__(cls, other: object) -> bool:
        return cls is other or (isinstance(other, str) and other == cls.__name__)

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
