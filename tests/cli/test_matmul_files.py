"""The files that `cubedock matmul` reads and writes, and the input that it refuses."""

import io
import resource
import shutil
import signal

import numpy as np
import pytest

A = np.arange(6, dtype=np.float32).reshape(2, 3)
COMMAND = "matmul", "a.npy", "b.npy", "-o", "d.npy"
ON_CPU = *COMMAND, "--device", "cpu"


@pytest.fixture(autouse=True)
def operands(tool):
    tool.save("a.npy", A)
    tool.save("b.npy", A.T)
    tool.write("d.npy", "an earlier result")


def saved(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def with_header(header):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + A.tobytes()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f2", ">f8", "<i8", ">i4", "u1"])
def test_every_version_and_byte_order(tool, version, dtype):
    tool.write("a.npy", saved(A.astype(dtype), version))
    tool.run(*ON_CPU, "--dtype", "f32")
    assert (tool.folder / "d.npy").read_bytes() == saved(A @ A.T)


def test_a_header_from_another_writer(tool):
    tool.write("a.npy", with_header('{"shape":(2,3),"fortran_order":False,"descr":"<f4"}\n'))
    tool.run(*ON_CPU)
    np.testing.assert_array_equal(tool.load("d.npy"), A @ A.T)


def test_two_float_types_give_the_wider(tool):
    tool.save("a.npy", A.astype(np.float64) + 1e-12)
    tool.run(*ON_CPU)
    np.testing.assert_allclose(tool.load("d.npy") - A @ A.T, [[3e-12, 12e-12]] * 2, rtol=0.01)


BAD_FILES = {
    "empty": (b"", "not a .npy file"),
    "text": (b"1,2,3\n4,5,6\n", "not a .npy file"),
    "archive": (b"PK\x03\x04" + bytes(100), ".npz archive"),
    "cut in the header": (saved(A)[:40], "truncated inside its header"),
    "cut in the data": (saved(A)[:-1], "needs 24 bytes, and it holds 23"),
    "later version": (b"\x93NUMPY\x04\x00" + bytes(100), "version 4"),
    "huge header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header is over 64 KiB"),
    "terabytes claimed": (with_shape((10**6, 10**6)), "needs 4000000000000 bytes"),
    "a size that wraps": (with_shape((2**32, 2**32)), "truncated"),
    "negative extent": (with_shape((-2, 3)), "malformed shape"),
    "too many axes": (with_shape((1,) * 9), "over 8 axes"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "no 'shape'"),
    "complex": (saved(A.astype(np.complex64)), '"c8"'),
    "objects": (saved(A.astype(object)), '"O"'),
    "records": (saved(np.zeros(2, [("x", "f4")])), "records"),
    "bools": (saved(A > 0), "holds bool, which matmul does not take"),
    "integers": (saved(A.astype(np.int64)), "holds int64, which matmul does not take"),
    "mismatched": (saved(np.ones((2, 4), np.float32)), "[2, 4]"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused(tool, name):
    content, message = BAD_FILES[name]
    tool.write("a.npy", content)
    tool.refuses(*ON_CPU, saying=message)


@pytest.mark.parametrize(
    ("dtype", "value"), [("f16", 70000), ("e4m3", np.inf), ("i8", 128), ("i8", 0.5), ("i8", np.nan)]
)
def test_a_value_that_does_not_fit_is_refused(tool, dtype, value):
    tool.save("a.npy", np.full((2, 3), value))
    tool.refuses(*ON_CPU, "--dtype", dtype, saying=f"holds {value}, which does not fit in {dtype}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dtype f8", "unknown type 'f8'"),
        ("--dtype i32", "i32 operands are not supported"),
        ("--activation tanh", "unknown activation 'tanh'"),
        ("--alpha 1,5", "--alpha takes a number"),
        ("--beta 2", "beta"),
        ("--bias missing.npy", "missing.npy: No such file"),
        ("--kernel tield", "tield"),
        ("--kernel tiled --param tile_z=8", "tile_z"),
        ("--kernel tiled --param tile_m", "KEY=VALUE"),
        ("--config missing.yaml", "missing.yaml"),
        ("--fast", "--fast"),
    ],
)
def test_a_bad_flag_is_refused(tool, backend, flags, message):
    tool.refuses(*COMMAND, "--device", backend, *flags.split(), saying=message)


@pytest.mark.parametrize("rule", ["kernel: nonesuch", "kernel: tiled, params: {nonesuch: 1}"])
def test_a_rule_with_an_unknown_name_is_refused(tool, backend, rule):
    config = tool.write("config.yaml", f"backends: [{backend}]\nmatmul: {{rules: [{{{rule}}}]}}")
    tool.refuses(*COMMAND, "--config", config, saying="nonesuch")


def test_a_named_backend_that_cannot_start_is_an_error(tool, inventory):
    if not any(plugin["name"] == "vulkan" for plugin in inventory["plugins"]):
        pytest.skip("the vulkan plugin was not built")
    tool.environment.update(VK_DRIVER_FILES="missing.json", VK_ADD_DRIVER_FILES="")
    tool.refuses(*COMMAND, "--device", "vulkan", saying="vulkan", status=1)


def test_a_broken_plugin_is_named(tool):
    tool.write("cubedock_broken.so", "not a library")
    tool.environment["CUBEDOCK_PLUGIN_PATH"] = str(tool.folder)
    tool.refuses(*COMMAND, "--device", "broken", saying="cubedock_broken.so", status=1)


def test_a_write_that_fails_midway_leaves_the_old_file(tool):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before = tool.files()
    result = tool.run(*ON_CPU, status=1, preexec_fn=limit_file_size)
    assert "cannot write d.npy: File too large" in result.stderr
    assert tool.files() == before


def test_an_output_in_a_missing_folder_is_refused(tool):
    tool.refuses("matmul", "a.npy", "b.npy", "-o", "no/d.npy", saying="cannot write no/d.npy")


def test_a_linked_output_keeps_its_link_and_permissions(tool):
    target = shutil.move(tool.folder / "d.npy", tool.folder / "target.npy")
    target.chmod(0o600)
    (tool.folder / "d.npy").symlink_to(target)
    tool.run(*ON_CPU)
    np.testing.assert_array_equal(tool.load("target.npy"), A @ A.T)
    assert target.stat().st_mode & 0o777 == 0o600


def test_the_config_is_judged_first_then_every_file_and_then_the_device(tool):
    command = "matmul", tool.save("a.npy", A), "a.npy", "-o", "d.npy", "--device", "cpu:9"
    for flag in "--c", "--bias":
        tool.refuses(*command, flag, "missing.npy", saying="missing.npy")
    config = tool.write("config.yaml", "memroy: {}")
    tool.refuses("matmul", "missing.npy", *command[2:], "--config", config, saying="memroy")
