"""A tensor's operators, and its part in NumPy's."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ._errors import InvalidArgumentError

if TYPE_CHECKING:
    from ._tensor import Tensor

    _Binary = Callable[[Any, Any], Tensor]

# Operations build on tensors, so _wiring.py enters here those that a tensor's methods call.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
# What an array's operator calls where a tensor is on its right.
_FROM_UFUNC: dict[np.ufunc, str] = {}
REDUCTIONS = ("sum", "mean", "min", "max", "argmin", "argmax", "any", "all")
# NumPy's functions of these names would call a tensor's methods.
_SEEK_METHODS = {*REDUCTIONS, "amin", "amax", "squeeze"}


def write_from(source: Any, destination: Tensor, write: Callable[[Any], object]) -> None:
    """Calls `write(source)`, as if all of the source were read before the destination changes."""
    with contextlib.suppress(InvalidArgumentError):
        write(source)
        return
    # An overlap is refused before anything is written. Any other fault is found again.
    if hasattr(source, "__dlpack__"):
        home = source if isinstance(source, Operators) else destination
        source = cast("Tensor", home).device.current_stream.upload(source)
    write(source)


def _is_operand(x: object) -> bool:
    is_plain = isinstance(x, (Operators, int, float, list, tuple))
    return is_plain or hasattr(x, "__dlpack__") or hasattr(x, "__array__")


def _for_numpy(x: Any) -> Any:
    return np.asarray(x) if isinstance(x, Operators) else x


def _unary(name: str) -> Callable[[Any], Tensor]:
    return lambda self: self._apply(name, self)


def _reduction(name: str) -> Callable[..., Tensor]:
    def method(self: Tensor, axis: Any = None, **options: Any) -> Any:
        return FUNCTIONS[name](self, axis=axis, **options)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"`cubedock.{name}` of it."
    return method


def _binary(name: str, ufunc: np.ufunc) -> _Binary:
    def method(self: Tensor, other: Any) -> Any:
        return self._apply(name, self, other) if _is_operand(other) else NotImplemented

    _FROM_UFUNC[ufunc] = name
    return method


def _three_forms(name: str, ufunc: np.ufunc) -> tuple[_Binary, _Binary, _Binary]:
    def reflected(self: Tensor, other: Any) -> Any:
        return self._apply(name, other, self) if _is_operand(other) else NotImplemented

    def in_place(self: Tensor, other: Any) -> Any:
        if not _is_operand(other):
            return NotImplemented
        self._apply_in_place(name, other)
        return self

    return _binary(name, ufunc), reflected, in_place


class Operators:
    """Each is the package's function of the same meaning, on the current stream."""

    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")

    __add__, __radd__, __iadd__ = _three_forms("add", np.add)
    __sub__, __rsub__, __isub__ = _three_forms("subtract", np.subtract)
    __mul__, __rmul__, __imul__ = _three_forms("multiply", np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _three_forms("divide", np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three_forms("floor_divide", np.floor_divide)
    __mod__, __rmod__, __imod__ = _three_forms("remainder", np.remainder)
    __pow__, __rpow__, __ipow__ = _three_forms("pow", np.power)
    __and__, __rand__, __iand__ = _three_forms("bitwise_and", np.bitwise_and)
    __or__, __ror__, __ior__ = _three_forms("bitwise_or", np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _three_forms("bitwise_xor", np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _three_forms("bitwise_left_shift", np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _three_forms("bitwise_right_shift", np.right_shift)
    # A product may change the shape, so `x @= w` binds the name to a new tensor.
    __matmul__, __rmatmul__ = _three_forms("matmul", np.matmul)[:2]

    __lt__ = _binary("less", np.less)
    __le__ = _binary("less_equal", np.less_equal)
    __gt__ = _binary("greater", np.greater)
    __ge__ = _binary("greater_equal", np.greater_equal)
    __eq__ = _binary("equal", np.equal)  # type: ignore[assignment]
    __ne__ = _binary("not_equal", np.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__

    sum, mean, min, max, argmin, argmax, any, all = map(_reduction, REDUCTIONS)

    def _apply(self, name: str, *operands: Any) -> Any:
        return FUNCTIONS[name](*operands)

    def _apply_in_place(self: Any, name: str, other: Any) -> None:
        write_from(other, self, lambda source: FUNCTIONS[name](self, source, out=self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        first = inputs[0]
        is_array = hasattr(first, "__dlpack__") or isinstance(first, np.generic)
        is_array = is_array and not isinstance(first, Operators)
        if is_array and ufunc in _FROM_UFUNC and method == "__call__" and not options:
            # This is how `array + tensor` arrives. A scalar of NumPy's may have become an array.
            is_scalar = isinstance(first, np.ndarray) and first.ndim == 0
            return FUNCTIONS[_FROM_UFUNC[ufunc]](first[()] if is_scalar else first, self)
        # The rest is NumPy's own work, on the tensors' values. It writes to no tensor.
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(array, Operators) for array in written):
            return NotImplemented
        options = {name: _for_numpy(value) for name, value in options.items()}
        return getattr(ufunc, method)(*map(_for_numpy, inputs), **options)

    def __array_function__(
        self, numpy_function: Any, types: Collection[type], arguments: Any, options: Any
    ) -> Any:
        """NumPy's functions do as they would without this, but all work on a tensor's values."""
        own_work = getattr(numpy_function, "__wrapped__", None)
        if own_work is None or not all(issubclass(t, (Operators, np.ndarray)) for t in types):
            return NotImplemented
        if numpy_function.__name__ in _SEEK_METHODS:
            arguments = map(_for_numpy, arguments)
            options = {key: x if key == "out" else _for_numpy(x) for key, x in options.items()}
        return own_work(*arguments, **options)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, arguments: Any = (), options: Any = None
    ) -> Any:
        """PyTorch's indices and in-place methods take a copy of a tensor.

        Were `array += tensor` declined, Python would bind the name to a sum, and write nothing.
        """
        name = getattr(function, "__name__", "")
        is_in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
        is_taken = is_in_place or name in ("__getitem__", "__setitem__")
        torch = sys.modules["torch"]
        if not (is_taken and arguments and isinstance(arguments[0], torch.Tensor)):
            # An operator turns this into NotImplemented, and so the tensor's own is called.
            raise TypeError(f"PyTorch's {name} takes no cubedock.Tensor; use torch.as_tensor")

        def copied(x: Any) -> Any:
            if type(x) in (tuple, list):
                return type(x)(map(copied, x))
            if not isinstance(x, Operators):
                return x
            if not hasattr(x, "__dlpack__"):
                cast(Any, x)._refuse(f"PyTorch's {name}")
            return torch.as_tensor(x).to(arguments[0].device)

        named = {key: copied(x) for key, x in (options or {}).items()}
        return function(*copied(arguments), **named)
