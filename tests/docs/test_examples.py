"""Every fenced block of the manual is run, compiled or checked, here or by a test that is named.

CUBEDOCK_BUILD names the build folder. A new block fails `test_every_block_is_covered` until it has
a place in examples.cpp or in one of the tables below.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pages import BLOCKS, ROOT, TEXTS

BUILD = Path(os.environ.get("CUBEDOCK_BUILD", ROOT / "build"))
PROGRAM = Path(__file__).with_name("examples.cpp")

# Blocks, by patterns of their names, that nothing here runs.
ELSEWHERE = {
    r"plugins\.\d+\.(cmake|cpp|sh|text|yaml)": "tests/package/test_plugins.py follows the page",
    r"python(-kernels)?\.\d+\.python": "tests/python/test_package.py runs it",
    r"pytorch\.\d+\.python": "tests/python/test_package.py runs it",
    r"(indexing|operations|random|sorting)\.\d+\.python": "tests/python/test_package.py runs it",
    r"(attention|quantized)\.\d+\.python": "tests/python/test_package.py runs it",
    r"plugins\.1\.console": "it starts a debugger",
    r".*\.mermaid": "it is a diagram",
}

# Lines of `sh` blocks, by how they start, that nothing here runs.
OTHER_COMMANDS = {
    r"tools/dev ": "it builds the project; test_text.py checks that the script has the command",
    r"sudo apt install ": "it changes the machine; `tools/dev test-source` uses the packages",
    r"cmake -B build ": "`tools/dev test-source` runs it",
    r"cmake -D CUBEDOCK_GGML|cmake --build build --target cubedock_ggml": "`tools/dev ggml` does",
    r"GGML_BACKEND_PATH=": "it needs a model; `tools/dev test-llama` runs llama.cpp in this way",
    r"pip install ": "`tools/dev test-pip` runs it",
    r"export PKG_CONFIG_PATH=|g\+\+ ": "tests/package/test_archive.py runs it",
    r"export CUBEDOCK_PLUGIN_PATH=|CUBEDOCK_TEST_DEVICES=|PATH=.*/collect ": "it needs a card",
    r"python3 benchmarks/draw_shapes.py ": "tests/cli/test_bench.py runs it",
}

# Blocks whose lines stand in a file that other tests build, but for the names in PLACEHOLDER.
EXCERPTS = {
    "CONTRIBUTING.1.cmake": "tests/operation/CMakeLists.txt",
    "CONTRIBUTING.1.cpp": "tests/operation/transpose/transpose.cpp",
    "CONTRIBUTING.2.cpp": "tests/operation/transpose/transpose.cpp",
    "CONTRIBUTING.3.cpp": "tests/operation/transpose/transpose.cpp",
    "install.1.cmake": "tests/package/consumer/CMakeLists.txt",
    "install.2.cmake": "tests/package/consumer/CMakeLists.txt",
    "mpi.1.cmake": "examples/mpi/CMakeLists.txt",
    "mpi.2.cpp": "examples/mpi/nccl_sum.cpp",
}
PLACEHOLDER = r"\b(?:app|URL|COMMIT)\b"

# Messages, each with a command that prints it.
MESSAGES = {
    "configuration.1.text": "config check config.yaml",
    "troubleshooting.1.text": "replay large.csv --device cpu --limit 192MiB",
}

SHAPES = "suite,m,n,k,layout\nsquare,16,16,16,NT\n"
FILES = {
    "shapes.csv": SHAPES,
    "benchmarks/matmul-shapes.csv": SHAPES,
    "benchmarks/traces/gpt2-train.csv": "id,lower,upper,size\na,0,2,4096\nb,1,3,100\n",
    "large.csv": f"id,lower,upper,size\na,0,2,{120 << 20}\nb,1,2,{90 << 20}\n",
    "options.yaml": "backends: [{name: cpu, options: {threads: 2}}]",
    "config.yaml": "memory:\n  limt: 1 GiB\n",
}


def matches(table, text):
    return any(re.match(pattern, text) for pattern in table)


def blocks_in(language):
    return [b for b in BLOCKS if b.language == language and not matches(ELSEWHERE, b.name)]


def arguments_of(line):
    """What follows the command's name, or None for another command."""
    found = re.match(r"(?:build/bin/)?cubedock (.*)", line)
    return found and found[1]


class Folder:
    """Holds small files under the names that the examples use. No user's settings reach it."""

    def __init__(self, path):
        self.path = path
        self.environment = {**os.environ, "XDG_CONFIG_HOME": path, "XDG_CACHE_HOME": path}
        self.environment.pop("CUBEDOCK_CONFIG", None)
        for name, text in {**FILES, **TEXTS}.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(text)
        for name, shape in {"x": (2, 3), "weights": (4, 3), "bias": (4,)}.items():
            np.save(path / f"{name}.npy", np.ones(shape, np.float32))
        (path / "build").mkdir()
        (path / "build/mine.so").symlink_to(BUILD / "lib/cubedock/cubedock_cpu.so")

    def run(self, *command, succeeds=True, **variables):
        result = subprocess.run(
            command,
            cwd=self.path,
            env={**self.environment, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    def cubedock(self, arguments, succeeds=True):
        return self.run(BUILD / "bin/cubedock", *shlex.split(arguments), succeeds=succeeds)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("examples"))


@pytest.fixture(scope="module")
def backends(folder):
    plugins = json.loads(folder.cubedock("devices --json"))["plugins"]
    return {plugin["name"] for plugin in plugins if plugin["status"] == "loaded"}


def test_every_block_is_covered():
    in_program = re.findall(r'"(\w+\.\d+\.\w+)(?:\.so)?"', PROGRAM.read_text())
    named = {*in_program, *EXCERPTS, *MESSAGES}
    assert named - TEXTS.keys() == set(), "these blocks are gone"
    left = [b for b in BLOCKS if b.name not in named and not matches(ELSEWHERE, b.name)]
    assert [block.name for block in left if block.language not in ("sh", "yaml")] == []
    lines = [line for block in blocks_in("sh") for line in block.lines if not arguments_of(line)]
    assert [line for line in lines if not matches(OTHER_COMMANDS, line)] == []


@pytest.mark.parametrize("name", [block.name for block in blocks_in("yaml")])
def test_a_config_is_valid(folder, backends, name):
    assert "is valid" in folder.cubedock(f"config check {name}")
    for backend in backends & set(re.findall(r"\w+", TEXTS[name])):
        assert "is valid" in folder.cubedock(f"config check {name} --device {backend}")


@pytest.mark.parametrize(
    "arguments", [a for block in blocks_in("sh") for a in map(arguments_of, block.lines) if a]
)
def test_a_command_runs(folder, arguments):
    """On cpu in place of a card, with no peer, and with one group of the conformance suite."""
    arguments = re.sub(r"(--device|^conform) (cuda|hip|vulkan)\S*", r"\1 cpu", arguments)
    arguments = re.sub(r" --peer (cublas|ggml-vulkan|openblas|cuda-async)\b", "", arguments)
    if arguments.startswith("conform") and "--case" not in arguments:
        arguments += " --case backend"
    assert folder.cubedock(arguments)
    for written in re.findall(r"(?:-o|--csv|--plot|--placements) (\S+)", arguments):
        assert (folder.path / written).stat().st_size > 0


@pytest.mark.parametrize("name", MESSAGES)
def test_a_message_is_printed(folder, name):
    assert " ".join(TEXTS[name].split()) in folder.cubedock(MESSAGES[name], succeeds=False)


@pytest.mark.parametrize("block", [b for b in BLOCKS if b.name in EXCERPTS], ids=lambda b: b.name)
def test_an_excerpt_stands_in_its_file(block):
    whole = (ROOT / EXCERPTS[block.name]).read_text()
    for line in block.lines:
        assert re.search(r"\S+".join(map(re.escape, re.split(PLACEHOLDER, line))), whole), line


def test_the_cuda_source_compiles(folder):
    nvcc = shutil.which("nvcc") or pytest.skip("there is no nvcc")
    (source,) = re.findall(r'R"\((.*?)\)"', TEXTS["kernels.1.cpp"], re.DOTALL)
    (folder.path / "axpy.cu").write_text(source)
    assert ".entry axpy(" in folder.run(nvcc, "--ptx", "axpy.cu", "-o", "-")


@pytest.fixture(scope="module")
def program(folder):
    """One translation unit for all the C++, since most of the time goes into the headers."""
    flags = "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/core/include"
    kernel = "-shared", "-fPIC", "cpu.1.c", "-o", "cpu.1.c.so"
    folder.run(os.environ.get("CC", "cc"), *flags, *kernel)
    compiler = [os.environ.get("CXX", "c++")]
    if mpi := shutil.which("mpicxx"):
        compiler = [mpi, "-DWITH_MPI", "-DOMPI_SKIP_MPICXX", f"-I{ROOT}/integrations/mpi/include"]
    library = f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lcubedock"
    folder.run(*compiler, "-std=c++20", *flags, "-I.", PROGRAM, *library, "-o", "examples")
    return folder.path / "examples"


@pytest.mark.parametrize("part", ["cpu", "vulkan", "cuda", "mpi"])
def test_the_cpp_gives_the_right_values(folder, program, backends, part):
    if not (shutil.which("mpicxx") if part == "mpi" else part in backends):
        pytest.skip(f"{part} is not available")
    (folder.path / "only.yaml").write_text(f"backends: [{'cpu' if part == 'mpi' else part}]")
    alone = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
    printed = folder.run(program, part, CUBEDOCK_CONFIG="only.yaml", **alone)
    assert part != "mpi" or "y has 1000 columns, and the last is 64\n" in printed
