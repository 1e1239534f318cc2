"""Python's own objects while a kernel is traced: what is read from them, and what changes them.

A run-time branch or loop is traced once, whatever happens on the device. So it may change only the
objects that were made inside it.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from types import BuiltinMethodType, CodeType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._errors import InvalidArgumentError
from ._kinds import DeviceObject
from ._syntax import is_users
from ._trace import NotAtRunTime
from ._watch import CONTAINERS, Reading, all_hold

MISSING: Any = object()
_OUTSIDE = -1  # The age of what the program made before the launch.
_MOST_DEPTH = 5
_ATOMS = int, float, str, bytes, range, type(None), np.generic, DeviceObject
_OPAQUE = type, ModuleType, FunctionType
_WATCHED_AS_READ = *CONTAINERS, *_OPAQUE, BuiltinMethodType, MethodType
_FIXED_MODULES = {"builtins", "cubedock", "cubedock.lang", "math", "numpy", "operator"}


def _contents(x: Any) -> Any:
    """What a change of the object would show in, one level deep."""
    if isinstance(x, _OPAQUE):
        return []
    if isinstance(x, CONTAINERS):
        return [*x, *x.values()] if isinstance(x, Mapping) else list(x)
    if isinstance(x, MethodType | BuiltinMethodType):
        return [x.__self__, getattr(x, "__func__", None)]
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    if isinstance(x, GeneratorType) and (frame := x.gi_frame):
        return [*frame.f_locals.values(), *map(frame.f_globals.get, _names_in(frame.f_code))]
    if isinstance(x, Iterator):
        return gc.get_referents(x)
    with contextlib.suppress(TypeError, ValueError):
        return [x.tobytes() if isinstance(x, np.ndarray) else memoryview(x).tobytes()]
    slots = (name for base in type(x).__mro__ for name in vars(base).get("__slots__", ()))
    return [*getattr(x, "__dict__", {}).values(), *(getattr(x, name, None) for name in slots)]


def _reachable(roots: Iterable[Any]) -> list[Any]:
    found: dict[int, Any] = {}
    for _ in range(_MOST_DEPTH):
        level = {id(x): x for x in roots if not isinstance(x, _ATOMS) and id(x) not in found}
        if not level:
            break
        found |= level
        roots = [part for x in level.values() for part in _contents(x)]
    return list(found.values())


def _is_unchanged(before: list[Any], after: list[Any]) -> bool:
    return len(before) == len(after) and all(
        a is b or (type(a) is type(b) is bytes and a == b)
        for a, b in zip(before, after, strict=True)
    )


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return set(code.co_names).union(*inner)


def _special_methods(x: Any) -> list[Any]:
    """The user's operators and their like, of an object or a class, which Python calls itself."""
    bases = (x if isinstance(x, type) else type(x)).__mro__
    methods = (f for base in bases for name, f in vars(base).items() if name.startswith("__"))
    return list(filter(is_users, methods))


class Host:
    def __init__(self) -> None:
        self._ages: dict[int, tuple[Any, int]] = {}
        self._clock = 0
        self.region = 0  # When the innermost run-time branch or loop began.
        self._readings: dict[Hashable, Reading] = {}
        self._changes_outside = False

    @property
    def is_conditional(self) -> bool:
        return self.region > 0

    @contextlib.contextmanager
    def new_region(self) -> Iterator[None]:
        self._clock += 1
        outer, self.region = self.region, self._clock
        yield
        self.region = outer

    def readings(self) -> dict[Hashable, Reading]:
        """Without what the kernel itself changed, which no launch could find as it was."""
        pairs = self._readings.items()
        return {
            (key, x.frozen): x for key, x in pairs if not self._changes_outside or all_hold([x])
        }

    def note(self, value: Any, is_outside: bool = False) -> None:
        """An object is as old as its first sight."""
        if not isinstance(value, _ATOMS) and id(value) not in self._ages:
            self._note_all([value], _OUTSIDE if is_outside else self._clock)

    def _note_all(self, roots: Iterable[Any], age: int) -> None:
        for x in _reachable(roots):
            self._ages.setdefault(id(x), (x, _OUTSIDE if isinstance(x, _OPAQUE) else age))

    def _age_of(self, x: Any) -> int:
        return self._ages.get(id(x), (x, _OUTSIDE))[1]

    def _watch(self, holder: Any, name: str, read: Callable[[], Any]) -> Any:
        value = read()
        if (id(holder), name) not in self._readings:
            self._readings[id(holder), name] = Reading.of(read, value)
        self.note(value, is_outside=True)
        return value

    def free_name(self, function: FunctionType, name: str) -> Any:
        """What the name means around the function, or MISSING."""
        if name in (free := function.__code__.co_freevars):
            cell = (function.__closure__ or ())[free.index(name)]
            try:
                return self._watch(cell, "", functools.partial(getattr, cell, "cell_contents"))
            except ValueError:
                return MISSING
        names = function.__globals__
        value = self._watch(names, name, functools.partial(names.get, name, MISSING))
        builtins = function.__builtins__  # type: ignore[attr-defined,unused-ignore]
        return builtins.get(name, MISSING) if value is MISSING else value

    def attribute(self, holder: Any, name: str) -> Any:
        is_fixed = isinstance(holder, ModuleType) and holder.__name__ in _FIXED_MODULES
        if is_fixed or isinstance(holder, _ATOMS):
            return getattr(holder, name)
        if self._age_of(holder) == _OUTSIDE:
            return self._watch(holder, name, functools.partial(getattr, holder, name))
        if not isinstance(holder, CONTAINERS) and hasattr(type(holder), name):
            self.attribute(type(holder), name)
        return getattr(holder, name)

    def check_change(self, x: Any) -> None:
        self._changes_outside |= self._age_of(x) == _OUTSIDE
        if self.is_conditional and self._age_of(x) < self.region:
            raise NotAtRunTime(
                f"this changes a {type(x).__name__} of the host under a run-time condition or in "
                "a run-time loop; use a name or a lang.local array, or loop over lang.unroll"
            )

    def check_store(self, holder: Any) -> None:
        if hasattr(holder, "__dlpack__") and self._age_of(holder) == _OUTSIDE:
            raise InvalidArgumentError(
                f"a kernel cannot write to this {type(holder).__name__}; pass it as an argument"
            )
        self.check_change(holder)

    def call(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        """Has Python itself make a call, and sees to all that it can reach."""
        given = [getattr(function, "__self__", None), *arguments, *named.values()]
        is_simple = isinstance(function, BuiltinMethodType | FunctionType)
        reaches_nothing = all(isinstance(x, (*_ATOMS, ModuleType)) for x in given)
        if is_simple and reaches_nothing and not is_users(function):
            return function(*arguments, **named)
        for x in given:
            self._check_argument(function, x)
        reached = self._watch_reach([function, *given], is_read=function not in (len, isinstance))
        old = [x for x in reached if self._age_of(x) < self.region]
        before = list(map(_contents, old))
        result = function(*arguments, **named)
        for x, contents in zip(old, before, strict=True):
            if not _is_unchanged(contents, _contents(x)):
                self.check_change(x)
        self._note_all(reached, self._clock)
        return result

    def _check_argument(self, function: Any, x: Any) -> None:
        if isinstance(x, Iterator):
            self.check_change(x)
        is_array = hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray | type)
        if is_array and function is not len:
            raise InvalidArgumentError(
                f"a kernel cannot use the values of this {type(x).__name__}; pass it as an argument"
            )

    def _watch_reach(self, roots: list[Any], is_read: bool) -> list[Any]:
        """Gives the objects that a call with these could read or change."""
        reached = {id(x): x for x in _reachable(roots)}
        for x in (waiting := list(reached.values())):
            more = self._names_of(x) if is_users(x) else _special_methods(x)
            new = [y for y in _reachable(more) if id(y) not in reached]
            reached |= {id(y): y for y in new}
            waiting += new
            if is_read and self._age_of(x) == _OUTSIDE and not isinstance(x, _WATCHED_AS_READ):
                self._watch(x, "", functools.partial(_contents, x))
        return waiting

    def _names_of(self, function: FunctionType) -> list[Any]:
        """What the names in a function may mean, with those attributes of modules and classes."""
        names = _names_in(function.__code__)
        known = (*function.__code__.co_freevars, *(names & function.__globals__.keys()))
        values = [self.free_name(function, name) for name in known]
        holders = [x for x in values if isinstance(x, ModuleType | type)]
        return values + [
            self.attribute(x, name) for x in holders for name in names & vars(x).keys()
        ]
