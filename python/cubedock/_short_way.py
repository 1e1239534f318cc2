"""Calls whose operands need nothing but to be handed to the native function."""

from collections.abc import Callable, Collection
from typing import Any

from ._current import entered_streams
from ._guests import guest_of
from ._operands import I64
from ._runtime import Device
from ._sharing import Sharing
from ._stream import Stream
from ._tensor import Tensor


def take_short_way(
    native: Callable[..., Any],
    operands: dict[str, Any],
    settings: tuple[Any, ...],
    out: Any,
    device: Device | str | None,
    stream: Stream | None,
    results: int,
    weak: Collection[str],
    optional: Collection[str],
    written: Collection[str],
) -> Any:
    """Like `operate`, or NotImplemented where the call needs more.

    The arrays must all be tensors that no one else has a hand in, or all be at home in one library.
    """
    arguments: list[Any] = []
    home = model = None
    for role, x in operands.items():
        if x is None:
            if role not in optional:
                return NotImplemented
        elif (kind := type(x)) is Tensor:
            if x._sharing.lender or x._sharing.borrowers:
                return NotImplemented
            home, x = home or x.device, x._handle
        elif kind is float or kind is int or kind is bool:
            if role not in weak or not (kind is float or x in I64):
                return NotImplemented
        elif model is None:
            model = x
        arguments.append(x)

    outs = () if out is None else (out,) if results == 1 else out
    if out is not None and (type(outs) is not tuple or len(outs) != results):
        return NotImplemented
    if home is not None:
        if model is not None or device is not None or written:
            return NotImplemented
        return _on_own_tensors(native, arguments, settings, outs, home, stream, results)

    model = out if model is None else model
    guest = guest_of(type(model))
    if guest is None or guest.is_watched((*arguments, *outs) if outs else arguments):
        return NotImplemented
    if (entrance := guest.entrance_for(model, device, stream)) is None:
        return NotImplemented
    given = tuple(arguments) if written else (out, *arguments)
    made = entrance.call(native, given, settings)
    if made is NotImplemented or not (outs or written):
        return made
    for array in outs or [operands[role] for role in written]:
        guest.library.note_write(array)
    return out


def _on_own_tensors(
    native: Callable[..., Any],
    arguments: list[Any],
    settings: tuple[Any, ...],
    outs: tuple[Any, ...],
    home: Device,
    stream: Stream | None,
    results: int,
) -> Any:
    if stream is None and not entered_streams():
        handle, device = home._default_stream, home
    else:
        stream = home.current_stream if stream is None else stream
        if type(stream) is not Stream or stream._graph is not None:
            return NotImplemented
        handle, device = stream._handle, stream.device
    if not outs:
        made = native(handle, None, *arguments, *settings)
        if results == 1:
            return Tensor._of(made, Sharing(device))
        return tuple([Tensor._of(x, Sharing(device)) for x in made])
    for x in outs:
        if type(x) is not Tensor or x._sharing.lender or x._sharing.borrowers:
            return NotImplemented
    if results == 1:
        native(handle, outs[0]._writable(), *arguments, *settings)
        return outs[0]
    native(handle, [x._writable() for x in outs], *arguments, *settings)
    return outs
