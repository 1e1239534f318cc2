"""What can be known of the AMD build without an AMD card. CMake sets the variables."""

import ctypes
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from code_objects import embedded_objects

TARGETS = os.environ["CUBEDOCK_HIP_TARGETS"].split(",")
COMGR = os.environ["CUBEDOCK_COMGR"]
PRETEND = os.environ["CUBEDOCK_PRETEND"]
MOCK = Path(os.environ["CUBEDOCK_MOCK"])
needs_rocm = pytest.mark.skipif(COMGR.endswith("NOTFOUND"), reason="ROCm is not installed")

WMMA = {"f16": "v_wmma_f32_16x16x16_f16", "bf16": "v_wmma_f32_16x16x16_bf16"}
CDNA2 = {
    "f16": "v_mfma_f32_16x16x16f16",
    "bf16": "v_mfma_f32_16x16x16bf16_1k",
    "f32": "v_mfma_f32_16x16x4f32",
}
CDNA3 = {
    "f16": "v_mfma_f32_16x16x16_f16",
    "bf16": "v_mfma_f32_16x16x16_bf16",
    "f32": "v_mfma_f32_16x16x4_f32",
}
# By the start of the target's name.
INSTRUCTIONS = {
    "gfx908": {**CDNA2, "bf16": "v_mfma_f32_16x16x8bf16"},
    "gfx90a": CDNA2,
    "gfx942": CDNA3,
    "gfx950": CDNA3,
    "gfx10": {},
    "gfx11": WMMA,
    "gfx12": WMMA,
}


@pytest.fixture(params=TARGETS)
def objects(request):
    plugin = Path(os.environ["CUBEDOCK_HIP_PLUGIN"]).read_bytes()
    found = list(embedded_objects(ctypes.CDLL(COMGR), request.param, plugin))
    assert len(found) == 4, "direct, tiled, transform and matrix"
    return found


@needs_rocm
def test_each_matrix_kernel_holds_its_instruction(objects):
    target = objects[0].target
    [instructions] = [each for start, each in INSTRUCTIONS.items() if target.startswith(start)]
    checked = []
    for code in objects:
        for (name,) in code.kernels(".name"):
            if name.startswith(("mfma_", "wmma_")):
                checked.append(name.split("_")[1])
                assert instructions[checked[-1]] in code.mnemonics(name), name
    # Two tiles, each with single and double buffering.
    assert sorted(checked) == sorted(4 * list(instructions))


@needs_rocm
def test_no_kernel_spills_registers_to_memory(objects):
    # Spare lanes of a vector register may hold scalars, which costs no access.
    keys = ".name", ".vgpr_spill_count", ".private_segment_fixed_size"
    kernels = [kernel for code in objects for kernel in code.kernels(*keys)]
    assert len(kernels) > 30
    assert [kernel for kernel in kernels if kernel[1:] != ["0", "0"]] == []


def reason_for_hip(**environment):
    """Why `cubedock devices` has no device of hip's, while the other backends work."""
    command = [os.environ["CUBEDOCK_BIN"], "devices"]
    options = {"env": {**os.environ, **environment}, "text": True, "timeout": 120}
    report = json.loads(subprocess.check_output([*command, "--json"], **options))
    devices = [device["id"] for device in report["devices"]]
    assert "cpu:0" in devices and "hip:0" not in devices
    [plugin] = [plugin for plugin in report["plugins"] if plugin["name"] == "hip"]
    assert plugin["reason"] in subprocess.check_output(command, **options)
    return plugin["reason"]


@pytest.mark.skipif(
    any(map(os.path.exists, ["/dev/kfd", "/dev/dxg"])), reason="a kernel driver is present"
)
def test_without_a_kernel_driver_rocm_stays_unloaded():
    # With ROCm's LLVM in the process, lavapipe crashes as it compiles its first shader.
    assert "there is no AMD device" in reason_for_hip(MESA_SHADER_CACHE_DISABLE="true")


def test_devices_says_that_there_is_no_rocm():
    reason = reason_for_hip(LD_PRELOAD=PRETEND, LD_AUDIT=PRETEND)
    assert "cannot load the ROCm runtime: libamdhip64" in reason


@needs_rocm
def test_devices_says_that_rocm_finds_no_card():
    hidden = {"HIP_VISIBLE_DEVICES": "-1", "VK_LOADER_DRIVERS_DISABLE": "*"}
    assert "the ROCm runtime finds no device" in reason_for_hip(LD_PRELOAD=PRETEND, **hidden)


def hip_devices(**environment):
    command = [os.environ["CUBEDOCK_BIN"], "devices", "--json"]
    environment = {**os.environ, "VK_LOADER_DRIVERS_DISABLE": "*", **environment}
    report = json.loads(subprocess.check_output(command, env=environment, timeout=120))
    return [device for device in report["devices"] if device["backend"] == "hip"]


def test_the_runtime_is_found_in_rocm_path():
    cards = {"CUBEDOCK_MOCK_CARDS": "gfx803,gfx1100"}
    old, new = hip_devices(LD_PRELOAD=PRETEND, ROCM_PATH=str(MOCK.parents[1]), **cards)
    assert old["id"] == "hip:0" and "the card is gfx803" in old["reason"]
    assert new["id"] == "hip:1" and new["reason"] == ""


def test_a_runtime_that_the_process_has_outranks_a_later_one(tmp_path):
    # It loads, and has none of HIP's functions.
    shutil.copy(PRETEND, tmp_path / "libamdhip64.so.7")
    assert len(hip_devices(LD_PRELOAD=f"{PRETEND} {MOCK}", LD_LIBRARY_PATH=str(tmp_path))) == 2
