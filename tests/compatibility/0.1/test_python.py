"""The Python package as release 0.1 has it. Every later release must pass this file unedited.

Each call that takes keywords is made both with them and without, so names and order are pinned.
"""

import ctypes
import inspect
import os
import subprocess
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubedock

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.arange(12, dtype=np.float32).reshape(3, 4) - 5

# It declares as much of <cubedock/cube.h> as it needs, as a kernel that was built for 0.1 would.
KERNEL = """#include <stdint.h>
    struct cube { uint64_t size, index; uint32_t words[10]; void* shared; void** arguments; };
    void axpy(const struct cube* cube) {
      float *y = cube->arguments[0], *x = cube->arguments[1], *product = cube->shared;
      *product = *(float*)cube->arguments[2] * x[cube->index];
      y[cube->index] += *product * cube->words[6];
    }"""


@pytest.fixture(scope="module", autouse=True)
def settings(tmp_path_factory):
    """The default config, which names cpu so that no other backend starts."""
    folder = tmp_path_factory.mktemp("settings")
    (folder / "default.yaml").write_text("backends: [cpu]")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUBEDOCK_CONFIG", str(folder / "default.yaml"))
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield folder / "default.yaml"


@pytest.fixture
def device():
    return cubedock.Runtime().device("cpu")


@pytest.fixture
def stream(device):
    return device.create_stream()


def holds(tensor, expected):
    return tensor.shape == np.shape(expected) and (tensor.numpy() == expected).all()


def test_the_version():
    assert tuple(map(int, cubedock.__version__.split(".")[:2])) >= (0, 1)


def test_configs(settings, tmp_path):
    config = cubedock.Config
    assert config.default_path() == settings
    texts = {
        made.to_yaml()
        for made in (
            config(backends=["cpu"]),
            config.load(settings),
            config.load(file=str(settings)),
            config.load_default(),
            config.parse("backends: [cpu]"),
            config.parse("include: [default.yaml]", settings.parent),
            config.parse(yaml="include: [default.yaml]", folder=settings.parent),
        )
    }
    assert len(texts) == 1
    assert config.parse(*texts).to_yaml() in texts

    from_objects = config(
        plugins={"search_paths": [tmp_path / "mine"]},
        memory={"pools": cubedock.MemoryPoolsPreset.SUB_SLICES, "limit": np.int64(1 << 30)},
        drop_queue=cubedock.FlushingPolicy(None, 1024),
    )
    from_text = config.parse(
        "{plugins: {search_paths: [mine]}, memory: {pools: sub_slices, limit: 1 GiB},"
        " drop_queue: {max_bytes_count: unlimited, max_bytes_size: 1 KiB}}",
        tmp_path,
    )
    assert from_objects.to_yaml() == from_text.to_yaml()


def test_runtimes():
    config = cubedock.Config(backends=["cpu"])
    runtime = cubedock.Runtime(config=config)
    assert runtime.config.to_yaml() == cubedock.Runtime(config).config.to_yaml() == config.to_yaml()
    assert runtime.device() == runtime.device("cpu") == runtime.device(id="cpu:0")
    assert cubedock.device() == cubedock.device("cpu") == cubedock.device(id="cpu:0")
    assert cubedock.device() == cubedock.default_runtime().device() != runtime.device()

    (listed,) = runtime.devices("cpu")
    assert isinstance(listed, cubedock.DeviceDescription)
    assert (listed.id, listed.backend, listed.info) == ("cpu:0", "cpu", runtime.device().info)
    assert runtime.devices(backend="cpu") == [listed] == runtime.devices()[:1]

    plugin = next(plugin for plugin in runtime.plugins() if plugin.name == "cpu")
    assert isinstance(plugin, cubedock.PluginReport)
    assert (plugin.status, plugin.reason) == ("loaded", "")
    assert plugin.path.is_file() and plugin.version


def test_a_device_describes_itself(device):
    assert isinstance(device, cubedock.Device)
    assert (device.id, device.backend) == ("cpu:0", "cpu")
    assert {"cubedock.matmul", "cubedock.graphs"} <= set(device.extensions)
    assert "shared_object" in device.code_formats

    info = device.info
    assert isinstance(info, cubedock.DeviceInfo)
    assert info.name and info.driver and info.kind == "cpu"
    assert min(info.plane_size, info.memory_size, info.alignment, info.multiprocessor_count) >= 1
    limits = info.max_allocation_size, info.max_units_per_cube, info.max_shared_memory_size
    assert min(*limits, info.cache_size) >= 0
    assert isinstance(info.max_cube_count, cubedock.CubeCount) and min(info.max_cube_count) >= 1
    assert isinstance(info.max_cube_size, cubedock.CubeSize) and min(info.max_cube_size) >= 1

    tiled = next(kernel for kernel in device.matmul_kernels if kernel.name == "tiled")
    assert isinstance(tiled, cubedock.MatmulKernelInfo)
    assert tiled.description and tiled.params["partition_buffering"]
    assert {"f32", "f16", "bf16", "f64", "e4m3", "i8"} <= set(tiled.dtypes)


def test_errors(stream):
    kinds = {
        cubedock.Error: ("internal", Exception),
        cubedock.InvalidArgumentError: ("invalid_argument", ValueError),
        cubedock.UnsupportedError: ("unsupported", Exception),
        cubedock.OutOfMemoryError: ("out_of_memory", MemoryError),
        cubedock.UnavailableError: ("unavailable", Exception),
        cubedock.DeviceLostError: ("device_lost", Exception),
        cubedock.InvalidConfigError: ("invalid_config", ValueError),
    }
    for kind, (code, base) in kinds.items():
        assert kind.code == code and issubclass(kind, base) and issubclass(kind, cubedock.Error)

    with pytest.raises(cubedock.InvalidArgumentError):
        cubedock.matmul(A, A)
    with pytest.raises(cubedock.UnsupportedError):
        cubedock.Module(stream.device, cubedock.Code("no_such_format", "text"))
    with pytest.raises(cubedock.UnavailableError):
        cubedock.device("no_such_backend")
    with pytest.raises(cubedock.InvalidConfigError):
        cubedock.Config(no_such_key=1)
    small = cubedock.Runtime(cubedock.Config(memory={"limit": "8 MiB"})).device("cpu")
    with pytest.raises(cubedock.OutOfMemoryError):
        small.default_stream.allocate_buffer(16 << 20)


def test_buffers_and_the_memorys_counters(device, stream):
    buffer = stream.allocate_buffer(8)
    weights = stream.allocate_buffer(size=1000, persistent=True)
    assert isinstance(buffer, cubedock.Buffer) and buffer != weights
    assert (buffer.size, buffer.device, buffer.read_only) == (8, device, False)
    place = buffer.placement
    assert isinstance(place, cubedock.Placement) and min(place.page, place.offset) >= 0

    stream.upload_bytes(buffer, b"abcd")
    stream.upload_bytes(buffer, b"ef", 4)
    stream.upload_bytes(destination=buffer, source=b"gh", offset=6)
    assert stream.download_bytes(buffer) == b"abcdefgh"
    assert stream.download_bytes(buffer, 2, 1) == b"bc"
    assert stream.download_bytes(source=buffer, size=3, offset=5) == b"fgh"

    usage = device.memory_usage()
    total = usage.total
    assert isinstance(usage, cubedock.MemoryUsage) and isinstance(total, cubedock.MemoryCounters)
    assert (total.allocations, total.bytes_in_use) == (2, 1008)
    assert total.peak_allocations >= 2 and total.peak_bytes_in_use >= 1008
    assert total.peak_bytes_padding >= total.bytes_padding >= 0
    assert usage.limit >= total.peak_bytes_reserved >= total.bytes_reserved >= 1008
    assert total.largest_free_block >= 0 and total.driver_calls >= 1
    assert isinstance(usage.staging, cubedock.MemoryCounters)
    assert all(isinstance(pool, cubedock.PoolUsage) and pool.name for pool in usage.pools)
    assert sum(pool.counters.bytes_in_use for pool in usage.pools) == 1008

    del buffer, weights
    device.synchronize()
    device.trim()
    assert device.memory_usage().total.bytes_reserved == 0


def test_tensors_and_their_views(stream):
    buffer = stream.allocate_buffer(32)
    stream.upload_bytes(buffer, np.arange(8, dtype=np.float32))
    tensor = cubedock.Tensor(buffer, "f32", (2, 3))
    assert (tensor.buffer, tensor.device, tensor.read_only) == (buffer, stream.device, False)
    assert (tensor.dtype, tensor.shape, tensor.strides) == ("f32", (2, 3), (3, 1))
    assert (tensor.ndim, tensor.size, tensor.is_contiguous) == (2, 6, True)

    view = cubedock.Tensor(buffer=buffer, dtype="f32", shape=(2, 2), strides=(1, 4), offset=8)
    layout = view.layout
    assert layout == cubedock.TensorLayout(dtype="f32", shape=(2, 2), strides=(1, 4), offset=8)
    assert (layout.dtype, layout.shape, layout.strides, layout.offset) == tuple(layout)
    assert holds(cubedock.Tensor(buffer, *layout), [[2, 6], [3, 7]])
    assert holds(cubedock.Tensor(buffer, *cubedock.TensorLayout("f32", (2, 3))), A)

    for turned in (tensor.T, tensor.transposed(), tensor.permuted((1, 0))):
        assert holds(turned, A.T) and not turned.is_contiguous
    assert holds(tensor.permuted(axes=(-1, 0)), A.T)
    assert holds(tensor.reshaped(-1), A.ravel()) and holds(tensor.reshaped(shape=6), A.ravel())
    assert holds(tensor.broadcast_to((2, 2, 3)), [A, A])
    assert holds(tensor[0].broadcast_to(shape=(2, 3)), [A[0], A[0]])
    assert holds(tensor[None, ..., ::2], A[None, ..., ::2])
    for dense in (tensor.T.contiguous(), tensor.T.contiguous(stream=stream)):
        assert holds(dense, A.T) and dense.is_contiguous
    assert_array_equal(tensor.astype("i32").numpy(), A.astype(np.int32), strict=True)
    assert tensor.astype(dtype=np.float16, stream=stream).dtype == "f16"


def test_transfers(device, stream):
    assert isinstance(stream, cubedock.Stream) and stream.device == device
    assert stream != device.default_stream == device.default_stream
    for dtype in ("f32", "f16", "bf16", "f64", "e4m3", "i8", "i32"):
        assert dtype in cubedock.DType.__args__
        assert stream.upload(A, dtype).dtype == dtype and holds(stream.upload(A, dtype), A)
    tensor = stream.upload(values=A, dtype="bf16", persistent=True)
    assert_array_equal(stream.download(tensor), A, strict=True)

    other = stream.allocate(dtype="f32", shape=(2, 3), contiguous=True, persistent=True)
    assert other.is_contiguous and stream.allocate("i8", 5).shape == (5,)
    stream.fill(other, 7)
    stream.fill(destination=other[0], value=9)
    pending = stream.download_async(other)
    stream.upload_into(other[0], [1, 2, 3])
    stream.upload_into(destination=other[1], source=np.float16(4))
    assert stream.download(source=other).tolist() == [[1, 2, 3], [4, 4, 4]]
    stream.copy(other[0], tensor[1])
    stream.copy(destination=other[1], source=tensor[0])
    assert_array_equal(stream.download_async(source=other).get(), A[::-1])

    assert isinstance(pending, cubedock.PendingDownload)
    pending.wait()
    assert pending.ready() and pending.get().tolist() == [[9, 9, 9], [7, 7, 7]]


def test_events_timestamps_and_graphs(device, stream):
    start = stream.create_timestamp()
    a, d = stream.upload(A), stream.allocate("f32", (2, 2))
    graph = device.record(lambda recorder: cubedock.matmul(a, a.T, out=d, stream=recorder))
    doubling = device.record(commands=lambda recorder: recorder.fill(a, 2))
    stream.replay(doubling)
    stream.replay(graph=graph)
    assert isinstance(graph, cubedock.Graph) and holds(d, [[12, 12], [12, 12]])

    event, other = stream.create_event(), device.create_stream()
    other.wait(event)
    other.wait(event=event)
    other.synchronize()
    assert isinstance(event, cubedock.Event) and event.reached()
    event.wait()
    end = stream.create_timestamp()
    assert isinstance(end, cubedock.Timestamp)
    assert end.seconds_since(start) == end.seconds_since(start=start) >= 0


def test_matmul_and_its_options(device, stream):
    product, c, bias = A @ B, np.ones((2, 4), np.float32), np.float32([1, 2, 3, 4])
    assert_array_equal(cubedock.matmul(A, B), product, strict=True)
    assert holds(stream.upload(A) @ B, product) and holds(A @ stream.upload(B), product)
    assert holds(cubedock.matmul(a=A, b=stream.upload(B), stream=stream), product)

    assert_array_equal(cubedock.matmul(A, B, c=c), product + 1)
    options = cubedock.MatmulOptions(alpha=2, beta=3, c=c, bias=bias, device=device)
    expected = 2 * product + 3 + bias
    assert cubedock.matmul(A, B, out=c, **options) is c
    assert_array_equal(c, expected)

    at_minus_one = {"none": -1, "relu": 0, "gelu": -0.158655, "gelu_tanh": -0.158808}
    for activation, value in {**at_minus_one, "silu": -0.268941}.items():
        assert activation in cubedock.Activation.__args__
        assert_allclose(cubedock.matmul([[1]], [[-1]], activation=activation), [[value]], atol=2e-5)
    for precision in ("full", "tf32", "split"):
        assert precision in cubedock.Precision.__args__
        assert_array_equal(cubedock.matmul(A, B, precision=precision, device="cpu"), product)

    a, b = stream.upload(A, "e4m3"), stream.upload(B, "e4m3")
    scaled = cubedock.matmul(a, b, scale_a=[[1], [2]], scale_b=0.5, out_dtype="f32")
    assert scaled.dtype == "f32" and holds(scaled, product * [[0.5], [1]])
    assert cubedock.matmul(a, b).dtype == "bf16"
    assert cubedock.matmul(A.astype(np.int8), B.astype(np.int8)).dtype == np.int32


@pytest.mark.parametrize("select", [cubedock.explain_matmul, cubedock.tune_matmul])
def test_a_selection_becomes_a_rule(select):
    selection = select(a=A, b=B, out=np.empty((2, 4), np.float32), alpha=2)
    chosen = selection.chosen
    assert isinstance(selection, cubedock.MatmulSelection) and selection.reason
    assert isinstance(chosen, cubedock.MatmulVariant) and chosen in selection.candidates
    assert chosen.seconds >= 0 and chosen.scratch_size >= 0
    assert select(A, B).chosen.kernel

    device = cubedock.Runtime(cubedock.Config.parse(selection.yaml)).device("cpu")
    ruled = cubedock.explain_matmul(A, B, device=device).chosen
    assert (ruled.kernel, ruled.params) == (chosen.kernel, chosen.params)


def test_a_call_names_its_kernel():
    for buffering in (cubedock.PartitionBuffering.SINGLE, cubedock.PartitionBuffering.DOUBLE):
        choice = {"kernel": "tiled", "params": {"partition_buffering": buffering, "split_k": 1}}
        chosen = cubedock.explain_matmul(A, B, **choice).chosen
        assert (chosen.kernel, chosen.params["split_k"]) == ("tiled", "1")
        assert chosen.params["partition_buffering"] == buffering.name.lower()
        assert_array_equal(cubedock.matmul(A, B, **choice), A @ B)


def test_arrays_pass_both_ways(device, stream):
    values = A.copy()
    shared = [
        cubedock.asarray(values, copy=False),
        cubedock.asarray(values=values, dtype="f32", device=device, stream=stream, copy=False),
        cubedock.from_dlpack(values),
        cubedock.from_dlpack(array=values, device=device, stream=stream, copy=False),
    ]
    copies = [cubedock.asarray(values, "f64"), cubedock.from_dlpack(values, copy=True)]
    assert all(holds(tensor, A) for tensor in copies)
    values += 1
    assert all(holds(tensor, A + 1) for tensor in shared)
    assert all(holds(tensor, A) for tensor in copies)
    assert np.shares_memory(np.from_dlpack(shared[0]), values)
    assert np.shares_memory(np.asarray(shared[0]), values)
    assert shared[0].__dlpack_device__() == (1, 0)
    with pytest.raises(BufferError):
        cubedock.asarray(values, "f16", copy=False)
    values.flags.writeable = False
    assert cubedock.asarray(values, copy=False).read_only


def test_native_handles(device, stream):
    native = device.native
    assert isinstance(native, cubedock.NativeDevice) and (native.api, native.ordinal) == ("host", 0)
    assert {native.device, native.physical_device, native.instance, native.queue_family} == {0}

    values = A.copy()
    address = values.ctypes.data
    memory = cubedock.NativeBuffer(pointer=address, size=24, object=0, offset=0)
    assert (memory.pointer, memory.size, memory.object, memory.offset) == (address, 24, 0, 0)
    assert device.wrap_buffer(cubedock.NativeBuffer(address, 24), values).native == memory
    tensor = cubedock.Tensor(device.wrap_buffer(memory=memory, owner=values), "f32", (2, 3))
    assert tensor[1].native == cubedock.NativeBuffer(address + 12, 12)
    stream.fill(tensor, 5)
    with stream.run_native(cubedock.writes(tensor)) as handle:
        assert handle == 0
        values += 1
    assert holds(tensor, np.full((2, 3), 6))


def test_what_needs_a_card_keeps_its_signature(device):
    assert hasattr(cubedock.Stream, "native")
    for function, keywords in [
        (device.wrap_stream, ["native", "owner"]),
        (cubedock.install_torch_allocator, ["runtime"]),
    ]:
        assert list(inspect.signature(function).bind(*keywords).arguments) == keywords


def test_a_kernel_of_ones_own(device, stream, tmp_path):
    file = tmp_path / "axpy.so"
    compiler = os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", file
    subprocess.run(compiler, input=KERNEL, text=True, check=True)
    code = cubedock.Code.load(file=file)
    assert code == cubedock.Code.load(file)
    assert (code.format, Path(os.fsdecode(code.content))) == ("shared_object", file)
    source = cubedock.Code(format="f", content="c", name="n", definitions={"D": 1}, headers={})
    assert source == cubedock.Code("f", "c", "n", {"D": 1}, {})
    assert (source.name, source.definitions, source.headers) == ("n", {"D": 1}, {})
    axpy = cubedock.Module(device, code).kernel("axpy")
    again = cubedock.Module(device=device, code=code).kernel(name="axpy")
    assert isinstance(axpy, cubedock.Kernel) and axpy.name == again.name == "axpy"

    x, y = stream.upload([1, 2, 3, 4]), stream.upload([0, 0, 0])
    access = cubedock.reads(memory=x.buffer, offset=x.layout.offset + 4)
    assert isinstance(access, cubedock.BufferAccess) and access == cubedock.reads(x, 4)
    assert (access.buffer, access.offset - x.layout.offset, access.writes) == (x.buffer, 4, False)
    assert (
        cubedock.writes(memory=y, offset=0) == cubedock.writes(y, 0) and cubedock.writes(y).writes
    )
    for scalar, count, size in [
        (np.float32(1), 3, 1),
        (ctypes.c_float(10), cubedock.CubeCount(x=1, y=3, z=1), (1, 1)),
        (np.float32(50).tobytes(), cubedock.CubeCountSelection(3, (1, 1, 3)), cubedock.CubeSize(2)),
    ]:
        grid = {"cube_count": count, "cube_size": size, "shared_memory_size": 4}
        cubedock.launch(stream, axpy, cubedock.writes(y), access, scalar, **grid)
    assert holds(y, [222, 333, 444])


def test_cube_counts():
    for kind in (cubedock.CubeCount, cubedock.CubeSize):
        assert (kind(2).x, kind(2, 3).y, kind(x=2, y=3, z=4).z, kind()) == (2, 3, 4, (1, 1, 1))
    exact = cubedock.CubeCountSelection(7, (10, 10, 10))
    assert (exact.cube_count, exact.total, exact.kind) == ((7, 1, 1), 7, "exact")
    prime = cubedock.CubeCountSelection(cubes=59, limits=cubedock.CubeCount(10, 10, 10))
    assert prime.total == np.prod(prime.cube_count) > 59 and prime.kind == "approx"
    assert prime.has_idle and not exact.has_idle


def test_layout_policies(stream):
    descriptors = [cubedock.TensorDescriptor(dtype="f16", shape=(3, 5)), ("f32", (2,))]
    contiguous = cubedock.ContiguousMemoryLayoutPolicy(alignment=64)
    plan = contiguous.plan(descriptors=descriptors)
    assert isinstance(plan, cubedock.MemoryPlan) and (contiguous.alignment, plan.size) == (64, 128)
    assert plan.layouts == [("f16", (3, 5), (5, 1), 0), ("f32", (2,), (1,), 64)]
    pitched = cubedock.PitchedMemoryLayoutPolicy(64)
    assert (
        pitched.strides(descriptor=descriptors[0]) == pitched.plan(descriptors).layouts[0].strides
    )
    assert pitched.strides(descriptors[0])[0] % 8 == 0

    class ByColumns(cubedock.MemoryLayoutPolicy):
        def strides(self, descriptor):
            return (1, descriptor.shape[0]) if descriptor.dtype == "f16" else (1,)

    group = ByColumns(16).apply(stream=stream, descriptors=descriptors, persistent=True)
    assert isinstance(group, cubedock.TensorGroup) and group.views[0].strides == (1, 3)
    assert {view.buffer for view in group.views} == {group.base}
    base, views = contiguous.apply(stream, descriptors)
    assert (base.size, [view.layout for view in views]) == (128, plan.layouts)
    presets = cubedock.MemoryPoolsPreset
    words = presets.ELASTIC, presets.SUB_SLICES, presets.EXCLUSIVE_PAGES
    assert words == ("elastic", "sub_slices", "exclusive_pages")


def test_the_drop_queue(stream):
    policy = cubedock.FlushingPolicy(max_bytes_count=None, max_bytes_size=100)
    assert policy == cubedock.FlushingPolicy(None, 100)
    assert (policy.max_bytes_count, policy.max_bytes_size) == (None, 100)
    assert policy.is_due(1, 100) and not policy.is_due(count=1000, size=99)

    queue, item = cubedock.PendingDropQueue(policy=policy), np.empty(1)
    alive = weakref.ref(item)
    queue.push(item, 99)
    del item
    assert not queue.should_flush()
    queue.push(item=None, size=1)
    assert (queue.should_flush(), queue.staged_count, queue.staged_size) == (True, 2, 100)
    queue.flush(create_fence=stream.create_event)
    assert (queue.staged_count, queue.pending_count, alive() is None) == (0, 2, False)
    stream.synchronize()
    queue.poll()
    assert alive() is None

    for queue in (cubedock.PendingDropQueue(), cubedock.PendingDropQueue(policy)):
        queue.push(A, 1)
        queue.flush(stream.create_event)
        queue.drain(stream.create_event)
        queue.push(B, 1)
        queue.drain(create_fence=stream.create_event)
        assert queue.staged_count == queue.pending_count == 0
