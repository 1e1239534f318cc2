"""sort, argsort and top_k, against NumPy."""

import numpy as np
import pytest
from support import DTYPES, FLOATS, NUMPY, assert_close, draws, read, ruled

import cubedock


def order_of(values, axis=-1, descending=False):
    """Stable, also where it descends."""
    if not descending:
        return np.argsort(values, axis, kind="stable")
    backwards = np.argsort(np.flip(values, axis), axis, kind="stable")
    return values.shape[axis] - 1 - np.flip(backwards, axis)


def draw_rows(draw, dtype, length, most):
    """A tensor, its values and an axis. The values have many ties, or use all their bits."""
    shape = list(draw.shape((0, 1, 1, 2, 3), most=max(most // max(length, 1), 1)))
    shape.insert(axis := draw.integer(0, len(shape)), length)
    scale = draw.choice((0.3, 3, 1e15 if dtype == "i64" else 1e3 if dtype in FLOATS else 1e8))
    x, values = draw.operand(dtype, tuple(shape), special=draw.choice((0, 0.3)), scale=scale)
    return x, values, axis - draw.choice((0, len(shape)))


def check_top_k(draw, x, values, k, axis, descending):
    order = order_of(values, axis, descending).take(range(k), axis)
    index_type = draw.choice(("i64", "i64", "i32"))
    found, indices = draw.out(x.dtype, order.shape), draw.out(index_type, order.shape)
    cubedock.top_k(x, k, axis=axis, largest=descending, out=(found.tensor, indices.tensor))
    note = f"{k} of {x.layout} along {axis}"
    assert_close(indices.read(), order, index_type, note=note)
    expected = np.take_along_axis(values, order, axis)
    assert_close(found.read(), expected, x.dtype, signed_zeros=True, note=note)


@pytest.mark.parametrize(
    ("kernel", "count", "lengths"),
    [
        ("network", 10, (0, 1, 2, 3, 8, 17, 32, 64, 100, 256, 257, 1000)),
        ("radix", 2, (257, 1024, 4097, 20_000)),
    ],
)
def test_each_kernel_sorts_any_view(draw, kernel, count, lengths):
    draw.device = ruled(draw.device, "sort", kernel)
    for _ in draws(count):
        dtype, length, descending = draw.choice(DTYPES), draw.choice(lengths), draw.chance(0.5)
        x, values, axis = draw_rows(draw, dtype, length, 30_000)
        order, function = (
            order_of(values, axis, descending),
            draw.choice(("sort", "argsort", "top_k")),
        )
        if function == "top_k":
            check_top_k(draw, x, values, draw.integer(0, length), axis, descending)
            continue
        out = draw.out(dtype if function == "sort" else "i64", x.shape)
        getattr(cubedock, function)(x, axis=axis, descending=descending, out=out.tensor)
        expected = np.take_along_axis(values, order, axis) if function == "sort" else order
        assert_close(out.read(), expected, out.tensor.dtype, signed_zeros=True, note=str(x.layout))


def test_a_selection_finds_the_first_k_of_any_view(draw):
    device = draw.device
    for _ in draws(4):
        block, k = draw.choice((4, 16, 64)), draw.choice((1, 2, 7, 16))
        draw.device = ruled(device, "sort", "select", block=block)
        length = 2 * k * block * draw.choice((1, 3, 40)) + draw.choice((0, 1, 7))
        x, values, axis = draw_rows(draw, draw.choice(DTYPES), length, 50_000)
        check_top_k(draw, x, values, k, axis, draw.chance(0.5))


@pytest.mark.parametrize(("dtype", "shape"), [("i32", (1, 70_001)), ("u8", (520, 1100))])
def test_a_radix_sort_spans_many_parts_and_turns(draw, dtype, shape):
    device = ruled(draw.device, "sort", "radix", count=2)
    values = draw.random.integers(-(2**31), 2**31, shape).astype(NUMPY[dtype])
    x = cubedock.asarray(values, device=device)
    assert_close(cubedock.argsort(x), order_of(values), "i64")


@pytest.mark.parametrize("dtype", ["f16", "bf16", "e4m3"])
def test_every_value_of_a_narrow_float_keeps_its_bits_and_finds_its_place(cpu, dtype):
    storage = np.uint8 if dtype == "e4m3" else np.uint16
    bits = np.random.default_rng(1).permutation(np.iinfo(storage).max + 1).astype(storage)
    stream = cpu.default_stream
    x = cubedock.Tensor(stream.allocate_buffer(bits.nbytes), dtype, bits.shape)
    stream.upload_bytes(x.buffer, bits)
    for descending in (False, True):
        found = stream.download_bytes(cubedock.sort(x, descending=descending).buffer)
        expected = bits[order_of(read(x), descending=descending)]
        assert np.array_equal(np.frombuffer(found, storage)[: bits.size], expected)


def test_padding_does_not_tie_with_infinities(device):
    x = cubedock.asarray(np.array([2, -np.inf, 7, -np.inf, 2], np.float32), device=device)
    assert read(cubedock.argsort(x, descending=True)).tolist() == [2, 0, 4, 1, 3]


@pytest.mark.parametrize("kernel", ["network", "radix", "select"])
@pytest.mark.parametrize("dtype", ["f32", "f64", "f16", "i64", "i32", "u32", "u8"])
def test_padding_ties_with_no_value_at_the_end_of_the_order(cpu, kernel, dtype):
    device, is_float = ruled(cpu, "sort", kernel), dtype in FLOATS
    limits = None if is_float else np.iinfo(NUMPY[dtype])
    ends = (np.nan, -np.inf) if is_float else (limits.max, limits.min)
    k = 3 if kernel == "select" else 1001
    for largest, last in zip((False, True), ends, strict=True):
        x = cubedock.asarray(np.full(1001, last, NUMPY[dtype]), device=device)
        assert read(cubedock.top_k(x, k, largest=largest).indices).tolist() == list(range(k))


def test_top_k_of_nan_gives_different_indices_in_bounds(draw):
    values = np.full(1000, np.nan, np.float32)
    check_top_k(draw, draw.view(values, "f32"), values, 3, 0, True)


def test_top_k_of_logits_does_not_depend_on_where_the_best_lie(draw):
    logits = draw.values("bf16", (4, 128_256))
    logits[1].sort()
    logits[2] = 1
    logits[3, :-20] = -np.inf
    x = cubedock.asarray(logits, dtype="bf16", device=draw.device)
    order = order_of(logits, descending=True)[:, :50]
    found = cubedock.top_k(x, 50)
    assert_close(found.indices, order, "i64")
    assert_close(found.values, np.take_along_axis(logits, order, -1), "bf16")


def test_pytorch_s_arrays_give_pytorch_s_results(cpu, torch):
    x = torch.randn(5, 300, generator=torch.Generator().manual_seed(1)).T
    rounded = x.round()
    expected = torch.sort(rounded, dim=0, descending=True, stable=True)
    assert torch.equal(cubedock.sort(rounded, axis=0, descending=True, device=cpu), expected.values)
    indices = cubedock.argsort(rounded, axis=0, descending=True, device=cpu)
    assert torch.equal(indices, expected.indices)
    found = cubedock.top_k(x, 4, axis=0, largest=False, device=cpu)
    assert all(map(torch.equal, found, torch.topk(x, 4, 0, largest=False)))


def test_a_graph_sorts_anew_at_each_replay(draw):
    device, stream = draw.device, draw.device.default_stream
    x, results = cubedock.zeros(70_000, dtype="u8", device=device), []
    graph = device.record(lambda _: results.extend([cubedock.sort(x), cubedock.top_k(x, 5)]))
    for _ in range(2):
        values = draw.random.integers(0, 256, 70_000, np.uint8)
        stream.upload_bytes(x.buffer, values)
        stream.replay(graph)
        assert_close(results[0], np.sort(values), "u8")
        assert_close(results[1].indices, order_of(values, descending=True)[:5], "i64")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: cubedock.sort(x, axis=2), "rank 2 has no axis 2"),
        (lambda x: cubedock.sort(x[0, 0]), "rank 0 has no axis"),
        (lambda x: cubedock.sort(x, out=x), "overlaps"),
        (lambda x: cubedock.sort(x, out=np.zeros((3, 2), np.float32)), "shape"),
        (lambda x: cubedock.sort(x, out=np.zeros((2, 3), np.float16)), "values are f32"),
        (lambda x: cubedock.argsort(x, out=np.zeros((2, 3), np.uint8)), "must be i64"),
        (lambda x: cubedock.top_k(x, 4), "k is 4, and axis 1 has only 3"),
        (lambda x: cubedock.top_k(x, -1), "k is -1"),
    ],
)
def test_an_error_names_its_cause(cpu, call, message):
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        call(cubedock.zeros((2, 3), device=cpu))


@pytest.mark.large
def test_a_row_passes_two_to_the_31(device):
    length = 2**31 + 1000
    x = cubedock.full(length, 5, dtype="u8", device=device)
    cubedock.put(x, [7, 2**31 + 3, length - 1, 2**31], [9, 9, 200, 1])
    values, indices = cubedock.top_k(x, 4)
    assert read(values).tolist() == [200, 9, 9, 5]
    assert read(indices).tolist() == [length - 1, 7, 2**31 + 3, 0]
    ordered = cubedock.sort(x)
    assert read(cubedock.take(ordered, [0, 1, 2**31, -4, -3, -2, -1])).tolist() == [
        1,
        5,
        5,
        5,
        9,
        9,
        200,
    ]
