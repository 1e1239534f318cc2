"""matmul as an operator, and its gradients."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from .._compiling import compilable
from .._dtypes import dtype_from
from .._errors import InvalidArgumentError
from .._forms import broadcast
from .._matmul import multiply
from .._operands import type_of
from .._records import DType
from ._operator import Forms, Operator

_ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "none": lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}
_WIDENED: dict[DType, DType] = {"e4m3": "bf16", "i8": "i32"}


@compilable  # A backward pass may run while the compiler is watching for frames.
def product(a: torch.Tensor, b: torch.Tensor, options: Any, out: Any = None) -> torch.Tensor:
    """On the tensors' own device, with no autocast."""
    if a.is_cpu:
        options = {**options, "device": "cpu"}
    return multiply(a, b, out, options)


def type_of_product(a: torch.Tensor, options: Any, out: Any = None) -> DType:
    if (named := options.get("out_dtype")) is not None:
        return dtype_from(named)
    return _WIDENED.get(type_of(a), type_of(a)) if out is None else type_of(out)


def _forms(a: torch.Tensor, b: torch.Tensor, options: Any, _: None) -> Forms:
    if not (a.ndim and b.ndim):
        raise InvalidArgumentError("matmul: A and B must each have an axis")
    columns, rows = a.shape[-1], b.shape[-min(b.ndim, 2)]
    if columns != rows:
        raise InvalidArgumentError(f"matmul: A has {columns} columns and B has {rows} rows")
    batch = broadcast("matmul", [a.shape[:-2], b.shape[:-2]])
    shape = *batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ())
    return [(type_of_product(a, options), shape)]


def _differentiate(a: torch.Tensor, b: torch.Tensor, options: Any, _: None) -> Any:
    activation = _ACTIVATIONS.get(options.get("activation", "none"))
    if activation is None or a.dtype.itemsize == 1:
        return NotImplemented
    # An activation's gradient needs the values before it, so it is not fused.
    rest = {key: x for key, x in options.items() if key not in ("activation", "c", "bias")}
    c, bias = options.get("c"), options.get("bias")
    compute = functools.partial(product, a, b, {**rest, "c": c, "bias": bias})
    return activation(Product.apply(a, b, c, bias, (compute, rest, False)))


class Product(torch.autograd.Function):  # type: ignore[misc]
    """alpha · a @ b + beta · c + bias

    `how` is a function that gives it, matmul's options, and whether `b.T` stands in for `b`.
    """

    @staticmethod
    def forward(context: Any, a: Any, b: Any, c: Any, bias: Any, how: Any) -> torch.Tensor:
        needs = context.needs_input_grad
        context.save_for_backward(a if needs[1] else None, b if needs[0] else None)
        context.forms = a.dtype, a.stride(), b.stride(), *how[1:]
        return how[0]()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        needs_a, needs_b, needs_c, needs_bias, _ = context.needs_input_grad
        dtype, a_strides, b_strides, given, is_transposed = context.forms
        a, b = context.saved_tensors
        options = _backward_options(given)

        # As matrices. Autograd itself sums over the axes that an operand was broadcast along.
        g = gradient if gradient.dtype is dtype else gradient.to(dtype)
        g = g.unsqueeze(-1) if len(b_strides) == 1 else g
        g = g.unsqueeze(-2) if len(a_strides) == 1 else g
        of_a = of_b = of_c = None
        if needs_a:
            columns = b.unsqueeze(0) if b.ndim == 1 else b if is_transposed else b.mT
            of_a = _laid_out(g, columns, a_strides, options)
        if needs_b:
            rows = a.unsqueeze(0) if a.ndim == 1 else a
            if len(b_strides) <= 2:
                rows, g = rows.flatten(0, -2), g.flatten(0, -2)
            left, right = (g, rows) if is_transposed else (rows, g)
            of_b = _laid_out(left.mT, right, b_strides, options)
            of_b = of_b.squeeze(-1) if len(b_strides) == 1 else of_b
        if needs_c:
            of_c = gradient if (beta := given.get("beta")) in (None, 1) else gradient * beta
        return of_a, of_b, of_c, gradient if needs_bias else None, None


def _laid_out(left: Any, right: Any, strides: tuple[int, ...], options: Any) -> torch.Tensor:
    """Autograd would copy a gradient that does not lie as its tensor does."""
    if len(strides) == 2 and strides[0] == 1 != strides[1] and left.dtype is right.dtype:
        return product(right.mT, left.mT, options).mT
    return product(left, right, options)


def _backward_options(options: Any) -> dict[str, Any]:
    kept = {"alpha": options["alpha"]} if "alpha" in options else {}
    if options.get("precision") in ("tf32", "split"):
        kept["precision"] = options["precision"]
    return kept


MATMUL = Operator(product, _forms, _differentiate).register("matmul")
