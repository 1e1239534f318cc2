"""Runtimes and their devices."""

from __future__ import annotations

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _native
from ._buffer import Buffer
from ._config import Config
from ._current import entered_stream
from ._dtypes import extents, unsigned
from ._errors import UnsupportedError, expect
from ._libraries import owner_of_stream
from ._places import BACKENDS, OTHER, TYPE_OF_API, Place
from ._records import (
    DeviceDescription,
    DeviceInfo,
    MatmulKernelInfo,
    MemoryUsage,
    NativeBuffer,
    NativeDevice,
    PluginReport,
)
from ._sharing import Sharing
from ._stream import DEFAULT_STREAMS, Graph, Stream

if TYPE_CHECKING:
    from ._guests import Guest


class Device:
    """An open device, from `Runtime.device`. It stays open while anything made on it lives."""

    def __init__(self, handle: _native.Device) -> None:
        self._handle = handle
        self._closer = _native.DeviceCloser(handle)
        self._wrapped_streams = weakref.WeakValueDictionary[int, Stream]()
        self._guests: dict[Guest, _native.Guest] = {}
        self.id: str = handle.id()
        self.backend: str = handle.backend()
        self.info: DeviceInfo = handle.info()
        self._place: Place = OTHER, 0
        if "cubedock.native_handles" in self.extensions:
            self._place = TYPE_OF_API.get(self.native.api, OTHER), self.native.ordinal

    def __repr__(self) -> str:
        return f"<cubedock.Device {self.id}: {self.info.name}>"

    @property
    def extensions(self) -> list[str]:
        """The plugin ABI's extensions that it offers, such as "cubedock.graphs"."""
        return self._handle.extensions()

    @property
    def matmul_kernels(self) -> list[MatmulKernelInfo]:
        return self._handle.matmul_kernels()

    @property
    def code_formats(self) -> list[str]:
        """What a `Module` can be made from, such as "ptx"."""
        return self._handle.code_formats()

    @functools.cached_property
    def native(self) -> NativeDevice:
        return _native.native_device(self._handle)

    @functools.cached_property
    def _default_stream(self) -> _native.Stream:
        return self._handle.create_stream()

    @property
    def default_stream(self) -> Stream:
        """Takes the commands that name no stream, outside `with stream:` and `record`."""
        return Stream(self._default_stream, self)

    @property
    def current_stream(self) -> Stream:
        """Takes the commands that name no stream, here and now."""
        return entered_stream(self) or self.default_stream

    def create_stream(self) -> Stream:
        return Stream(self._handle.create_stream(), self)

    def record(self, commands: Callable[[Stream], object]) -> Graph:
        """Records, without running them, the commands that `commands` issues.

        Those are the ones on the stream that it is given, and this thread's that name no stream.
        """
        graph = Graph()

        def issue(handle: _native.Stream) -> None:
            recorder = Stream(handle, self)
            recorder._graph = graph
            with recorder:
                commands(recorder)

        graph._handle = self._handle.record(issue)
        return graph

    def synchronize(self) -> None:
        """Waits for every stream, and for those of a library whose arrays it has worked on."""
        self._handle.synchronize()
        for guest in tuple(self._guests):
            guest.synchronize(self._place)

    def memory_usage(self) -> MemoryUsage:
        return self._handle.memory_usage()

    def trim(self) -> None:
        """Returns all free memory to the driver, waiting for streams that still use some of it."""
        self._handle.trim()

    def wrap_buffer(self, memory: NativeBuffer, owner: object = None) -> Buffer:
        """A buffer over someone else's memory. It keeps `owner` until the device is done."""
        fields = extents(dataclasses.astuple(expect(NativeBuffer, memory)), "a NativeBuffer")
        pointer, size, holder, offset = fields
        handle = _native.wrap_buffer(self._handle, pointer, size, holder, offset, (owner,))
        return Buffer(handle, Sharing(self))

    def wrap_stream(self, native: int, owner: object = None) -> Stream:
        """A stream whose commands go to a CUstream or hipStream_t, which must outlive it.

        Zero is the API's default stream. The result keeps `owner`.
        """
        if unsigned(native, "a stream") == 0:
            stream = Stream(self._native_default_stream, self, 0)
            stream._owners = {}
        elif (known := self._wrapped_streams.get(native)) is not None:
            stream = known
        else:
            owners: dict[int, object] = {}
            handle = _native.wrap_stream(self._handle, native, (owners,))
            stream = self._wrapped_streams[native] = Stream(handle, self, native)
            stream._owners = owners
        stream._owners[id(owner)] = owner
        return stream

    @functools.cached_property
    def _native_default_stream(self) -> _native.Stream:
        """No one can destroy this one, so it stays wrapped, which spares each call the driver."""
        return _native.wrap_stream(self._handle, 0, ())

    def _foreign_stream(self, native: int) -> Stream:
        """A stream that another library works on."""
        if native in DEFAULT_STREAMS:
            return Stream(self._native_default_stream, self, 0)
        return self.wrap_stream(native, owner_of_stream(native, self._place))

    @staticmethod
    def _at(place: Place) -> Device:
        """The default runtime's device for another library's array."""
        if place[0] not in BACKENDS:
            raise UnsupportedError(f"no backend takes arrays of DLPack's device {place}")
        return default_runtime().device(_id_of(place))


@functools.cache
def _id_of(place: Place) -> str:
    return f"{BACKENDS[place[0]]}:{place[1]}"


class Runtime:
    """Finds the plugins and opens their devices. Without a config, it loads the default one."""

    def __init__(self, config: Config | None = None) -> None:
        self.config = Config.load_default() if config is None else expect(Config, config)
        self._handle = _native.Runtime(self.config._handle)
        self._opened: dict[str | None, Device] = {}
        self._entrances: dict[tuple[Guest, Place], _native.Guest | None] = {}

    def device(self, id: str | None = None) -> Device:
        """The best device, or of "BACKEND", "BACKEND:INDEX" or "BACKEND:PART OF ITS NAME"."""
        if id not in self._opened:
            handle = self._handle.best_device() if id is None else self._handle.device(id)
            opened = self._opened.get(handle.id()) or Device(handle)
            self._opened[id] = self._opened.setdefault(handle.id(), opened)
        return self._opened[id]

    def devices(self, backend: str | None = None) -> list[DeviceDescription]:
        """In order of preference. Starts every backend, or only the named one, which must start."""
        return self._handle.devices(backend)

    def plugins(self) -> list[PluginReport]:
        """Every candidate file, with the reason it is not in use. Starts every backend."""
        return self._handle.plugins()


class _Default:
    runtime: Runtime | None = None
    lock = threading.Lock()


def default_runtime() -> Runtime:
    """The runtime behind `device`, and behind every call that is given no device of another."""
    if (runtime := _Default.runtime) is None:
        with _Default.lock:
            runtime = _Default.runtime = _Default.runtime or Runtime()
    return runtime


def set_default_runtime(runtime: Runtime | Config) -> Runtime:
    """Makes this runtime, or a new one with this config, the default one, and returns it.

    Tensors and streams that exist stay with their own runtime, so call it before you make any.
    """
    runtime = runtime if isinstance(runtime, Runtime) else Runtime(expect(Config, runtime))
    with _Default.lock:
        # To close the former one waits for its work, which is not done under the lock.
        former, _Default.runtime = _Default.runtime, runtime
    del former
    return runtime


def device(id: str | None = None) -> Device:
    """`default_runtime().device(id)`"""
    return default_runtime().device(id)
