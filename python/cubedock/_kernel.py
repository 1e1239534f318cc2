"""The program's own kernels."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from . import _native
from ._buffer import BufferAccess
from ._config import text_of
from ._dtypes import ShapeLike, extents, unsigned
from ._errors import InvalidArgumentError, expect
from ._libraries import check_meaning
from ._records import CubeCount
from ._runtime import Device
from ._stream import Stream


def get_include() -> str:
    """The folder to give a C compiler, with `-I`, for <cubedock/cube.h>."""
    return str(Path(__file__).with_name("include"))


@dataclass
class Code:
    """`format` is one of `Device.code_formats`, and `name` is for messages.

    `content` is a source's text, a binary's bytes or a shared object's path. A source also takes
    macros, the names and text of the headers that it includes, and options for its compiler.
    """

    format: str
    content: str | bytes
    name: str = ""
    definitions: Mapping[str, object] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    options: Sequence[str] = ()

    @classmethod
    def load(cls, file: str | os.PathLike[str], device: Device | None = None) -> Code:
        """The format goes by the file's ending. A device adds the endings of its own formats."""
        return cls(
            *_native.load_code(file, None if device is None else expect(Device, device)._handle)
        )


class Module:
    """Code that is loaded on a device. A compile error carries the compiler's log."""

    def __init__(self, device: Device, code: Code) -> None:
        expect(Device, device)
        expect(Code, code)
        macros = {name: text_of(value) for name, value in code.definitions.items()}
        content = os.fsencode(code.content)
        if isinstance(code.options, str):
            raise TypeError(f"options is a list of words, not the one string {code.options!r}")
        headers, options = dict(code.headers), list(code.options)
        self._handle = _native.load_module(
            device._handle, code.format, content, code.name, macros, headers, options
        )

    def kernel(self, name: str) -> _native.Kernel:
        """In CUDA and HIP source a kernel must be `extern "C"`. In GLSL it is "main"."""
        return self._handle.kernel(name)


def _three_axes(values: ShapeLike, what: str) -> CubeCount:
    numbers = extents(values, what, bits=32)
    if not 1 <= len(numbers) <= 3:
        raise InvalidArgumentError(f"{what} has one to three numbers, not {values}")
    return CubeCount(*numbers)


class CubeCountSelection:
    """Spreads cubes over three axes within a device's `max_cube_count`, with few to spare.

    Where it `has_idle`, more launch than were asked for, and the kernel must check its index.
    """

    def __init__(self, cubes: int, limits: ShapeLike) -> None:
        most = _three_axes(limits, "limits")
        self.cube_count = _native.select_cube_count(unsigned(cubes, "a count of cubes"), most)
        self.total = math.prod(self.cube_count)
        self.has_idle = self.total != cubes
        self.kind: Literal["exact", "approx"] = "approx" if self.has_idle else "exact"


def _pack(position: int, argument: Any) -> bytes | tuple[_native.Buffer, int, bool]:
    if isinstance(argument, BufferAccess):
        return argument._packed()
    check_meaning(argument)
    try:
        view = memoryview(argument)
    except TypeError:
        view = None
    if view is None or not (view.ndim == 0 or isinstance(argument, bytes | bytearray)):
        raise TypeError(
            f"argument {position} is a {type(argument).__name__}; pass reads(x), writes(x), "
            "or a scalar of a fixed size, such as numpy.float32(2)"
        )
    if ">" in re.sub(":.*?:", "", view.format):  # Between colons are the names of fields.
        raise InvalidArgumentError(f"argument {position} is big-endian, which no device is")
    return view.tobytes()


def launch(
    stream: Stream,
    kernel: _native.Kernel,
    *arguments: object,
    cube_count: ShapeLike | CubeCountSelection = 1,
    cube_size: ShapeLike = 1,
    shared_memory_size: int = 0,
) -> None:
    """Queues a launch.

    Each argument is `reads(x)`, `writes(x)`, or a scalar of exactly the type that the kernel
    takes: NumPy's or ctypes', or its bytes.
    """
    if isinstance(cube_count, CubeCountSelection):
        cube_count = cube_count.cube_count
    packed = [_pack(position, argument) for position, argument in enumerate(arguments, 1)]
    with stream._accessing([x for x in arguments if isinstance(x, BufferAccess)]):
        _native.launch(
            stream._handle,
            expect(_native.Kernel, kernel),
            _three_axes(cube_count, "cube_count"),
            _three_axes(cube_size, "cube_size"),
            unsigned(shared_memory_size),
            packed,
        )
