"""The exchange with PyTorch, CuPy and JAX. A test skips without its library or a GPU."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock

SLEEP_CYCLES = 200_000_000  # About 100 ms


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.fixture
def side_stream(torch, cuda):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    with torch.cuda.stream(torch.cuda.Stream()):
        yield torch.cuda.current_stream()
    torch.cuda.synchronize()


@pytest.fixture(params=["cpu", "cuda"])
def place(request, torch):
    if request.param == "cuda":
        request.getfixturevalue("side_stream")
    return request.param


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16", "float8_e4m3fn", "int8"])
def test_torch_tensors_are_shared_both_ways(torch, place, ints, name):
    whole = torch.tensor(ints(5, 6), device=place).to(getattr(torch, name))
    for view in (whole, whole.T, whole[1:, 1::2], whole[2, 3], whole[0].expand(2, 6), whole[:0]):
        tensor = cubedock.from_dlpack(view, copy=False)
        back = torch.from_dlpack(tensor)
        assert tensor.device.backend == place
        assert (back.dtype, back.shape) == (view.dtype, view.shape)
        assert back.data_ptr() == view.data_ptr() or not view.numel()
        assert_array_equal(tensor.numpy(), view.float().cpu().numpy())


def test_torch_tensors_give_a_torch_tensor_where_they_are(torch, place, device, ints):
    a, b = (torch.tensor(ints(*shape), device=place).half() for shape in [(4, 5), (5, 37)])
    d = cubedock.matmul(torch.nn.Parameter(a, requires_grad=False), b, device=device)
    assert (type(d), d.device, d.is_contiguous()) == (torch.Tensor, a.device, True)
    assert torch.equal(d, a @ b)


def test_every_option_takes_torch_tensors(torch, place, ints):
    a, b, c, bias = (torch.tensor(ints(*s), device=place) for s in [(4, 5), (9, 5), (4, 9), (9,)])
    expected = (2 * a @ b.T + c + bias).relu()
    options = {"alpha": 2, "beta": 1, "c": c, "activation": "relu"}
    assert torch.equal(cubedock.matmul(a, b.T, bias=bias, **options), expected)
    assert torch.equal(cubedock.matmul(a, b.T.cpu(), bias=bias.tolist(), **options), expected)
    assert cubedock.matmul(a, b.T, bias=bias, out=c, **options) is c
    assert torch.equal(c, expected)
    assert torch.equal(cubedock.matmul(a[0], a[1]), a[0] @ a[1])
    assert torch.equal(cubedock.matmul(a[:, :0], b.T[:0]), torch.zeros_like(c))

    with pytest.raises(BufferError, match="detach"):
        cubedock.matmul(cubedock.asarray(a), b.T.clone().requires_grad_())
    with pytest.raises(cubedock.Error, match="i64"):
        cubedock.matmul(a.long(), b.T.long())
    with pytest.raises(ValueError, match="5 columns and B has 9 rows"):
        cubedock.matmul(a, b)


def test_any_devices_tensor_reaches_torch_on_the_host(torch, stream, ints):
    values = ints(3, 5)
    if stream.device.backend in ("cuda", "hip") and not getattr(
        torch.version, stream.device.backend
    ):
        pytest.skip(f"this PyTorch has no {stream.device.backend}")
    back = torch.from_dlpack(stream.upload(values, "bf16").T, device="cpu")
    assert (back.dtype, back.tolist()) == (torch.bfloat16, values.T.tolist())


def test_torch_shares_only_through_from_dlpack(torch, stream):
    backend = stream.device.backend
    if backend in ("cuda", "hip") and not getattr(torch.version, backend):
        pytest.skip(f"this PyTorch has no {backend}")
    for convert in torch.as_tensor, torch.asarray, torch.tensor, torch.from_dlpack:
        tensor = stream.upload([1, 1])
        assert not hasattr(tensor, "__cuda_array_interface__")
        array = convert(tensor)
        stream.fill(tensor, 4)
        is_shared = convert is torch.from_dlpack and backend != "vulkan"
        assert array.tolist() == [4 if is_shared else 1] * 2


@pytest.mark.parametrize("name", ["int64", "int16", "uint16", "uint8", "bool"])
def test_any_real_type_of_torchs_becomes_the_type_asked_for(torch, place, stream, name):
    array = torch.tensor([[2**60 + 2**36 + 1, 0, 3]], device=place).to(getattr(torch, name)).T
    expected = stream.download(stream.upload(array.cpu().numpy(), "f32"))
    filled = stream.allocate("f32", (3, 1))
    stream.upload_into(filled, array)
    for tensor in filled, cubedock.asarray(array, "f32", stream=stream):
        assert_array_equal(tensor.numpy(), expected)
    with pytest.raises(BufferError, match="without a copy"):
        cubedock.asarray(array, "f64", stream=stream, copy=False)
    with pytest.raises(cubedock.UnsupportedError, match="complex64"):
        stream.upload(array.to(torch.complex64), "f32")


def test_a_sign_that_is_only_a_flag_is_honoured(torch, place, device):
    z = torch.full((2, 3), 1j, device=place)
    negative, ones = z.conj().imag, torch.ones(3, 3, device=place)
    assert negative.is_neg()
    for options in {}, {"device": device}:
        assert cubedock.matmul(negative, ones, **options).tolist() == [[-3] * 3] * 2
        assert cubedock.matmul(ones, ones, bias=negative[0], **options).tolist() == [[2] * 3] * 3
        with pytest.raises(cubedock.InvalidArgumentError, match="sign"):
            cubedock.matmul(ones[:2], ones, out=negative, **options)
    for convert in cubedock.asarray, cubedock.from_dlpack:
        assert convert(negative, device=device).numpy().tolist() == [[-1] * 3] * 2
        with pytest.raises(BufferError, match="without a copy"):
            convert(negative, copy=False)


@pytest.mark.filterwarnings("ignore")
def test_what_else_torch_keeps_apart_is_refused(torch, place, device):
    ones = torch.ones(2, 2, device=place)
    with torch.autograd.forward_ad.dual_level():
        for array in (
            torch.autograd.forward_ad.make_dual(ones, ones),
            torch.masked.masked_tensor(ones, ones < 0),
            torch._efficientzerotensor((2, 2), device=place),
            ones.to_sparse(),
            torch.complex(ones, ones).conj(),
        ):
            for options in {}, {"device": device}:
                with pytest.raises((cubedock.Error, BufferError, RuntimeError)):
                    cubedock.matmul(array, ones, **options)


def test_autograd_hears_of_a_write(torch, place, device):
    ones = torch.ones(2, 2, device=place)
    stream = cubedock.from_dlpack(ones).device.default_stream

    def replay(x):
        shared = cubedock.from_dlpack(x)
        graph = stream.device.record(lambda recorder: recorder.fill(shared, 2))
        saved = (weights * x).sum()
        stream.replay(graph)
        return saved

    for write in (
        lambda x: cubedock.matmul(ones, ones, out=x),
        lambda x: cubedock.matmul(ones, ones, out=x, device=device),
        lambda x: stream.fill(cubedock.from_dlpack(x).T, 2),
        lambda x: stream.upload_into(cubedock.from_dlpack(x), np.full((2, 2), 2, np.float32)),
        replay,
    ):
        weights, x = ones.clone().requires_grad_(), ones.clone()
        loss = (weights * x).sum()
        later = write(x)
        assert x.tolist() == [[2, 2], [2, 2]]
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            (later if write is replay else loss).backward()

    version = ones._version
    cubedock.matmul(ones, ones, c=ones, device=device)
    assert ones._version == version
    with torch.inference_mode():
        assert cubedock.matmul(ones, ones, out=torch.empty_like(ones)).sum() == 8


def test_shared_memory_is_used_in_the_programs_order(torch, cuda, side_stream, keep_busy):
    stream = cuda.create_stream()
    lent = torch.zeros(1 << 20, device="cuda")
    own, seen = stream.allocate("f32", 1 << 20), stream.allocate("f32", 1 << 20)
    pairs = (lent, cubedock.from_dlpack(lent)), (torch.from_dlpack(own), own)

    def scenario(array, tensor):
        torch.cuda._sleep(SLEEP_CYCLES)
        array.fill_(1)
        stream.copy(seen, tensor)
        after_torch = stream.download(seen).min()
        keep_busy(stream)
        stream.copy(seen, tensor)
        array.fill_(2)
        before_torch = stream.download(seen).max()
        keep_busy(stream)
        stream.fill(tensor, 3)
        return after_torch, before_torch, array.min().item()

    assert [scenario(*pair) for pair in pairs * 2] == [(1, 1, 3)] * 4


def test_torchs_tensors_are_recorded(torch, cuda, side_stream):
    x, made = torch.ones(64, 64, device="cuda"), []
    graph = cuda.record(lambda _: made.append(cubedock.matmul(x, x)))
    for value in 2, 3:
        torch.cuda._sleep(SLEEP_CYCLES)
        x.fill_(value)
        cuda.default_stream.replay(graph)
        assert made[0].unique().tolist() == [64 * value**2]
    loss = (torch.ones_like(x, requires_grad=True) * made[0]).sum()
    cuda.default_stream.replay(graph)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


class Unordered:
    """Passes an array on with DLPack's waits turned off, to show that a test can see a race."""

    def __init__(self, array):
        self.array = array
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**{**options, "stream": -1})


ORDERS = pytest.mark.parametrize(
    ("pass_on", "is_ordered"), [(lambda x: x, True), (Unordered, False)], ids=["waits", "control"]
)


def rehearsed(scenario):
    """Loading a kernel or mapping memory waits for the whole device, which would hide a race."""
    scenario()
    return scenario()


def test_bf16_is_multiplied_in_place_on_torchs_current_stream(torch, cuda, side_stream):
    a = torch.empty(512, 512, dtype=torch.bfloat16, device="cuda")

    def scenario():
        a.zero_()
        torch.cuda.synchronize()
        torch.cuda._sleep(SLEEP_CYCLES)
        a.fill_(1)
        before = torch.cuda.memory_allocated()
        d = cubedock.matmul(a, a.T)
        taken = torch.cuda.memory_allocated() - before
        a.fill_(2)
        return side_stream.query(), taken, d.unique().tolist()

    assert rehearsed(scenario) == (False, a.nbytes, [512])


@ORDERS
def test_a_stream_waits_for_the_producers(torch, cuda, side_stream, pass_on, is_ordered):
    a = torch.empty(512, 512, dtype=torch.bfloat16, device="cuda")
    first, second = cuda.create_stream(), cuda.create_stream()

    def scenario():
        a.zero_()
        torch.cuda.synchronize()
        torch.cuda._sleep(SLEEP_CYCLES)
        a.fill_(1)
        tensor = cubedock.from_dlpack(pass_on(a), stream=first)
        assert tensor.native.pointer == a.data_ptr()
        return np.unique(second.download(cubedock.matmul(tensor, tensor, stream=second))).tolist()

    assert rehearsed(scenario) == ([512] if is_ordered else [0])


@ORDERS
def test_the_consumers_stream_waits(torch, cuda, side_stream, pass_on, is_ordered):
    stream = cuda.create_stream()
    ones, d = stream.upload(np.ones((512, 512)), "bf16"), stream.allocate("bf16", (512, 512))

    def scenario():
        stream.fill(d, 0)
        stream.synchronize()
        with stream.run_native() as native, torch.cuda.stream(torch.cuda.ExternalStream(native)):
            torch.cuda._sleep(SLEEP_CYCLES)
        cubedock.matmul(ones, ones, out=d, stream=stream)
        return torch.from_dlpack(pass_on(d)).max().item()

    assert rehearsed(scenario) == (512 if is_ordered else 0)


@ORDERS
def test_exported_memory_is_not_reused_under_the_consumer(torch, side_stream, pass_on, is_ordered):
    stream = cubedock.Runtime().device("cuda").create_stream()

    def scenario():
        tensor = stream.allocate("f32", 1 << 20)
        stream.fill(tensor, 1)
        stream.synchronize()
        exported = torch.from_dlpack(pass_on(tensor))
        side_stream.synchronize()
        stream.device.synchronize()
        torch.cuda._sleep(SLEEP_CYCLES)
        least = exported.min()
        del tensor, exported
        others = [stream.allocate("f32", 1 << 20) for _ in range(4)]
        for other in others:
            stream.fill(other, -1)
        return least.item()

    assert rehearsed(scenario) == (1 if is_ordered else -1)


def test_a_product_is_not_reused_under_torch(torch, cuda, side_stream):
    a, stream = torch.ones(1024, 1024, device="cuda"), cuda.create_stream()

    def scenario():
        d = cubedock.matmul(a, a)
        cuda.synchronize()
        torch.cuda._sleep(SLEEP_CYCLES)
        least = d.min()
        del d
        others = [stream.allocate("f32", a.shape) for _ in range(8)]
        for other in others:
            stream.fill(other, -1)
        return least.item()

    assert rehearsed(scenario) == 1024


def test_torch_does_not_reuse_imported_memory_too_soon(torch, cuda, side_stream, keep_busy):
    stream = cuda.create_stream()
    copy = stream.allocate("f32", 1 << 20)

    def scenario():
        tensor = cubedock.from_dlpack(torch.ones(1 << 20, device="cuda"), stream=stream)
        keep_busy(stream)
        stream.copy(copy, tensor)
        del tensor
        others = [torch.zeros(1 << 20, device="cuda") for _ in range(4)]
        return copy.numpy().min(), len(others)

    assert rehearsed(scenario) == (1, 4)


def test_torch_waits_for_an_output_that_another_stream_writes(torch, cuda, side_stream, keep_busy):
    stream = cuda.create_stream()
    a = torch.ones(64, 64, device="cuda")

    def scenario():
        out = torch.zeros_like(a)
        keep_busy(stream)
        return cubedock.matmul(a, a, out=out, stream=stream).min().item()

    assert rehearsed(scenario) == 64


def test_cupy_arrays_pass_both_ways(cupy, ints):
    a, b = cupy.asarray(ints(4, 5)), cupy.asfortranarray(cupy.asarray(ints(5, 37)))
    d = cubedock.matmul(a[::-1], b)
    assert isinstance(d, cupy.ndarray)
    assert_array_equal(d.get(), a.get()[::-1] @ b.get())
    assert cupy.from_dlpack(cubedock.from_dlpack(b[1:])).data.ptr == b[1:].data.ptr


def test_an_array_may_outlive_cupys_stream(cupy, cuda, ints):
    values = ints(8, 8)
    with cupy.cuda.Stream(non_blocking=True):
        d = cubedock.matmul(cupy.asarray(values), cupy.asarray(values))
        same = cupy.from_dlpack(cubedock.asarray(values, device=cuda))
    gc.collect()
    cuda.synchronize()
    assert_array_equal(d.get(), same.get() @ values)
    del d, same
    cuda.synchronize()
    cuda.trim()


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_jax_arrays_pass_both_ways(ints, name):
    jnp = pytest.importorskip("jax.numpy")
    a, b = jnp.asarray(ints(4, 5), name), jnp.asarray(ints(5, 37), name)
    d = cubedock.matmul(a, b)
    assert (type(d), d.dtype, d.device) == (type(a), a.dtype, a.device)
    assert (d == a @ b).all()
    tensor = cubedock.from_dlpack(a, copy=False)
    assert tensor.native.pointer == a.unsafe_buffer_pointer()
    assert jnp.from_dlpack(tensor).unsafe_buffer_pointer() == a.unsafe_buffer_pointer()
    assert cubedock.asarray(np.asarray(a)).dtype == tensor.dtype
