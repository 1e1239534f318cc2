"""The vulkan backend on RADV, over Mesa's stand-in for an AMD card, for `tools/dev test-radv`.

The driver is the real one, and compiles and submits as for that card. Nothing is computed.
CUBEDOCK_MESA names the folder that Mesa's packages were unpacked in.
"""

import json
import os
import re
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest

MESA = Path(os.environ["CUBEDOCK_MESA"])
FENCES = MESA / "fences.so"


@pytest.fixture(scope="module", autouse=True)
def complete_the_shim():
    source = Path(__file__).with_name("fences.c")
    subprocess.run([os.environ["CC"], "-shared", "-fPIC", source, "-o", FENCES], check=True)


def run_on(card, *arguments, **variables):
    (shim,) = MESA.glob("usr/lib/*/libamdgpu_noop_drm_shim.so")
    (driver,) = MESA.glob("usr/share/vulkan/icd.d/radeon_icd*.json")
    # The toolchain's own libdrm calls the C library by older names, which the shim does not catch.
    preloaded = FENCES, shim, shim.with_name("libdrm.so.2"), shim.with_name("libdrm_amdgpu.so.1")
    variables |= {
        "AMDGPU_GPU_ID": card,
        "CUBEDOCK_CONFIG": os.devnull,
        "LD_LIBRARY_PATH": str(shim.parent),
        "LD_PRELOAD": ":".join(map(str, preloaded)),
        "VK_DRIVER_FILES": str(driver),
    }
    result = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-1000:]
    return result


def output_on(card, program):
    result = run_on(card, "-c", "import cubedock\n" + textwrap.dedent(program))
    assert "Vulkan validation" not in result.stderr
    return result.stdout.strip()


def pipelines_on(card, script):
    """RADV's figures for each pipeline, with the step that had it built."""
    log = run_on(card, Path(__file__).with_name(script), RADV_DEBUG="shaderstats,nocache").stderr
    for printed, step in re.findall(r"(.*?)^step (\{[^\n]*)$", log, re.MULTILINE | re.DOTALL):
        for block in printed.split("*** SHADER STATS ***")[1:]:
            figures = re.findall(r"^(.+): (\d+)$", block, re.MULTILINE)
            yield json.loads(step) | {name: int(value) for name, value in figures}


@pytest.mark.parametrize("card", ["navi31", "navi21"], ids=["rdna3", "rdna2"])
def test_no_default_pipeline_spills(card):
    """Spilled scalar registers go to vector ones. Only scratch memory is slow."""
    pipelines = list(pipelines_on(card, "build_pipelines.py"))
    spilling = [pipeline for pipeline in pipelines if pipeline["Scratch size"] != 0]
    defaults = [pipeline for pipeline in spilling if pipeline["is_default"]]
    print(
        f"\n{card}: {len(pipelines)} pipelines, {len(spilling)} spill, {len(defaults)} by default"
    )
    counts = Counter(pipeline["variant"] for pipeline in spilling)
    for variant, count in sorted(counts.items()):
        its_own = [pipeline for pipeline in spilling if pipeline["variant"] == variant]
        worst = max(its_own, key=lambda pipeline: pipeline["Spilled VGPRs"])
        print(f"  {variant}: {count}, up to {worst['Spilled VGPRs']} registers on {worst['work']}")

    assert len(pipelines) > 500
    assert [f"{pipeline['variant']} on {pipeline['work']}" for pipeline in defaults] == []


@pytest.mark.parametrize("card", ["navi31", "navi21"], ids=["rdna3", "rdna2"])
def test_no_kernel_of_the_language_spills(card):
    pipelines = list(pipelines_on(card, "run_operations.py"))
    print(f"\n{card}: {len(pipelines)} pipelines")
    assert len(pipelines) > 50
    assert [(p["work"], p["Spilled VGPRs"]) for p in pipelines if p["Scratch size"] != 0] == []


def test_memory_is_sparse_and_goes_back_by_the_granule():
    program = """
        config = cubedock.Config(backends=[{"name": "vulkan", "options": {"validation": True}}])
        device = cubedock.Runtime(config).device()
        large = [device.default_stream.allocate_buffer(100 << 20) for _ in range(3)]
        kept = device.default_stream.allocate_buffer(8 << 20)
        del large
        device.trim()
        print("cubedock.virtual_memory" in device.extensions)
        print(device.memory_usage().total.bytes_reserved >> 20)
    """
    assert output_on("navi31", program).split() == ["True", "8"]


def test_a_buffer_past_the_drivers_limit_is_told_so():
    program = """
        try:
            cubedock.device("vulkan").default_stream.allocate_buffer(5 << 30)
        except cubedock.OutOfMemoryError as error:
            print(error)
    """
    assert output_on("navi31", program).endswith(
        "the driver allows at most 4294967040 bytes in one buffer, however much memory is free"
    )


@pytest.mark.parametrize(("card", "best"), [("raphael_mendocino", "cpu"), ("gfx1150", "vulkan")])
def test_only_a_large_integrated_gpu_outranks_the_processor(card, best):
    assert output_on(card, "print(cubedock.device().backend)") == best
