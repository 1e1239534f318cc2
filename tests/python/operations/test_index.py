"""take, take_along_axis, put and index_add, against NumPy."""

import math
import time

import numpy as np
import pytest
from support import DTYPES, FLOATS, INTEGERS, assert_close, draws, read, ruled

import cubedock


def draw_indices(draw, shape, length):
    """A tensor and its values: some negative, some out of bounds, and some far out."""
    dtype = draw.choice(INTEGERS)
    limits = np.iinfo(draw.values(dtype, ()).dtype)
    own = draw.broadcastable(shape) if draw.chance(0.1) else shape
    values = draw.random.integers(-length - 1, length + 2, own)
    far = draw.random.choice([limits.min, limits.max, 2**32, -(2**32), 2**32 + 1], own)
    values = np.clip(np.where(draw.random.random(own) < 0.05, far, values), limits.min, limits.max)
    return draw.view(values, dtype).broadcast_to(shape), np.broadcast_to(values, shape)


def places(indices, length):
    """Those out of bounds become `length`."""
    is_inside = (-length <= indices) & (indices < length)
    return np.where(is_inside, indices % max(length, 1), length)


def with_spare(values, axis):
    """With a slice of zeros at the end of the axis, for the indices that are out of bounds."""
    return np.insert(values, values.shape[axis], 0, axis)


def draw_lookup(draw, most_indices=40):
    """The shape of x, an axis, the shape of the indices, and that of what they pick."""
    shape = draw.shape(most=2048)
    axis = draw.axis(len(shape)) if shape and draw.chance(0.8) else None
    index_shape = draw.shape((0, 1, 1, 1, 2, 3), most=most_indices)
    if axis is None:
        return shape, None, index_shape, index_shape
    at = axis % len(shape)
    return shape, axis, index_shape, shape[:at] + index_shape + shape[at + 1 :]


def test_take(draw):
    for _ in draws(25):
        dtype, (shape, axis, index_shape, result_shape) = draw.choice(DTYPES), draw_lookup(draw)
        x, values = draw.operand(dtype, shape, special=0.2)
        table, along = (values.ravel(), 0) if axis is None else (values, axis)
        indices, numbers = draw_indices(draw, index_shape, table.shape[along])
        out = draw.out(dtype, result_shape)
        cubedock.take(x, indices, axis=axis, out=out.tensor)
        expected = with_spare(table, along).take(places(numbers, table.shape[along]), along)
        assert_close(out.read(), expected, dtype, signed_zeros=True, note=f"{x.layout} {axis}")


def test_take_along_axis(draw):
    for _ in draws(20):
        dtype, whole = draw.choice(DTYPES), draw.shape((1, 2, 2, 3, 4))
        axis = draw.axis(len(whole))
        shape, index_shape = ([1 if draw.chance(0.2) else n for n in whole] for _ in range(2))
        shape[axis] = draw.choice((0, 1, 5, 40))
        x, values = draw.operand(dtype, tuple(shape), special=0.2)
        indices, numbers = draw_indices(draw, tuple(index_shape), shape[axis])
        expected = np.take_along_axis(with_spare(values, axis), places(numbers, shape[axis]), axis)
        actual = cubedock.take_along_axis(x, indices, axis=axis)
        assert_close(actual, expected, dtype, signed_zeros=True, note=f"{x.layout} {axis}")


@pytest.mark.parametrize("kernel", ["search", "claim", "sort"])
def test_put_lets_the_last_of_a_repeated_index_win(draw, kernel):
    draw.device = ruled(draw.device, "index", kernel)
    for _ in draws(12 if kernel == "search" else 5):
        dtype = draw.choice(DTYPES)
        shape, axis, index_shape, picked_shape = draw_lookup(draw, draw.choice((40, 400)))
        start = draw.values(dtype, shape)
        x = draw.guarded(start, dtype)
        table, along = (start.ravel(), 0) if axis is None else (start, axis % len(shape))
        length = table.shape[along]
        indices, numbers = draw_indices(draw, index_shape, length)
        source, values = draw.operand(dtype, draw.broadcastable(picked_shape), special=0.2)
        cubedock.put(x.tensor, indices, source, axis=axis)

        expected, before = with_spare(table, along), (slice(None),) * along
        for at, place in np.ndenumerate(places(numbers, length)):
            expected[(*before, place)] = np.broadcast_to(values, picked_shape)[(*before, *at)]
        expected = np.delete(expected, length, along).reshape(shape)
        assert_close(x.read(), expected, dtype, signed_zeros=True, note=f"{x.tensor.layout} {axis}")


@pytest.mark.parametrize("kernel", ["sum", "serial"])
def test_index_add(draw, kernel):
    draw.device = ruled(draw.device, "index", kernel)
    dtypes = DTYPES if kernel == "sum" else ("f32", "f64", "i32", "u32", "i64")
    for _ in draws(6):
        dtype, shape = draw.choice(dtypes), draw.shape((1, 2, 2, 3), most=512)
        axis, count = draw.axis(len(shape)), draw.choice((0, 1, 16, 17, 100, 300))
        along, alpha = axis % len(shape), draw.choice((1, 1, 2, 3 if dtype == "bool" else -1))
        # Sums of whole numbers are exact in any order.
        start = np.rint(draw.values(dtype, shape).astype(np.float64))
        x = draw.guarded(start, dtype)
        indices, numbers = draw_indices(draw, (count,), shape[axis])
        source_shape = (*shape[:along], count, *shape[along + 1 :])
        values = np.rint(draw.values(dtype, source_shape).astype(np.float64))
        out = x if draw.chance(0.5) else draw.out(dtype, shape)
        source = draw.view(values, dtype)
        cubedock.index_add(x.tensor, axis, indices, source, alpha=alpha, out=out.tensor)

        expected = with_spare(start, along).astype(np.int64)
        at = (*(slice(None),) * along, places(numbers, shape[axis]))
        np.add.at(expected, at, alpha * values.astype(np.int64))
        assert_close(out.read(), np.delete(expected, shape[axis], along), dtype, note=str(shape))
        if out is not x:
            assert_close(x.read(), start, dtype)


@pytest.mark.parametrize("dtype", ["f32", "bf16", "i32"])
def test_a_long_histogram_on_a_processor(cpu, dtype):
    count = 2**21
    with ruled(cpu, "index", "serial").default_stream:
        x = cubedock.asarray([-0.0, 0, 0, 0, 0, 0, 3, 0], dtype)[::2]
        indices = cubedock.asarray(np.resize([1, -2, 1, 9], count))
        cubedock.index_add(x, 0, indices, cubedock.ones(count, dtype=dtype), alpha=2, out=x)
        assert_close(x, [-0.0, count, count // 2, 3], dtype, signed_zeros=dtype != "i32")


@pytest.mark.parametrize(("dtype", "inner"), [("bf16", 96), ("u8", 12), ("f64", 2), ("f16", 7)])
def test_rows_move_with_their_bits_as_they_are(device, dtype, inner):
    size = {"u8": 1, "f64": 8}.get(dtype, 2)
    bits = np.random.default_rng(1).integers(0, 256, (50, inner * size), np.uint8)
    bits[::2, size - 1 :: size] = 0xFF  # Many NaN, quiet and not.
    stream = device.default_stream
    table = cubedock.Tensor(stream.allocate_buffer(bits.size), dtype, (50, inner))
    stream.upload_bytes(table.buffer, bits)
    order = np.random.default_rng(2).permutation(50)

    def bits_in_table():
        return np.frombuffer(stream.download_bytes(table.buffer), np.uint8)[: bits.size]

    cubedock.put(table, np.arange(50), cubedock.take(table, order, axis=0), axis=0)
    assert np.array_equal(bits_in_table().reshape(bits.shape), bits[order])


def test_an_index_out_of_bounds_reads_zero_and_writes_nothing(draw):
    table = draw.guarded(np.arange(1, 9).reshape(4, 2), "f32")
    taken = cubedock.take(table.tensor, [3, 4, -5, -4], axis=0)
    assert read(taken).tolist() == [[7, 8], [0, 0], [0, 0], [1, 2]]
    cubedock.put(table.tensor, [3, 4, -5], 0, axis=0)
    source = np.ones((3, 2), np.float32)
    cubedock.index_add(table.tensor, 0, [2**32, 0, -(2**63)], source, out=table.tensor)
    assert table.read().tolist() == [[2, 3], [3, 4], [5, 6], [0, 0]]
    assert read(cubedock.take(table.tensor[0, 0], [0, 1, -1, -2])).tolist() == [2, 0, 2, 0]


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_index_add_loses_no_update_to_a_repeated_index(device, dtype):
    count = 100_000
    x, ones = cubedock.zeros(3, dtype=dtype, device=device), np.ones(count, np.float32)
    indices = cubedock.asarray(np.ones(count, np.int32), device=device)
    source = cubedock.asarray(ones, dtype=dtype, device=device)
    for _ in range(3):
        assert_close(cubedock.index_add(x, 0, indices, source), [0, count, 0], dtype)


def test_many_repeats_give_the_same_bits_on_every_run(draw):
    numbers = draw.random.zipf(1.3, 30_000) % 5000
    values = draw.values("f32", numbers.shape)
    indices, source = (cubedock.asarray(x, device=draw.device) for x in (numbers, values))
    x = cubedock.zeros(5000, device=draw.device)
    sums = [read(cubedock.index_add(x, 0, indices, source)) for _ in range(3)]
    assert len({each.tobytes() for each in sums}) == 1
    assert np.allclose(sums[0], np.bincount(numbers, values, 5000), atol=1e-3)

    cubedock.put(x, indices, source)
    last = np.zeros(5000, np.float32)
    for number, value in zip(numbers, values, strict=True):
        last[number] = value
    assert np.array_equal(read(x), last)


def test_index_add_keeps_special_values_to_their_own_places(device):
    device = ruled(device, "index", "sum")
    x = cubedock.asarray(np.array([-0.0, -0.0, 1, 1, 1], np.float32), device=device)
    indices = np.repeat([0, 2, 3, 4], 40)
    source = np.repeat(np.array([-0.0, np.inf, 1, 1], np.float32), 40)
    source[-1] = np.nan
    actual = cubedock.index_add(x, 0, indices, source)
    assert_close(actual, [-0.0, -0.0, np.inf, 41, np.nan], "f32", signed_zeros=True)


@pytest.mark.parametrize("count", [3, 5000])
def test_the_cost_of_a_put_does_not_grow_with_the_table(count):
    device = cubedock.Runtime().device("cpu")
    table = cubedock.empty(2**28, dtype="u8", device=device)  # Few of its pages are touched.
    indices = cubedock.asarray(np.arange(count), device=device)
    cubedock.put(table, indices, 7)
    assert cubedock.take(table, indices).numpy().tolist() == [7] * count
    assert device.memory_usage().total.peak_bytes_in_use < 2**28 + 2**20


@pytest.mark.parametrize("shape", [(1,), (500_000,)], ids=["one place", "many places"])
def test_index_add_takes_no_quadratic_time(cpu, shape):
    cpu = ruled(cpu, "index", "sum")
    indices = np.random.default_rng(1).permutation(500_000) % shape[0]
    start = time.process_time()
    sums = cubedock.index_add(
        np.zeros(shape, np.int32), 0, indices, np.ones(500_000, np.int32), device=cpu
    )
    assert time.process_time() - start < 5
    assert np.array_equal(sums, np.bincount(indices))


def test_values_are_converted_to_the_type_of_what_they_are_stored_in(draw):
    for source_type, dtype in [("f32", "f16"), ("bf16", "f32"), ("i32", draw.choice(FLOATS))]:
        values = draw.values(source_type, (3, 16))
        source = cubedock.asarray(values, dtype=source_type, device=draw.device)
        table = cubedock.zeros((3, 16), dtype=dtype, device=draw.device)
        cubedock.put(table, [2, 1, 0], source, axis=0)
        assert_close(table, values[::-1], dtype)
        assert_close(cubedock.take(source, [0, 1, 2], axis=0, out=table), values, dtype)


def test_numbers_and_lists_lose_no_bits(cpu):
    x, whole = np.zeros(3), np.zeros(2, np.int64)
    cubedock.put(x, 0, 0.1, device=cpu)
    cubedock.put(x, [1], [0.2], device=cpu)
    cubedock.put(x, [], 5, device=cpu)
    assert cubedock.index_add(x, 0, [2], [0.3], device=cpu).tolist() == [0.1, 0.2, 0.3]
    cubedock.put(whole, -1, 2**62 + 1, device=cpu)
    assert whole.tolist() == [0, 2**62 + 1]


def test_pytorch_s_arrays_give_pytorch_s_results(cpu, torch):
    x, indices, source = torch.arange(12.0).reshape(3, 4), torch.tensor([3, 0, 3]), torch.ones(3, 3)
    assert torch.equal(cubedock.take(x, indices, axis=1, device=cpu), x.index_select(1, indices))
    actual = cubedock.take_along_axis(x, indices[:, None], axis=1, device=cpu)
    assert torch.equal(actual, torch.take_along_dim(x, indices[:, None], 1))
    expected = torch.index_add(x, 1, indices, source, alpha=0.5)
    assert cubedock.index_add(x, 1, indices, source, alpha=0.5, out=x, device=cpu) is x
    assert torch.equal(x, expected)


def test_a_graph_reads_its_indices_at_each_replay(device):
    stream = device.default_stream
    cache, counts = cubedock.zeros((4, 2), device=device), cubedock.zeros(4, device=device)
    position = cubedock.zeros(1, dtype="i32", device=device)
    row, seen = cubedock.zeros((1, 2), device=device), cubedock.zeros((1, 2), device=device)
    one = cubedock.ones(1, device=device)

    def step(_):
        cubedock.take(cache, position, axis=0, out=seen)
        cubedock.put(cache, position, row, axis=0)
        cubedock.index_add(counts, 0, position, one, out=counts)

    graph = device.record(step)
    for value, at in enumerate([2, 0, 2], 1):
        stream.fill(position, at)
        stream.fill(row, value)
        stream.replay(graph)
    assert read(cache)[:, 0].tolist() == [2, 0, 3, 0]
    assert read(seen).tolist() == [[1, 1]]
    assert read(counts).tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: cubedock.take(x, [0.5]), "indices are f32, and must be integers"),
        (lambda x: cubedock.take(x, [True]), "indices are bool"),
        (lambda x: cubedock.take(x, [0], axis=2), "rank 2 has no axis 2"),
        (lambda x: cubedock.take(x, [0], axis=0, out=x[:1]), "overlaps"),
        (lambda x: cubedock.take(x, [0], out=np.zeros(2, np.float32)), "shape"),
        (lambda x: cubedock.take(x, [0], out=np.zeros(1, np.int32)), "i32 cannot take"),
        (lambda x: cubedock.take(x, np.zeros((1,) * 8, int), axis=0), "at most 8 axes"),
        (lambda x: cubedock.take_along_axis(x, [0]), "must have one rank"),
        (lambda x: cubedock.take_along_axis(x, [[0]] * 3), "broadcast along all axes but 1"),
        (lambda x: cubedock.put(x, [0], [1.0, 2.0], axis=0), "does not broadcast to"),
        (lambda x: cubedock.put(x, [0], x[1], axis=0), "overlaps"),
        (lambda x: cubedock.put(np.zeros(2, int), [0], x[0, :1]), "i64 cannot take"),
        (lambda x: cubedock.index_add(x, 0, [[0]], x), "must have one axis"),
        (lambda x: cubedock.index_add(x, 0, [0], x), r"call for \[1, 3\]"),
        (lambda x: cubedock.index_add(x, 0, [0, 1], x, out=x), "overlaps"),
        (lambda x: cubedock.index_add([1], 0, [0], [1], alpha=0.5), "alpha must be an integer"),
    ],
)
def test_an_error_names_its_cause(cpu, call, message):
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        call(cubedock.zeros((2, 3), device=cpu))


@pytest.mark.large
def test_offsets_pass_two_to_the_31(device):
    shape = (2**21 + 2, 1024)
    table, last = cubedock.zeros(shape, dtype="u8", device=device), shape[0] - 1
    row = np.arange(1024).astype(np.uint8)
    cubedock.put(table, [last], row, axis=0)
    cubedock.put(table, np.full(3000, math.prod(shape) - 1), 9)
    cubedock.index_add(table, 0, [-1, last], np.ones((2, 1024), np.uint8), out=table)
    expected = np.append(row[:-1], 9).astype(np.uint8) + 2
    assert read(cubedock.take(table, [2**31 + 1024 + 5, 5])).tolist() == [7, 0]
    turned = cubedock.take(table, np.roll(np.arange(shape[0]), -1), axis=0)
    assert np.array_equal(turned[-2].numpy(), expected)
    assert not turned[-1].numpy().any()


@pytest.mark.large
@pytest.mark.parametrize("count", [100, 20_000])
def test_places_that_differ_only_past_32_bits_are_not_repeats(device, count):
    table = cubedock.empty(2**32 + count, dtype="u8", device=ruled(device, "index", "sort"))
    indices = np.concatenate([np.arange(count) + 2**32, np.arange(count)])
    values = np.repeat(np.array([3, 5], np.uint8), count)
    cubedock.put(table, np.tile(indices, 2), np.concatenate([values[::-1], values]))
    assert np.array_equal(np.concatenate([table[2**32 :].numpy(), table[:count].numpy()]), values)
