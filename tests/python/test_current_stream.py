"""Where work that names no stream goes: `with stream:`, and `record`."""

import asyncio
import contextvars
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock


def test_work_that_names_no_stream_is_recorded(stream, ints):
    device, made = stream.device, []
    x, w = stream.upload(ints(3, 5)), stream.upload(weights := ints(5, 4))
    graph = device.record(
        lambda _: made.extend(
            [x @ w, x.astype("f16"), x.T.contiguous(), cubedock.asarray(x, copy=True)]
        )
    )
    for _ in range(2):
        stream.upload_into(x, values := ints(3, 5))
        stream.replay(graph)
        for tensor, expected in zip(
            made, [values @ weights, values, values.T, values], strict=True
        ):
            assert_array_equal(tensor.numpy(), expected)


def test_what_cannot_be_recorded_is_refused_and_the_recording_goes_on(stream, ints):
    values, made = ints(3, 3), []
    x, half = stream.upload(values), stream.upload(values, "bf16")
    elsewhere = cubedock.Runtime().device("cpu").default_stream.upload(values)

    def commands(_):
        for call in (
            x.numpy,
            half.numpy,
            lambda: np.asarray(x),
            lambda: np.from_dlpack(x, device="cpu", copy=True),
            lambda: np.from_dlpack(x),
            lambda: cubedock.asarray(values),
            lambda: cubedock.from_dlpack(values, device=stream.device),
            lambda: x @ values,
            lambda: cubedock.matmul(values, values),
            lambda: cubedock.matmul(x, x, out=values),
            lambda: elsewhere @ elsewhere,
        ):
            with pytest.raises(cubedock.UnsupportedError, match="cannot be recorded"):
                call()
        made.append(x @ x)

    stream.replay(stream.device.record(commands))
    assert_array_equal(made[0].numpy(), values @ values)


def test_named_streams_and_other_threads_run_during_a_recording(stream):
    x, seen = stream.upload([[2]]), []

    def commands(_):
        seen.append(stream.download(cubedock.matmul(x, x, stream=stream)))
        with stream:
            seen.append((x @ x).numpy())
        thread = threading.Thread(target=lambda: seen.append((x @ x).numpy()))
        thread.start()
        thread.join()

    stream.device.record(commands)
    assert [values.item() for values in seen] == [4, 4, 4]


def test_blocks_nest_and_end(device):
    outer, inner = device.create_stream(), device.create_stream()
    apart = cubedock.Runtime().device("cpu").create_stream()
    with outer as entered:
        assert entered is outer
        with pytest.raises(ZeroDivisionError), inner:
            assert device.current_stream == inner
            device.record(lambda _: 1 / 0)
        with apart:
            assert device.current_stream == outer
            assert cubedock.asarray([1]).device is apart.device
            assert cubedock.from_dlpack(np.ones(1)).device is apart.device
        assert cubedock.asarray([1]).device is device
    assert device.current_stream == device.default_stream


def test_a_block_does_not_wait_for_the_default_stream(cpu, keep_busy):
    for _ in range(3):
        busy = keep_busy(cpu.default_stream)
    with cubedock.device("cpu").create_stream():
        x = cubedock.asarray([[3]])
        assert cubedock.matmul(x.astype("f32").numpy(), [[2]]) == 6
    assert not busy.reached()


def test_a_number_is_recorded_and_a_host_array_is_named(stream):
    x, half, made = stream.upload([[2]]), stream.upload([[2]], "f16"), []
    large = 2**60 + 2**36 + 1

    def commands(_):
        made.append(cubedock.matmul(x, x, bias=1.0, c=np.float32(2)))
        made.append(cubedock.matmul(half, half, bias=1))
        made.extend([cubedock.asarray(large, "f32"), cubedock.asarray(300.5, "i8")])
        for name, option in ("the bias", "bias"), ("C", "c"), ("out", "out"):
            with pytest.raises(cubedock.UnsupportedError, match=f"{name} is a host array"):
                cubedock.matmul(x, x, **{option: np.ones((1, 1), np.float32)})

    graph = stream.device.record(commands)
    stream.fill(x, 3)
    stream.replay(graph)
    assert [tensor.numpy().item() for tensor in made] == [12, 5, 2**60 + 2**37, 127]


def test_each_task_has_its_own_blocks(device):
    async def work(stream):
        assert device.current_stream == device.default_stream
        with stream:
            await asyncio.sleep(0)
            assert device.current_stream == stream
            assert await asyncio.to_thread(lambda: device.current_stream) == stream

    async def both():
        await asyncio.gather(work(device.create_stream()), work(device.create_stream()))

    asyncio.run(both())
    assert device.current_stream == device.default_stream


def test_a_recording_belongs_to_its_thread_in_any_context(stream):
    device, contexts = stream.device, []
    with stream:
        earlier = contextvars.copy_context()

    def current():
        return device.current_stream

    def commands(recorder):
        assert earlier.run(current) == contextvars.Context().run(current) == recorder
        assert asyncio.run(asyncio.to_thread(current)) == device.default_stream
        contexts.append(contextvars.copy_context())

    device.record(commands)
    assert contexts[0].run(current) == device.default_stream
