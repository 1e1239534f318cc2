"""What keeps `torch.compile` out of the package's Python, without importing PyTorch.

Its tracer reads a function's bytecode. It is shown only a call of one function that it need not
look into, and that function later runs on tensors that have no data.
"""

import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_numbers = itertools.count()

# A graph can hold a string, and no function.
BY_KEY = weakref.WeakValueDictionary[str, Callable[..., Any]]()


def key_for(function: Callable[..., Any]) -> str:
    key = f"{getattr(function, '__name__', 'function')} {next(_numbers)}"
    BY_KEY[key] = function
    return key


def is_compiling() -> bool:
    """True only in code that the tracer reads."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def call_in_graph(
    key: str, arguments: tuple[Any, ...], named: dict[str, Any], is_operator: bool = True
) -> Any:
    from .torch import _dynamo  # The tracer runs an import for real.

    return (_dynamo.call if is_operator else _dynamo.call_outside)(key, arguments, named)


def compilable(function: _Function, is_operator: bool = True) -> _Function:
    key = key_for(function)

    def entry(*arguments: Any, **named: Any) -> Any:
        if is_compiling():
            return call_in_graph(key, arguments, named, is_operator)
        return function(*arguments, **named)

    # The tracer, profiles and messages all know a function by its code.
    entry.__code__ = entry.__code__.replace(co_name=function.__name__)
    return cast(_Function, functools.wraps(function)(entry))


def breaks_graphs(function: _Function) -> _Function:
    """For one that takes PyTorch's tensors, and gives what no graph can hold."""
    return compilable(function, is_operator=False)
