"""Each kernel of the formulas, forced by a rule, on drawn views and axes."""

import numpy as np
import pytest
from formulas import NORMS, REDUCTIONS
from support import DTYPES, Guarded, assert_close, draws
from test_elementwise import check
from test_fusion import check_drawn_formula
from test_normalize import check_drawn_norm, check_hard_rows
from test_reduce import check_drawn_reduction, draw_axes

import cubedock

FAMILIES = ("elementwise", "reduce", "normalize", "fusion")
VECTORS = {16: ("e4m3", "i8", "u8", "bool"), 8: ("f16", "bf16"), 4: ("f32", "i32", "u32")}
VECTORS[2] = ("f64", "i64")
each_width = pytest.mark.parametrize("has_vectors", [False, True], ids=["scalars", "vectors"])


@pytest.fixture
def force(draw, tmp_path):
    """Moves `draw` to a device that has only that kernel, and at the end sees that it ran."""
    forced = []

    def open_device(kernel, has_vectors=None):
        rules = [
            {
                "when": {"dtype": dtype},
                "kernel": kernel,
                "params": {"width": width if has_vectors else 1},
            }
            for width, dtypes in VECTORS.items()
            for dtype in dtypes
        ]
        section = {"rules": [{"kernel": kernel}] if has_vectors is None else rules}
        log = {"timeline": tmp_path / "timeline.json"}
        config = cubedock.Config(log=log, **dict.fromkeys(FAMILIES, section))
        draw.device = cubedock.Runtime(config).device(draw.device.id)
        forced.append(kernel)
        return draw.device

    yield open_device
    draw.device.synchronize()
    assert f"runs {forced[0]}" in (tmp_path / "timeline.json").read_text()


def until_it_can_run(case):
    """A rule that cannot be followed refuses the call, as where no vector would be aligned."""
    for _ in range(300):
        try:
            return case()
        except cubedock.UnsupportedError as refusal:
            assert "matches, but" in str(refusal)
    pytest.fail("the kernel can run none of the drawn calls")


def padded_view(draw):
    """Makes views in any order of axes, whose lines are aligned, and end within a vector."""

    def view(values, dtype):
        strides, step = [0] * values.ndim, 1
        for axis in draw.random.permutation(values.ndim):
            strides[axis] = step
            step = -(-step * max(values.shape[axis], 1) // 16) * 16
        return Guarded(draw.device, dtype, values.shape, strides, 0, values)

    return view if draw.chance(0.7) else draw.guarded


def draw_shape(draw):
    return draw.shape((1, 2, 2, 3, 3, 4), most=30000, empty=0)


@each_width
@pytest.mark.parametrize("kernel", ["held", "tiled"])
def test_elementwise(draw, force, kernel, has_vectors):
    def case():
        dtype, shape = draw.choice(DTYPES), draw_shape(draw)
        values = [draw.values(dtype, own) for own in (shape, shape, draw.broadcastable(shape))]
        out = draw.out(dtype, shape)
        cubedock.clip(*[padded_view(draw)(x, dtype).tensor for x in values], out=out.tensor)
        check(draw.device, "clip", out.read(), [(x, dtype) for x in values])

    force(kernel, has_vectors)
    for _ in draws(3):
        until_it_can_run(case)


@each_width
@pytest.mark.parametrize("kernel", ["held", "looped", "split"])
@pytest.mark.parametrize("family", FAMILIES[1:])
def test_rows(draw, force, family, kernel, has_vectors):
    def case():
        shape, view = draw_shape(draw), padded_view(draw)
        if family == "reduce":
            axis = draw_axes(draw, len(shape))
            check_drawn_reduction(draw, draw.choice(REDUCTIONS), shape, axis, view)
        elif family == "normalize":
            check_drawn_norm(draw, draw.choice(NORMS), shape, view)
        else:
            check_drawn_formula(draw, shape, is_exact=draw.chance(0.5), unfused_on=plain, view=view)

    plain = draw.device
    force(kernel, has_vectors)
    for _ in draws(1):
        until_it_can_run(case)


@pytest.mark.parametrize("kernel", ["held", "looped", "split"])
def test_a_row_is_read_before_its_result_takes_its_place(draw, force, kernel):
    @cubedock.fuse
    def update(x, top):
        new = cubedock.maximum(top, cubedock.max(x, axis=-1, keepdims=True))
        return (x - new) * top, new

    device, values = force(kernel), [draw.values("i32", shape) for shape in ((3, 4000), (3, 1))]
    x, top = (cubedock.asarray(each, device=device) for each in values)
    update(x, top, out=(x, top))
    new = np.maximum(values[1], values[0].max(-1, keepdims=True))
    assert_close(x, (values[0] - new) * values[1], "i32")
    assert_close(top, new, "i32")


@pytest.mark.parametrize("kernel", ["looped", "split"])
def test_hard_rows_in_pieces(force, kernel):
    check_hard_rows(force(kernel))


def test_pieces_meet_in_the_same_order_on_every_run(draw, force):
    device = force("split")
    x = cubedock.asarray(draw.values("f32", 300000), device=device)
    results = [cubedock.sum(x).numpy() for _ in range(10)]
    assert len(np.unique(results)) == 1


@pytest.mark.parametrize("kernel", ["held", "looped", "split", "staged"])
def test_rows_that_start_anywhere_take_vectors(draw, force, kernel):
    """Each operand has a pitch of its own, so that some are in phase and others are not."""

    @cubedock.fuse
    def function(x, y, w):
        top = cubedock.argmax(x, axis=-1, keepdims=True)
        return cubedock.where(x > y, x, w) - cubedock.min(y, axis=-1, keepdims=True), top

    def pitched(dtype, shape, values=None):
        pitch = shape[1] + draw.choice((0, 0, 0, 1, 2, 5, 16))
        return Guarded(draw.device, dtype, shape, [pitch, 1], 0, values)

    def case():
        dtype = draw.choice(("i8", "f16", "bf16", "f32", "i64"))
        shape = draw.integer(2, 70), draw.choice((17, 31, 70, 333, 2050)) + draw.integer(0, 8)
        x, y, w = (draw.values(dtype, own) for own in (shape, shape, (1, shape[1])))
        x[0] = x.min() if dtype[0] == "i" else -np.inf
        out, top = pitched(dtype, shape), draw.out("i64", (shape[0], 1))
        inputs = (pitched(dtype, each.shape, each).tensor for each in (x, y, w))
        function(*inputs, out=(out.tensor, top.tensor))
        assert_close(out.read(), np.where(x > y, x, w) - y.min(-1, keepdims=True), dtype, 1)
        assert_close(top.read(), x.argmax(-1, keepdims=True), "i64")

    force(kernel, has_vectors=kernel != "staged")
    for _ in draws(2):
        until_it_can_run(case)


def test_tiles_of_rows_that_start_anywhere_take_vectors(draw, force):
    force("tiled", has_vectors=True)
    for _ in draws(2):
        dtype = draw.choice(("u8", "bf16", "f32", "i64"))
        batch, rows, columns = draw.integer(1, 3), draw.integer(16, 150), draw.integer(16, 300)
        values = draw.values(dtype, (batch, columns, rows))
        x = Guarded(draw.device, dtype, values.shape, [columns * rows, rows, 1], 0, values)
        pitch = columns + draw.integer(0, 2)
        out = Guarded(draw.device, dtype, (batch, rows, columns), [rows * pitch, pitch, 1], 0)
        cubedock.positive(x.tensor.mT, out=out.tensor)
        assert_close(out.read(), values.swapaxes(1, 2), dtype)


@pytest.mark.parametrize("kernel", ["held", "looped"])
def test_a_constant_row_that_starts_anywhere_has_no_spread(force, kernel):
    x = cubedock.full((9, 101), 12345.678, dtype="f32", device=force(kernel, has_vectors=True))
    assert_close(cubedock.layer_norm(x), np.zeros((9, 101)), "f32")


@pytest.mark.parametrize("shape", [(1024, 512), (777, 1001), (3, 40, 4099)])
def test_a_large_transposition_keeps_every_bit(draw, shape):
    bits = draw.random.integers(0, 1 << 16, shape, np.uint16)
    x = cubedock.asarray(bits.view(np.float16), device=draw.device).mT
    assert np.array_equal(x.contiguous().numpy().view(np.uint16), bits.swapaxes(-1, -2))
    assert_close(x.astype("f32"), bits.view(np.float16).swapaxes(-1, -2), "f32")
