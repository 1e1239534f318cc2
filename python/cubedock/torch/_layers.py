"""A model's linear layers, on cubedock's products."""

import functools
import importlib
import warnings
from collections import defaultdict
from typing import Any, TypeVar

import torch
from torch.nn.utils import parametrize

from .._quantized import BlockFormat, check_is_written
from ._blocks import Blocks, fits
from ._linear import FLOATS, linear
from ._quantized_layer import QuantizedLinear

_Model = TypeVar("_Model", bound=torch.nn.Module)
_CONV1D = "transformers.pytorch_utils", "Conv1D"


class Linear(torch.nn.Linear):  # type: ignore[misc]
    """A `torch.nn.Linear` that cubedock multiplies, forward and backward."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return linear(input, self.weight, self.bias, True)


class Conv1D(torch.nn.Module):  # type: ignore[misc]
    """The same for the layer of that name in `transformers`, whose weight is [in, out].

    A swapped layer is still an instance of its old class too.
    """

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return linear(x, self.weight, self.bias, False)

    def __reduce_ex__(self, _: Any) -> tuple[Any, ...]:
        return _new_conv1d, (), self.__getstate__()


@functools.cache
def _conv1d_class() -> type:
    theirs = getattr(importlib.import_module(_CONV1D[0]), _CONV1D[1])
    return type("Conv1D", (Conv1D, theirs), {"__module__": __name__})


def _new_conv1d() -> object:
    return object.__new__(_conv1d_class())


def swap_linear_layers(model: _Model, *, quantize: BlockFormat | None = None) -> _Model:
    """Has cubedock multiply each `torch.nn.Linear` of the model, and each `Conv1D` of GPT-2's.

    The layers change their class and nothing else, so parameters, ties, hooks and optimizers stay
    as they are. A subclass of either is left alone. It gives the model.

    quantize: a format for their weights, which can then no longer be trained. A layer whose inputs
        are no whole number of blocks keeps its weights. A warning names any other that has to.
    """
    if quantize is not None:
        check_is_written("swap_linear_layers", quantize)
        _quantize_layers(model, quantize)
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.__class__ = Linear
        elif _is_conv1d(type(layer)):
            layer.__class__ = _conv1d_class()
    return model


def _is_conv1d(kind: type) -> bool:
    return (kind.__module__, kind.__name__) == _CONV1D or Conv1D in kind.__bases__


def _quantize_layers(model: torch.nn.Module, format: BlockFormat) -> None:
    tied: dict[tuple[int, bool], list[Any]] = defaultdict(list)
    quantized: list[Blocks] = []
    obstacles: dict[str, list[str]] = defaultdict(list)
    for name, layer in model.named_modules():
        kind = parametrize.type_before_parametrizations(layer)
        is_linear = kind in (torch.nn.Linear, Linear)
        if isinstance(layer, Blocks):
            quantized.append(layer)
        elif not (is_linear or _is_conv1d(kind)):
            continue
        elif obstacle := _obstacle_in(layer):
            obstacles[obstacle].append(name or "the model")
        elif fits(format, layer.weight.shape if is_linear else layer.weight.shape[::-1]):
            tied[id(layer.weight), is_linear].append(layer)

    for obstacle, names in obstacles.items():
        warnings.warn(f"not quantised, as {obstacle}: {', '.join(names)}", stacklevel=3)
    for blocks in quantized:
        if blocks.format != format and fits(format, blocks.shape):
            blocks.convert(format)
    for (_, is_linear), layers in tied.items():
        rows = layers[0].weight.detach()
        blocks = Blocks(rows if is_linear else rows.t(), format)
        for layer in layers:
            QuantizedLinear._take_over(layer, blocks, is_linear)


def _obstacle_in(layer: Any) -> str | None:
    weight = layer._parameters.get("weight")
    if weight is None or parametrize.is_parametrized(layer):
        return "a parameter is computed, as by weight_norm or pruning, which must first be removed"
    if type(weight) is not torch.nn.Parameter or weight.layout != torch.strided:
        return "the weight is no plain parameter"
    if weight.dtype not in FLOATS or weight.device.type not in ("cpu", "cuda", "meta"):
        return f"the weight is {weight.dtype} on {weight.device}"
    # A hook that has replaced `forward`, as one that moves weights does, would still call the old.
    return "its forward has been replaced" if "forward" in vars(layer) else None
