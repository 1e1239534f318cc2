"""Uses cubedock as someone outside its environment would: with the system's compiler and libraries.

CUBEDOCK_BUILD names the build folder that the archive is made from.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
COMPILER_CACHE = {
    name: value
    for name, value in os.environ.items()
    if name.startswith("CCACHE_") or name == "CMAKE_CXX_COMPILER_LAUNCHER"
}


def headers_of(binary):
    command = [os.environ.get("OBJDUMP", "objdump"), "--private-headers", binary]
    return subprocess.check_output(command, text=True)


class Outside:
    """Runs commands in a folder of their own, with nothing of ours but the compiler cache."""

    def __init__(self, folder):
        self.folder = folder

    def require(self, *programs):
        for program in programs:
            if shutil.which(program, path=SYSTEM_PATH) is None:
                pytest.skip(f"the system has no {program}")
        if "g++" in programs and int(self.run("g++", "-dumpversion").split(".")[0]) < 12:
            pytest.skip("the system's g++ is older than 12")

    def run(self, *command, status=0, cwd=None, **variables):
        result = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.folder,
            env={"PATH": SYSTEM_PATH, "HOME": str(self.folder), **COMPILER_CACHE, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    def build(self, source, *options, target="all"):
        """Builds a CMake project into `build`, and returns what configuring it printed."""
        self.require("cmake", "make", "g++")
        report = self.run("cmake", "-S", source, "-B", "build", *options)
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count())
        self.run("cmake", "--build", "build", "--parallel", jobs, "--target", target, "--", "-k")
        return report


@pytest.fixture
def outside(tmp_path):
    return Outside(tmp_path)


@pytest.fixture
def consumer(tmp_path):
    """A user's project, outside the checkout."""
    folder = shutil.copytree(ROOT / "tests/package/consumer", tmp_path / "consumer")
    shutil.copy(ROOT / "tests/runtime/first_program.cpp", folder)
    return folder


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The unpacked archive, under another name than it was packed with."""
    folder = tmp_path_factory.mktemp("archive")
    build = Path(os.environ.get("CUBEDOCK_BUILD", ROOT / "build"))
    subprocess.run(["cpack", "-B", folder], cwd=build, check=True)
    (archive,) = folder.glob("cubedock-*.tar.gz")
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    return (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "moved")
