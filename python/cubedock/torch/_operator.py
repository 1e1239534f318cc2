"""The one kind of custom operator, which every function and kernel becomes.

`cubedock::NAME` gives new tensors, and `cubedock::NAME_into` writes some of its arguments.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from .._errors import UnsupportedError
from .._records import DType
from ._packing import Packed, pack, tensors_in, unpack
from ._state import TYPES, below_autograd, is_traced, needing_gradients

Tensors = Sequence[torch.Tensor]
Forms = Iterable[tuple[DType, Sequence[int]]]

_LIBRARY = torch.library.Library("cubedock", "DEF")
_PARAMETERS = "Tensor[] tensors, SymInt[] sizes, str arguments"


def _define(name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    _LIBRARY.define(name + schema, tags=[torch.Tag.pt2_compliant_tag])
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"cubedock::{name}", fake, lib=_LIBRARY)
    return getattr(torch.ops.cubedock, name).default


class Operator:
    """A function of tensors, and of whatever else `pack` takes.

    run: takes a call's arguments, whose tensors have data and need no gradient. It gives a tensor,
        or a tuple of them, and leaves what it writes as an in-place operation would.
    forms: takes them, and gives each new tensor's type and shape from theirs.
    differentiate: takes them, and does what `run` does with functions that autograd knows. It may
        give NotImplemented.
    """

    def __init__(
        self,
        run: Callable[..., Any],
        forms: Callable[..., Forms] | None = None,
        differentiate: Callable[..., Any] | None = None,
    ) -> None:
        self._run, self._forms, self._differentiate = run, forms, differentiate

    def register(self, name: str, *, writes: bool = True) -> "Operator":
        """Only a trace needs this. With `writes`, a call may have tensors that are `written`."""
        if self._forms is not None:
            schema = f"({_PARAMETERS}) -> Tensor[]"
            self._new = _define(name, schema, _on_packed(self._on_data), _on_packed(self._fake))
            _LIBRARY.impl(name, _on_packed(self._at_autograd), "Autograd")
        if writes:
            name, schema = f"{name}_into", f"(Tensor(a!)[] written, {_PARAMETERS}) -> ()"
            self._into = _define(name, schema, _on_packed(self._on_data), lambda *_: None)
            _LIBRARY.impl(name, _on_packed(self._at_autograd), "Autograd")
        return self

    def __call__(self, name: str, *arguments: Any, written: Tensors = ()) -> Any:
        """Gives the new tensors in a tuple. `name` is the one that the user knows."""
        tensors = [*tensors_in(arguments)]
        if is_traced(tensors):
            return self._dispatch(pack((name, *arguments), written))
        if needing := needing_gradients(tensors):
            return self._with_autograd(name, arguments, written, needing)
        return _as_tuple(self._run(*arguments))

    def _dispatch(self, packed: Packed) -> Any:
        return self._into(*packed) if packed.written else tuple(self._new(*packed[1:]))

    def _on_data(self, packed: Packed) -> Any:
        with torch.no_grad():
            made = self._run(*unpack(packed)[1:])
        return None if packed.written else _as_tuple(made)

    def _fake(self, packed: Packed) -> Tensors:
        assert self._forms is not None
        forms = self._forms(*unpack(packed)[1:])
        return [packed.tensors[0].new_empty(shape, dtype=TYPES[dtype]) for dtype, shape in forms]

    def _at_autograd(self, packed: Packed) -> Any:
        if needing := needing_gradients((*packed.written, *packed.tensors)):
            name, *arguments = unpack(packed)
            return self._with_autograd(name, arguments, packed.written, needing)
        with below_autograd():
            return self._dispatch(packed)

    def _with_autograd(
        self, name: str, arguments: Sequence[Any], written: Tensors, needing: Tensors
    ) -> Any:
        if written:
            for x in written:
                if x.is_floating_point():
                    what = f"{name}, where it writes into a tensor,"
                    x.sub_(_NoGradient.apply(what, lambda x=x: (x.new_zeros(()),), *needing)[0])
            with torch.no_grad():
                self(name, *arguments, written=written)
            return None
        made = NotImplemented if self._differentiate is None else self._differentiate(*arguments)
        if made is not NotImplemented:
            return _as_tuple(made)
        return _NoGradient.apply(name, lambda: self(name, *arguments), *needing)


def _on_packed(function: Callable[[Packed], Any]) -> Callable[..., Any]:
    return lambda *given: function(Packed(*given) if len(given) == 4 else Packed((), *given))


def _as_tuple(made: Any) -> Any:
    return (made,) if isinstance(made, torch.Tensor) else made


def _refuse(_: torch.Tensor, what: str, *form: Any) -> torch.Tensor:
    raise UnsupportedError(
        f"cubedock's {what} has no gradient; detach() its operands, or call it in a "
        "torch.autograd.Function that has one"
    )


# An operator, so that a compiled backward pass fails if it is run, and not as it is traced.
_refusal = _define(
    "no_gradient",
    "(Tensor gradient, str what, SymInt[] shape, ScalarType dtype) -> Tensor",
    _refuse,
    lambda gradient, _, shape, dtype: gradient.new_empty(shape, dtype=dtype),
)


class _NoGradient(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, what: str, compute: Callable[[], Tensors], *needing: Any) -> Tensors:
        context.what, context.forms = what, [(x.shape, x.dtype) for x in needing]
        return tuple(compute())

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        gradient = next(x for x in gradients if x is not None and x.is_floating_point())
        return None, None, *(_refusal(gradient, context.what, *form) for form in context.forms)
