"""The one way from an operation's Python arguments to its native function, and back."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from . import _native
from ._call import Call
from ._current import entered_streams
from ._errors import InvalidArgumentError
from ._libraries import check_meaning
from ._numbers import as_double, with_standard_type
from ._runtime import Device
from ._sharing import Sharing
from ._stream import Stream
from ._tensor import Tensor

_I64 = range(-(2**63), 2**63)
_NUMBERS = {bool, int, float}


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
) -> Any:
    """Calls `native(stream, out, *operands, *settings)` with native streams and tensors.

    That gives its result, which is new if `out` is None. This gives `out`, or else a `Tensor` if an
    operand is one or there are none, or else an array of the operands' library, where they are.

    operands: by the names that messages give them. Lists and Python's numbers become bool, i64 or
        f32, and NumPy's scalars keep their types.
    results: with several, `out` is a tuple of so many, as is what this gives.
    may_be: the operands that `out` may be exactly. It overlaps no other,
    may_overlap: but for these.
    weak: the operands for which `native` takes a bool, an int or a float as it is.
    optional: those for which it takes None.
    written: those that it changes in place. It then takes no `out`, and this gives None.
    """
    # The short way, for tensors that no other library and no recording has a hand in.
    arguments: list[Any] = []
    home = None
    for role, x in operands.items():
        kind = type(x)
        if kind is Tensor and not (x._sharing.lender or x._sharing.borrowers):
            home = home or x.device
            arguments.append(x._handle)
        elif role in weak and (kind is float or (kind in _NUMBERS and x in _I64)):
            arguments.append(x)
        elif x is None and role in optional:
            arguments.append(None)
        else:
            home = None
            break
    if home is not None and device is None and results == 1 and not written:
        chosen = stream
        if chosen is None:
            chosen = home.current_stream if entered_streams() else home.default_stream
        if type(chosen) is Stream and chosen._graph is None:
            if out is None:
                made = native(chosen._handle, None, *arguments, *settings)
                return Tensor._of(made, Sharing(chosen.device))
            if type(out) is Tensor and not (out._sharing.lender or out._sharing.borrowers):
                native(chosen._handle, out._writable(), *arguments, *settings)
                return out

    arrays = {
        role: _typed(f"{name}: {role}", x)
        for role, x in operands.items()
        if not ((role in weak and _is_plain_number(x)) or (x is None and role in optional))
    }
    outs = _outs(name, out, results)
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
    models = [array for role, array in arrays.items() if _is_array(operands[role])]
    if not models and call.stream._graph is None:
        models = list(arrays.values())
    model = call.model(*models) if models else None
    if model is not None and model.tensor is None:
        made = _dense(made, call.stream) if results == 1 else [_dense(x, call.stream) for x in made]
    return call.result(made, model) if results == 1 else tuple(call.result(x, model) for x in made)


def _is_plain_number(x: object) -> bool:
    return isinstance(x, int | float) and not isinstance(x, np.generic)


def _is_array(x: object) -> bool:
    return hasattr(x, "__dlpack__") and not isinstance(x, np.generic)


def _typed(what: str, x: Any) -> Any:
    """An operand as an array, or as a scalar of NumPy's, that has a type."""
    if hasattr(x, "__dlpack__") or hasattr(x, "__array__"):
        return x
    check_meaning(x)
    values = with_standard_type(x)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{what} is an array or real numbers, not {x!r:.60}")
    return values if values.ndim else values[()]


def _passed(name: str, x: Any, inputs: dict[str, _native.Tensor]) -> Any:
    """None, or a weak number."""
    if not isinstance(x, int) or int(x) in _I64:
        return x
    floats = {tensor.layout().dtype for tensor in inputs.values()} & {"f16", "bf16", "f32", "f64"}
    if not floats:
        raise OverflowError(f"{name}: {x} fits no integer type")
    return as_double(x, "f64" if "f64" in floats else "f32")


def _outs(name: str, out: Any, results: int) -> dict[str, Any]:
    if out is None or results == 1:
        return {} if out is None else {"out": out}
    if not isinstance(out, tuple | list) or len(out) != results:
        raise InvalidArgumentError(f"{name} has {results} results, so out is a tuple of {results}")
    return {f"out[{position}]": array for position, array in enumerate(out)}


def _dense(result: _native.Tensor, stream: Stream) -> _native.Tensor:
    """Other libraries expect a new array to have no padding, whatever `memory.layout` says."""
    if result.is_contiguous():
        return result
    return Tensor._of(result, Sharing(stream.device)).contiguous(stream=stream)._handle
