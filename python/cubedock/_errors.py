"""One exception for each of the library's error codes."""

from typing import ClassVar, TypeVar

_Kind = TypeVar("_Kind")


class Error(Exception):
    """Every failure. After a refused call nothing has changed, and the next call works."""

    code: ClassVar[str] = "internal"


class InvalidArgumentError(Error, ValueError):
    code = "invalid_argument"


class UnsupportedError(Error):
    """The call is well formed, but this device or kernel cannot do it."""

    code = "unsupported"


class OutOfMemoryError(Error, MemoryError):
    code = "out_of_memory"


class UnavailableError(Error):
    """There is no such plugin, driver or device."""

    code = "unavailable"


class DeviceLostError(Error):
    code = "device_lost"


class InvalidConfigError(Error, ValueError):
    code = "invalid_config"


_BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: UnsupportedError,
    3: OutOfMemoryError,
    4: UnavailableError,
    5: DeviceLostError,
    100: InvalidConfigError,
}
for _error in (Error, *_BY_CODE.values()):
    _error.__module__ = "cubedock"  # Tracebacks and pickles then have the name that callers catch.


def expect(kind: type[_Kind], value: _Kind) -> _Kind:
    """For an argument where an array or a path is an easy mistake."""
    if not isinstance(value, kind):
        given = type(value).__name__
        if given == kind.__name__:
            given = f"{type(value).__module__}.{given}"
        raise TypeError(f"expected a cubedock.{kind.__name__}, not {given}")
    return value


def make_error(code: int, message: bytes) -> Error:
    """For the native module. A message may quote paths and logs that are not UTF-8."""
    return _BY_CODE.get(code, Error)(message.decode(errors="replace"))
