"""Where paths of the kernel meet: after a run-time `if`, and at the start and end of a loop.

A name always holds a plain value, so that what is known of it is kept. Only where the paths bring
different numbers does it pass through one of the core's variables.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _native
from ._handles import Handle
from ._kinds import Kind, common_kind, kind_of
from ._memory import Tensor
from ._trace import current
from ._values import Value, cast

UNBOUND: Any = object()


@dataclass(frozen=True)
class Conflict:
    """What a name holds where its paths' values have no common type. To use it is an error."""

    choices: str = field(compare=False)
    is_of_tensors: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class _Same:
    value: Any = field(compare=False)


@dataclass(frozen=True)
class _Group:
    kind: type
    parts: tuple[_Layout, ...]


_Layout = Kind | _Same | _Group | Conflict
_Slot = tuple[int, str]  # The position of a scope, and a name in it.
_Path = tuple[int, ...]  # Into nested tuples.


def _part(value: Any, path: _Path) -> Any:
    for index in path:
        value = value[index] if isinstance(value, tuple) and index < len(value) else UNBOUND
    return value


def _is_same(a: Any, b: Any) -> bool:
    """Of two things that were made on the paths, and so cannot be numbers of the device."""
    if type(a) is not type(b) or not isinstance(a, Hashable | Handle):
        return False
    return a is b or (isinstance(a, int | float | str) and repr(a) == repr(b))


def _layout_of(arrived: Sequence[Any], entry: Any, start: Any) -> _Layout:
    """`entry` is what the name held before, and `start` what it held as the paths began."""
    values = [x for x in (entry if x is start else x for x in arrived) if x is not UNBOUND]
    if all(x is entry for x in values):
        return _Same(entry if values else UNBOUND)
    first = values[0]
    if isinstance(first, tuple) and all(
        type(x) is type(first) and len(x) == len(first) for x in values
    ):
        parts = (
            _layout_of(column, _part(entry, (index,)), _part(start, (index,)))
            for index, column in enumerate(zip(*values, strict=True))
        )
        return _Group(type(first), tuple(parts))
    if conflict := next((x for x in values if isinstance(x, Conflict)), None):
        return replace(conflict)
    if all(_is_same(x, first) for x in values):
        return _Same(first)
    if kind := common_kind(values):
        return kind
    choices = list(dict.fromkeys(map(_describe, values)))
    text = (
        " or ".join(choices) if choices[1:] else f"one {choices[0].removeprefix('a ')} or another"
    )
    return Conflict(text, all(isinstance(x, Tensor) for x in values))


def _describe(x: Any) -> str:
    if x is None or isinstance(x, int | float | str):
        return repr(x)
    return str(kind_of(x) or f"a {type(x).__name__.lower()}")


def _changing(value: Any) -> _Layout:
    """The first guess for a name that a loop assigns."""
    if isinstance(value, tuple):
        return _Group(type(value), tuple(map(_changing, value)))
    return kind_of(value) or _Same(value)


def _leaves(layout: _Layout, path: _Path = ()) -> Iterator[tuple[_Path, Kind]]:
    if isinstance(layout, Kind):
        yield path, layout
    elif isinstance(layout, _Group):
        for index, part in enumerate(layout.parts):
            yield from _leaves(part, (*path, index))


def _as_kind(value: Any, kind: Kind) -> _native.LangValue | None:
    """None only where the guess was wrong, or the path has no value for the name."""
    own = kind_of(value)
    return cast(value, kind.dtype)._handle if own and own.width in (1, kind.width) else None


class Join:
    """Make it before the paths part. Each calls `begin` and `arrive`, and then comes `finish`."""

    def __init__(
        self, site: Hashable, scopes: Sequence[dict[str, Any]], changing: Iterable[_Slot] = ()
    ) -> None:
        """`changing` is for a loop: the names that its source assigns."""
        self._trace = trace = current()
        self._scopes = scopes
        self._entry = self._start = self._state()
        self._arrivals: list[dict[_Slot, Any]] = []
        first = {slot: _changing(self._entry[slot]) for slot in changing if slot in self._entry}
        self._key = trace.visit(site), len(scopes), tuple(first.items())
        self._guess: dict[_Slot, _Layout] = trace.guesses.variables.get(self._key, first)
        self._declare(self._guess)

    def begin(self) -> None:
        """At the start of a branch."""
        self._restore(self._entry)

    def begin_turn(self) -> None:
        """At the start of a loop's body."""
        self._start = dict(self._entry)
        for slot, layout in self._guess.items():
            self._start[slot] = self._read(slot, layout, is_at_start=True)
        self._restore(self._start)

    def arrive(self) -> None:
        state = self._state()
        self._arrivals.append(state)
        for (slot, path), (kind, variable) in self._variables.items():
            value = _part(state.get(slot, UNBOUND), path)
            is_new = value is not _part(self._start.get(slot, UNBOUND), path)
            if is_new and (handle := _as_kind(value, kind)):
                variable.write(handle)

    def finish(self) -> bool:
        """Gives whether any path arrived."""
        layouts = {
            slot: _layout_of(
                [state.get(slot, UNBOUND) for state in self._arrivals],
                self._entry.get(slot, UNBOUND),
                self._start.get(slot, UNBOUND),
            )
            for slot in {slot: None for state in self._arrivals for slot in state}
        }
        found = {slot: layout for slot, layout in layouts.items() if not isinstance(layout, _Same)}
        self._trace.found[self._key] = found
        if found != self._guess:
            # The draft goes on with values of the right types. After a branch, the core no longer
            # takes them for the constants that they start as.
            self._trace.is_draft = True
            self._declare(found)
            _native.when(True, lambda: None, None)
        merged = {slot: self._read(slot, x, is_at_start=False) for slot, x in layouts.items()}
        self._restore(merged if self._arrivals else self._entry)
        return bool(self._arrivals)

    def _state(self) -> dict[_Slot, Any]:
        scopes = enumerate(self._scopes)
        return {(at, name): value for at, names in scopes for name, value in names.items()}

    def _restore(self, state: dict[_Slot, Any]) -> None:
        for names in self._scopes:
            names.clear()
        for (at, name), value in state.items():
            if value is not UNBOUND:
                self._scopes[at][name] = value

    def _declare(self, layouts: Mapping[_Slot, _Layout]) -> None:
        self._variables: dict[tuple[_Slot, _Path], tuple[Kind, _native.LangVariable]] = {}
        for slot, layout in layouts.items():
            for path, kind in _leaves(layout):
                value = _part(self._entry.get(slot, UNBOUND), path)
                initial = _as_kind(value, kind) or _native.cast(0, kind.dtype)
                if initial.width() < kind.width:
                    initial = _native.apply("vector", [initial] * kind.width)
                self._variables[slot, path] = kind, _native.LangVariable(initial)

    def _read(self, slot: _Slot, layout: _Layout, is_at_start: bool, path: _Path = ()) -> Any:
        if isinstance(layout, Kind):
            return Value(self._variables[slot, path][1].read(), layout.is_plain, layout.fits)
        if isinstance(layout, _Group):
            parts = enumerate(layout.parts)
            values = [self._read(slot, part, is_at_start, (*path, at)) for at, part in parts]
            return tuple.__new__(layout.kind, values)
        if isinstance(layout, Conflict):
            return layout
        # At the start, the layout is a guess, and its values are of an earlier pass.
        return _part(self._entry.get(slot, UNBOUND), path) if is_at_start else layout.value
