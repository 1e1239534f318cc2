"""The calls that PyTorch must hear of, on their way to an operator.

Each gives NotImplemented for one that is not for an operator, which then goes the long way.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import torch

from .._creation import empty
from .._current import entered_streams
from .._dtypes import dtype_from
from .._errors import UnsupportedError
from .._operands import FLOATS, is_plain_number
from .._places import HOST
from .._runtime import Device
from .._stream import Stream
from ._guest import GUEST, device_of
from ._matmul import MATMUL, type_of_product
from ._natives import OPERATORS, operator_of
from ._operator import Forms, Operator
from ._packing import tensors_in
from ._state import TYPES, WORDS, example_of, is_ordinary, is_traced, needing_gradients

_Device = Device | str | None
_HOST_VALUES = type(None), np.ndarray, np.generic, list, tuple, range


def _model_among(values: Iterable[Any], device: _Device, stream: Stream | None) -> Any:
    """The tensor whose device the operator runs on, or None if this call is not for one."""
    tensors = []
    for x in values:
        if isinstance(x, torch.Tensor) and is_ordinary(x):
            tensors.append(x)
        elif not (isinstance(x, _HOST_VALUES) or is_plain_number(x)):
            return None
    if not tensors or stream is not None or entered_streams():
        return None
    model = next((x for x in tensors if not x.is_cpu), tensors[0])
    if device is not None and not model.is_meta and not GUEST.device_for(model, device, None):
        return None
    if is_traced(tensors) or needing_gradients(tensors):
        return model
    return model if GUEST.library.is_capturing(GUEST.library.place_of(model)) else None


def _beside(model: torch.Tensor, x: Any, dtype: Any = None) -> Any:
    """An operand that has a type, as a tensor on the model's device."""
    if isinstance(x, torch.Tensor):
        x = x if x.device == model.device else x.to(model.device)
        return x.resolve_neg() if x.is_neg() else x
    if not isinstance(x, np.ndarray | np.generic):
        return x
    dtype = dtype or TYPES[dtype_from(x.dtype)]
    if x.ndim == 0:  # A graph can hold a fill, and no upload.
        return model.new_full((), x.item(), dtype=dtype)
    return torch.tensor(x.astype(x.dtype.newbyteorder("=")), dtype=dtype, device=model.device)


def _can_take_writes(model: torch.Tensor, outs: Iterable[Any]) -> bool:
    return all(
        isinstance(x, torch.Tensor) and x.device == model.device and not x.is_neg() for x in outs
    )


def operate(
    name: str,
    native: Callable[..., Any],
    operands: dict[str, Any],
    settings: tuple[Any, ...],
    outs: tuple[Any, ...],
    in_place: Collection[str],
    device: _Device,
    stream: Stream | None,
) -> Any:
    model = _model_among((*operands.values(), *outs), device, stream)
    written = outs or tuple(operands[role] for role in in_place)
    if model is None or not _can_take_writes(model, written):
        return NotImplemented
    out = outs[0] if len(outs) == 1 else outs or None
    given = [_beside(model, x) for x in operands.values()]
    operator = OPERATORS.get(native) or operator_of(native)
    arguments = tuple(given if in_place else (out, *given)), settings, written
    made = operator(name, *arguments, written=written)
    return out if written else made[0] if len(made) == 1 else made


def matmul(operands: dict[str, Any], out: Any, options: dict[str, Any]) -> Any:
    written = () if out is None else (out,)
    model = _model_among((*operands.values(), out), options.get("device"), options.get("stream"))
    if model is None or not _can_take_writes(model, written):
        return NotImplemented

    def taken(role: str, dtype: Any = None) -> Any:
        x = operands[role]
        if isinstance(x, torch.Tensor | np.ndarray | np.generic):
            return _beside(model, x)
        return _beside(model, np.asarray(x, np.float64)[()], dtype or torch.float32)

    a, b = taken("A"), taken("B")
    word = type_of_product(a, options, out)
    kept = {key: x for key, x in options.items() if x is not None and key != "device"}
    for role in kept.keys() & operands.keys():
        kept[role] = taken(role, TYPES[word] if role in ("c", "bias") and word in FLOATS else None)
    if "out_dtype" in kept:
        kept["out_dtype"] = word
    made = MATMUL("matmul", a, b, kept, out, written=written)
    return made[0] if out is None else out


def _run_fused(function: Any, arguments: Any, named: Any, out: Any, forms: Forms) -> Any:
    device = device_of(next(tensors_in((arguments, named))))
    made = function(*arguments, **named, out=out, device=device)
    results = (made,) if isinstance(made, torch.Tensor) else tuple(made)
    if out is None and [(WORDS[x.dtype], x.shape) for x in results] != [*forms]:
        raise UnsupportedError(f"{function.__name__} now gives other types or shapes than it did")
    return results


# It runs the function again, so that no closure or global that it reads can go stale.
_FUSED = Operator(_run_fused, lambda *arguments: arguments[-1]).register("fused")


def fused(
    name: str,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    named: dict[str, Any],
    out: Any,
    read: list[Any],
    forms: Forms,
    device: _Device,
    stream: Stream | None,
) -> Any:
    written = () if out is None else tuple(out) if isinstance(out, tuple | list) else (out,)
    model = _model_among((*read, *written), device, stream)
    passed = [*tensors_in((arguments, named))]
    if model is None or not _can_take_writes(model, written) or not is_traced(passed):
        return NotImplemented
    if not {*map(id, tensors_in(read))} <= {*map(id, passed)}:
        raise UnsupportedError(f"{name}: in a graph, each tensor that it reads must be an argument")
    made = _FUSED(name, function, arguments, named, out, forms, written=written) or written
    return made[0] if len(made) == 1 else made


def _run_kernel(kernel: Any, arguments: Any, count: Any, size: Any) -> None:
    device = device_of(next(tensors_in(arguments)))
    named = dict(zip(kernel._signature.parameters, arguments, strict=True))
    by_position = [named.pop(name) for name in [*named][: kernel.function.__code__.co_argcount]]
    kernel(*by_position, **named, cube_count=count, cube_size=size, device=device)


_LAUNCH = Operator(_run_kernel).register("launch")


def launch(
    kernel: Any,
    form: Any,
    arguments: tuple[Any, ...],
    count: Any,
    size: Any,
    device: _Device,
    stream: Stream | None,
) -> Any:
    arrays = [arguments[at] for at in form.tensors]
    model = _model_among(arrays, device, stream)
    if model is None or not _can_take_writes(model, arrays):
        return NotImplemented
    given = [*arguments]
    for at in form.constants:
        given[at] = int(given[at]) if isinstance(given[at], torch.SymInt) else given[at]
    # Only the kernel's trace says what it writes. That needs tensors, but none of their data.
    home = Device._at(HOST) if model.is_meta else device_of(model)
    examples = [x if at in form.constants else example_of(x) for at, x in enumerate(given)]
    for at, x in zip(form.tensors, arrays, strict=True):
        examples[at] = empty((), dtype=x.dtype, device=home).broadcast_to(example_of(x.shape))
    writes = kernel._writes(tuple(examples), example_of(count), example_of(size))
    written = [*{id(given[at]): given[at] for at in form.tensors if writes[at]}.values()]
    if not written:
        return None if is_traced(arrays) else NotImplemented
    return _LAUNCH(kernel.__name__, kernel, tuple(given), count, size, written=written)


GUEST.calls.update(operate=operate, matmul=matmul, fused=fused, launch=launch)
