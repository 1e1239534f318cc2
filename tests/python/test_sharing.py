"""Memory is shared only on request, and a call is done with shared memory when it returns."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock


def test_asarray_copies(device, keep_busy):
    batch, w = np.zeros((2, 3), np.float32), cubedock.asarray(np.eye(3), "f32", device=device)
    if device.backend == "cpu":
        keep_busy(device.default_stream)
    tensors, products = [], []
    for i in range(8):
        batch[:] = i
        tensors.append(cubedock.asarray(batch, device=device))
        products.append(tensors[-1] @ w)
    for results in tensors, products:
        assert [tensor.numpy()[0, 0] for tensor in results] == list(range(8))
    device.default_stream.fill(tensors[-1], 0)
    assert batch[0, 0] == 7


def test_a_copy_is_its_own(device):
    values = np.broadcast_to(np.float32(1), (2, 2))
    alive = weakref.ref(values)
    tensor = cubedock.asarray(values, device=device)
    del values
    assert alive() is None
    assert cubedock.asarray(tensor) is tensor
    seen = np.asarray(tensor)
    device.default_stream.fill(tensor, 2)
    device.synchronize()
    assert seen.tolist() == [[1, 1], [1, 1]]


def imported(stream):
    array = np.ones((2, 2), np.float32)
    return array, cubedock.from_dlpack(array)


def exported(stream):
    tensor = stream.upload(np.ones((2, 2), np.float32))
    return np.from_dlpack(tensor[:]), tensor


def replayed(stream, commands):
    made = []
    stream.replay(stream.device.record(lambda recorder: made.append(commands(recorder))))
    return made[0]


@pytest.mark.parametrize("share", [imported, exported])
@pytest.mark.parametrize(
    "read",
    [
        lambda stream, x: (x.T @ stream.upload(np.eye(2), "f32")).numpy,
        lambda stream, x: x.astype("f16").numpy,
        lambda stream, x: x.T.contiguous().numpy,
        lambda stream, x: stream.download_async(cubedock.Tensor(x.buffer, "f32", 4)).get,
        lambda stream, x: replayed(stream, lambda _: x.astype("f64")).numpy,
    ],
    ids=["matmul", "astype", "contiguous", "download_async", "replay"],
)
def test_a_call_has_read_shared_memory_when_it_returns(cpu, keep_busy, share, read):
    with cpu.create_stream() as stream:
        array, tensor = share(stream)
        keep_busy(stream)
        get = read(stream, tensor)
        array[...] = 2
        assert_array_equal(get(), 1)


@pytest.mark.parametrize("share", [imported, exported])
@pytest.mark.parametrize(
    "write",
    [
        lambda stream, x, twos: stream.fill(x, 2),
        lambda stream, x, twos: stream.copy(x, twos),
        lambda stream, x, twos: stream.upload_into(x, np.full((2, 2), 2, np.float32)),
        lambda stream, x, twos: stream.upload_bytes(x.buffer, np.full(4, 2, np.float32)),
        lambda stream, x, twos: cubedock.matmul(twos, twos, alpha=0.25, out=x, stream=stream),
        lambda stream, x, twos: replayed(stream, lambda recorder: recorder.fill(x, 2)),
    ],
    ids=["fill", "copy", "upload_into", "upload_bytes", "matmul", "replay"],
)
def test_a_call_has_written_shared_memory_when_it_returns(cpu, keep_busy, share, write):
    stream = cpu.create_stream()
    (array, tensor), twos = share(stream), stream.upload([[2, 2], [2, 2]])
    keep_busy(stream)
    write(stream, tensor, twos)
    assert_array_equal(array, 2)


def test_memory_that_is_no_longer_shared_costs_no_wait(cpu, keep_busy):
    stream = cpu.create_stream()
    array, tensor = exported(stream)
    del array
    busy = keep_busy(stream)
    stream.fill(tensor, 2)
    assert not busy.reached()


@pytest.mark.parametrize("convert", [cubedock.asarray, cubedock.from_dlpack])
def test_fresh_batches_are_not_held(cpu, keep_busy, convert):
    w, alive = cubedock.asarray(np.eye(4), "f32", device=cpu), []
    keep_busy(cpu.default_stream)
    for i in range(20):
        batch = np.full((4, 4), i, np.float32)
        alive.append(weakref.ref(batch))
        product = convert(batch, device=cpu) @ w
    assert sum(reference() is not None for reference in alive) <= 2
    assert_array_equal(product.numpy(), batch)


class Metres(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


MASKED = np.ma.masked_array(np.ones((2, 2), np.float32), [[0, 1], [0, 0]])


@pytest.mark.parametrize(
    ("array", "saying"),
    [(MASKED, "masked"), (list(MASKED), "masked"), (MASKED.data.view(Metres), "units")],
    ids=["masked", "masked_rows", "units"],
)
def test_an_array_that_means_more_than_its_bytes_is_refused(stream, array, saying):
    ones = stream.upload([[1, 1], [1, 1]])
    for call in (
        lambda: cubedock.asarray(array, stream=stream),
        lambda: cubedock.asarray(array, stream=stream, copy=False),
        lambda: stream.upload_into(ones, array),
        lambda: cubedock.matmul(ones, array),
        lambda: cubedock.matmul(ones, ones, c=array),
        lambda: cubedock.matmul(ones, ones, out=array),
    ):
        with pytest.raises(cubedock.UnsupportedError, match=saying):
            call()


def test_an_array_whose_meaning_can_be_kept_is_honoured(device, ints):
    a = ints(3, 3)
    for same in np.ma.masked_array(a, False), a.astype(">f4"), a.view(np.recarray):
        assert_array_equal(cubedock.matmul(same, a, device=device), a @ a)
    assert_array_equal(cubedock.asarray(a.astype(">i8"), "f16", device=device).numpy(), a)


def test_asarray_of_a_tensor_from_dlpack_is_a_copy(device):
    for place in None, device:
        array = np.ones(2, np.float32)
        tensor = cubedock.asarray(cubedock.from_dlpack(array, device=place), device=device)
        array[0] = 9
        device.default_stream.fill(tensor[1], 5)
        assert (tensor.numpy().tolist(), array.tolist()) == ([1, 5], [9, 1])


def test_a_write_through_from_dlpack_arrives_or_is_refused(device):
    stream, lent = device.default_stream, np.ones(2, np.float32)
    own = stream.upload(lent)
    array, tensor = np.from_dlpack(own, device="cpu"), cubedock.from_dlpack(lent, device=device)
    if device.backend == "cpu":
        array[:] = 3
        stream.fill(tensor, 3)
        assert own.numpy().tolist() == lent.tolist() == [3, 3]
    else:
        with pytest.raises(ValueError, match="read-only"):
            array[:] = 3
        with pytest.raises(ValueError, match="read-only"):
            stream.fill(tensor, 3)
    assert cubedock.from_dlpack(lent[::-1], device=device).read_only
    assert np.from_dlpack(own, device="cpu", copy=True).flags.writeable
    assert not cubedock.from_dlpack(lent, device=device, copy=True).read_only
    assert cubedock.matmul(lent[None], lent[:, None], device=device).flags.writeable
