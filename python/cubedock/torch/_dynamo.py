"""The few lines that `torch.compile` reads in place of any function or kernel of cubedock's."""

from types import FunctionType
from typing import Any

import numpy as np
import torch

from .._compiling import BY_KEY
from .._quantized import QuantizedTensor
from .._runtime import Device
from .._stream import Stream
from .._tensor import Tensor
from ._packing import keep, kept

_KEY = "_cubedock_key"
_IN_A_GRAPH = torch.Tensor, torch.dtype, type(None), bool, int, float, str
_NOT_PYTORCHS = Tensor, QuantizedTensor, Stream, np.ndarray


def call(key: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    if not _has((arguments, named), torch.Tensor) or _has((arguments, named), _NOT_PYTORCHS):
        return call_outside(key, arguments, named)
    return _in_graph(key, _for_graph(arguments), _for_graph(named))


def _has(x: Any, kinds: Any) -> bool:
    if isinstance(x, dict):
        x = list(x.values())
    if isinstance(x, (tuple, list)):
        return any([_has(item, kinds) for item in x])
    return isinstance(x, kinds)


def _for_graph(x: Any) -> Any:
    if isinstance(x, dict):
        return {name: _for_graph(item) for name, item in x.items()}
    if isinstance(x, (tuple, list)):
        items = [_for_graph(item) for item in x]
        return items if isinstance(x, list) else tuple(items)
    if isinstance(x, Device):
        return x.id
    if isinstance(x, _IN_A_GRAPH):
        return x
    # To ask for its `id` ties the graph to this very object. But the tracer may know a function by
    # its code alone, so one is tied by reading its key back.
    key = _key_of(x, id(x))
    return {"": getattr(x, _KEY) if isinstance(x, FunctionType) else key}


def _from_graph(x: Any) -> Any:
    if isinstance(x, dict):
        return kept(x[""]) if "" in x else {name: _from_graph(item) for name, item in x.items()}
    if isinstance(x, (tuple, list)):
        return (list if isinstance(x, list) else tuple)(map(_from_graph, x))
    return x


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _key_of(x: Any, _: int) -> str:
    key = keep(x)
    if isinstance(x, FunctionType):
        setattr(x, _KEY, key)
    return key


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _in_graph(key: str, arguments: Any, named: Any) -> Any:
    return BY_KEY[key](*_from_graph(arguments), **_from_graph(named))


@torch.compiler.disable  # type: ignore[untyped-decorator]
def call_outside(key: str, arguments: Any, named: Any) -> Any:
    return BY_KEY[key](*arguments, **named)
