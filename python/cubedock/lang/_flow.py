"""The interpreter's state, and its branches."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from .. import _native
from .._errors import InvalidArgumentError, UnsupportedError
from .._records import DType
from ._host import MISSING, Host
from ._joins import Conflict, Join
from ._kinds import kind_of
from ._memory import Tensor
from ._syntax import FunctionNode
from ._values import Value, convert, truth

Body = Callable[[], None]


@dataclass(eq=False)
class Scope:
    """The names of a call or of a comprehension. The interpreter's own begin with `$`."""

    declared: frozenset[str]
    parent: Scope | FunctionType
    names: dict[str, Any] = field(default_factory=dict)
    dtypes: dict[str, DType] = field(default_factory=dict)  # From annotations.
    is_captured: bool = False
    ranks: dict[str, int] = field(default_factory=dict)  # Of the parameters that are tensors.

    def owner_of(self, name: str) -> Scope | FunctionType:
        """The function, for a name that the program around it has."""
        if name in self.declared:
            return self
        return self.parent.owner_of(name) if isinstance(self.parent, Scope) else self.parent


@dataclass
class Loop:
    node: ast.For | ast.While
    join: Join | None = None
    """None for a loop that is unrolled."""
    ends_only_by_return: bool = False
    turns: int | None = None
    """Of a loop over a short range that is known at compile time."""


@dataclass
class Frame:
    file: str
    line: int
    scope: Scope
    node: FunctionNode
    region: int
    """The run-time branch or loop in which it was called."""
    loops: list[Loop] = field(default_factory=list)
    recursions: int = 0
    """The calls of the same function that it has led to, under run-time conditions."""


def settled(value: Any, subject: str) -> Any:
    """The value, unless a part of it is a conflict."""
    if isinstance(value, Conflict):
        advice = (
            "A name cannot switch between arrays: give one array another axis, and switch the index"
            if value.is_of_tensors
            else "Only numbers of one type, and tuples of them, can differ between paths"
        )
        raise InvalidArgumentError(
            f"{subject} is {value.choices}, depending on what happens at run time. {advice}"
        )
    if isinstance(value, tuple):
        for part in value:
            settled(part, subject)
    return value


class Flow:
    """After an error it is left as it was then, and so tells where that happened."""

    def __init__(self) -> None:
        self.host = Host()
        self.frames: list[Frame] = []
        self.scopes: list[Scope] = []  # All that code can still reach.
        self.is_dead = False  # Whether every unit has jumped away from here.
        self._place = "", 0

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def names(self) -> dict[str, Any]:
        return self.frame.scope.names

    def go_to(self, line: int) -> None:
        frame = self.frame
        frame.line = line
        if self._place != (frame.file, line):
            self._place = frame.file, line
            _native.set_line(frame.file.encode(errors="replace").decode(), line)

    def close(self, scope: Scope) -> None:
        if not scope.is_captured:
            self.scopes.remove(scope)

    def find(self, name: str) -> Any:
        """What the name holds, or MISSING."""
        owner = self.frame.scope.owner_of(name)
        if isinstance(owner, Scope):
            return owner.names.get(name, MISSING)
        return self.host.free_name(owner, name)

    def look_up(self, name: str) -> Any:
        if (value := self.find(name)) is not MISSING:
            return settled(value, f"`{name}`")
        if isinstance(self.frame.scope.owner_of(name), Scope):
            raise InvalidArgumentError(f"`{name}` is used before it has a value")
        raise InvalidArgumentError(f"the name `{name}` is not defined")

    def scope_of(self, name: str) -> Scope:
        owner = self.frame.scope.owner_of(name)
        if not isinstance(owner, Scope):
            raise UnsupportedError(f"a kernel cannot assign `{name}`, which is outside it")
        return owner

    def bind(self, name: str, value: Any) -> None:
        scope = self.scope_of(name)
        if name in scope.ranks and kind_of(value) and not isinstance(value, Tensor):
            index = "i" if scope.ranks[name] else "()"
            raise InvalidArgumentError(
                f"`{name}` is a tensor, and to assign a number to its name would write nothing; "
                f"store with {name}[{index}] = ..., or use another name"
            )
        dtype = scope.dtypes.get(name)
        scope.names[name] = value if dtype is None or value is None else convert(value, dtype)

    def truth(self, x: Any) -> bool | Value:
        return x if isinstance(x, bool) else self.host.call(truth, x)

    def join(self, site: Hashable, assigned: frozenset[str] = frozenset()) -> Join:
        owners = ((self.frame.scope.owner_of(name), name) for name in sorted(assigned))
        changing = [(self.scopes.index(x), name) for x, name in owners if isinstance(x, Scope)]
        return Join(site, [scope.names for scope in self.scopes], changing)

    def branch(
        self, site: Hashable, condition: Any, then: Body, otherwise: Body | None = None
    ) -> None:
        """Traces both sides, unless the condition is known."""
        holds = self.truth(condition)
        if not isinstance(holds, Value):
            if chosen := then if holds else otherwise:
                chosen()
            return
        join, line = self.join(site), self.frame.line

        def side(body: Body) -> Body:
            def run() -> None:
                join.begin()
                self.trace_path(join, body)
                self.go_to(line)

            return run

        if otherwise is None:
            join.arrive()
        _native.when(holds._handle, side(then), otherwise and side(otherwise))
        self.is_dead = not join.finish()

    def trace_path(self, join: Join, body: Body) -> None:
        with self.host.new_region():
            body()
        if not self.is_dead:
            join.arrive()
        self.is_dead = False
