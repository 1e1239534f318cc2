import ctypes
import os
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock
from cubedock import reads, writes

INCLUDE = cubedock.get_include()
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


def build_for_the_host(device, folder):
    library = folder / "axpy.so"
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-I{INCLUDE}", "-DSHIFT=1"]
    subprocess.run([*compiler, "-xc", "-", "-o", library], input=C_SOURCE, text=True, check=True)
    return cubedock.Module(device, cubedock.Code.load(library, device)).kernel("axpy")


@pytest.fixture
def axpy(device, tmp_path):
    if device.backend == "cpu":
        return build_for_the_host(device, tmp_path)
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


@pytest.mark.parametrize("shape", [(3, 5), (100, 10), (8, 1001)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_flat_kernel_covers_a_new_tensor(stream, axpy, ints, shape, order):
    values = np.asarray(ints(*shape), order=order)
    x, y = stream.upload(values), stream.upload(np.zeros(shape, np.float32))
    arguments = writes(y), reads(x), np.float32(2), np.uint32(y.size)
    cubedock.launch(stream, axpy, *arguments, cube_count=-(-y.size // 64), cube_size=64)
    assert_array_equal(y.numpy(), 2 * values + 1)


def test_a_sources_options_reach_its_compiler(cuda):
    compile_source(cuda, SHIFT=1)
    code = cubedock.Code("cuda", SOURCES["cuda"], options=["-DSHIFT=1"])
    assert cubedock.Module(cuda, code).kernel("axpy").name == "axpy"


def test_options_are_a_list(cpu):
    with pytest.raises(TypeError, match="a list of words"):
        cubedock.Module(cpu, cubedock.Code("shared_object", "axpy.so", options="-O"))


def test_a_launch_ends_its_write_and_makes_it_known(torch, cpu, tmp_path, keep_busy):
    x, y, axpy = np.ones(4, np.float32), torch.zeros(4), build_for_the_host(cpu, tmp_path)
    memory = writes(cubedock.from_dlpack(y)), reads(cubedock.from_dlpack(x))
    version = y._version
    keep_busy(cpu.default_stream)
    cubedock.launch(cpu.default_stream, axpy, *memory, np.float32(2), np.uint32(4), cube_size=4)
    assert (y.tolist(), y._version) == ([3] * 4, version + 1)


@pytest.mark.parametrize(
    ("scalar", "saying"),
    [(np.array(2, ">f4"), "big-endian"), (np.ma.masked_array(np.float32(2), True), "masked")],
)
def test_a_scalar_is_its_bytes_or_is_refused(stream, axpy, scalar, saying):
    y = stream.upload([0])
    with pytest.raises(cubedock.Error, match=saying):
        cubedock.launch(stream, axpy, writes(y), reads(y), scalar, np.uint32(1))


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
