"""Runs a kernel's function over its syntax tree, and the functions that it calls."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import re
from collections.abc import Sequence
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

from .._errors import Error, InvalidArgumentError, UnsupportedError
from .._records import DType
from ._builtins import refuse_array_function, stand_in
from ._flow import Frame, Scope, settled
from ._kinds import DeviceObject
from ._memory import Tensor
from ._parameters import annotations_of, dtype_in
from ._statements import FLAGS, Statements
from ._syntax import FunctionNode, assigned_in, is_supported, is_users, tree_of
from ._trace import NotAtRunTime, Trace
from ._values import MARK, convert

_MOST_CALLERS = 4
_MOST_RECURSIONS = 512


class Traceable:
    """What a kernel's function may call like a function, to have that function's code inlined."""

    function: Any


@dataclass(eq=False)
class Routine(DeviceObject):
    """A function that the interpreter runs."""

    interpreter: Interpreter
    node: FunctionNode
    file: str
    parent: Scope | FunctionType
    signature: inspect.Signature
    dtypes: dict[str, DType]
    """That annotations fix, by the parameters' names and "return"."""

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        bound = self.signature.bind(*arguments, **named)
        bound.apply_defaults()
        return self.interpreter.run(self, bound.arguments)


def _holds_device_object(x: Any) -> bool:
    if isinstance(x, tuple | list):
        return any(map(_holds_device_object, x))
    return isinstance(x, DeviceObject)


def _is_made_plainly(kind: Any) -> bool:
    return kind.__new__ is object.__new__ and is_users(kind.__init__)


class Interpreter(Statements):
    def __init__(self) -> None:
        super().__init__()
        self._routines: dict[FunctionType, Routine | None] = {}

    def trace(
        self, trace: Trace, function: FunctionType, node: FunctionNode, arguments: dict[str, Any]
    ) -> None:
        """One pass over a kernel. An error comes out with its file and line."""
        for value in arguments.values():
            self.host.note(value, is_outside=True)
        routine = self._routine_for(function, node)
        try:
            self.run(routine, arguments)
            trace.end_draft()
            if trace.is_draft:
                raise InvalidArgumentError("the variables' types do not settle; annotate them")
        except Exception as error:
            if not isinstance(error, RecursionError):
                trace.end_draft()  # The error may come from a wrong guess.
            if isinstance(error, NotAtRunTime):
                self.unroll_more()
            raise self._located(error) from (None if isinstance(error, Error) else error)

    def _located(self, error: Exception) -> Error:
        *callers, frame = self.frames
        place, text = f"{frame.file}:{frame.line}: ", str(error)
        if isinstance(error, RecursionError):
            text = "too many nested calls; recursion must end at compile time, so write a loop"
        elif not isinstance(error, Error):
            text = f"{type(error).__name__}: {text}"
        lines = [place + re.sub(f"{MARK}\\d+{MARK}", "<a value>", text.removeprefix(place))]
        if source := linecache.getline(frame.file, frame.line).strip():
            lines.append(f"    {source}")
        lines += [f"  called from {x.file}:{x.line}" for x in callers[::-1][:_MOST_CALLERS]]
        return (UnsupportedError if isinstance(error, UnsupportedError) else InvalidArgumentError)(
            "\n".join(lines)
        )

    def run(self, routine: Routine, arguments: dict[str, Any]) -> Any:
        node = routine.node
        flags = dict.fromkeys(FLAGS, False)
        scope = Scope(assigned_in(node), routine.parent, flags, dict(routine.dtypes))
        scope.ranks = {name: x.ndim for name, x in arguments.items() if isinstance(x, Tensor)}
        self._count_recursion(node)
        self.frames.append(Frame(routine.file, node.lineno, scope, node, self.host.region))
        self.scopes.append(scope)
        self.go_to(node.lineno)
        for name, value in arguments.items():
            self.host.note(value)
            self.bind(name, value)
        self.block(_body_of(node))
        result = scope.names.get("$result")
        if len(self.frames) > 1:
            self.go_to(node.lineno)
            result = settled(result, "the function's result")
            if dtype := routine.dtypes.get("return"):
                result = convert(result, dtype)
            self.close(scope)
            self.frames.pop()
            self.go_to(self.frame.line)
        return result

    def _count_recursion(self, node: FunctionNode) -> None:
        """Both sides of a run-time branch are traced. Where the range of a value ends such a
        recursion, as a position's does, its depth may be small and its calls countless."""
        first = next((frame for frame in self.frames if frame.node is node), None)
        if first and first.region != self.host.region:
            first.recursions += 1
            if first.recursions > _MOST_RECURSIONS:
                raise RecursionError

    def call(self, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        if isinstance(function, Routine):
            return function(*arguments, **named)
        if isinstance(function, Traceable):
            return self.call(function.function, arguments, named)
        if isinstance(function, functools.partial):
            given = [*self.host.attribute(function, "args"), *arguments]
            return self.call(
                function.func, given, self.host.attribute(function, "keywords") | named
            )
        if isinstance(function, MethodType) and is_users(function.__func__):
            return self.call(function.__func__, [function.__self__, *arguments], named)
        if is_users(method := type(function).__call__):
            return self.call(method, [function, *arguments], named)
        if type(function) is type and _is_made_plainly(function):
            instance: Any = object.__new__(function)
            self.host.note(instance)
            self.call(instance.__init__, arguments, named)
            return instance
        routine = self._routine_of(function) if is_users(function) else None
        # What a kernel may not contain still works in a function of the host's values alone.
        given = [*arguments, *named.values()]
        if routine and (is_supported(routine.node) or _holds_device_object(given)):
            return routine(*arguments, **named)
        try:
            return self.host.call(stand_in(function, arguments), *arguments, **named)
        except (NotAtRunTime, TypeError):
            if _holds_device_object(given):
                refuse_array_function(function)
            raise

    def _routine_of(self, function: FunctionType) -> Routine | None:
        """None for a generator, and where there is no source."""
        if function not in self._routines:
            self.host.note(function, is_outside=True)
            self.host.attribute(function, "__code__")
            for defaults in "__defaults__", "__kwdefaults__":
                if getattr(function, defaults):
                    self.host.attribute(function, defaults)
            node = None if inspect.isgeneratorfunction(function) else tree_of(function)
            self._routines[function] = self._routine_for(function, node) if node else None
        return self._routines[function]

    def _routine_for(self, function: FunctionType, node: FunctionNode) -> Routine:
        signature = inspect.signature(function, follow_wrapped=False)
        dtypes = {
            name: x for name, hint in annotations_of(function).items() if (x := dtype_in(hint))
        }
        return Routine(self, node, function.__code__.co_filename, function, signature, dtypes)

    def define(self, node: FunctionNode) -> Routine:
        scope: Scope | FunctionType = self.frame.scope
        while isinstance(scope, Scope):
            scope.is_captured, scope = True, scope.parent
        parameters = self._parameters_of(node.args)
        hints = {x.arg: x.annotation for x in ast.walk(node.args) if isinstance(x, ast.arg)}
        hints["return"] = getattr(node, "returns", None)
        dtypes = {name: dtype for name, hint in hints.items() if (dtype := self.annotated(hint))}
        frame = self.frame
        return Routine(self, node, frame.file, frame.scope, inspect.Signature(parameters), dtypes)

    def _parameters_of(self, node: ast.arguments) -> list[inspect.Parameter]:
        parameter = inspect.Parameter
        positional = [*node.posonlyargs, *node.args]
        defaults = dict(zip(positional[::-1], node.defaults[::-1], strict=False)) | {
            x: default
            for x, default in zip(node.kwonlyargs, node.kw_defaults, strict=True)
            if default
        }
        kinds = {
            parameter.POSITIONAL_ONLY: node.posonlyargs,
            parameter.POSITIONAL_OR_KEYWORD: node.args,
            parameter.VAR_POSITIONAL: [node.vararg] if node.vararg else [],
            parameter.KEYWORD_ONLY: node.kwonlyargs,
            parameter.VAR_KEYWORD: [node.kwarg] if node.kwarg else [],
        }
        return [
            parameter(
                x.arg,
                kind,
                default=self.evaluate(defaults[x]) if x in defaults else parameter.empty,
            )
            for kind, group in kinds.items()
            for x in group
        ]


@functools.lru_cache(maxsize=4096)
def _body_of(node: FunctionNode) -> list[ast.stmt]:
    """Every path through it ends in a `return`."""
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    return [*node.body, ast.copy_location(ast.Return(None), node)]
