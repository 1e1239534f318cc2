import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock

VALUES = np.arange(2 * 3 * 37, dtype=np.float32).reshape(2, 3, 37)


@pytest.mark.parametrize(
    "index",
    [1, (1, -1, 4), (), ..., (..., None), (None, 0, ..., 3), np.s_[:, 1:99, -9::4], np.s_[0, 2:1]],
    ids=str,
)
def test_indexing_is_numpys(stream, index):
    tensor = stream.upload(VALUES)
    assert tensor[index].buffer == tensor.buffer
    assert_array_equal(tensor[index].numpy(), VALUES[index], strict=True)


@pytest.mark.parametrize("index", [2, -3, (0, 0, 0, 0), (..., ...), [2], 0.5, True], ids=str)
def test_a_wrong_index_is_refused(cpu, index):
    with pytest.raises(IndexError):
        cubedock.asarray(VALUES, device=cpu)[index]


def test_views(stream):
    tensor = stream.upload(VALUES)
    assert (tensor.dtype, tensor.shape, tensor.ndim, tensor.size) == ("f32", (2, 3, 37), 3, 222)
    assert_array_equal(tensor.T.numpy(), VALUES.T)
    assert_array_equal(tensor.transposed().numpy(), VALUES.swapaxes(1, 2))
    assert_array_equal(tensor.permuted([-1, 0, 1]).numpy(), VALUES.transpose(2, 0, 1))
    assert_array_equal(tensor[0, 0].broadcast_to((2, 37)).numpy(), VALUES[0, [0, 0]])
    assert_array_equal(tensor.reshaped((-1, 37)).numpy(), VALUES.reshape(-1, 37))
    assert_array_equal(tensor.reshaped(-1).numpy(), VALUES.ravel())
    with pytest.raises(ValueError, match="contiguous"):
        tensor.T.reshaped(-1)
    assert_array_equal(tensor.T.contiguous().reshaped(-1).numpy(), VALUES.T.ravel())
    with pytest.raises(cubedock.UnsupportedError, match="negative"):
        tensor[::-1]


def test_upload_fill_and_copy_convert_and_broadcast(stream):
    tensor = stream.allocate("f16", (3, 4))
    stream.fill(tensor, 7)
    stream.upload_into(tensor[0], np.arange(4))
    stream.upload_into(tensor[1:, 0], np.float16([8, 9]))
    stream.copy(tensor[:, 3], stream.upload(-1.5))
    assert stream.download(tensor).tolist() == [[0, 1, 2, -1.5], [8, 7, 7, -1.5], [9, 7, 7, -1.5]]
    assert tensor.astype("i8").numpy()[0].tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize(("dtype", "rounded"), [("bf16", 3.140625), ("e4m3", 3.25)])
def test_types_that_numpy_lacks_arrive_as_f32(stream, dtype, rounded):
    tensor = stream.upload(np.float32([3.14159]), dtype)
    assert tensor.dtype == dtype
    for values in (tensor.numpy(), np.asarray(tensor), stream.download_async(tensor).get()):
        assert_array_equal(values, np.float32([rounded]), strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
def test_new_tensors_are_dense(stream, order):
    values = np.asarray(VALUES[0], order=order)
    tensor = cubedock.asarray(values, stream=stream)
    assert stream.download_bytes(tensor.buffer) == values.tobytes()
    stream.upload_bytes(tensor.buffer, (values + 1).tobytes())
    assert_array_equal(tensor.reshaped(-1).numpy(), values.ravel() + 1)
    others = stream.upload(values, "f16"), tensor.T @ tensor, tensor.T.astype("i8")
    assert all(other.is_contiguous for other in others)


def test_pitched_rows_are_a_choice(device):
    runtime = cubedock.Runtime(cubedock.Config(memory={"layout": "pitched"}))
    tensor = runtime.device(device.id).default_stream.upload(VALUES)
    assert tensor.strides[1] > VALUES.shape[2]
    assert_array_equal(tensor.contiguous().reshaped(-1).numpy(), VALUES.ravel())


def test_a_buffer_holds_bytes(stream):
    buffer = stream.allocate_buffer(8)
    stream.upload_bytes(buffer, b"abcd")
    stream.upload_bytes(buffer, np.int32([1]), offset=4)
    assert stream.download_bytes(buffer, 2, offset=1) == b"bc"
    assert stream.download_bytes(buffer) == b"abcd\1\0\0\0"
    assert cubedock.Tensor(buffer, "i32", (), offset=4).numpy() == 1
    with pytest.raises(ValueError, match="its buffer has 8"):
        cubedock.Tensor(buffer, "i32", 3)
    for size, offset in (None, 9), (5, 4):
        with pytest.raises(ValueError, match=f"from offset {offset} do not fit a buffer of 8"):
            stream.download_bytes(buffer, size, offset)


@pytest.mark.parametrize(
    ("dtype", "shape", "saying"),
    [("f32", (2, -1), "a shape"), ("f32", (2**32, 2**32), "too large"), ("float", 1, "valid: f32")],
)
@pytest.mark.parametrize("contiguous", [False, True])
def test_a_wrong_allocation_is_refused(cpu, dtype, shape, saying, contiguous):
    with pytest.raises(cubedock.InvalidArgumentError, match=saying):
        cpu.default_stream.allocate(dtype, shape, contiguous=contiguous)


@pytest.mark.parametrize("dtype", [np.float16, np.dtype("f2")])
def test_numpys_types_stand_for_the_words(cpu, dtype):
    stream, values = cpu.default_stream, np.float16([[1, 2], [3, 4]])
    tensors = [
        stream.allocate(dtype, 2),
        stream.allocate(dtype, 2, contiguous=True),
        stream.upload([1, 2], dtype),
        cubedock.asarray(values, dtype, device=cpu, copy=False),
        cubedock.Tensor(stream.allocate_buffer(4), dtype, 2),
        cubedock.matmul(stream.upload(values), values, out_dtype=dtype),
        *cubedock.PitchedMemoryLayoutPolicy(16).apply(stream, [(dtype, 2)]).views,
    ]
    assert {tensor.dtype for tensor in tensors} == {"f16"}
    with pytest.raises(cubedock.InvalidArgumentError, match=r"int16.*valid: f32"):
        stream.upload(values, np.int16)


def test_an_array_in_place_of_a_tensor_is_named(cpu):
    stream = cpu.default_stream
    for call in (
        lambda: stream.download(VALUES),
        lambda: stream.download_async(VALUES),
        lambda: stream.copy(stream.upload(VALUES), VALUES),
        lambda: stream.upload_into(VALUES, VALUES),
        lambda: stream.fill(VALUES, 0),
    ):
        with pytest.raises(TypeError, match=r"expected a cubedock\.Tensor, not ndarray"):
            call()


def test_a_tensor_moves_between_devices(cpu, device):
    there = cubedock.asarray(cpu.default_stream.upload(VALUES).T, device=device)
    back = cubedock.asarray(there, "f16", device=cpu)
    assert (there.device, back.device) == (device, cpu)
    assert_array_equal(back.numpy(), VALUES.T.astype(np.float16), strict=True)


def test_truth_is_as_in_numpy(stream):
    values = 0, [0.0], [[-0.0]], 2, [[np.nan]]
    assert [bool(stream.upload(x, "bf16")) for x in values] == [False] * 3 + [True] * 2
    for ambiguous in [], [1, 1]:
        with pytest.raises(ValueError, match="ambiguous"):
            bool(stream.upload(ambiguous))


def test_numpy_writes_to_its_own_arrays_and_to_no_tensor(stream, ints):
    values = ints(3, 3)
    tensor = stream.upload(values)
    array = same = values.copy()
    assert isinstance(array @ tensor, cubedock.Tensor)
    array @= tensor
    array += tensor
    assert array is same
    assert np.array_equal(array, values @ values + values)
    assert np.sum(tensor) == values.sum()
    for write in lambda: np.add(values, 1, out=tensor), lambda: np.add.at(tensor, 0, 1):
        with pytest.raises(TypeError):
            write()
