"""Includes run one way: tools and python -> api -> ... -> loader -> plugin.h <- plugins."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = ["support", "config", "loader", "memory", "execution", "matmul", "api"]
SOURCE = {".h", ".hpp", ".c", ".cpp", ".cu", ".cuh"}

# The public headers that hold no code of the library, which is all that a plugin may see.
SDK = r"cubedock/(sdk/.*|(plugin|cube|cube_count|dtype|error|export|vocabulary)\.h(pp)?)"
VENDOR = r"cuda|nvrtc|hip/|vulkan|shaderc|hwy/|tbb/|oneapi/"


def fault_of(file, header, is_local):
    """Why `file`, from the root, may not include `header`; or None."""
    folder = header.split("/")[0]
    is_private = is_local and folder in LAYERS and (ROOT / "core/src" / header).exists()
    if is_local and ".." in header.split("/"):
        return "it climbs out of its folder"
    if file.startswith("core/") and re.match(VENDOR, header):
        return "the core names no vendor"
    if file.startswith("core/include/"):
        if is_local or ("/" in header and folder != "cubedock"):
            return "a public header includes only public and standard ones"
        if re.fullmatch(SDK, file.removeprefix("core/include/")) and folder == "cubedock":
            return None if re.fullmatch(SDK, header) else "the SDK does not need the library"
    elif file.startswith("core/src/"):
        layer = file.split("/")[2]
        if is_private and LAYERS.index(folder) > LAYERS.index(layer):
            return f"{folder} is above {layer}"
        for library, home in [("yaml-cpp/", "config"), ("boost/dll", "loader")]:
            if header.startswith(library) and layer != home:
                return f"only {home} sees {library}"
    elif file.startswith(("plugins/", "examples/plugin")):
        if folder == "cubedock" and not re.fullmatch(SDK, header):
            return "a plugin sees only the SDK"
    # The conformance suite calls plugins as the loader does.
    elif is_private and not (file.startswith("tools/") and folder in ("support", "loader")):
        return "it is private to the core"
    return None


def test_no_include_crosses_a_layer_the_wrong_way():
    seen, faults = 0, []
    for top in ["core", "plugins", "tools", "python", "integrations", "examples"]:
        for path in (ROOT / top).rglob("*"):
            if path.suffix not in SOURCE:
                continue
            file = path.relative_to(ROOT).as_posix()
            for quote, header in re.findall(r'^#include (["<])(.*?)[">]', path.read_text(), re.M):
                seen += 1
                if fault := fault_of(file, header, quote == '"'):
                    faults.append(f"{file} includes {header}: {fault}")
    assert seen > 500
    assert faults == []


@pytest.mark.parametrize(
    ("file", "header", "is_local"),
    [
        ("core/src/memory/pools/pool.hpp", "execution/streams/device_stream.hpp", True),
        ("core/src/memory/pools/pool.hpp", "../execution/streams/device_stream.hpp", True),
        ("core/src/api/runtime.cpp", "yaml-cpp/yaml.h", False),
        ("core/src/loader/driver.cpp", "cuda.h", False),
        ("core/include/cubedock/stream.hpp", "fmt/format.h", False),
        ("core/include/cubedock/sdk/backend.hpp", "cubedock/tensor.hpp", False),
        ("plugins/cpu/stream.cpp", "cubedock/stream.hpp", False),
        ("python/module.cpp", "support/access.hpp", True),
        ("tools/cli/main.cpp", "execution/streams/device_stream.hpp", True),
    ],
)
def test_each_wrong_way_is_seen(file, header, is_local):
    assert fault_of(file, header, is_local)
