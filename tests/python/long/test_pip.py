"""Installs the package as users do. It compiles the library: run it with `tools/dev test-pip`.

CUBEDOCK_WHEEL names a wheel, and USER_PATH is the PATH outside the toolchain.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = """
import ctypes
ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)  # The system's comes first, as after torch.
import numpy as np, cubedock
a = np.arange(6, dtype=np.float32).reshape(2, 3)
assert cubedock.matmul(a, a.T).tolist() == [[5, 14], [14, 50]]
@cubedock.lang.kernel
def double(x):
    for i in range(len(x)):
        x[i] *= 2
double(a[1])
assert a[1].tolist() == [6, 8, 10]
for header in "cube.h", "lang/value.hpp":
    assert open(f"{cubedock.get_include()}/cubedock/{header}").read()
print(*(plugin.path.stem for plugin in cubedock.default_runtime().plugins()))
print(open("/proc/self/maps").read())
"""


@pytest.fixture
def install(tmp_path):
    """Installs into a clean environment, tries the package there, and gives its plugins' names."""
    kept = ("HOME", "PIP_", "SSL_", "CMAKE_BUILD_PARALLEL_LEVEL")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(kept) or name.lower().endswith("_proxy")
    }
    environment["PATH"] = f"{tmp_path}/venv/bin:{os.environ['USER_PATH']}"

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    def install_and_try(*requirement):
        run("python3", "-m", "venv", "venv")
        run("pip", "install", *requirement)
        (tmp_path / "program.py").write_text(PROGRAM)
        names, mapped_files = run("python", "program.py").split("\n", 1)
        assert os.path.realpath(os.environ["CONDA_PREFIX"]) not in mapped_files
        plugins = json.loads(run("cubedock", "devices", "--json"))["plugins"]
        assert len(plugins) == len(names.split())
        return {name.removeprefix("cubedock_") for name in names.split()}

    return install_and_try


def test_the_wheel(install):
    assert install(os.environ["CUBEDOCK_WHEEL"]) >= {"cpu", "vulkan", "cuda"}


def test_a_source_build_from_git(install):
    setting = "cmake.define.CUBEDOCK_PLUGINS=cpu"  # The others take minutes where toolkits are.
    assert install(f"git+{ROOT.as_uri()}", "--config-settings", setting) == {"cpu"}
