"""The exchange with NumPy, and with producers and consumers that stand for other libraries."""

import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock

BASE = np.arange(120, dtype=np.float32).reshape(4, 5, 6)
SHARED = {
    "dense": BASE,
    "fortran": np.asfortranarray(BASE),
    "permuted": BASE.transpose(1, 2, 0),
    "offset": BASE[1:, 2:, 1::2],
    "broadcast": np.broadcast_to(BASE[0, 0], (3, 6)),
    "scalar": BASE[1, 2, 3, ...],
    "one_reversed_row": BASE[:1][::-1],
    **{name: BASE.astype(name) for name in ("float16", "float64", "int8", "int32")},
}
COPIED = {"reversed": BASE[::-1, :, ::-2], "empty": BASE[:, :0]}


class Producer:
    """Shows only the protocol, so that nothing can be known from its type."""

    def __init__(self, array):
        self.array = array
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("wrap", [np.asarray, Producer])
def test_host_memory_is_shared_both_ways(name, wrap):
    array = SHARED[name]
    tensor = cubedock.from_dlpack(wrap(array), copy=False)
    assert tensor.native.pointer == array.ctypes.data
    for back in (np.from_dlpack(tensor), np.asarray(tensor, copy=False)):
        assert back.ctypes.data == array.ctypes.data
        assert back.flags.writeable == array.flags.writeable
        assert_array_equal(back, array, strict=True)


@pytest.mark.parametrize("name", SHARED | COPIED)
def test_any_layout_reaches_any_device_and_comes_back(device, name):
    array = (SHARED | COPIED)[name]
    for tensor in (
        cubedock.from_dlpack(Producer(array), device=device),
        device.default_stream.upload(array),
    ):
        assert_array_equal(np.from_dlpack(tensor, device="cpu"), array, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        COPIED["reversed"],
        BASE.astype(">f4"),
        np.frombuffer(b"\0" + BASE.tobytes(), np.float32, offset=1),
        np.array([(1, 2), (3, 4)], "i1,f4")["f1"],
    ],
    ids=["reversed", "big_endian", "unaligned", "field"],
)
def test_what_a_tensor_cannot_describe_is_copied_unless_that_is_forbidden(array):
    assert_array_equal(cubedock.from_dlpack(array).numpy(), array)
    with pytest.raises(BufferError, match="without a copy"):
        cubedock.from_dlpack(array, copy=False)


def test_a_copy_is_made_on_request():
    tensor = cubedock.from_dlpack(BASE)
    for copy in (
        np.from_dlpack(tensor, copy=True),
        np.array(tensor),
        np.asarray(cubedock.from_dlpack(BASE, copy=True)),
    ):
        assert not np.shares_memory(copy, BASE)
        assert_array_equal(copy, BASE)


def test_device_memory_is_not_passed_off_as_the_hosts(device):
    if device.backend == "cpu":
        pytest.skip("its memory is the host's")
    tensor = cubedock.asarray(BASE, device=device)
    with pytest.raises(BufferError):
        np.from_dlpack(tensor, device="cpu", copy=False)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(tensor, copy=False)
    with pytest.raises(BufferError, match="is not the host"):
        cubedock.asarray(BASE, device=device, copy=False)


@pytest.mark.parametrize("dtype", ["f32", "bf16", "e4m3"])
@pytest.mark.parametrize("wrap", [Producer, LegacyProducer])
def test_both_kinds_of_capsule_carry_every_type(cpu, dtype, wrap):
    tensor = cpu.default_stream.upload([[1, 2, 3], [4, 5, 6]], dtype)[:, 1:]
    back = cubedock.from_dlpack(wrap(tensor))
    assert (back.layout[:3], back.native.pointer) == (tensor.layout[:3], tensor.native.pointer)
    assert back.numpy().tolist() == [[2, 3], [5, 6]]


def test_read_only_memory_stays_so(cpu):
    tensor = cubedock.from_dlpack(Producer(np.frombuffer(bytes(16), np.float32)))
    for view in (tensor, tensor[1:].T, cubedock.Tensor(tensor.buffer, "i8", 1)):
        with pytest.raises(ValueError, match="read-only"):
            cpu.default_stream.fill(view, 1)
    with pytest.raises(ValueError, match="read-only"):
        cpu.default_stream.upload_bytes(tensor.buffer, b"a")
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()


def test_a_type_without_a_tensor_is_refused_and_let_go_of():
    array = np.zeros(2, np.complex64)
    alive = weakref.ref(array)
    with pytest.raises(cubedock.UnsupportedError, match="cannot be a tensor"):
        cubedock.from_dlpack(Producer(array))
    del array
    assert alive() is None


def test_an_export_waits_for_the_values(cpu, keep_busy):
    stream = cpu.create_stream()
    tensor = stream.upload([0])
    keep_busy(stream)
    stream.fill(tensor, 5)
    assert np.from_dlpack(tensor)[0] == 5


def test_exported_memory_lives_as_long_as_its_consumer():
    device = cubedock.Runtime().device("cpu")
    array = np.from_dlpack(device.default_stream.upload(BASE))
    unused = device.default_stream.upload(BASE).__dlpack__()
    assert device.memory_usage().total.allocations == 2
    del array, unused
    device.synchronize()
    assert device.memory_usage().total.allocations == 0


@pytest.mark.parametrize("in_thread", [False, True])
def test_imported_memory_lives_until_the_device_is_done(cpu, keep_busy, in_thread):
    seen = []

    def work():
        stream, array = cpu.create_stream(), BASE.copy()
        source, copy = cubedock.from_dlpack(Producer(array)), stream.allocate("f32", BASE.shape)
        busy = keep_busy(stream)
        weakref.finalize(array, lambda: seen.append(busy.reached()))
        stream.copy(copy, source)
        del array, source
        cpu.synchronize()
        seen.append(np.array_equal(copy.numpy(), BASE))

    thread = threading.Thread(target=work)
    (thread.start() or thread.join()) if in_thread else work()
    assert seen == [True, True]


def test_native_work_is_ordered_with_the_streams(cpu, keep_busy):
    stream, array = cpu.create_stream(), np.zeros(4, np.int32)
    buffer = cpu.wrap_buffer(cubedock.NativeBuffer(array.ctypes.data, array.nbytes), array)
    keep_busy(stream)
    stream.fill(cubedock.Tensor(buffer, "i32", 4), 3)
    with cpu.default_stream.run_native(cubedock.reads(buffer)) as native:
        assert (cpu.native.api, native, array.tolist()) == ("host", 0, [3] * 4)
