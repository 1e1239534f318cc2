"""Runtimes and their devices."""

from __future__ import annotations

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable

from . import _native
from ._config import Config
from ._current import entered_stream
from ._dtypes import extents, unsigned
from ._errors import expect
from ._foreign import place_of_device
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
from ._stream import Graph, Stream
from ._tensor import Buffer


class Device:
    """An open device, from `Runtime.device`. It stays open while anything made on it lives."""

    def __init__(self, runtime: _native.Runtime, handle: _native.Device) -> None:
        self._handle = handle
        self._closer = _native.DeviceCloser(runtime, handle)
        self._wrapped_streams = weakref.WeakValueDictionary[int, Stream]()
        self.id: str = handle.id()
        self.backend: str = handle.backend()
        self.info: DeviceInfo = handle.info()
        self._place = place_of_device(self)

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
        """Waits for every stream."""
        self._handle.synchronize()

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
        stream = self._wrapped_streams.get(native)
        if stream is None:
            owners: dict[int, object] = {}
            handle = _native.wrap_stream(self._handle, unsigned(native, "a stream"), (owners,))
            stream = self._wrapped_streams[native] = Stream(handle, self, owners)
        stream._owners[id(owner)] = owner
        return stream


class Runtime:
    """Finds the plugins and opens their devices. Without a config, it loads the default one."""

    def __init__(self, config: Config | None = None) -> None:
        self.config = Config.load_default() if config is None else expect(Config, config)
        self._handle = _native.Runtime(self.config._handle)
        self._opened: dict[str | None, Device] = {}

    def device(self, id: str | None = None) -> Device:
        """The best device, the best of "BACKEND", or "BACKEND:INDEX"."""
        if id not in self._opened:
            handle = self._handle.best_device() if id is None else self._handle.device(id)
            opened = self._opened.get(handle.id()) or Device(self._handle, handle)
            self._opened[id] = self._opened.setdefault(handle.id(), opened)
        return self._opened[id]

    def devices(self, backend: str | None = None) -> list[DeviceDescription]:
        """In order of preference. Starts every backend, or only the named one, which must start."""
        return self._handle.devices(backend)

    def plugins(self) -> list[PluginReport]:
        """Every candidate file, with the reason it is not in use. Starts every backend."""
        return self._handle.plugins()


_create_runtime_once = functools.cache(Runtime)
_creation = threading.Lock()


def default_runtime() -> Runtime:
    """The runtime behind `device`, and behind every call that is given no device of another."""
    with _creation:
        return _create_runtime_once()


def device(id: str | None = None) -> Device:
    """A device of the default runtime: the best, the best of "BACKEND", or "BACKEND:INDEX"."""
    return default_runtime().device(id)
