"""What a fused function is given in place of a tensor."""

from __future__ import annotations

import math
import sys
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn, cast

from ._dtypes import AS_WORD, INTEGER_RANGES, DTypeLike, dtype_from
from ._errors import InvalidArgumentError, UnsupportedError
from ._forms import Form, with_last_axis
from ._operands import FLOATS
from ._operators import Operators
from ._records import DType
from ._tensor import Tensor

if TYPE_CHECKING:
    from ._trace import Trace

_LIBRARIES = ("cubedock.", "numpy.", "functools")


def _entry_point(frame: FrameType | None) -> str:
    """The function, of this package or of NumPy, by which the user's code came to this frame."""
    name = "a conversion to an array"
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        asked = frame.f_locals.get("ufunc") or frame.f_locals.get("numpy_function")
        name = f"NumPy's {asked.__name__}" if asked else frame.f_code.co_name
        frame = frame.f_back
    return name


class Traced(Operators):
    """A value that has a type and a shape, and no elements until the function has returned."""

    def __init__(self, trace: Trace, position: int, form: Form) -> None:
        self._trace, self._position, self._form = trace, position, form

    def __repr__(self) -> str:
        return f"<a fused function's value, {self.dtype} {self.shape}>"

    @property
    def dtype(self) -> DType:
        return AS_WORD[self._trace.type_of(self._position)]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._form.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a value with no axes has no length")
        return self.shape[0]

    def astype(self, dtype: DTypeLike) -> Traced:
        return self._trace.astype((self,), dtype_from(dtype))

    def __getitem__(self, index: object) -> Traced:
        if not (isinstance(index, tuple) and [*map(id, index)] == [id(...), id(None)]):
            self._refuse("an index other than [..., None]")
        return Traced(self._trace, self._position, with_last_axis(self._form))

    def __setitem__(self, index: object, value: object) -> NoReturn:
        self._refuse("assigning to elements")

    def __getattr__(self, name: str) -> NoReturn:
        reason = "; use it outside the function" if hasattr(Tensor, name) else ""
        raise AttributeError(f"a fused function's value has no {name}{reason}")

    def __bool__(self) -> NoReturn:
        raise UnsupportedError(
            "a fused function cannot ask for the truth of its values, as `if`, `and` and `or` do; "
            "use where, & and |"
        )

    def __float__(self) -> NoReturn:
        self._refuse("a value as a Python number")

    __int__ = __float__

    def __index__(self) -> NoReturn:
        self._refuse("a value as an index, or as a Python number,")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        self._refuse(_entry_point(sys._getframe(1)))

    def _refuse(self, what: str) -> NoReturn:
        raise UnsupportedError(
            f"{what} cannot be fused; a fused function has only elementwise functions, and "
            "reductions and norms along the last axis"
        )

    def _wrapped_to(self, dtype: DType) -> Traced:
        """As if it had been computed in that type: an integer wraps, where `astype` saturates."""
        if dtype == self.dtype:
            return self
        if dtype in FLOATS or self.dtype == "bool":
            return self.astype(dtype)
        held = INTEGER_RANGES[dtype]
        wrapped = ((self - held[0]) & (held[-1] - held[0])) + held[0]
        return cast(Traced, wrapped).astype(dtype)

    def _apply(self, name: str, *operands: Any) -> Traced:
        if name == "matmul":
            self._refuse(name)
        return self._trace.map(operands, name)

    def _apply_in_place(self, name: str, other: Any) -> None:
        if self._trace.is_argument(self._position):
            raise UnsupportedError(
                f"{name}: a fused function cannot change its argument in place; return the result, "
                "and pass the argument as out"
            )
        result = self._apply(name, self, other)
        own, given = self.dtype, result.dtype
        loses_kind = own == "bool" != given or (given in FLOATS and own not in FLOATS)
        if loses_kind or result.shape != self.shape:
            raise InvalidArgumentError(
                f"{name}: a value of {own} {list(self.shape)} cannot take the result, which is "
                f"{given} {list(result.shape)}"
            )
        self._position = (result if given == own else result.astype(own))._position
        self._form = result._form
