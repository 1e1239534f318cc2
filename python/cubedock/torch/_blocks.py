"""Quantised weights in PyTorch's memory."""

from collections.abc import Callable
from typing import Any

import torch

from .._errors import InvalidArgumentError
from .._interop import from_dlpack
from .._places import HOST
from .._quantized import BlockFormat, QuantizedTensor, quantize
from .._runtime import Device
from ._guest import device_of
from ._linear import check_bytes, dequantized


def _plain_size(format: BlockFormat, shape: tuple[int, ...]) -> int:
    return QuantizedTensor.size_for(format, shape, repack=False, device=Device._at(HOST))


def fits(format: BlockFormat, shape: tuple[int, ...]) -> bool:
    """Whether a matrix has rows, and they are whole blocks."""
    try:
        return _plain_size(format, shape) > 0
    except InvalidArgumentError:
        return False


class Blocks(torch.nn.Module):  # type: ignore[misc]
    """A matrix in the order of its device. Tied layers share one, so moves and copies keep the tie.

    `like` is a scalar that follows the model's conversions, and so has the type of the values.
    """

    bytes: torch.Tensor
    like: torch.Tensor

    def __init__(self, rows: torch.Tensor, format: BlockFormat) -> None:
        super().__init__()
        self.format, self.shape = format, tuple(rows.shape)
        self.allocate(rows.new_zeros(()))
        self.write_values(rows)

    def extra_repr(self) -> str:
        return self.format

    def allocate(self, like: torch.Tensor) -> None:
        """Takes new memory on the device of `like`, in which all values are zero."""
        if like.is_meta:
            size = _plain_size(self.format, self.shape)
        else:
            size = QuantizedTensor.size_for(self.format, self.shape, device=device_of(like))
        self.register_buffer("bytes", like.new_zeros(size, dtype=torch.uint8), persistent=False)
        self.register_buffer("like", like, persistent=False)

    def values(self, dtype: torch.dtype) -> torch.Tensor:
        return dequantized(self.bytes, dtype, self.format, self.shape)

    def write_values(self, rows: torch.Tensor) -> None:
        if not self.bytes.is_meta:
            view = self._view()
            quantize(rows.detach().to(self.bytes.device), out=view, device=view.device)

    @property
    def plain_shape(self) -> tuple[int, int]:
        return self.shape[0], _plain_size(self.format, self.shape) // self.shape[0]

    def plain(self) -> torch.Tensor:
        """A copy on the host, as a file would have it."""
        if self.bytes.is_meta:
            return self.bytes.view(self.plain_shape)
        blocks = self._view().download_blocks()
        return torch.frombuffer(blocks, dtype=torch.uint8).view(self.plain_shape)

    def write_plain(self, plain: torch.Tensor) -> None:
        if not self.bytes.is_meta:
            self._view().upload_blocks(plain.cpu().contiguous().numpy())

    def convert(self, format: BlockFormat) -> None:
        rows, self.format = self.values(torch.float32), format
        self.allocate(self.like)
        self.write_values(rows)

    def _view(self) -> QuantizedTensor:
        shared = from_dlpack(self.bytes, device=device_of(self.bytes), copy=False)
        check_bytes(shared.dtype)
        return QuantizedTensor.from_buffer(shared.buffer, self.format, self.shape)

    def _apply(self, function: Callable[..., Any], recurse: bool = True) -> Any:
        like = function(self.like)
        if like.device.type != self.bytes.device.type:
            plain = None if like.is_meta or self.bytes.is_meta else self.plain()
            self.allocate(like)
            if plain is not None:
                self.write_plain(plain)
        else:
            # `Module.type` converts integers too.
            keeps_bytes = function(self.bytes.new_zeros(())).dtype is torch.uint8
            self.bytes = function(self.bytes) if keeps_bytes else self.bytes.to(like.device)
            self.like = like
        return self

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return {**state, "_buffers": {**self._buffers, "bytes": self.plain()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        plain = self.bytes
        self.allocate(self.like)
        self.write_plain(plain)
