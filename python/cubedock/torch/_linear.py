"""What the swapped layers compute. Whatever cubedock cannot take, they leave to PyTorch."""

from typing import Any

import torch
from torch.nn import functional

from .. import _native
from .._compiling import compilable
from .._errors import Error, InvalidArgumentError, UnsupportedError
from .._operands import type_of
from .._records import DType
from ._guest import GUEST, device_of
from ._matmul import Product, product
from ._natives import operator_of
from ._operator import Forms
from ._state import (
    BUILT_IN,
    WORDS,
    is_ordinary,
    is_traced,
    is_watched,
    may_autocast,
    needing_gradients,
)

FLOATS = torch.bfloat16, torch.float16, torch.float32, torch.float64
_OPTIONS = {"full": {}, "tf32": {"precision": "tf32"}}
_SETTINGS = {
    word: (_native.MatmulOptions(1.0, None, "none", None, word, "", {}),) for word in _OPTIONS
}
_HAS_PRECISIONS = hasattr(torch.backends.cuda.matmul, "fp32_precision")
# `Product.apply` first looks for the wrappers of `torch.func`, which do not come this far.
_record = super(torch.autograd.Function, Product).apply


def _precision(x: torch.Tensor) -> str:
    if x.dtype is not torch.float32 or not x.is_cuda:
        return "full"
    settings = torch.backends.cuda.matmul
    is_allowed = settings.fp32_precision == "tf32" if _HAS_PRECISIONS else settings.allow_tf32
    return "tf32" if is_allowed else "full"


def _entrance(x: torch.Tensor) -> _native.Guest | None:
    """None where no backend has the tensor's device."""
    try:
        if x.is_cuda:
            return GUEST.entrance_for(x, None, None) or GUEST.on(device_of(x))
        return GUEST.on(device_of(x)) if x.is_cpu else None
    except Error:
        return None


def _multiply(stream: _native.Stream, x: Any, weight: Any, bias: Any, options: Any) -> Any:
    return _native.multiply(stream, None, x, weight, None, bias, None, None, options)


@compilable
def linear(x: Any, weight: Any, bias: Any, is_transposed: bool) -> torch.Tensor:
    """x @ weight + bias, or as in `torch.nn.Linear`, with a weight that `is_transposed`."""
    if may_autocast():
        x, weight, bias = GUEST.autocast(x, weight, bias)
    try:
        made = _dense(x, weight, bias, is_transposed)
    except (InvalidArgumentError, UnsupportedError):
        made = NotImplemented
    if made is NotImplemented:
        return functional.linear(x, weight if is_transposed else weight.t(), bias)
    return made


def _dense(x: Any, weight: Any, bias: Any, is_transposed: bool) -> Any:
    if not (
        type(x) in BUILT_IN
        and type(weight) in BUILT_IN
        and (dtype := x.dtype) in FLOATS
        and weight.dtype is dtype
        and (bias is None or bias.dtype is dtype)
        and (entrance := _entrance(x))
    ):
        return NotImplemented
    tensors, precision = (x, weight) if bias is None else (x, weight, bias), _precision(x)
    if is_watched(tensors, counts_gradients=False):
        if is_traced(tensors) and all(is_ordinary(y) and y.device == x.device for y in tensors):
            b = weight.t() if is_transposed else weight
            return product(x, b, {**_OPTIONS[precision], "bias": bias})
        return NotImplemented
    native = _native.multiply_by_transpose if is_transposed else _multiply
    made = entrance.call(native, (x, weight, bias), _SETTINGS[precision])
    if made is NotImplemented or not needing_gradients(tensors):
        return made
    return _record(x, weight, None, bias, (lambda: made, _OPTIONS[precision], is_transposed))


def check_bytes(dtype: str) -> None:
    if dtype != "u8":
        raise InvalidArgumentError(f"a quantised layer's blocks are u8, and were cast to {dtype}")


def _weights(stream: _native.Stream, blocks: _native.Tensor, format: str, shape: Any) -> Any:
    check_bytes(blocks.dtype())
    return _native.QuantizedTensor.in_buffer(
        stream.device(), blocks.buffer(), 0, format, shape, True
    )


def _multiply_by_blocks(
    stream: _native.Stream, _: None, x: Any, blocks: Any, bias: Any, *form: Any
) -> Any:
    weights = _weights(stream, blocks, *form).transposed()
    settings: Any = 1.0, None, "none", None, "full", "", {}
    return _native.multiply_by_weights(
        stream, None, x, blocks, None, None, bias, weights, *settings
    )


def _expand(stream: _native.Stream, _: None, blocks: Any, dtype: DType, *form: Any) -> Any:
    return _native.dequantize(stream, None, blocks, None, _weights(stream, blocks, *form), dtype)


class _QuantizedProduct(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Any, blocks: Any, bias: Any, *form: Any) -> torch.Tensor:
        context.save_for_backward(blocks)
        context.form = form
        return _QUANTIZED("linear", (None, x, blocks, bias), form, ())[0]

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        needs_x, _, needs_bias, *_ = context.needs_input_grad
        of_x = None
        if needs_x:
            weight = dequantized(context.saved_tensors[0], gradient.dtype, *context.form)
            of_x = linear(gradient, weight, None, False)
        return of_x, None, gradient if needs_bias else None, None, None


def _product_forms(x: Any, _: Any, __: Any, format: str, shape: tuple[int, int]) -> Forms:
    return [(type_of(x), (*x.shape[:-1], shape[0]))]


_QUANTIZED = operator_of(_multiply_by_blocks, _product_forms, _QuantizedProduct.apply)
_QUANTIZED.register("quantized_linear", writes=False)
_DEQUANTIZE = operator_of(_expand, lambda _, dtype, __, shape: [(dtype, shape)])
_DEQUANTIZE.register("dequantize", writes=False)


@compilable
def dequantized(
    blocks: Any, dtype: torch.dtype, format: str, shape: tuple[int, int]
) -> torch.Tensor:
    """`blocks` are the bytes of a repacked tensor of that format and shape."""
    return _DEQUANTIZE("dequantize", (None, blocks), (WORDS[dtype], format, shape), ())[0]


@compilable
def quantized_linear(x: Any, blocks: Any, bias: Any, *form: Any) -> torch.Tensor:
    """`form` is the format and the shape of the blocks."""
    if may_autocast():
        x, _, bias = GUEST.autocast(x, blocks, bias)
    if x.dtype not in FLOATS:
        raise InvalidArgumentError(f"a quantised layer takes bf16, f16, f32 or f64, not {x.dtype}")
    if x.dtype is not torch.float64 and x.device == blocks.device:
        if not is_watched((x, bias)) and (entrance := _entrance(x)) is not None:
            made = entrance.call(_multiply_by_blocks, (None, x, blocks, bias), form)
            if made is not NotImplemented:
                return made
        elif is_ordinary(x):
            return _QUANTIZED("linear", (None, x.resolve_neg(), blocks, bias), form, ())[0]
    return functional.linear(x, dequantized(blocks, x.dtype, *form), bias)
