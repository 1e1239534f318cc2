"""Includes run one way: tools -> api -> operations -> ... -> loader -> plugin.h <- plugins."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = [
    "support",
    "config",
    "lang",
    "loader",
    "memory",
    "execution",
    "operation",
    "formula",
    "sorting",
    "quantized",
    "operations",
    "api",
]
SOURCE = {".h", ".hpp", ".c", ".cpp", ".cu", ".cuh"}

# The public headers that hold no code of the library, which is all that a plugin may see.
SDK = r"cubedock/(sdk/.*|(plugin(_\w+)?|cube|cube_count|dtype|error|export|vocabulary)\.h(pp)?)"
VENDOR = r"cuda|nvrtc|hip/|vulkan|shaderc|hwy/|tbb/|oneapi/"
# The references need nothing of the library, so that the tools judge results as the tuner does.
REFERENCES = (
    r"(core/src/)?(operation/expected|quantized/(formats|block_values))\.hpp"
    r"|operations/\w+/(reference|form)\.hpp"
)


def fault_of(file, header, is_local):
    """Why `file`, from the root, may not include `header`; or None."""
    folder = header.split("/")[0]
    home = ROOT if folder == "operations" else ROOT / "core/src"
    is_private = is_local and folder in LAYERS and (home / header).exists()
    if is_local and ".." in header.split("/"):
        return "it climbs out of its folder"
    if file.startswith(("core/", "operations/")) and re.match(VENDOR, header):
        return "the core names no vendor"
    if file.startswith("core/include/"):
        if is_local or ("/" in header and folder != "cubedock"):
            return "a public header includes only public and standard ones"
        if re.fullmatch(SDK, file.removeprefix("core/include/")) and folder == "cubedock":
            return None if re.fullmatch(SDK, header) else "the SDK does not need the library"
    elif file.startswith(("core/src/", "operations/")):
        layer, family = file.removeprefix("core/src/").split("/")[:2]
        if folder == "operations" and (layer, family) != tuple(header.split("/")[:2]):
            return "only an operation's own folder knows it"
        if re.fullmatch(REFERENCES, file) and is_local and not re.fullmatch(REFERENCES, header):
            return "a reference needs nothing of the library"
        if is_private and LAYERS.index(folder) > LAYERS.index(layer):
            return f"{folder} is above {layer}"
        for library, user in [("yaml-cpp/", "config"), ("boost/dll", "loader")]:
            if header.startswith(library) and layer != user:
                return f"only {user} sees {library}"
    elif file.startswith(("plugins/", "examples/plugin", "examples/opencl_plugin")):
        if folder == "cubedock" and not re.fullmatch(SDK, header):
            return "a plugin sees only the SDK"
    # The conformance suite calls plugins as the loader does.
    elif is_private and not (file.startswith("tools/") and folder in ("support", "lang", "loader")):
        is_reference = file.startswith("tools/") and re.fullmatch(REFERENCES, header)
        return None if is_reference else "it is private to the core"
    return None


def test_no_include_crosses_a_layer_the_wrong_way():
    seen, faults = 0, []
    for top in ["core", "operations", "plugins", "tools", "python", "integrations", "examples"]:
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


def test_the_shared_layer_names_no_operation():
    names = [path.name for path in (ROOT / "operations").iterdir() if path.is_dir()]
    files = list((ROOT / "core/src/operation").rglob("*.?pp"))
    assert "matmul" in names and files
    pattern = re.compile(rf'"({"|".join(names)})\b|matmul', re.IGNORECASE)
    assert [path.name for path in files if pattern.search(path.read_text())] == []


@pytest.mark.parametrize(
    ("file", "header", "is_local"),
    [
        ("core/src/memory/pools/pool.hpp", "execution/streams/device_stream.hpp", True),
        ("core/src/memory/pools/pool.hpp", "../execution/streams/device_stream.hpp", True),
        ("core/src/execution/tensors/copy.cpp", "operation/call.hpp", True),
        ("core/src/operation/planner.cpp", "operations/matmul/matmul.hpp", True),
        ("core/src/api/device.cpp", "operations/matmul/matmul.hpp", True),
        ("operations/matmul/api.cpp", "api/registry.hpp", True),
        ("operations/reduce/reduce.cpp", "operations/matmul/checks.hpp", True),
        ("operations/matmul/reference.hpp", "operation/operation.hpp", True),
        ("tools/cli/main.cpp", "operations/matmul/matmul.hpp", True),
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
