"""The cuda backend's own kernels for quantised weights and experts, with drawn parameters."""

import numpy as np
import pytest
from blocks import FORMATS, draw_blocks, place
from support import Guarded, assert_close, draws, read, rounded

import cubedock

REALS = ("f32", "f16", "bf16")


@pytest.fixture(params=["few_rows", "wgmma"])
def kernel(request, device):
    if device.backend != "cuda":
        pytest.skip("these kernels are the cuda backend's")
    w = cubedock.quantize(np.ones((32, 32), "f"), "q8_0", device=device)
    try:
        cubedock.matmul(np.ones((1, 32), "f"), w.T, kernel=request.param, precision="bf16")
    except cubedock.InvalidArgumentError:
        pytest.skip("the card is too old for this kernel")
    return request.param


def aligned(draw, dtype, values):
    """With NaN between its rows."""
    strides = [1]
    for extent in values.shape[:0:-1]:
        strides.insert(0, strides[0] * extent + draw.choice((0, 8)))
    return Guarded(draw.device, dtype, values.shape, strides, values=values).tensor


class Factors:
    """Drawn weights of shape [..., n, k], and an x whose type suits them."""

    def __init__(self, draw, format, leading, lines):
        self.n = draw.choice((32, 63, 256, 316, 1056))
        k = FORMATS[format][0] if format in FORMATS else 16
        k *= draw.choice((1, 3, 7, 13) if k == 256 else (1, 2, 5, 36, 45))
        shape = (*leading, self.n, k)
        self.precision = draw.choice(("f16", "bf16")) if format in FORMATS else format
        if format in FORMATS:
            self.w = place(draw, draw_blocks(draw, format, shape), format, shape, True)
            self.weights = read(self.w.dequantize())
        else:
            self.weights = rounded(draw.random.normal(size=shape), format).astype("f")
            self.w = aligned(draw, format, self.weights)
        dtype = draw.choice(("f32", self.precision))
        self.values = rounded(draw.random.normal(size=(*lines, k)), dtype).astype("f")
        self.x = aligned(draw, dtype, self.values)

    def check(self, out, products, expected):
        """Rounding errors cancel, so they stay far below the size of a line's products."""
        size = np.sqrt(np.mean(np.square(products), axis=-1, keepdims=True))
        bound = size * (2**-4 if self.precision == "bf16" else 2**-7)
        assert_close(out.read(), expected, out.tensor.dtype, 1, atol=bound)


def run_a_variant(draw, kernel, call):
    """With as many of the drawn parameters as the problem allows."""
    if kernel == "wgmma":
        params = {"rows": 32 * draw.integer(1, 5), "split": draw.chance(0.6)}
    else:
        params = {"rows": draw.choice((1, 3, 8, 11, 16)), "slices": draw.choice((1, 1, 2, 3, 8))}
        params |= {"planes": draw.choice((1, 5, 8, 16)), "stages": draw.integer(2, 5)}
        params |= {"clusters": draw.choice((1, 3, 200))} if draw.chance(0.5) else {}
    while True:
        try:
            print(params)
            return call(kernel=kernel, params=params)
        except (cubedock.UnsupportedError, cubedock.InvalidArgumentError):
            if not params:
                raise
            params.popitem()


@pytest.mark.parametrize("format", [*FORMATS, "f16", "bf16"])
def test_products(draw, kernel, format):
    for _ in draws(4):
        batch, m = draw.choice(((), (), (3,))), draw.choice((1, 2, 7, 16, 17, 100, 330))
        f = Factors(draw, format, draw.choice((batch, ())), (*batch, m))
        shape, dtype = (*batch, m, f.n), draw.choice(REALS)
        out = draw.out(dtype, shape) if draw.chance(0.3) else None
        out = out or Guarded(draw.device, dtype, shape, [m * f.n, f.n, 1][-len(shape) :])
        options = {"alpha": 0.5, "precision": f.precision, "out": out.tensor}
        expected = products = 0.5 * f.values @ f.weights.mT
        if draw.chance(0.5):
            options["bias"], shift = draw.operand(draw.choice(REALS), (f.n,))
            expected = expected + shift
        if draw.chance(0.3):
            options["c"], addend = draw.operand(dtype, shape)
            options |= {"beta": 2, "activation": "relu"}
            expected = np.maximum(expected + 2 * addend.astype("f"), 0)
        w = f.w.T if format in FORMATS else f.w.mT
        run_a_variant(
            draw, kernel, lambda f=f, w=w, o=options, **k: cubedock.matmul(f.x, w, **o, **k)
        )
        f.check(out, products, expected)


@pytest.mark.parametrize("format", ["q4_k", "mxfp4", "bf16"])
def test_experts(draw, kernel, format):
    for _ in draws(5):
        tokens, slots = draw.choice((1, 3, 40, 700)), draw.integer(1, 3)
        count = draw.choice((1, 4, 9))
        f = Factors(draw, format, (count,), (tokens, draw.choice((1, slots))))
        ids = draw.random.integers(-1, count + 1, (tokens, slots))
        bias, shift = draw.operand("f32", (count, f.n))
        out = Guarded(draw.device, draw.choice(REALS), (tokens, slots, f.n), [slots * f.n, f.n, 1])
        arguments = f.x, f.w, draw.view(ids, draw.choice(("i32", "i64")))
        options = {"bias": bias, "precision": f.precision, "out": out.tensor}
        run_a_variant(
            draw, kernel, lambda a=arguments, o=options, **k: cubedock.grouped_matmul(*a, **o, **k)
        )
        products, expected = np.zeros((2, tokens, slots, f.n), "f")
        lines = np.broadcast_to(f.values, (tokens, slots, f.values.shape[-1]))
        for expert in range(count):
            products[ids == expert] = lines[ids == expert] @ f.weights[expert].T
            expected[ids == expert] = products[ids == expert] + shift[expert]
        f.check(out, products, expected)


def test_whole_rounds_of_tiles_and_a_shared_one(draw, kernel):
    """There are more tiles than a card has multiprocessors. Two runs give the same bits."""
    shape = (3, 2048, 2048)
    w = place(draw, draw_blocks(draw, "q8_0", shape), "q8_0", shape, True)
    values, ids = draw.random.normal(size=(1200, 2048)).astype("f"), np.arange(1200)[:, None] % 3
    x, params = (
        aligned(draw, "f32", values),
        {"rows": 64, "split": True} if kernel == "wgmma" else {"rows": 16},
    )
    first, second = (
        read(cubedock.grouped_matmul(x, w, ids, precision="f16", kernel=kernel, params=params))
        for _ in range(2)
    )
    assert (first == second).all()
    for expert, weights in enumerate(read(w.dequantize())):
        assert_close(first[expert::3, 0], values[expert::3] @ weights.T, "f32", atol=1)


@pytest.mark.parametrize("precision", ["f16", "bf16"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_sum_that_overflows_is_computed_again(draw, kernel, format, precision):
    w = place(draw, draw_blocks(draw, format, (32, 512)), format, (32, 512), True)
    sizes = np.array([[1], [2.0**100], [1], [1]], "f")
    values = draw.random.normal(size=(4, 512)).astype("f")
    values[2, 5], values[3, 7] = np.nan, -np.inf
    got = read(cubedock.matmul(values * sizes, w.T, precision=precision, kernel=kernel)) / sizes
    with np.errstate(invalid="ignore"):
        expected = (values[:, None] * read(w.dequantize()).astype(float)).sum(-1)
    assert_close(got[1:], expected[1:], "f32", atol=2e-3)
