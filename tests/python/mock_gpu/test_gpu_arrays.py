"""Another library's GPU arrays, on the mock CUDA driver that LD_PRELOAD names.

The library is a stand-in under CuPy's name. Its arrays are tensors of a runtime of its own.
"""

import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock


class Protocol:
    """Hides a tensor's type, and asks for no wait, since its library has only one stream."""

    def __init__(self, tensor):
        self.tensor = tensor
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, **_):
        return self.tensor.__dlpack__(stream=-1)


@pytest.fixture(params=["default stream", "own stream"])
def library(request, monkeypatch):
    devices = [cubedock.Runtime().device(f"cuda:{ordinal}") for ordinal in range(2)]
    is_default = request.param == "default stream"
    streams = [each.wrap_stream(0) if is_default else each.default_stream for each in devices]
    handles = [types.SimpleNamespace(ptr=stream.native, keeps=stream) for stream in streams]
    current, made = [0], []

    class Device:
        def __init__(self, ordinal):
            self.ordinal, self.synchronize = ordinal, streams[ordinal].synchronize

        def __enter__(self):
            current.append(self.ordinal)

        def __exit__(self, *_):
            current.pop()

    class Array(Protocol):
        __module__ = "cupy"

        def __dlpack__(self, **options):
            if self.__dlpack_device__()[1] != current[-1]:  # As PyTorch does
                raise BufferError("the array is not on the current device")
            return super().__dlpack__(**options)

        def get(self):
            return streams[self.__dlpack_device__()[1]].download(self.tensor)

    def from_dlpack(producer):
        stream = streams[producer.__dlpack_device__()[1]]
        opaque = types.SimpleNamespace(
            __dlpack__=producer.__dlpack__, __dlpack_device__=producer.__dlpack_device__
        )
        return Array(cubedock.from_dlpack(opaque, stream=stream, copy=False))

    def empty(shape, dtype):
        made.append(Array(streams[current[-1]].allocate(dtype, shape)))
        return made[-1]

    module = types.SimpleNamespace(
        ndarray=Array,
        from_dlpack=from_dlpack,
        empty=empty,
        stream=streams[0],
        made=made,
        asarray=lambda values, ordinal=0: Array(streams[ordinal].upload(values)),
        cuda=types.SimpleNamespace(Device=Device, get_current_stream=handles.__getitem__),
    )
    monkeypatch.setitem(sys.modules, "cupy", module)
    return module


@pytest.mark.parametrize("ordinal", [0, 1])
def test_an_array_is_shared_whichever_device_is_current(library, ints, ordinal):
    values = ints(3, 4)
    array = library.asarray(values, ordinal)
    tensor = cubedock.from_dlpack(array, copy=False)
    assert tensor.device.id == f"cuda:{ordinal}"
    assert tensor.native.pointer == array.tensor.native.pointer
    assert_array_equal(tensor.numpy(), values)
    tensor.device.default_stream.fill(tensor, 7)
    assert_array_equal(array.get(), 7)


@pytest.mark.parametrize("ordinal", [0, 1])
@pytest.mark.parametrize("device", [None, "cuda:0", "cuda:1", "cpu"])
def test_a_product_comes_back_to_the_arrays_device(library, ints, ordinal, device):
    a, b, c = ints(4, 5), ints(5, 6), ints(4, 6)
    x, y, z = (library.asarray(values, ordinal) for values in (a, b, c))
    product = cubedock.matmul(x, y, device=device)
    assert (type(product), product.__dlpack_device__()[1]) == (library.ndarray, ordinal)
    assert_array_equal(product.get(), a @ b)
    assert cubedock.matmul(x, b, c=z, bias=1, out=z, device=device) is z
    assert_array_equal(z.get(), a @ b + c + 1)


def test_a_peer_has_read_an_array_before_its_library_goes_on(library, monkeypatch):
    """The mock runs each command at once, so only the wait itself can be seen."""
    shared = cubedock.from_dlpack(library.asarray([1, 2], 1))
    stream, waited = cubedock.device("cuda:0").create_stream(), []
    monkeypatch.setattr(cubedock.Stream, "synchronize", lambda self: waited.append(self))
    copy = stream.upload(shared)
    assert [each.device.id for each in waited] == ["cuda:1", "cuda:0"]
    assert copy.numpy().tolist() == [1, 2]


@pytest.mark.parametrize("device", [None, "cpu"])
def test_an_output_that_overlaps_an_operand_is_refused(library, device):
    array = library.asarray(np.ones((5, 4), np.float32))
    a, d = library.ndarray(array.tensor[:4]), library.ndarray(array.tensor[1:])
    with pytest.raises(cubedock.InvalidArgumentError, match="A overlaps D"):
        cubedock.matmul(a, a, out=d, device=device)


SPLIT = {"kernel": "tiled", "params": {"split_k": 4, "reduction": "scratch"}}


def test_results_and_scratch_memory_are_the_librarys(library, ints):
    values, device = ints(8, 4096), cubedock.device("cuda:0")
    a = library.asarray(values)
    before = device.memory_usage().total.driver_calls
    product = cubedock.matmul(a, library.ndarray(a.tensor.T), **SPLIT)
    assert [array.tensor.dtype for array in library.made] == ["f32", "u8"]
    assert product is library.made[0]
    assert device.memory_usage().total.driver_calls == before
    assert_array_equal(product.get(), values @ values.T)


@pytest.mark.parametrize("library", ["own stream"], indirect=True)
@pytest.mark.parametrize("select", ["heuristic", "autotune"])
def test_the_library_can_capture_a_first_call(library, ints, capture, select):
    config = cubedock.Config(matmul={"select": select})
    values, device = ints(8, 256), cubedock.Runtime(config).device("cuda:0")
    a = library.asarray(np.zeros_like(values))
    operands, products = (a, library.ndarray(a.tensor.T)), []

    def multiply():
        products.append(cubedock.matmul(*operands, device=device, **SPLIT))
        products.append(cubedock.matmul(*operands, device=device))

    library.stream.synchronize()
    replays = [capture(library.stream.native, multiply) for _ in range(2)]
    library.stream.upload_into(a.tensor, values)
    multiply()
    for replay in replays:
        replay()
    for product in products:
        assert_array_equal(product.get(), values @ values.T)
