"""Tests the `cubedock` package that Python finds; for a build, set PYTHONPATH=build/python.

CUBEDOCK_TEST_DEVICES, such as `cuda,vulkan`, names the backends to test, which then must start.
CUBEDOCK_TEST_PYTORCH names a site-packages folder with PyTorch, which then must load.
"""

import importlib
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import cubedock

NAMED_DEVICES = [name for name in os.environ.get("CUBEDOCK_TEST_DEVICES", "").split(",") if name]
if PYTORCH_FOLDER := os.environ.get("CUBEDOCK_TEST_PYTORCH"):
    sys.path.append(PYTORCH_FOLDER)


@pytest.fixture(scope="session", autouse=True)
def isolated_settings(tmp_path_factory):
    """No user's config or cache reaches the tests, and JAX leaves the GPU's memory to others."""
    os.environ.pop("CUBEDOCK_CONFIG", None)
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def open_device(name):
    try:
        return cubedock.device(name)
    except cubedock.UnavailableError as refusal:
        (pytest.fail if name in NAMED_DEVICES else pytest.skip)(str(refusal).splitlines()[0])


@pytest.fixture(params=NAMED_DEVICES or ["cpu", "vulkan", "cuda"])
def device(request):
    return open_device(request.param)


@pytest.fixture
def cpu():
    return open_device("cpu")


@pytest.fixture
def cuda():
    return open_device("cuda")


@pytest.fixture
def torch():
    return (importlib.import_module if PYTORCH_FOLDER else pytest.importorskip)("torch")


@pytest.fixture
def stream(device):
    return device.create_stream()


@pytest.fixture
def ints():
    """Makes arrays of small integers, whose products are exact."""
    random = np.random.default_rng(1)
    return lambda *shape, dtype=np.float32: random.integers(-3, 4, shape).astype(dtype)


@pytest.fixture
def keep_busy():
    """Queues some tens of milliseconds of work on a stream of the cpu or of a fast GPU."""

    def queue(stream):
        size, count = (1024, 4) if stream.device.backend == "cpu" else (8192, 4)
        a = stream.allocate("f32", (size, size))
        stream.fill(a, 0)
        d = stream.allocate("f32", (size, size))
        for _ in range(count):
            cubedock.matmul(a, a, out=d, stream=stream)
        return stream.create_event()

    return queue


@pytest.fixture
def run_python():
    """Runs a program in a process of its own, which must succeed, and gives what it printed."""

    def run(program):
        command = [sys.executable, "-c", textwrap.dedent(program)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        assert "Exception ignored" not in result.stderr
        return result.stdout

    return run
