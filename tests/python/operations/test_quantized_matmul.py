import numpy as np
import pytest
from blocks import FORMATS, draw_blocks, place
from support import assert_close, draws, read

import cubedock
from cubedock import QuantizedTensor

REALS = ("f32", "f16", "bf16")
KERNELS = {"units": "full", "int8": "int8", "tiles": "f16"}  # With a precision that allows each.


@pytest.fixture(params=KERNELS)
def forced(request, device):
    """The options that make a kernel run."""
    options = {"kernel": request.param, "precision": KERNELS[request.param]}
    if request.param == "tiles" and device.backend not in ("cpu", "cuda"):
        x = cubedock.ones((1, 1), dtype="bf16", device=device)
        try:
            cubedock.matmul(x, x, **options)
        except cubedock.UnsupportedError:
            pytest.skip("the device has no matrix units for bf16")
    return options


def draw_weights(draw, format, shape):
    if format in REALS:
        values = draw.values(format, shape, scale=0.5)
        return draw.view(values, format), values.astype(float)
    w = place(draw, draw_blocks(draw, format, shape), format, shape, draw.chance(0.6))
    return w, read(w.dequantize()).astype(float)


def draw_depth(draw, format):
    if format in REALS:
        return draw.choice((1, 7, 64, 100, 520))
    return FORMATS[format][0] * draw.choice((1, 2, 3) if format.endswith("_k") else (1, 3, 4, 17))


def transposed(w):
    return w.T if isinstance(w, QuantizedTensor) else w.mT


def error_bound(kernel, x, w):
    """Of x @ w. Every result but those of `units` has factors that were rounded."""
    x, w = np.abs(x).astype(float), np.abs(w)
    if kernel == "int8":
        largest = x.reshape(*x.shape[:-1], x.shape[-1] // 32, 32).max(-1).repeat(32, -1)
        return (largest / 250) @ w + 1e-6
    return x @ w * (2**-7 if kernel == "tiles" else 2**-19) + 1e-6


def run_a_variant(draw, forced, call):
    """With a drawn number of rows and of parts, where the problem has such a variant."""
    rows = (16, 32, 64, 128) if forced["kernel"] == "tiles" else (1, 2, 4, 8)
    params = {"rows": draw.choice(rows), "parts": draw.choice((1, 2, 8))}
    while params:
        try:
            return call(**forced, params=params)
        except cubedock.UnsupportedError:
            params.popitem()
    return call(**forced)


@pytest.mark.parametrize("format", [*FORMATS, *REALS])
def test_products_match_the_values_of_the_weights(draw, forced, format):
    if forced["kernel"] == "int8" and format in REALS:
        pytest.skip("plain weights have no codes")
    for _ in draws(1):
        batch = draw.choice(((), (), (3,), (2, 3), (2, 2, 2)))
        m, n, k = (
            draw.choice((1, 2, 5, 17, 70)),
            draw.choice((1, 20, 32, 79, 144)),
            draw_depth(draw, format),
        )
        w, weights = draw_weights(draw, format, (*draw.broadcastable(batch), n, k))
        dtype, out_dtype = draw.choice(REALS), draw.choice(REALS)
        x, values = draw.operand(dtype, (*batch, m, k))
        shape = (*batch, m, n)
        (c, addend), (bias, shift) = draw.operand(out_dtype, shape), draw.operand("f32", (n,))
        out = draw.out(out_dtype, shape)
        options = {
            "c": c,
            "bias": bias,
            "alpha": 0.5,
            "beta": 2,
            "activation": "relu",
            "out": out.tensor,
        }
        if format in REALS and forced["kernel"] == "units":
            forced["precision"] = "bf16"  # Two plain operands then come to these kernels.
        run_a_variant(
            draw,
            forced,
            lambda x=x, w=w, o=options, **f: cubedock.matmul(x, transposed(w), **o, **f),
        )
        expected = np.maximum(0.5 * values @ weights.mT + 2.0 * addend.astype(float) + shift, 0)
        bound = error_bound(forced["kernel"], values, weights.mT) + 1e-5
        assert_close(out.read(), expected, out_dtype, 1, atol=bound)


@pytest.mark.parametrize("format", ["q4_k", "mxfp4", "bf16"])
def test_grouped_products(draw, forced, format):
    if forced["kernel"] == "int8" and format in REALS:
        pytest.skip("plain weights have no codes")
    for _ in draws(1 if draw.device.info.kind == "software" else 4):
        tokens, slots, count = (
            draw.choice((1, 3, 40, 150)),
            draw.integer(1, 3),
            draw.choice((1, 4, 9)),
        )
        n, k, dtype = draw.choice((5, 32, 80)), draw_depth(draw, format), draw.choice(REALS)
        w, weights = draw_weights(draw, format, (count, n, k))
        x, values = draw.operand(dtype, draw.choice(((tokens, k), (tokens, slots, k))))
        ids = draw.random.integers(-1, count + 1, (tokens, slots))
        bias, shift = draw.operand("f32", (count, n))
        out = draw.out("f32", (tokens, slots, n))
        arguments = x, w, draw.view(ids, draw.choice(("i32", "i64", "i8")))
        options = {"bias": bias, "out": out.tensor}
        run_a_variant(
            draw, forced, lambda a=arguments, o=options, **f: cubedock.grouped_matmul(*a, **o, **f)
        )
        lines, chosen = values.reshape(tokens, -1, 1, k), weights[ids % count].mT
        is_valid = ((ids >= 0) & (ids < count))[..., None]
        expected = ((lines @ chosen)[:, :, 0] + shift[ids % count]) * is_valid
        bound = error_bound(forced["kernel"], lines, chosen)[:, :, 0] * is_valid
        assert_close(out.read(), expected, "f32", 2, atol=bound)


@pytest.mark.parametrize("rows", [1, 4])
def test_a_graph_replays_with_other_experts(device, rows):
    stream = device.default_stream
    w = stream.upload(np.arange(1, 5, dtype=np.float32)[:, None, None] * np.ones((4, 2, 32), "f"))
    x, ids = (
        cubedock.ones((3, 32), device=device),
        cubedock.zeros((3, 1), dtype="i32", device=device),
    )
    out = cubedock.empty((3, 1, 2), device=device)
    graph = device.record(
        lambda _: cubedock.grouped_matmul(x, w, ids, out=out, params={"rows": rows})
    )
    for routed, sums in ([1, -1, 4], [64, 0, 0]), ([3, 0, 3], [128, 32, 128]):
        stream.copy(ids, stream.upload(np.array(routed, np.int32)[:, None]))
        stream.replay(graph)
        assert read(out)[:, 0].T.tolist() == [sums, sums]


@pytest.mark.parametrize("format", ["q4_0", "q8_0"])
def test_rows_of_whole_blocks_read_nothing_past_their_end(draw, forced, format):
    block = np.float16(1).tobytes() + (b"\x99" * 16 if format == "q4_0" else b"\x01" * 32)
    for k, repack in (96, True), (576, False), (960, True):
        w = place(draw, block * k, format, (32, k), repack)
        product = cubedock.matmul(draw.view(np.ones((1, k)), "f32"), w.T, **forced)
        assert_close(product, np.full((1, 32), k), "f32", atol=0.01)


@pytest.mark.parametrize("size", [4096.0, 2.0**100])
def test_no_precision_overflows(draw, forced, size):
    zero, one = np.float16(0).tobytes(), np.float16(1).tobytes()
    blocks = {
        "q4_1": (zero + np.float16(-1).tobytes() + bytes(16)) * 8,
        "q4_k": zero + one + bytes(4) + b"\x01" * 4 + b"\x10" * 4 + bytes(128),
    }
    for format, row in blocks.items():
        w = place(draw, row * 32, format, (32, 256), True)
        product = cubedock.matmul(np.full((1, 256), size, np.float32), w.T, **forced)
        assert_close(product, np.full((1, 32), -256 * size), "f32", 4)


def test_weights_past_f16_and_inputs_that_are_not_finite(draw, forced):
    w = place(draw, (bytes([147]) + b"\x22" * 16) * 32, "mxfp4", (32, 32), True)
    x = np.ones((3, 32), np.float32)
    x[1, 3], x[2, 3] = -np.inf, np.nan
    expected = np.repeat([[2.0**25], [-np.inf], [np.nan]], 32, 1)
    assert_close(cubedock.matmul(x, w.T, **forced), expected, "f32", 4)


def test_f32_inputs_are_not_rounded_by_default(device):
    x = np.full((40, 64), 1 + 2**-16, np.float32)
    ones = np.ones((64, 64), np.float16)
    for w in device.default_stream.upload(ones), cubedock.quantize(ones, "q4_1", device=device):
        assert_close(cubedock.matmul(x, w.T), np.full((40, 64), 64 + 2**-10), "f32")


def test_a_narrow_result_takes_an_f32_bias(device):
    x, bias = np.full((1, 1), 256, np.float16), np.array([0.25 - 2**16], np.float32)
    product = cubedock.matmul(x, x, bias=bias, device=device)
    assert (product.dtype, product.item()) == (np.float16, 0.25)


def test_vectors_empty_products_and_c_in_place(draw):
    w, weights = draw_weights(draw, "q5_0", (32, 64))
    x, values = draw.operand("f32", (64,))
    total = draw.guarded(np.ones(32), "f32")
    cubedock.matmul(x, w.T, c=total.tensor, out=total.tensor)
    assert_close(total.read(), weights @ values + 1, "f32", atol=1e-3)
    assert_close(x @ w.T, weights @ values, "f32", atol=1e-3)
    assert cubedock.matmul(np.ones((0, 64), "f"), w.T).shape == (0, 32)
    none = QuantizedTensor.from_blocks(b"", "q4_k", (32, 0), device=draw.device)
    for precision in "full", "int8":
        product = cubedock.matmul(np.ones((2, 0), "f"), none.T, bias=2.0, precision=precision)
        assert_close(product, np.full((2, 32), 2), "f32")


def test_only_its_own_rules_see_these_products(device):
    rules = {"rules": [{"kernel": "int8"}]}
    config = cubedock.Config(
        backends=[device.backend],
        matmul={"rules": [{"kernel": "portable", "params": {"split_k": 64}}]},
        quantized_matmul=rules,
    )
    x = np.ones((32, 32), np.float32)
    w = cubedock.quantize(x, "q4_1", device=cubedock.Runtime(config).device(device.id))
    assert_close(cubedock.matmul(x, w.T, precision="int8"), 32 * x, "f32", 4)
    with pytest.raises(cubedock.Error, match=r"quantized_matmul: .*rule.* matches"):
        cubedock.matmul(x, w.T)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, w: cubedock.matmul(x, w), "must be transposed"),
        (lambda x, w: cubedock.matmul(w, x), "only B"),
        (lambda x, w: cubedock.matmul(x[:, :31], w.T), r"\[2, 31\].*k = 32"),
        (lambda x, w: cubedock.matmul(x.astype("f8"), w.T), "f32, f16 or bf16, not f64"),
        (lambda x, w: cubedock.matmul(x, w.T, precision="tf32"), "unknown precision"),
        (lambda x, w: cubedock.matmul(x, w.T, beta=1), "no C"),
        (lambda x, w: cubedock.matmul(x, w.T, bias=np.ones(3, "f")), "the bias"),
        (lambda x, w: cubedock.grouped_matmul(x, w.T, [[0], [0]]), "must not be transposed"),
        (lambda x, w: cubedock.grouped_matmul(x, w, [0, 0]), "experts 2, not 2, 3 and 1"),
        (lambda x, w: cubedock.grouped_matmul(x, w, [[0]] * 3), "grouped_matmul: x"),
        (lambda x, w: cubedock.grouped_matmul(x, w, [[0.5]] * 2), "integers, not f32"),
    ],
)
def test_bad_input_is_refused(device, call, message):
    w = QuantizedTensor.from_blocks(bytes(32 * 18), "q4_0", (1, 32, 32), device=device)
    with pytest.raises(cubedock.Error, match=message):
        call(np.ones((2, 32), np.float32), w)
