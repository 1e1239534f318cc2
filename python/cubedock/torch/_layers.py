"""A model's linear layers, on cubedock's products."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import torch

from .._errors import InvalidArgumentError
from .._interop import from_dlpack
from .._quantized import BlockFormat, QuantizedTensor, quantize
from ._guest import device_of
from ._linear import dequantized, linear, quantized_linear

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


def _allocate(beside: torch.Tensor, format: BlockFormat, shape: tuple[int, ...]) -> torch.Tensor:
    size = QuantizedTensor.size_for(format, shape, device=device_of(beside))
    return beside.new_zeros(size, dtype=torch.uint8)


def _view(blocks: torch.Tensor, format: BlockFormat, shape: tuple[int, ...]) -> QuantizedTensor:
    shared = from_dlpack(blocks, device=device_of(blocks), copy=False)
    return QuantizedTensor.from_buffer(shared.buffer, format, shape)


class QuantizedLinear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer whose weights are fixed blocks. The input and the bias have gradients.

    Its state has the blocks as a file would, and not in the order of some device.
    """

    blocks: torch.Tensor

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return quantized_linear(input, self.blocks, self.bias, self.format, self._shape)

    @property
    def weight(self) -> torch.Tensor:
        """A copy of the values, as the old layer had them, for code that reads them itself."""
        values = dequantized(self.blocks, self._like.dtype, self.format, self._shape)
        return values if self._is_transposed else values.t()

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, {self.format}"

    @classmethod
    def _take_over(cls, layer: Any, format: BlockFormat, is_transposed: bool) -> None:
        weight = layer.weight.detach()
        rows = weight if is_transposed else weight.t()
        shape = tuple(rows.shape)
        blocks = _allocate(weight, format, shape)
        quantize(rows, out=_view(blocks, format, shape), device=device_of(weight))

        del layer.weight
        layer.__class__ = cls
        layer.format, layer._is_transposed = format, is_transposed
        layer.out_features, layer.in_features = layer._shape = shape
        layer.register_buffer("blocks", blocks, persistent=False)
        layer.register_buffer("_like", weight.new_empty(0), persistent=False)

    def _allocate(self, beside: torch.Tensor) -> torch.Tensor:
        return _allocate(beside, self.format, self._shape)

    def _view(self) -> QuantizedTensor:
        return _view(self.blocks, self.format, self._shape)

    def _plain(self) -> torch.Tensor:
        return torch.frombuffer(self._view().download_blocks(), dtype=torch.uint8)

    def _repack(self, plain: torch.Tensor) -> None:
        self._view().upload_blocks(plain.cpu().contiguous().numpy())

    def _apply(self, function: Callable[..., Any], recurse: bool = True) -> Any:
        there = function(self._like)
        if there.is_cpu == self.blocks.is_cpu:
            return super()._apply(function, recurse)
        plain, blocks = self._plain(), self._allocate(there)
        super()._apply(function, recurse)
        self.blocks = blocks
        self._repack(plain)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return {**state, "_buffers": {**self._buffers, "blocks": self._plain()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        plain, self.blocks = self.blocks, self._allocate(self._like)
        self._repack(plain)

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        super()._save_to_state_dict(state, prefix, *rest)
        state[f"{prefix}{self.format}"] = self._plain()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        missing = rest[2]
        if (plain := state.pop(key := f"{prefix}{self.format}", None)) is None:
            missing.append(key)
        else:
            self._repack(plain)
        super()._load_from_state_dict(state, prefix, *rest)


def swap_linear_layers(model: _Model, *, quantize: BlockFormat | None = None) -> _Model:
    """Has cubedock multiply each `torch.nn.Linear` of the model, and each `Conv1D` of GPT-2's.

    The layers change their class and nothing else, so parameters, ties, hooks and optimizers stay
    as they are. A subclass of either is left alone. It gives the model.

    quantize: a format for their weights, which can then no longer be trained. A layer whose inputs
        are no whole number of blocks keeps its weights.
    """
    if quantize is not None and quantize not in get_args(BlockFormat):
        raise InvalidArgumentError(f"swap_linear_layers: {quantize!r} is no format of blocks")
    for layer in model.modules():
        kind = type(layer)
        is_linear = kind in (torch.nn.Linear, Linear)
        if not (
            is_linear or (kind.__module__, kind.__name__) == _CONV1D or Conv1D in kind.__bases__
        ):
            continue
        if quantize is not None and _can_be_quantized(layer, quantize, is_linear):
            QuantizedLinear._take_over(layer, quantize, is_linear)
        else:
            layer.__class__ = Linear if is_linear else _conv1d_class()
    return model


def _can_be_quantized(layer: Any, format: BlockFormat, is_linear: bool) -> bool:
    weight = layer._parameters.get("weight")
    if type(weight) is not torch.nn.Parameter or not (weight.is_cuda or weight.is_cpu):
        return False
    if weight.dtype not in (torch.float32, torch.float16, torch.bfloat16) or not weight.numel():
        return False
    # A hook that has replaced `forward`, as one that moves weights does, would still call the old.
    if "forward" in vars(layer):
        return False
    try:
        shape = weight.shape if is_linear else weight.shape[::-1]
        QuantizedTensor.size_for(format, shape, device=device_of(weight))
    except InvalidArgumentError:
        return False
    return True
