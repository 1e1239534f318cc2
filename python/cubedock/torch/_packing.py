"""A call's arguments as an operator takes them: tensors, sizes, and a text that has all the rest.

The text is JSON, in which an object of one entry stands for what JSON lacks.
"""

import functools
import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from .._dtypes import Word
from ..lang._watch import freeze

_LITERALS = type(None), bool, int, float, str, Word

# A compiled graph may run until the process ends, and names kernels and functions by these keys.
_kept: dict[str, Any] = {}
_keys: dict[Hashable, str] = {}


class Packed(NamedTuple):
    written: Sequence[torch.Tensor]
    tensors: list[torch.Tensor]
    sizes: list[int]
    text: str


def keep(value: Any) -> str:
    name = getattr(value, "__name__", type(value).__name__)
    key = _keys.setdefault(freeze(value), f"{name} {len(_keys)}")
    _kept[key] = value
    return key


def kept(key: str) -> Any:
    if key not in _kept:
        raise LookupError(f"the graph calls {key.split()[0]}, which belongs to another process")
    return _kept[key]


def tensors_in(x: Any) -> Iterator[torch.Tensor]:
    if isinstance(x, torch.Tensor):
        yield x
    elif type(x) in (tuple, list, dict):
        for item in x.values() if type(x) is dict else x:
            yield from tensors_in(item)


def pack(arguments: tuple[Any, ...], written: Sequence[torch.Tensor] = ()) -> Packed:
    tensors: list[torch.Tensor] = []
    sizes: list[int] = []

    def encode(x: Any) -> Any:
        if isinstance(x, torch.Tensor):
            for position, output in enumerate(written):
                if x is output:
                    return {"written": position}
            tensors.append(x)
            return {"tensors": len(tensors) - 1}
        if isinstance(x, torch.SymInt):
            sizes.append(x)
            return {"sizes": len(sizes) - 1}
        if isinstance(x, torch.SymFloat | torch.SymBool):
            return float(x) if isinstance(x, torch.SymFloat) else bool(x)
        if type(x) in (tuple, torch.Size):
            return [*map(encode, x)]
        if type(x) is list:
            return {"list": [*map(encode, x)]}
        if type(x) is dict:
            return {"dict": [*map(encode, x.items())]}
        return x if type(x) in _LITERALS else {"kept": keep(x)}

    text = json.dumps(encode(arguments), separators=(",", ":"))
    return Packed(written, tensors, sizes, text)


def unpack(packed: Packed) -> tuple[Any, ...]:
    arguments: tuple[Any, ...] = _reader_of_text(packed.text)(packed)
    return arguments


@functools.lru_cache(maxsize=4096)
def _reader_of_text(text: str) -> Callable[[Packed], Any]:
    return _reader(json.loads(text))


def _reader(node: Any) -> Callable[[Packed], Any]:
    if type(node) is list:
        readers = [*map(_reader, node)]
        return lambda packed: tuple([read(packed) for read in readers])
    if type(node) is not dict:
        return lambda _: node
    ((kind, content),) = node.items()
    if kind == "kept":
        return lambda _: kept(content)
    if kind in ("list", "dict"):
        make, read = list if kind == "list" else dict, _reader(content)
        return lambda packed: make(read(packed))
    field = Packed._fields.index(kind)
    return lambda packed: packed[field][content]
