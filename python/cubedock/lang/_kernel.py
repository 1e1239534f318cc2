"""Kernels, and their launch."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple, overload

from .. import _native, _tensor
from .._call import Call
from .._compiling import call_in_graph, is_compiling, key_for
from .._dtypes import ShapeLike, extents
from .._errors import Error, InvalidArgumentError, UnsupportedError
from .._guests import Guest, guest_of
from .._kernel import Code
from .._runtime import Device
from .._source import Source
from .._stream import Stream
from ._interpreter import Traceable
from ._parameters import Parameter, Unresolved, annotations_of
from ._syntax import tree_of
from ._variants import Variant
from ._watch import all_hold, freeze, is_hashable

_MOST_VARIANTS = 256
_LAUNCH_OPTIONS = "cube_count", "cube_size", "device", "stream"


class _Form(NamedTuple):
    """What the arguments' Python types decide. The lists are of positions."""

    kinds: tuple[type, ...]
    parameters: list[Parameter]
    tensors: list[int]
    numbers: list[int]  # Those that the core does not take as they are.
    constants: list[int]
    has_only_own_tensors: bool
    guest: Guest | None  # Of the first tensor's library.


class Kernel(Traceable):
    """A function that runs on any device, from `lang.kernel`. Any thread may launch it."""

    def __init__(self, function: Any, check_bounds: bool, around: Mapping[str, Any]) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"a kernel is made from a function, not a {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._check_bounds = check_bounds
        code = function.__code__
        place = f"{code.co_filename}:{code.co_firstlineno}: the kernel {function.__name__}"
        if code.co_flags & (
            inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
        ):
            raise UnsupportedError(f"{place} cannot use Python's `yield` or `async`")
        if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise UnsupportedError(f"{place} must name each of its parameters")
        if (node := tree_of(function)) is None:
            raise UnsupportedError(
                f"{place} has no source to read; define it in a file, or in a cell with no %% magic"
            )
        self._node = node
        self._signature = inspect.signature(function, follow_wrapped=False)
        self._is_positional = code.co_kwonlyargcount == 0
        hints = annotations_of(function, around)
        for name in self._signature.parameters:
            if name in _LAUNCH_OPTIONS:
                raise InvalidArgumentError(f"{place} has a parameter `{name}`, as a launch has")
            if isinstance(hint := hints.get(name), Unresolved):
                raise InvalidArgumentError(f"{place} has an unknown annotation, {hint}")
        self._declared = [Parameter.declared(x, hints.get(x)) for x in self._signature.parameters]
        self._forms: dict[tuple[type, ...], _Form] = {}
        self._variants: dict[Hashable, Variant] = {}
        self._lock = threading.Lock()
        self._key = key_for(self)

    def __repr__(self) -> str:
        return f"<cubedock.lang.Kernel {self.function.__name__}>"

    def __call__(
        self,
        /,
        *arguments: Any,
        cube_count: ShapeLike = 1,
        cube_size: ShapeLike = 1,
        device: Device | str | None = None,
        stream: Stream | None = None,
        **named: Any,
    ) -> None:
        """Queues `cube_count` cubes of `cube_size` units. Each is a number, or up to three.

        Arrays and the stream are taken as `matmul` takes them. What the kernel writes to another
        library's array reaches that array, even where the device had to work on a copy.
        """
        if is_compiling():
            options = {"cube_count": cube_count, "cube_size": cube_size}
            call_in_graph(
                self._key, arguments, {**named, **options, "device": device, "stream": stream}
            )
            return
        form, arguments = self._form_of(arguments, named)
        guest = form.guest
        if guest is not None and guest.is_watched(arguments):
            how = cube_count, cube_size, device, stream
            if guest.dispatch("launch", self, form, arguments, *how) is not NotImplemented:
                return
            guest = None
        variant, values = self._prepare(form, arguments)
        count, size = _axes(cube_count, "cube_count", 63), _axes(cube_size, "cube_size", 32)
        launch = variant.kernel.launch
        if device is None and (direct := _direct_stream(form, values, stream)):
            for at in form.tensors:
                values[at] = values[at]._handle
            variant.run(launch, direct._handle, count, size, values)
            return
        home = guest and guest.device_for(values[form.tensors[0]], device, stream)
        if guest and home and _launch_as_guest(guest, home, form, variant, count, size, values):
            return
        call = self._bring(form, values, device, stream)
        stream = call.stream
        writes = variant.run(variant.kernel.writes, stream.device._handle, count, size, values)
        written = [form.parameters[at].name for at in form.tensors if writes[at]]
        call.run_in_place(written, lambda: variant.run(launch, stream._handle, count, size, values))

    def code(
        self,
        /,
        *arguments: Any,
        cube_count: ShapeLike = 1,
        cube_size: ShapeLike = 1,
        device: Device | str | None = None,
        stream: Stream | None = None,
        **named: Any,
    ) -> Code:
        """What such a launch would give the device's driver or compiler. It runs nothing."""
        form, arguments = self._form_of(arguments, named)
        variant, values = self._prepare(form, arguments)
        count, size = _axes(cube_count, "cube_count", 63), _axes(cube_size, "cube_size", 32)
        target = self._bring(form, values, device, stream).stream.device
        format, content = variant.run(variant.kernel.code, target._handle, count, size, values)
        if b"\0" not in content:
            with contextlib.suppress(UnicodeDecodeError):
                return Code(format, content.decode(), self.function.__name__)
        return Code(format, content, self.function.__name__)

    def _writes(self, arguments: tuple[Any, ...], count: ShapeLike, size: ShapeLike) -> list[bool]:
        """For each of all the arguments, whether such a launch would write it."""
        form = self._form_for(tuple(map(type, arguments)))
        variant, values = self._prepare(form, arguments)
        device = self._bring(form, values, None, None).stream.device
        axes = _axes(count, "cube_count", 63), _axes(size, "cube_size", 32)
        return variant.run(variant.kernel.writes, device._handle, *axes, values)

    def _form_of(
        self, arguments: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[_Form, tuple[Any, ...]]:
        """With it come all the arguments, by position."""
        if named or len(arguments) != len(self._declared) or not self._is_positional:
            arguments = self._bind(arguments, named)
        kinds = tuple(map(type, arguments))
        return self._forms.get(kinds) or self._form_for(kinds), arguments

    def _prepare(self, form: _Form, arguments: tuple[Any, ...]) -> tuple[Variant, list[Any]]:
        """The list has the arguments as the core takes them, but for the tensors."""
        values = list(arguments)
        key: Hashable = form.kinds
        for at in form.constants:
            if not is_hashable(values[at]):
                raise self._refusal(
                    f"{form.parameters[at].name} is a constant, so it must be hashable"
                )
            key, values[at] = (key, freeze(values[at])), 0
        for at in form.numbers:
            values[at] = form.parameters[at].to_number(values[at])
        variant = self._variants.get(key)
        if variant is None or not all_hold(variant.readings):
            variant = Variant(
                self.function, self._node, self._check_bounds, form.parameters, arguments
            )
            with self._lock:
                self._variants[key] = variant
                if len(self._variants) > _MOST_VARIANTS:
                    del self._variants[next(iter(self._variants))]
        return variant, values

    def _bind(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self._signature.bind(*arguments, **named)
        except TypeError as error:
            raise self._refusal(error) from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _form_for(self, kinds: tuple[type, ...]) -> _Form:
        try:
            parameters = [x.given(kind) for x, kind in zip(self._declared, kinds, strict=True)]
        except TypeError as error:
            raise self._refusal(error) from None
        tensors, numbers, constants = (
            [at for at, x in enumerate(parameters) if x.role == role]
            for role in ("tensor", "number", "constant")
        )
        numbers = [at for at in numbers if not parameters[at].takes_as_it_is(kinds[at])]
        is_own = bool(tensors) and all(kinds[at] is _tensor.Tensor for at in tensors)
        guest = guest_of(kinds[tensors[0]]) if tensors else None
        form = _Form(kinds, parameters, tensors, numbers, constants, is_own, guest)
        self._forms[kinds] = form
        return form

    def _bring(
        self, form: _Form, values: list[Any], device: Device | str | None, stream: Stream | None
    ) -> Call:
        """Puts tensors on the launch's device in place of the arrays."""
        operands = {form.parameters[at].name: values[at] for at in form.tensors}
        try:
            call = Call(self.function.__name__, operands, (), device, stream)
            for at in form.tensors:
                values[at] = call.input(values[at])
        except (UnsupportedError, ValueError, TypeError, OverflowError):
            for at in form.tensors:
                self._check_array(at, operands[form.parameters[at].name])
            raise
        return call

    def _check_array(self, at: int, array: Any) -> None:
        """Names the argument, if it is one that cannot become a tensor."""
        try:
            _ = Source(array).typed
        except (UnsupportedError, ValueError, TypeError, OverflowError) as error:
            subject = self._declared[at].in_launch(self.function.__name__, at)
            if not (hasattr(array, "dtype") or isinstance(array, Sequence)):
                name = type(array).__name__
                raise TypeError(f"{subject} is a {name}, not an array or a number") from None
            kind = type(error) if isinstance(error, Error) else InvalidArgumentError
            raise kind(f"{subject}: {error}") from None

    def _refusal(self, cause: object) -> TypeError:
        return TypeError(f"cannot launch {self.function.__name__}: {cause}")


def _axes(given: ShapeLike, what: str, bits: int) -> tuple[int, ...]:
    if type(given) is int and not given >> bits:
        return given, 1, 1
    try:
        numbers = extents(given, what, bits)
    except TypeError:
        raise TypeError(f"{what} takes integers, not {given!r}; // divides to an integer") from None
    if not 1 <= len(numbers) <= 3:
        raise InvalidArgumentError(f"{what} has one to three numbers, not {given}")
    return (*numbers, 1, 1)[:3]


def _direct_stream(form: _Form, values: list[Any], stream: Stream | None) -> Stream | None:
    """The launch's stream, if the core needs no help: no one else has a hand in the tensors."""
    if not form.has_only_own_tensors:
        return None
    if stream is None:
        stream = values[form.tensors[0]].device.current_stream
    if not isinstance(stream, Stream) or stream._graph is not None:
        return None
    for at in form.tensors:
        tensor = values[at]
        sharing = tensor._sharing
        if (
            tensor.device is not stream.device
            or tensor.read_only
            or sharing.lender
            or sharing.borrowers
        ):
            return None
    return stream


def _launch_as_guest(
    guest: Guest,
    device: Device,
    form: _Form,
    variant: Variant,
    count: tuple[int, ...],
    size: tuple[int, ...],
    values: list[Any],
) -> bool:
    """False where some array is not that library's, or not on that device."""

    def launch(stream: _native.Stream, *tensors: _native.Tensor) -> list[bool]:
        given = values.copy()
        for at, tensor in zip(form.tensors, tensors, strict=True):
            given[at] = tensor
        variant.run(variant.kernel.launch, stream, count, size, given)
        return variant.run(variant.kernel.writes, device._handle, count, size, given)

    writes: Any = guest.on(device).call(launch, tuple([values[at] for at in form.tensors]), ())
    if writes is NotImplemented:
        return False
    for at in form.tensors:
        if writes[at]:
            guest.library.note_write(values[at])
    return True


@overload
def kernel(function: Callable[..., None], /, *, check_bounds: bool = True) -> Kernel: ...
@overload
def kernel(*, check_bounds: bool = True) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(function: Any = None, /, *, check_bounds: bool = True) -> Any:
    """Makes a kernel of a function. It is compiled at its first launch.

    Without `check_bounds`, an index that is out of bounds may read or write any memory.
    """
    if function is None:
        return lambda given: Kernel(given, check_bounds, sys._getframe(1).f_locals)
    return Kernel(function, check_bounds, sys._getframe(1).f_locals)
