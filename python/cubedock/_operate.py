"""The one way from an operation's Python arguments to its native function, and back."""

from collections.abc import Callable, Collection
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._call import Call
from ._errors import InvalidArgumentError, UnsupportedError
from ._guests import guest_among
from ._operands import I64, huge_as_float, is_array, is_plain_number, typed
from ._runtime import Device
from ._short_way import take_short_way
from ._stream import Stream
from ._traced import Traced


def operate(
    name: str,
    native: Callable[..., Any],
    operands: dict[str, Any],
    *settings: Any,
    out: Any = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
    results: int = 1,
    may_be: Collection[str] = (),
    may_overlap: Collection[str] = (),
    weak: Collection[str] = (),
    optional: Collection[str] = (),
    written: Collection[str] = (),
    traced: Callable[..., Traced] | None = None,
) -> Any:
    """Calls `native(stream, out, *operands, *settings)` with native streams and tensors.

    That gives its result, which is new if `out` is None. This gives `out`, or else a `Tensor` if an
    operand is one or there are none, or else an array of the operands' library, where they are.

    operands: by the names that messages give them. Lists and Python's numbers become bool, i64 or
        f32 (f64 beside an f64), and NumPy's scalars keep their types.
    results: with several, `out` is a tuple of so many, as is what this gives.
    may_be: the operands that `out` may be exactly. It overlaps no other,
    may_overlap: but for these.
    weak: the operands for which `native` takes a bool, an int or a float as it is.
    optional: those for which it takes None.
    written: those that it changes in place. It then takes no `out`, and this gives None.
    traced: in a fused function, `traced(trace, operands, *settings)` notes it as a step.
    """
    made = take_short_way(
        native, operands, settings, out, device, stream, results, weak, optional, written
    )
    if made is not NotImplemented:
        return made

    for x in operands.values():
        if type(x) is Traced:
            if traced is None:
                x._refuse(name)
            if any(option is not None for option in (out, device, stream)):
                raise UnsupportedError(f"{name}: a fused step takes no out, device or stream")
            return traced(x._trace, operands.values(), *settings)

    arrays = {
        role: typed(name, role, x, operands.values())
        for role, x in operands.items()
        if not ((role in weak and is_plain_number(x)) or (x is None and role in optional))
    }
    for role in written:
        if arrays[role] is not operands[role] or isinstance(arrays[role], np.generic):
            kind = type(operands[role]).__name__
            raise TypeError(f"{name} changes {role} in place, so that is an array, not a {kind}")
    outs = _outs(name, out, results)
    if guest := guest_among((*arrays.values(), *outs.values())):
        given = {**operands, **arrays}
        made = guest.dispatch(
            "operate", name, native, given, settings, tuple(outs.values()), written, device, stream
        )
        if made is not NotImplemented:
            return made

    call = Call(name, arrays, outs.values(), device, stream)
    targets = [call.output(role, x, may_be=may_be, unread=may_overlap) for role, x in outs.items()]
    inputs = {role: call.input(array) for role, array in arrays.items()}
    arguments = [inputs.get(role) or _passed(name, x, inputs) for role, x in operands.items()]
    if written:
        return call.run_in_place(
            written, lambda: native(call.stream._handle, *arguments, *settings)
        )
    target = None if out is None else targets[0] if results == 1 else targets
    made = call.run(native, (target, *arguments, *settings))
    if out is not None:
        return out if results == 1 else tuple(out)

    # Numbers and lists have no library, unless there is nothing else.
    models = [array for role, array in arrays.items() if is_array(operands[role])]
    if not models and call.stream._graph is None:
        models = list(arrays.values())
    model = call.model(*models) if models else None
    return call.result(made, model) if results == 1 else tuple(call.result(x, model) for x in made)


def refuse_keywords(name: str, unknown: Collection[str]) -> NoReturn:
    """Python's own message would name the private function to which they were handed on."""
    keyword = min(unknown)
    ours = {"dim": "axis", "keepdim": "keepdims", "ddof": "correction"}.get(keyword)
    hint = f"; here that is called {ours}" if ours else ""
    raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}{hint}")


def _passed(name: str, x: Any, inputs: dict[str, _native.Tensor]) -> Any:
    """None, or a weak number."""
    if not isinstance(x, int) or int(x) in I64:
        return x
    return huge_as_float(name, x, [tensor.layout().dtype for tensor in inputs.values()])


def _outs(name: str, out: Any, results: int) -> dict[str, Any]:
    if out is None or results == 1:
        return {} if out is None else {"out": out}
    if not isinstance(out, tuple | list) or len(out) != results:
        raise InvalidArgumentError(f"{name} has {results} results, so out is a tuple of {results}")
    return {f"out[{position}]": array for position, array in enumerate(out)}
