"""What a trace read from the program around it. A launch reads it again, to see a change."""

import collections
import dataclasses
from collections.abc import Callable, Hashable, Iterable
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

_DICTS = dict, MappingProxyType
CONTAINERS = list, tuple, set, frozenset, collections.deque, *_DICTS
_EXACT = {int, bool, str, bytes, type(None)}


class _Identity:
    """Equals what holds the very same object, which it keeps alive."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def freeze(value: Any) -> Hashable:
    """Equal only for what gives equal kernels: 1, 1.0 and True all differ, as do the two zeros."""
    kind = type(value)
    if kind in _EXACT:
        return kind, value
    if isinstance(value, float | complex):
        return kind, repr(complex(value))
    if isinstance(value, np.generic):
        return kind, value.tobytes()
    if isinstance(value, CONTAINERS):
        return kind, tuple(map(freeze, value.items() if isinstance(value, _DICTS) else value))
    if not is_hashable(value) or hasattr(value, "__dlpack__"):
        return _Identity(value)
    if dataclasses.is_dataclass(kind) and kind.__hash__ is not object.__hash__:
        return kind, tuple(freeze(getattr(value, x.name)) for x in dataclasses.fields(kind))
    return kind, value


class Reading(NamedTuple):
    read: Callable[[], Any]
    value: Any
    """Where reading gives this very object, nothing has changed."""
    frozen: Hashable

    @classmethod
    def of(cls, read: Callable[[], Any], value: Any) -> "Reading":
        return cls(read, object() if isinstance(value, CONTAINERS) else value, freeze(value))


def all_hold(readings: Iterable[Reading]) -> bool:
    try:
        for read, value, frozen in readings:
            if (now := read()) is not value and freeze(now) != frozen:
                return False
    except Exception:
        return False  # The new trace will meet the same error, and name its line.
    return True
