"""One pass over a kernel's function.

A variable must be declared before the branch or loop that assigns it, and its type shows only
inside. So a pass starts from guesses, and notes what it finds. A pass that guessed wrong is a
draft: it is thrown away, and the next one guesses what that one found. Two passes are usual.
"""

import collections
import contextlib
import threading
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._errors import InvalidArgumentError
from .._records import DType

_MOST_PASSES = 50


@dataclass(frozen=True)
class Guesses:
    variables: Mapping[Hashable, Any] = field(default_factory=dict)
    real: DType = "f32"
    """The type that holds plain floats."""
    unrolled: frozenset[Hashable] = frozenset()
    """Loops over ranges whose bodies did not work at run time."""
    passes: int = 0


class Retrace(BaseException):
    """Ends a draft. It is no `Exception`, so that a kernel's own code does not catch it."""

    def __init__(self, guesses: Guesses) -> None:
        self.guesses = guesses


class NotAtRunTime(InvalidArgumentError):
    """What a kernel did works only at compile time, so to unroll a loop around it may help."""


class Trace:
    def __init__(self, guesses: Guesses) -> None:
        self.guesses = guesses
        self.real = guesses.real
        self.found: dict[Hashable, Any] = {}
        self.is_draft = False
        self.prints = False
        self.shown: list[Any] = []  # The values that strings stand for.
        self._visits = collections.Counter[Hashable]()

    def visit(self, site: Hashable) -> Hashable:
        """A key for this visit to a place in the source, which the next pass gets there too."""
        self._visits[site] += 1
        return site, self._visits[site]

    def need_f64(self) -> None:
        """A plain float meets an f64, so it must have been computed as one."""
        if self.real != "f64":
            raise Retrace(Guesses(real="f64", unrolled=self.guesses.unrolled))

    def need_unrolled(self, loop: Hashable) -> None:
        """Returns if that was tried."""
        if loop not in self.guesses.unrolled:
            raise Retrace(Guesses(real=self.real, unrolled=self.guesses.unrolled | {loop}))

    def end_draft(self) -> None:
        """Returns if this is no draft, or the last one that is worth making."""
        if self.is_draft and self.guesses.passes < _MOST_PASSES:
            variables = {**self.guesses.variables, **self.found}
            raise Retrace(
                replace(self.guesses, variables=variables, passes=self.guesses.passes + 1)
            )

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        outer, _thread.trace = _thread.trace, self
        try:
            yield
        finally:
            _thread.trace = outer


class _Thread(threading.local):
    trace: Trace | None = None


_thread = _Thread()


def running_trace() -> Trace | None:
    return _thread.trace


def current() -> Trace:
    if _thread.trace is None:
        raise InvalidArgumentError("the language's values and functions work only inside a kernel")
    return _thread.trace
