"""PyTorch's allocator, called as PyTorch calls it around a capture."""

import ctypes

import cubedock
from cubedock import _native

SIZE = 4 << 20
STREAMS = []  # As PyTorch's do, they last until the process ends.


class PoolId(ctypes.Structure):
    _fields_ = ("first", ctypes.c_ulonglong), ("second", ctypes.c_ulonglong)


def test_a_graphs_memory_is_its_own_until_its_pool_is_released(capture):
    runtime, hooks, pool = cubedock.Runtime(), ctypes.CDLL(_native.__file__), PoolId(1, 0)
    device = runtime.device("cuda:0")
    _native.start_torch_allocator(runtime._handle, "cuda")
    hooks.cubedock_torch_allocate.restype = ctypes.c_void_p
    STREAMS.extend(device.create_stream() for _ in range(2))
    captured, other = (stream.native for stream in STREAMS)

    def allocate(stream):
        return hooks.cubedock_torch_allocate(ctypes.c_size_t(SIZE), 0, ctypes.c_void_p(stream))

    def free(pointer):
        hooks.cubedock_torch_free(ctypes.c_void_p(pointer), ctypes.c_size_t(SIZE), 0, None)

    def in_use():
        hooks.cubedock_torch_empty_cache()
        return device.memory_usage().total.bytes_in_use // SIZE

    earlier, seen = allocate(captured), []
    free(allocate(captured))

    def queue():
        free(earlier)
        free(allocate(other))
        for _ in range(3):
            seen.append(allocate(captured))
            free(seen[-1])
        seen.extend([allocate(captured), allocate(captured)])
        free(seen[-1])

    hooks.cubedock_torch_begin_capture(0, pool)
    capture(captured, queue)
    hooks.cubedock_torch_end_capture(0, pool)
    assert len({*seen[:4]}) == 1
    assert in_use() == 2
    outside = [allocate(stream) for stream in (captured, other) * 3]
    assert not {*outside} & {*seen}
    for pointer in outside:
        free(pointer)

    hooks.cubedock_torch_release_pool(0, pool)
    assert in_use() == 1  # A result outlives its graph.
    free(seen[0])
    assert in_use() == 0
