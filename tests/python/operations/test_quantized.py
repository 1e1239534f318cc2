import copy
import pickle

import numpy as np
import pytest
from blocks import FORMATS, draw_blocks, place
from support import Guarded, assert_close, draws, read

import cubedock
from cubedock import QuantizedTensor

OF_GGUF = [format for format in FORMATS if not format.startswith("int4")]
ENCODED = [format for format in FORMATS if not format.endswith("_k")]


@pytest.fixture
def gguf():
    return pytest.importorskip("gguf")


def type_in(gguf, format):
    return gguf.GGMLQuantizationType[format.upper()]


def draw_shape(draw, format):
    leading = draw.choice(((), (), (3,), (2, 2)))
    return *leading, draw.choice((1, 5, 16, 31, 48, 64)), FORMATS[format][0] * draw.integer(1, 3)


@pytest.mark.parametrize("format", OF_GGUF)
def test_dequantize_equals_gguf_on_random_blocks(draw, gguf, format):
    for turn in draws(2):
        shape = (2, 31, 512) if turn < 2 else draw_shape(draw, format)
        blocks = draw_blocks(draw, format, shape)
        if draw.device.backend == "cpu":  # Which keeps subnormal numbers, so any bits will do.
            blocks = draw.random.integers(0, 256, blocks.shape, np.uint8)
        with np.errstate(all="ignore"):
            expected = gguf.quants.dequantize(blocks, type_in(gguf, format))
        w = place(draw, blocks, format, shape, repack=turn % 2 == 0)
        assert (w.shape, w.format, w.download_blocks()) == (shape, format, blocks.tobytes())
        out = draw.out("f32", shape)
        w.dequantize(out=out.tensor)
        assert_close(out.read(), expected, "f32")


@pytest.mark.parametrize("format", [format for format in ENCODED if format in OF_GGUF])
def test_quantize_equals_gguf(draw, gguf, format):
    for _ in draws(1):
        shape, dtype = draw_shape(draw, format), draw.choice(("f32", "f16", "bf16"))
        values = draw.values(dtype, shape)
        values[..., 0, :32] = 0
        w = cubedock.quantize(draw.view(values, dtype), format, repack=draw.chance(0.5))
        expected = gguf.quants.quantize(values.astype(np.float32), type_in(gguf, format))
        assert w.download_blocks() == expected.tobytes()


@pytest.mark.parametrize("format", ENCODED)
def test_quantize_is_close_and_keeps_what_is_not_finite(draw, format):
    values = draw.values("f32", (32, 256))
    values[0, 5], values[1, 5], values[2], values[3] = np.nan, np.inf, 0, 7
    back = cubedock.quantize(values, format, device=draw.device).dequantize().numpy()
    assert not np.isfinite(back[:2, 5]).any()
    largest = np.abs(values[2:]).max(1, keepdims=True)
    share = {"q8_0": 1 / 200, "mxfp4": 1 / 4}.get(format, 1 / 7.9)
    assert (np.abs(back[2:] - values[2:]) <= largest * share).all()


@pytest.mark.parametrize(
    ("order", "group"), [("gptq", 128), ("gptq_v2", 32), ("awq", 64), ("awq", 384)]
)
def test_int4_from_the_arrays_of_gptq_and_awq(draw, order, group):
    n, k = 32, 768
    codes, zeros = draw.random.integers(0, 16, (k, n)), draw.random.integers(0, 16, (k // group, n))
    scales = draw.values("f16", zeros.shape)

    def packed(nibbles):
        places = [0, 2, 4, 6, 1, 3, 5, 7] if order == "awq" else range(8)
        words = sum(nibbles[:, place::8] << 4 * i for i, place in enumerate(places))
        return words.astype(np.uint32).view(np.int32)

    arrays = (
        packed(codes) if order == "awq" else packed(codes.T).T,
        packed((zeros - (order == "gptq")) % 16),
        scales,
    )
    groups = np.arange(k) // group
    w = QuantizedTensor.from_int4(*arrays, order, g_idx=groups, device=draw.device)
    assert_close(w.T.dequantize(), (codes - zeros[groups]) * scales[groups].astype(float), "f32")
    with pytest.raises(cubedock.UnsupportedError, match="out of order"):
        QuantizedTensor.from_int4(*arrays, order, g_idx=groups[::-1], device=draw.device)


def test_take_reads_rows(draw):
    for _ in draws(5):
        format = draw.choice(list(FORMATS))
        shape = draw_shape(draw, format)
        w = place(draw, draw_blocks(draw, format, shape), format, shape, draw.chance(0.5))
        n, dtype = shape[-2], draw.choice(("f32", "bf16"))
        indices = draw.random.integers(-n - 2, n + 2, draw.shape((0, 1, 1, 2), most=40))
        inside = (-n <= indices) & (indices < n)
        expected = (
            np.take(read(w.dequantize()), np.where(inside, indices, 0), -2) * inside[..., None]
        )
        out = draw.out(dtype, expected.shape)
        cubedock.take(w, draw.view(indices, draw.choice(("i32", "i64"))), axis=-2, out=out.tensor)
        assert_close(out.read(), expected, dtype)


@pytest.mark.parametrize("repack", [False, True])
def test_a_graph_writes_chosen_rows_of_a_cache(draw, device, repack):
    shape, stream = (2, 3, 32, 64), device.default_stream
    blocks = draw_blocks(draw, "q8_0", shape)
    cache = place(draw, blocks, "q8_0", shape, repack)
    x = draw.view(draw.values("f16", (2, 3, 2, 64)), "f16")
    new = np.frombuffer(cubedock.quantize(x, "q8_0").download_blocks(), np.uint8).reshape(
        2, 3, 2, -1
    )
    rows = cubedock.zeros((2, 1, 2), dtype="i32", device=device)
    graph = device.record(lambda _: cubedock.quantize(x, out=cache, rows=rows))
    for chosen in ([[4, 5], [0, -1]], [[32, 6], [-33, 17]]):
        stream.copy(rows, stream.upload(np.array(chosen, np.int32)[:, None]))
        stream.replay(graph)
        for (sequence, token), row in np.ndenumerate(chosen):
            if 0 <= row < 32:
                blocks[sequence, :, row] = new[sequence, :, token]
        assert cache.download_blocks() == blocks.tobytes()


@pytest.mark.parametrize("count", [40, 500])
def test_of_a_row_that_is_named_twice_the_last_wins(draw, device, count):
    shape = (2, 16, 64)
    blocks = draw_blocks(draw, "q8_0", shape)
    cache = place(draw, blocks, "q8_0", shape, False)
    x = draw.view(draw.values("f32", (2, count, 64)), "f32")
    new = np.frombuffer(cubedock.quantize(x, "q8_0").download_blocks(), np.uint8)
    rows = np.random.default_rng(count).integers(-18, 18, (2, count))
    cubedock.quantize(x, out=cache, rows=cubedock.asarray(rows, device=device))
    for (matrix, position), row in np.ndenumerate(rows):
        if 0 <= row < 16:
            blocks[matrix, row] = new.reshape(2, count, -1)[matrix, position]
    assert cache.download_blocks() == blocks.tobytes()


@pytest.mark.parametrize("rows", [2, [2], [[1], [5]], [[0, 1, 2], [3, 4, 5]], [[[1]], [[5]]]])
def test_rows_that_would_be_lost_or_misplaced_are_refused(cpu, rows):
    cache = cubedock.quantize(np.zeros((2, 2, 8, 32), "f"), "q8_0", repack=False, device=cpu)
    with pytest.raises(cubedock.InvalidArgumentError, match=r"must have \[3\], or \[2, 2, 3\]"):
        cubedock.quantize(np.ones((2, 2, 3, 32), "f"), out=cache, rows=rows)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(2, [2] * 4), ([2], [2] * 4), ([[[1]], [[5]]], [1, 1, 5, 5]), ([[[1], [5]]], [1, 5, 1, 5])],
)
def test_rows_are_for_all_or_for_each_sequence_or_head(cpu, rows, expected):
    cache = cubedock.quantize(np.zeros((2, 2, 8, 32), "f"), "q8_0", repack=False, device=cpu)
    cubedock.quantize(np.ones((2, 2, 1, 32), "f"), out=cache, rows=rows)
    assert np.nonzero(read(cache.dequantize())[..., 0])[2].tolist() == expected


@pytest.mark.parametrize(
    ("format", "limit"),
    [("q8_0", 127), ("q5_0", 16), ("q4_0", 8), ("q5_1", 1), ("q4_1", 1), ("int4_g32", 7.5)],
)
def test_a_block_past_the_range_of_its_scale_is_not_finite(cpu, format, limit):
    values = np.outer([65504 * limit, 66000 * limit], [1, -1] * 16).astype(np.float32)
    back = read(cubedock.quantize(values, format, device=cpu).dequantize())
    assert np.allclose(back[0], values[0], rtol=0.13)
    assert not np.isfinite(back[1]).any()


@pytest.mark.parametrize("format", [format for format in ENCODED if format in OF_GGUF])
def test_scales_overflow_and_underflow_as_in_gguf(cpu, gguf, format):
    values = np.outer([1e8, 1e-9], np.linspace(-1, 0.9, 32)).astype(np.float32)
    with np.errstate(all="ignore"):
        expected = gguf.quants.quantize(values, type_in(gguf, format))
    assert cubedock.quantize(values, format, device=cpu).download_blocks() == expected.tobytes()


@pytest.mark.parametrize("repack", [False, True])
def test_pickles_and_copies(draw, repack):
    shape = (3, 32, 64)
    blocks = draw_blocks(draw, "q4_0", shape)
    whole = place(draw, blocks, "q4_0", shape, repack)
    for w in whole, whole[1:].T:
        expected, shallow = read(w.dequantize()), copy.copy(w)
        others = copy.deepcopy(w), pickle.loads(pickle.dumps(w))
        w.upload_blocks(bytes(len(w.download_blocks())))
        assert not read(shallow.dequantize()).any()
        for other in others:
            assert (repr(other), other.is_repacked) == (repr(w), repack)
            assert_close(other.dequantize(), expected, "f32")
        whole.upload_blocks(blocks)


@pytest.mark.parametrize("use", [np.asarray, cubedock.asarray, cubedock.exp, cubedock.softmax])
def test_it_is_no_array(cpu, use):
    with pytest.raises(TypeError, match="dequantize"):
        use(cubedock.quantize(np.ones((2, 32), "f"), "q8_0", device=cpu))


def test_a_view_of_strided_bytes_and_its_slices(draw, device):
    blocks = draw_blocks(draw, "q5_1", (3, 7, 64))
    memory = Guarded(device, "u8", blocks.shape, (50, 200, 1), 6, blocks)
    w = QuantizedTensor(memory.tensor, "q5_1")
    whole = read(QuantizedTensor.from_blocks(blocks, "q5_1", w.shape, device=device).dequantize())
    assert_close(w[1:, 2:6].dequantize(), whole[1:, 2:6], "f32")
    assert w[1:].T[:, :, 2:6].download_blocks() == blocks[1:, 2:6].tobytes()
    cubedock.quantize(np.ones((3, 7, 64)).astype(np.float32), out=w)
    assert (memory.read()[..., 2:4].copy().view(np.float16) == 1).all()


def test_repacking_takes_at_most_5_percent_more(device):
    for n in range(700):
        size = QuantizedTensor.size_for("q6_k", (3, n, 512), device=device)
        assert 3 * n * 420 <= size <= 3 * n * 420 * 1.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: w.from_blocks(bytes(35), "q4_0", (2, 32)), r"\[2, 32\] has 36 bytes, not 35"),
        (lambda w: w.from_blocks(bytes(54), "q4_0", (1, 100)), "k is 100.* 32 values of a q4_0"),
        (lambda w: w.from_blocks(bytes(324), "q4_k", (1, 576)), "k is 576.* 256 values of a q4_k"),
        (lambda w: w.from_blocks(bytes(18), "q4_0", (32,)), r"not \[32\]"),
        (lambda w: w.from_blocks(bytes(18), "q3", (1, 32)), "unknown format"),
        (lambda w: w.upload_blocks(bytes(3)), "not 3"),
        (lambda w: w[:4], "cannot be sliced.*repack=False"),
        (lambda w: w[:, :4], "axis 1 .* cannot be sliced"),
        (lambda w: cubedock.quantize(np.ones((1, 32), "f")), "no format is given.*q8_0"),
        (lambda w: cubedock.quantize(np.ones((1, 32), "f"), "int8"), "'int8'.*q8_0"),
        (lambda w: cubedock.quantize(np.ones((1, 32), "f"), "q8_0", rows=[0]), "no out is given"),
        (lambda w: w.dequantize("i32"), "floats, not i32"),
        (lambda w: cubedock.take(w, [0]), "whole rows"),
        (lambda w: cubedock.take(w, [0.5], axis=0), "integers, not f32"),
        (lambda w: cubedock.quantize(np.ones((5, 128), "f"), "q4_k"), "super-blocks"),
        (
            lambda w: cubedock.quantize(
                np.ones((1, 256), "f"), out=w.from_blocks(bytes(144), "q4_k", (1, 256))
            ),
            "super-blocks",
        ),
        (lambda w: cubedock.quantize(np.ones((1, 32), "f"), out=w), r"\[1, 32\].*\[32, 32\]"),
        (lambda w: cubedock.quantize(np.ones((1, 64), "f"), out=w, rows=[0]), "only in its rows"),
    ],
)
def test_bad_input_is_refused(device, call, message):
    w = QuantizedTensor.from_blocks(bytes(32 * 18), "q4_0", (32, 32), device=device)
    with device.default_stream, pytest.raises(cubedock.Error, match=message):
        call(w)


@pytest.mark.large
def test_rows_past_2_31_bytes(device):
    n, k = 2**19, 4096
    buffer = device.default_stream.allocate_buffer(
        QuantizedTensor.size_for("q8_0", (n, k), device=device)
    )
    device.default_stream.fill(cubedock.Tensor(buffer, "u8", buffer.size), 0)
    w = QuantizedTensor.from_buffer(buffer, "q8_0", (n, k))
    cubedock.quantize(np.full((1, k), 127, np.float32), out=w, rows=[n - 1])
    assert_close(cubedock.take(w, [0, n - 1], axis=0), np.repeat([[0], [127]], k, 1), "f32")
    product = read(cubedock.matmul(np.ones(k, np.float32), w.T))
    assert (product[-1], np.count_nonzero(product)) == (127 * k, 1)
