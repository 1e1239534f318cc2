"""What every operation does with other libraries' arrays, streams and recordings."""

import numpy as np
import pytest
from support import read

import cubedock

pair = cubedock.fuse(lambda x, y: (x + y, cubedock.max(x * y, axis=-1)))
CALLS = {
    "add": (lambda x, **options: cubedock.add(x, 2, **options), lambda x: x + 2),
    "sum": (lambda x, **options: cubedock.sum(x, axis=0, **options), lambda x: x.sum(0)),
    "rms_norm": (lambda x, **options: cubedock.rms_norm(x, eps=0, **options), np.sign),
    "fused": (cubedock.fuse(lambda x: x * 3 + 1), lambda x: x * 3 + 1),
}
each_call = pytest.mark.parametrize(("call", "expected"), CALLS.values(), ids=CALLS)


@pytest.fixture
def signs(draw):
    return np.float32(draw.random.choice([-2, 2], (5, 4)))


@each_call
def test_numpys_arrays(device, signs, call, expected):
    for x in (signs, signs.T, signs[::-1, ::2]):
        result = call(x, device=device)
        assert type(result) is np.ndarray
        np.testing.assert_allclose(result, expected(x), 1e-6)
        out = np.zeros_like(result)[::-1]
        assert call(x, out=out, device=device) is out
        np.testing.assert_array_equal(out, result)


@each_call
def test_pytorchs_arrays(device, torch, signs, call, expected):
    place = "cuda" if device.backend == "cuda" and torch.cuda.is_available() else "cpu"
    x = torch.tensor(signs, dtype=torch.bfloat16, device=place)
    result = call(x, device=device)
    assert (result.dtype, result.device) == (x.dtype, x.device)
    assert result.tolist() == expected(signs).tolist()
    out = torch.zeros_like(result)
    assert call(x, out=out, device=device) is out
    assert torch.equal(out, result)
    assert out._version > 0


@each_call
def test_a_graph_reads_its_operands_at_each_replay(stream, signs, call, expected):
    x, results = stream.upload(signs), []
    graph = stream.device.record(lambda _: results.append(call(x)))
    for values in (signs, -signs):
        stream.upload_into(x, values)
        stream.replay(graph)
        np.testing.assert_allclose(stream.download(results[0]), expected(values), 1e-6)


def test_a_graph_takes_numbers_but_no_host_array(stream):
    x = stream.upload([1.0])
    graph = stream.device.record(lambda _: cubedock.clip(x, np.float32(2.5), 7, out=x))
    assert stream.download(x) == 1
    stream.replay(graph)
    assert stream.download(x) == 2.5
    with pytest.raises(cubedock.UnsupportedError, match="add: x2 is a host array"):
        stream.device.record(lambda _: cubedock.add(x, [1.0]))


def test_the_result_takes_after_the_foremost_array(cpu, torch):
    x = torch.ones(2)
    with cpu.default_stream:
        assert type(cubedock.add([1, 2], x)) is torch.Tensor
        assert type(cubedock.add(np.float32(1), x)) is torch.Tensor
        assert type(cubedock.add(x, cubedock.ones(2))) is cubedock.Tensor
        assert type(cubedock.add([1, 2], 1)) is np.ndarray
        assert type(cubedock.sum(np.ones(2))) is np.float64
        assert [type(result) for result in pair(x, 1)] == [torch.Tensor] * 2


def test_an_array_in_place_and_several_results(device, signs):
    x, tops = signs.copy(), cubedock.zeros(5, device=device)
    results = pair(x, 3, out=[x, tops])
    assert results[0] is x
    assert results[1] is tops
    np.testing.assert_array_equal(x, signs + 3)
    np.testing.assert_array_equal(read(tops), 3 * signs.max(-1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: cubedock.negative(x[1:], out=x[:-1]), "overlaps"),
        (lambda x: cubedock.negative(x, out=x.T), "overlaps"),
        (lambda x: cubedock.sum(x, axis=0, out=x[0]), "overlaps"),
        (lambda x: pair(np.ones((4, 4)), 1, out=(x, x[0])), "overlaps"),
        (lambda x: pair(x, 1, out=x), "out is a tuple of 2"),
        (lambda x: cubedock.negative(x, out=np.broadcast_to(x + 1, x.shape)), "read-only"),
    ],
)
def test_every_backend_refuses_the_same_outs(device, call, message):
    with device.default_stream, pytest.raises(cubedock.InvalidArgumentError, match=message):
        call(np.ones((4, 4), np.float32))


def test_a_shared_array_is_up_to_date_when_the_call_returns(cpu, keep_busy):
    values, stream = np.ones(4, np.float32), cpu.create_stream()
    shared = cubedock.from_dlpack(values, device=cpu)
    keep_busy(stream)
    cubedock.add(shared, 1, out=shared, stream=stream)
    assert values.tolist() == [2] * 4


def test_another_librarys_result_has_no_padding(torch):
    device = cubedock.Runtime(cubedock.Config(memory={"layout": "pitched"})).device("cpu")
    result = cubedock.add(torch.ones(3, 5), 1, device=device)
    assert result.is_contiguous()
    assert (result == 2).all()
