"""The mock CUDA driver, as another library would call it."""

import ctypes
import functools

import pytest

import cubedock


@pytest.fixture(autouse=True)
def driver():
    library = ctypes.CDLL(None)
    if not hasattr(library, "cubedock_mock"):
        pytest.skip("the mock CUDA driver is not loaded")

    def call(name, *arguments):
        given = [ctypes.c_void_p(x) if isinstance(x, int) else x for x in arguments]
        assert library[name](*given) == 0, name

    return call


@pytest.fixture
def capture(driver):
    """Captures what a function queues, in the strict mode that PyTorch takes. Gives its replay."""

    def capture_graph(stream, queue):
        graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
        driver("cuStreamBeginCapture_v2", stream, 0)
        try:
            queue()
        finally:
            driver("cuStreamEndCapture", stream, ctypes.byref(graph))
        driver("cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, 0)
        driver("cuGraphDestroy", graph)
        return functools.partial(driver, "cuGraphLaunch", executable, stream)

    driver("cuCtxPushCurrent_v2", cubedock.device("cuda:0").native.device)
    yield capture_graph
    driver("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))
