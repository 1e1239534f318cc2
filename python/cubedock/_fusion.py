"""Functions whose steps run as one kernel."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeVar

from . import _native
from ._compiling import compilable
from ._errors import InvalidArgumentError, UnsupportedError
from ._forms import Form
from ._guests import guest_among
from ._operands import is_array
from ._operate import operate
from ._runtime import Device
from ._stream import Stream
from ._tensor import Tensor
from ._trace import Step, Trace
from ._traced import Traced

_Result = TypeVar("_Result")


def fuse(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Makes one kernel of a function's elementwise steps, and of those along the last axis.

    >>> @cubedock.fuse
    ... def add_and_norm(x, residual, weight):
    ...     total = x + residual
    ...     return total, cubedock.rms_norm(total, weight)

    The function runs at every call, with stand-ins for the arrays among its arguments. They know
    their types and shapes, and note each step. All else is plain Python. A kernel is compiled for
    each new sequence of steps; numbers reach it as it runs, so a new value compiles nothing.

    It returns a value, or a tuple of them. The fused function also takes `out`, `device` and
    `stream`. Each of `out` may be exactly one of the arguments.
    """
    name = getattr(function, "__name__", "a fused function")
    taken = {"out", "device", "stream"} & inspect.signature(function).parameters.keys()
    # In the package's own functions, they mean what they will mean here.
    if taken and not str(getattr(function, "__module__", "")).startswith("cubedock."):
        raise TypeError(f"{name} cannot have a parameter {min(taken)}, which fuse adds to it")

    def call(trace: Trace, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return function(
            *[_stand_in(trace, name, x) for x in arguments],
            **{key: _stand_in(trace, name, x) for key, x in named.items()},
        )

    @functools.wraps(function)
    def fused(
        *arguments: Any,
        out: Any = None,
        device: Device | str | None = None,
        stream: Stream | None = None,
        **named: Any,
    ) -> Any:
        if outer := _trace_among((*arguments, *named.values())):
            if any(option is not None for option in (out, device, stream)):
                raise UnsupportedError(f"{name}: a fused step takes no out, device or stream")
            return call(outer, arguments, named)
        with Trace() as trace:
            given = call(trace, arguments, named)
            results = _results(trace, name, given)
        made = NotImplemented
        if (guest := guest_among(trace.arguments)) and guest.is_watched(trace.arguments):
            forms = [(trace.type_of(position), form.shape) for position, form in results]
            again = name, fused, arguments, named, out
            made = guest.dispatch("fused", *again, trace.arguments, forms, device, stream)
        if made is NotImplemented:
            made = _run(trace, name, results, out, device, stream)
        if not isinstance(given, (tuple, list)):
            return made
        return getattr(given, "_make", type(given))(made if len(results) > 1 else (made,))

    return compilable(fused)


def _trace_among(values: Any) -> Trace | None:
    for x in values:
        if type(x) is Traced:
            return x._trace
        if type(x) in (tuple, list) and (trace := _trace_among(x)):
            return trace
    return None


def _stand_in(trace: Trace, name: str, x: Any) -> Any:
    if type(x) is Tensor or is_array(x):
        return Traced(trace, *trace.operand(name, x))
    if type(x) not in (tuple, list):
        return x
    # A list that holds no array stays the caller's own.
    replaced = [_stand_in(trace, name, item) for item in x]
    return x if all(map(operator.is_, replaced, x)) else type(x)(replaced)


def _results(trace: Trace, name: str, given: Any) -> list[tuple[int, Form]]:
    values = given if isinstance(given, (tuple, list)) else (given,)
    if not values or any(type(value) is not Traced for value in values):
        raise UnsupportedError(
            f"{name} must return what it computes from the arrays among its arguments, or a tuple "
            f"of that, and not {given!r:.80}"
        )
    return [trace.operand(name, value) for value in values]


@functools.lru_cache(maxsize=1024)
def _compiled(steps: tuple[Step, ...], results: tuple[int, ...]) -> _native.FusedFunction:
    return _native.FusedFunction(steps, results)


@functools.cache
def _roles(count: int) -> tuple[str, ...]:
    return tuple(f"argument {position + 1}" for position in range(count))


def _run(
    trace: Trace,
    name: str,
    results: list[tuple[int, Form]],
    out: Any,
    device: Device | str | None,
    stream: Stream | None,
) -> Any:
    positions, forms = zip(*results, strict=True)
    if len(results) == 1 and isinstance(out, (tuple, list)) and len(out) == 1:
        (out,) = out
    operands = dict(zip(_roles(len(trace.arguments)), trace.arguments, strict=True))
    return operate(
        name,
        functools.partial(_launch, name, _compiled(tuple(trace.steps), positions), forms),
        operands,
        out=out,
        device=device,
        stream=stream,
        results=len(results),
        may_be=operands,
        weak=operands,
    )


def _launch(
    name: str,
    function: _native.FusedFunction,
    forms: tuple[Form, ...],
    stream: _native.Stream,
    out: Any,
    *arguments: Any,
) -> Any:
    outs = None if out is None else [out] if len(forms) == 1 else out
    if outs is not None:
        outs = [_for_kernel(name, x, form) for x, form in zip(outs, forms, strict=True)]
    results = function.run(stream, outs, arguments)
    for position, form in enumerate(forms):
        if form.shape != form.in_kernel:
            results[position] = results[position].reshaped(form.shape)
    return results[0] if len(forms) == 1 else results


def _for_kernel(name: str, out: _native.Tensor, form: Form) -> _native.Tensor:
    if form.shape == form.in_kernel:
        return out
    shape = _native.type_and_shape(out)[1]
    if shape != form.shape:
        raise InvalidArgumentError(
            f"{name}: the result has shape {list(form.shape)}, and the tensor for it {list(shape)}"
        )
    return out.reshaped(form.in_kernel)
