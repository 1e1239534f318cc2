"""A kernel's parameters, the arrays that it takes, and what it reads from the program around it."""

import concurrent.futures
import dataclasses
import gc
import signal
import subprocess
import sys
import types
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock
from cubedock import lang


@lang.kernel
def axpy(y, x, a=2):
    i = lang.absolute_pos()
    if i < len(y):
        y[i] += a * x[i]


@lang.kernel
def store(y, make: lang.Constant):
    y[0] = make()


@pytest.fixture
def stored(cpu):
    def launch(kernel, *arguments, **named):
        kernel(y := np.zeros(1), *arguments, device=cpu, **named)
        return y[0]

    return launch


def test_defaults_and_keywords(stream):
    y, x = stream.upload([1, 2]), stream.upload([10, 20])
    axpy(y, x, cube_size=2, stream=stream)
    axpy(a=0.5, x=x, y=y, cube_size=(2,))
    axpy(y, x, np.float32(1), cube_count=np.int64(2))
    axpy(y, x, cube_count=0)
    assert y.numpy().tolist() == [36, 72]


def test_annotations(stored):
    @lang.kernel
    def typed(y: "lang.Tensor[lang.f64]", a: lang.f16, n: int = 1, *, b: float = 0, bias=None):
        assert a.dtype == lang.f16
        y[0] = lang.f64(a) * n + b // 2 + (0 if bias is None else bias[0])

    assert stored(typed, 2049, 3, b=5) == 3 * 2048 + 2
    assert stored(typed, 1.0, bias=np.ones(1)) == 2
    for arguments, saying in [
        ((), "missing a required argument: 'a'"),
        ((1, 2.5), "n is an int, and was given a float"),
        ((np.ones(1),), "a is a number, and was given a ndarray"),
    ]:
        with pytest.raises(TypeError, match=f"cannot launch typed: {saying}"):
            stored(typed, *arguments)
    with pytest.raises(ValueError, match=r"argument 1 \(y\) is a tensor of f32"):
        typed(np.zeros(1, np.float32), 1, device="cpu")


@pytest.mark.parametrize("option", ["cube_count", "cube_size"])
@pytest.mark.parametrize("axes", [-1, 2**64, (), (1, 1, 1, 1)])
def test_a_wrong_launch_is_refused(stored, option, axes):
    with pytest.raises(cubedock.InvalidArgumentError, match=option):
        stored(axpy, np.ones(1), **{option: axes})


@dataclasses.dataclass(frozen=True)
class Options:
    value: float


def test_constants_are_told_apart(stored):
    @lang.kernel
    def describe(y, x: lang.Constant[object]):
        y[0] = len(repr(x))

    for x in 1, 1.0, True, 0.0, -0.0, (1,), (True,), Options(1), Options(1.0), "text", None:
        assert stored(describe, x) == len(repr(x))
    with pytest.raises(TypeError, match="x is a constant, so it must be hashable"):
        stored(describe, [1])


def test_a_kernel_is_traced_seldom(stream):
    traces = []

    @lang.kernel
    def fill(y, a):
        traces.append(y.dtype)
        y[lang.unit_pos()] = a

    for size in range(2, 6):
        for dtype in "f32", "f16":
            fill(y := cubedock.zeros(size, dtype=dtype, stream=stream), size / 2, cube_size=8)
            assert y.numpy().tolist() == [size / 2] * size
    assert traces == ["f32", "f16"]


SCALE = 1


def scaled(x):
    return SCALE * x


def scaled_by_python(x):
    try:
        return SCALE * x
    finally:
        pass


class Scaled:
    SHARED = 1

    def __init__(self):
        self.first = SCALE

    def __neg__(self):
        return SCALE

    @property
    def current(self):
        return SCALE


def test_a_change_around_the_kernel_is_seen(stored, monkeypatch):
    cell, table, array, settings = 1, {"a": [1]}, np.ones(2), types.SimpleNamespace(a=1, b=1)
    instance, module, proxy = Scaled(), sys.modules[__name__], types.MappingProxyType(table)
    makers = [
        lambda: SCALE,
        lambda: scaled(1),
        lambda: scaled_by_python(1),
        lambda: module.SCALE,
        lambda: proxy["a"][0],
        lambda: Scaled().first,
        lambda: object.__new__(Scaled).SHARED,
        lambda: -instance,
        lambda: instance.current,
        lambda: cell,
        lambda: table["a"][0],
        lambda: array[1],
        lambda: array.max(),
        lambda: settings.a,
        lambda: vars(settings)["b"],
    ]
    for cell in 1, 2, 3:
        monkeypatch.setitem(globals(), "SCALE", cell)
        monkeypatch.setattr(Scaled, "SHARED", cell)
        table["a"][0] = array[1] = settings.a = settings.b = cell
        assert [stored(store, make) for make in makers] == [cell] * len(makers)


def test_an_array_around_the_kernel_is_no_argument(cpu, stored):
    array, tensor = np.zeros(1), cubedock.zeros(1, device=cpu)

    def write():
        array[0] = 1

    for make in write, lambda: tensor[0]:
        with pytest.raises(cubedock.InvalidArgumentError, match="pass it as an argument"):
            stored(store, make)


def test_a_kernel_can_be_called_as_a_helper(stream):
    @lang.kernel
    def twice(y, x):
        axpy(y, x)
        axpy(y, x, a=1)

    twice(y := np.float32([1]), [10], stream=stream)
    assert y == 31


def test_a_write_reaches_any_array(device):
    base = np.arange(8, dtype=np.float32)
    axpy(base[::-2], np.broadcast_to(np.float32(10), 4), cube_size=4, device=device)
    axpy(base[::2], [1, 2, 3, 4], cube_size=4, device=device)
    axpy(base, base, 1, cube_size=8, device=device)
    axpy(base[:0], base, cube_size=8, device=device)
    assert (base / 2).tolist() == [2, 21, 6, 23, 10, 25, 14, 27]


def test_a_tensor_of_another_device_is_refused(stream):
    y = cubedock.ones(2, device=cubedock.Runtime().device("cpu"))
    with pytest.raises(cubedock.InvalidArgumentError, match="argument 1 of axpy is not on this"):
        axpy(y, stream.upload([1, 2]), cube_size=2, stream=stream)


def test_a_write_that_would_be_lost_is_refused(device):
    x = np.ones(2, np.float32)
    fixed = np.broadcast_to(x, 2)
    for y, saying in [
        (fixed, r"read-only array \(axpy's y\)"),
        (cubedock.from_dlpack(fixed, device=device), "read-only"),
        ([1, 2], "axpy's y must be a tensor or an array, not a list"),
        (x.astype(">f4"), "swapped bytes"),
        (x[::-1], "writes y, which overlaps x"),
    ]:
        with pytest.raises(cubedock.InvalidArgumentError, match=saying):
            axpy(y, x, cube_size=2, device=device)
    assert x.tolist() == [1, 1]


def test_shared_memory_is_written_by_the_time_of_return(cpu, keep_busy):
    y = np.zeros(2, np.float32)
    keep_busy(cpu.default_stream)
    axpy(cubedock.from_dlpack(y), cubedock.ones(2, device=cpu), cube_size=2)
    assert y.tolist() == [2, 2]


def test_torch_is_told_of_a_write(torch, device):
    y, x = torch.zeros(2, dtype=torch.int64), torch.tensor([2**60 + 1, 3])
    axpy(y, x, cube_size=2, device=device)
    assert (y.tolist(), y._version > 0, x._version) == ([2**61 + 2, 6], True, 0)


def test_a_graph_keeps_its_kernel(device, stream):
    y, x = stream.upload([0, 0]), stream.upload([1, 2])
    graph = device.record(lambda _: lang.kernel(axpy.function)(y, x, 3, cube_size=2))
    gc.collect()
    assert y.numpy().tolist() == [0, 0]
    for _ in range(2):
        stream.replay(graph)
    assert y.numpy().tolist() == [6, 12]
    with pytest.raises(cubedock.UnsupportedError, match="axpy: x is a host array"):
        device.record(lambda _: axpy(y, np.ones(2, np.float32)))


def test_threads_trace_and_launch_at_once(device):
    @lang.kernel
    def count(y, step: lang.Constant):
        total = 0
        for _ in range(len(y)):
            total += step
        y[lang.unit_pos()] += total

    def work(step):
        y = cubedock.zeros(3, stream=(stream := device.create_stream()))
        for _ in range(20):
            count(y, step, cube_size=3, stream=stream)
        return y.numpy()

    steps = [1, 2, 1, 2, 3, 4]
    with concurrent.futures.ThreadPoolExecutor(len(steps)) as pool:
        assert_array_equal(list(pool.map(work, steps)), [[60 * step] * 3 for step in steps])


def test_an_interrupted_trace_leaves_the_kernel_usable(stored):
    signals = [signal.SIGINT]

    def interrupt():
        if signals:
            signal.raise_signal(signals.pop())
        return 7

    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            stored(store, interrupt)
    finally:
        signal.signal(signal.SIGINT, former)
    assert stored(store, interrupt) == 7


def test_a_kernel_that_names_itself_is_collected(cpu):
    def make():
        @lang.kernel
        def circular(y):
            y[0] = len(circular.__name__)

        circular(np.zeros(1), device=cpu)
        return weakref.ref(circular.function)

    function = make()
    gc.collect()
    assert function() is None


def test_a_kernels_module_is_finalised_at_exit(tmp_path):
    (file := tmp_path / "main.py").write_text(
        "from cubedock import lang\n"
        "import os\n"
        "class Last:\n"
        "    def __del__(self, write=os.write): write(1, b'end')\n"
        "last = Last()\n"
        "lang.kernel(lambda: print('start'))(device='cpu')\n"
        "kept = lang.kernel(lambda: lang.barrier())\n"
        "kept(device='cpu')\n"
    )
    assert subprocess.check_output([sys.executable, file], timeout=60) == b"start\nend"
