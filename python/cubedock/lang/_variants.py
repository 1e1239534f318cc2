"""A kernel for certain types of arguments and values of constants. The core specialises further."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import Any, TypeVar

from .. import _native
from .._errors import InvalidArgumentError
from ._interpreter import Interpreter
from ._kinds import FLOATS, INTEGERS
from ._memory import Tensor
from ._parameters import Parameter
from ._syntax import FunctionNode
from ._trace import Guesses, Retrace, Trace
from ._values import Value
from ._watch import Reading

_Result = TypeVar("_Result")
_NO_GUESSES = Guesses()


class Variant:
    def __init__(
        self,
        function: FunctionType,
        node: FunctionNode,
        check_bounds: bool,
        parameters: Sequence[Parameter],
        arguments: Sequence[Any],
    ) -> None:
        self._function, self._node, self._parameters = function, node, parameters
        pairs = zip(parameters, arguments, strict=True)
        self._constants = {x.name: value for x, value in pairs if x.role == "constant"}
        # A constant keeps its place as an unused number, so that messages count as the caller does.
        declared = [(x.name, x.role == "tensor", x.dtype) for x in parameters]
        file = function.__code__.co_filename.encode(errors="replace").decode()
        self.kernel = _native.LangKernel(
            function.__name__, declared, check_bounds, file, node.lineno
        )
        self.readings: tuple[Reading, ...] = ()
        """The variant is right while these all hold."""
        self._read: dict[Hashable, Reading] = {}
        self._prints = False

    def run(self, method: Callable[..., _Result], *arguments: Any) -> _Result:
        """Calls a method of `kernel`, which traces the function if it must. The last of the
        arguments is the list of the launch's own."""
        trace: Callable[..., None] = self._trace
        while True:
            if self._prints:
                _flush_output()
            try:
                return method(*arguments, trace)
            except Retrace as draft:
                trace = functools.partial(self._trace, guesses=draft.guesses)
            except InvalidArgumentError:
                self._check_integers(arguments[-1])
                raise

    def _check_integers(self, values: list[Any]) -> None:
        """Names an argument that the core could not even be given."""
        for at, (parameter, value) in enumerate(zip(self._parameters, values, strict=True)):
            if type(value) is int and value not in INTEGERS["i64"]:
                subject = parameter.in_launch(self._function.__name__, at)
                raise InvalidArgumentError(f"{subject} is {value}, which is no i64") from None

    def _trace(self, handles: list[Any], guesses: Guesses = _NO_GUESSES) -> None:
        trace, interpreter = Trace(guesses), Interpreter()
        pairs = list(zip(self._parameters, handles, strict=True))
        with trace.running():
            arguments = {x.name: _argument(x, handle, trace) for x, handle in pairs}
            interpreter.trace(trace, self._function, self._node, arguments | self._constants)
        self._read.update(interpreter.host.readings())
        self.readings = tuple(self._read.values())
        if trace.prints:
            self._prints = True
            _flush_output()


def _argument(parameter: Parameter, handle: Any, trace: Trace) -> Any:
    if parameter.role == "tensor":
        return Tensor(handle, parameter=parameter.name)
    value = Value(handle, is_plain=parameter.dtype is None)
    value._parameter = parameter.name
    if value._kind.is_plain and value._kind.dtype in FLOATS:
        value._kind = dataclasses.replace(value._kind, dtype=trace.real)
    return value


def _flush_output() -> None:
    """The core prints past Python's buffer, and must not overtake it."""
    if sys.stdout is not None:
        sys.stdout.flush()
