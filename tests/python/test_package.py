"""The stubs, the command and the manual."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cubedock

ROOT = Path(__file__).resolve().parents[2]


def test_the_stub_is_true_to_the_native_module():
    stubgen = pytest.importorskip("nanobind.stubgen")
    if not importlib.metadata.version("nanobind").startswith("2."):
        pytest.skip("the package is built with nanobind 2, whose stubs differ from later ones'")
    generator = stubgen.StubGen(cubedock._native)
    generator.put(cubedock._native)
    stub = Path(cubedock.__file__).with_name("_native.pyi").read_text()
    assert stub == generator.get(), "build the target cubedock_python_stub to bring it up to date"


def test_the_command_runs():
    command = [sys.executable, "-m", "cubedock", "kernels", "--device", "cpu", "--json"]
    listed = json.loads(subprocess.check_output(command))["kernels"]
    kernels = cubedock.device("cpu").matmul_kernels
    assert [kernel["name"] for kernel in listed] == [kernel.name for kernel in kernels]


def examples(marker, name="python.md"):
    page = (ROOT / "docs" / name).read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    return [block for block in blocks if marker(block)]


def test_the_manuals_examples_run(run_python):
    blocks = examples(lambda block: True)
    assert blocks
    run_python("\n".join(blocks))


@pytest.mark.parametrize(
    "page",
    ["attention.md", "indexing.md", "operations.md", "quantized.md", "random.md", "sorting.md"],
)
def test_the_examples_of_operations_run(page, run_python):
    blocks = examples(lambda block: True, page)
    assert blocks
    run_python("\n".join(blocks))


def test_the_examples_of_kernels_run(device, tmp_path):
    if device.info.kind == "software":
        pytest.skip("a software driver takes seconds to compile them; test_lang.py runs there")
    blocks = examples(lambda block: True, "python-kernels.md")
    assert blocks
    (tmp_path / "examples.py").write_text("\n".join(blocks))
    (tmp_path / "only.yaml").write_text(f"backends: [{device.backend}]")
    environment = {**os.environ, "CUBEDOCK_CONFIG": str(tmp_path / "only.yaml")}
    command = [sys.executable, tmp_path / "examples.py"]
    assert b"x[2] is -1" in subprocess.check_output(command, env=environment, timeout=120)


def test_the_examples_for_pytorch_run(torch, run_python):
    blocks = examples(lambda block: "cuda" not in block, "pytorch.md")
    assert blocks
    path = f"import sys\nsys.path.append({str(Path(torch.__path__[0]).parent)!r})"
    run_python("\n".join([path, *blocks]))


def test_the_examples_for_pytorch_on_a_card_run(cuda, run_python):
    pytest.importorskip("torch")
    capture, allocator = examples(lambda block: "cuda" in block, "pytorch.md")
    run_python(allocator + capture)
