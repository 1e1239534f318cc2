"""Runs the built `cubedock` command as a user would.

CUBEDOCK_BIN names the command; otherwise it is found in the bundle or the build beside these tests.
CUBEDOCK_TEST_DEVICES, such as `cuda,vulkan`, names the backends to test, which then must start.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
NAMED_DEVICES = [name for name in os.environ.get("CUBEDOCK_TEST_DEVICES", "").split(",") if name]


def find_command():
    if "CUBEDOCK_BIN" in os.environ:
        return Path(os.environ["CUBEDOCK_BIN"]).resolve()
    bundled = ROOT / "bin/cubedock"
    return bundled if bundled.exists() else ROOT / "build/bin/cubedock"


class Tool:
    """The command, in a folder of its own that no user's config or cache reaches."""

    known_kernels: ClassVar = {}

    def __init__(self, folder):
        self.path = find_command()
        self.folder = folder
        self.environment = {
            **{name: value for name, value in os.environ.items() if name != "CUBEDOCK_CONFIG"},
            "XDG_CONFIG_HOME": str(folder / ".config"),
            "XDG_CACHE_HOME": str(folder / ".cache"),
        }

    def run(self, *arguments, status=0, through=(), **options):
        result = subprocess.run(
            [*through, self.path, *map(str, arguments)],
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
            cwd=self.folder,
            env=self.environment,
            text=True,
            errors="replace",
            timeout=120,
        )
        assert result.returncode == status, result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def refuses(self, *arguments, saying, status=2):
        """The command names the cause, and leaves every file as it was."""
        before = self.files()
        result = self.run(*arguments, status=status)
        assert saying in result.stderr
        assert result.stdout == ""
        assert self.files() == before

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(self, name):
        return (self.folder / name).read_text()

    def save(self, name, array):
        np.save(self.folder / name, array)
        return name

    def load(self, name):
        return np.load(self.folder / name)

    def kernels(self, backend):
        # Asked once, as a GPU's driver takes a second to start.
        if backend not in self.known_kernels:
            self.known_kernels[backend] = self.json("kernels", "--device", backend)["kernels"]
        return self.known_kernels[backend]

    def require_dtype(self, backend, dtype):
        if not any(dtype in kernel["dtypes"] for kernel in self.kernels(backend)):
            pytest.skip(f"{backend} does not multiply {dtype} on this device")

    def move_away_from_peers(self):
        """Runs a copy of the command from now on, and gives that copy's empty folder of peers."""
        peers = self.folder / "lib/cubedock-peers"
        peers.mkdir(parents=True)
        for entry in (self.path.parents[1] / "lib").iterdir():
            if entry.name != peers.name:
                (peers.parent / entry.name).symlink_to(entry)
        (self.folder / "bin").mkdir()
        self.path = Path(shutil.copy(self.path, self.folder / "bin"))
        return peers

    def require_peer(self, name):
        if not (self.path.parents[1] / f"lib/cubedock-peers/{name}.so").exists():
            pytest.skip(f"the {name} peer was not built")


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path)


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def inventory(tmp_path_factory):
    return Tool(tmp_path_factory.mktemp("inventory")).json("devices")


@pytest.fixture(params=NAMED_DEVICES or ["cpu", "vulkan", "cuda"])
def backend(request, inventory):
    name = request.param
    if not any(device["backend"] == name for device in inventory["devices"]):
        reasons = [plugin["reason"] for plugin in inventory["plugins"] if plugin["name"] == name]
        give_up = pytest.fail if NAMED_DEVICES else pytest.skip
        give_up(reasons[0] if reasons else f"the {name} plugin was not built")
    return name
