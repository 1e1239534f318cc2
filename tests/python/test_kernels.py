import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock
from cubedock import reads, writes

INCLUDE = Path(__file__).resolve().parents[2] / "core/include"
SOURCES = {
    "cuda": """
        extern "C" __global__ void axpy(float* y, const float* x, float a, unsigned n) {
          const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) y[i] += a * x[i] + SHIFT;
        }""",
    "glsl": """#version 450
        layout(local_size_x_id = 0) in;
        layout(binding = 0) buffer Y { float y[]; };
        layout(binding = 1) readonly buffer X { float x[]; };
        layout(push_constant) uniform Scalars { float a; uint n; };
        void main() {
          const uint i = gl_GlobalInvocationID.x;
          if (i < n) y[i] += a * x[i] + SHIFT;
        }""",
}
C_SOURCE = """#include <cubedock/cube.h>
    CUBEDOCK_KERNEL(axpy, cube) {
      float *y = cube->arguments[0], *x = cube->arguments[1], a = *(float*)cube->arguments[2];
      uint32_t n = *(uint32_t*)cube->arguments[3], first = cube->index * cube->size[0];
      for (uint32_t i = first; i < n && i < first + cube->size[0]; ++i) y[i] += a * x[i] + SHIFT;
    }"""


def compile_source(device, **definitions):
    for name in SOURCES.keys() & device.code_formats:
        try:
            module = cubedock.Module(
                device, cubedock.Code(name, SOURCES[name], "axpy", definitions)
            )
        except cubedock.UnavailableError as refusal:
            pytest.skip(str(refusal))
        return module.kernel("main" if name == "glsl" else "axpy")
    pytest.skip(f"{device.id} compiles no source")


@pytest.fixture
def axpy(device, tmp_path):
    if device.backend == "cpu":
        library = tmp_path / "axpy.so"
        compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-I{INCLUDE}", "-DSHIFT=1"]
        subprocess.run(
            [*compiler, "-xc", "-", "-o", library], input=C_SOURCE, text=True, check=True
        )
        return cubedock.Module(device, cubedock.Code.load(library)).kernel("axpy")
    return compile_source(device, SHIFT=1)


def test_a_kernel_takes_views_and_scalars(stream, axpy, ints):
    values = ints(228)
    x, y = stream.upload(values), stream.upload(np.zeros(100, np.float32))
    count = cubedock.CubeCountSelection(4, stream.device.info.max_cube_count)
    arguments = writes(y), reads(x[128:]), np.float32(2), ctypes.c_uint32(100)
    cubedock.launch(stream, axpy, *arguments, cube_count=count, cube_size=32)
    assert_array_equal(y.numpy(), 2 * values[128:] + 1)

    for wrong in (2.0, x, values):
        with pytest.raises(TypeError, match="argument 3 is a"):
            cubedock.launch(stream, axpy, writes(y), reads(x), wrong, np.uint32(100))
    with pytest.raises(ValueError, match="cube_count takes numbers"):
        cubedock.launch(stream, axpy, *arguments, cube_count=(1, 2**32))


def test_a_compile_error_carries_the_log(device):
    with pytest.raises(cubedock.Error, match="SHIFT"):
        compile_source(device)


def test_a_name_in_place_of_a_handle_is_refused(cpu):
    with pytest.raises(TypeError, match=r"expected a cubedock\.Device, not str"):
        cubedock.Module("cpu", cubedock.Code("glsl", "void main() {}"))
    with pytest.raises(TypeError, match=r"expected a cubedock\.Code, not str"):
        cubedock.Module(cpu, "scale.comp")
    with pytest.raises(TypeError, match=r"expected a cubedock\.Kernel, not str"):
        cubedock.launch(cpu.default_stream, "main")
