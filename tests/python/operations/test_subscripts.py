"""`x[index]` and `x[index] = values`, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import assert_close, draws

import cubedock


def draw_index(draw, shape):
    """Integers, slices, None, `...`, arrays that broadcast together, and masks."""
    common, index, axis = draw.shape((1, 1, 2), most=6, empty=0), [], 0
    has_mask = draw.chance(0.25)
    while axis < len(shape) and draw.chance(0.9):
        extent, kind = shape[axis], draw.choice("aaaissn.")
        if kind == "a" and has_mask and not any(isinstance(x, np.ndarray) for x in index):
            index.append(draw.values("bool", shape[axis : axis + draw.integer(1, 2)]))
            axis += index[-1].ndim - 1
        elif kind == "a" and not has_mask:
            index.append(draw.random.integers(-extent, extent, draw.broadcastable(common) or 1))
        elif kind == "i":
            index.append(draw.integer(-extent, extent - 1))
        elif kind == "n" and not any(x is None for x in index):
            index.append(None)
            axis -= 1
        elif kind == "." and not any(x is ... for x in index):
            index.append(...)
            axis += draw.integer(0, len(shape) - axis) - 1
        else:
            index.append(slice(draw.integer(0, 1), None, draw.integer(1, 2)))
        axis += 1
    return (*index, *[slice(None)] * (len(shape) - axis))


def test_indices_are_numpys(draw):
    for _ in draws(60 if draw.device.backend == "cpu" else 6):
        shape = draw.shape((1, 2, 3, 3, 4), most=300, empty=0)
        values, index = draw.values("f32", shape), draw_index(draw, shape)
        x = draw.guarded(values, "f32")
        forms = [np.asarray, np.ndarray.tolist, lambda a: cubedock.asarray(a, device=draw.device)]
        given = tuple(draw.choice(forms)(a) if isinstance(a, np.ndarray) else a for a in index)
        note = f"{shape} at {index}"
        assert_close(x.tensor[given], values[index], "f32", note=note)

        new = draw.values("f32", draw.broadcastable(values[index].shape))
        x.tensor[given] = draw.choice(forms)(new) if new.size else new  # [] has no shape.
        values[index] = new
        assert_close(x.read(), values, "f32", note=note)


def test_an_assignment_may_read_what_it_writes(device):
    expected = np.array([3, 0, 4, 1, 2])
    x = cubedock.asarray(expected, device=device)
    for array in x, expected:
        array[array] = array[[4, 3, 2, 1, 0]]
        array[1:] = array[:-1]
        array[[2, 1, 0]] = array[:3]
        array[array > 1] = array[0]
    assert_array_equal(x.numpy(), expected)


def test_an_assignment_converts(device, torch):
    x = cubedock.zeros((2, 3), dtype="i8", device=device)
    x[0], x[1, :2], x[1, torch.tensor([2])] = [1.9, 300, -1], torch.tensor([4.0, 5]), 6.5
    assert x.tolist() == [[1, 127, -1], [4, 5, 6]]


def test_indices_on_the_device_can_be_recorded(device):
    with device.default_stream:
        x, rows, made = cubedock.arange(6.0).reshape(2, 3), cubedock.asarray([0, 0]), []

    def commands(_):
        x[x > 4] = -1
        made.extend([x[rows, cubedock.arange(1, 3)], x[rows[0]]])

    graph = device.record(commands)
    rows[:] = 1
    device.default_stream.replay(graph)
    assert [tensor.tolist() for tensor in made] == [[4, -1], [3, 4, -1]]


def test_an_index_on_the_device_that_is_outside_reads_zero_and_writes_nothing(device):
    x = cubedock.ones((2, 3), device=device)
    columns = cubedock.asarray([3, -4, 2], device=device)
    assert x[[0, 1, 1], columns].tolist() == [0, 0, 1]
    x[[0, 1, 1], columns] = 5
    assert x.tolist() == [[1, 1, 1], [1, 1, 5]]


@pytest.mark.parametrize(
    ("index", "saying"),
    [
        ([2], "index 2 is outside an axis of 2"),
        ((0, [-4]), "index -4 is outside an axis of 3"),
        ([0.5], "holds integers or is a mask, not float64"),
        ([True] * 3, "a mask of shape"),
        (np.ones((2, 2), bool), "a mask of shape"),
        (([0], [0], [0]), "3 axes does not fit"),
    ],
)
def test_a_wrong_index_is_named(cpu, index, saying):
    x = cubedock.zeros((2, 3), device=cpu)
    with pytest.raises(IndexError, match=saying):
        x[index]
    with pytest.raises(IndexError, match=saying):
        x[index] = 1


@pytest.mark.parametrize("index", [0, [0], np.array([True, False])])
def test_a_read_only_tensor_takes_no_assignment(cpu, index):
    values = np.zeros(2, np.float32)
    values.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        cubedock.from_dlpack(values, device=cpu)[index] = 1
