"""A linear layer whose weights are blocks."""

import warnings
from typing import Any

import torch

from .._compiling import is_compiling
from ._blocks import Blocks
from ._fixed import Fixed, refuse_change
from ._linear import FLOATS, quantized_linear


class QuantizedLinear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer whose weights are fixed blocks. The input and the bias have gradients.

    Its state has the blocks as a file would, and not in the order of some device. It also loads
    the state of the layer that it was, whose weight it quantises.
    """

    blocks: Blocks

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        blocks = self._modules["blocks"]  # An attribute of a module is slow to find.
        return quantized_linear(input, blocks.bytes, self.bias, blocks.format, blocks.shape)

    @property
    def format(self) -> str:
        return self.blocks.format

    @property
    def weight(self) -> torch.Tensor:
        """A copy of the values, as the old layer had them, for code that reads them itself."""
        if is_compiling():
            return self._values()
        with torch.inference_mode(False):  # Or it would not count its writes.
            values = self._values()
            return values.as_subclass(Fixed) if type(values) is torch.Tensor else values

    def _values(self) -> torch.Tensor:
        rows = self.blocks.values(self.blocks.like.dtype)
        return rows if self._is_transposed else rows.t()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            refuse_change()
        super().__setattr__(name, value)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"

    @classmethod
    def _take_over(cls, layer: Any, blocks: Blocks, is_transposed: bool) -> None:
        del layer.weight
        layer.__class__ = cls
        layer.blocks, layer._is_transposed = blocks, is_transposed
        layer.out_features, layer.in_features = blocks.shape

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        super()._save_to_state_dict(state, prefix, *rest)
        state[prefix + self.format] = self.blocks.plain()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        metadata, _, missing, _, errors = rest
        name = next((x for x in (self.format, "weight") if prefix + x in state), None)
        if name is None:
            missing.append(prefix + self.format)
        elif fault := self._fault_in(name, given := state.pop(prefix + name)):
            errors.append(f"{prefix}{name} {fault}")
        else:
            if metadata.get("assign_to_params_buffers"):
                self._assign(given if name == "weight" else state.get(f"{prefix}bias", given))
            self._load(name, given)
        super()._load_from_state_dict(state, prefix, *rest)

    def _fault_in(self, name: str, given: Any) -> str | None:
        dtypes: tuple[torch.dtype, ...] = (torch.uint8,)
        shape: tuple[int, ...] = self.blocks.plain_shape
        if name == "weight":
            dtypes, shape = FLOATS, self.blocks.shape[:: 1 if self._is_transposed else -1]
        if not isinstance(given, torch.Tensor):
            return f"is a {type(given).__name__}, and must be a tensor"
        if given.dtype not in dtypes:
            wanted = "floats" if name == "weight" else "torch.uint8: blocks cannot be cast"
            return f"is {given.dtype}, and must be {wanted}"
        if given.shape != shape:
            return f"has the shape {[*given.shape]}, and must have {[*shape]}"
        return None

    def _assign(self, model: torch.Tensor) -> None:
        """`assign=True` has a layer take the state's device and type."""
        dtype = model.dtype if model.is_floating_point() else self.blocks.like.dtype
        self.blocks.allocate(model.new_zeros((), dtype=dtype))

    def _load(self, name: str, given: torch.Tensor) -> None:
        if self.blocks.bytes.is_meta and not given.is_meta:
            message = "a quantised layer on meta loads nothing without to_empty or assign=True"
            warnings.warn(message, stacklevel=1)
        if name == "weight":
            self.blocks.write_values(given if self._is_transposed else given.t())
        else:
            self.blocks.write_plain(given)
