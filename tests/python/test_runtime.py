import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock


def test_a_runtime_lists_what_it_opens(device):
    runtime = cubedock.default_runtime()
    assert cubedock.DeviceDescription(device.id, device.backend, device.info) in runtime.devices()
    plugin = next(plugin for plugin in runtime.plugins() if plugin.name == device.backend)
    assert (plugin.status, plugin.version) == ("loaded", cubedock.__version__)
    assert plugin.path.is_file()
    assert runtime.device(device.id) is device


def test_a_config_sets_the_default_runtime(ints):
    former, a = cubedock.default_runtime(), ints(4, 4)
    earlier = cubedock.asarray(a, device="cpu")
    try:
        config = cubedock.Config(backends=["cpu:0"], memory={"limit": "8 MiB"})
        runtime = cubedock.set_default_runtime(config)
        assert cubedock.default_runtime() is runtime
        assert cubedock.asarray(a).device is cubedock.from_dlpack(a).device is runtime.device()
        with pytest.raises(cubedock.OutOfMemoryError, match="limit 8 MiB"):
            cubedock.matmul(ints(2048, 1), ints(1, 2048))
        assert (earlier @ earlier).device is former.device("cpu")
        with pytest.raises(TypeError, match="Config, not str"):
            cubedock.set_default_runtime("config.yaml")
    finally:
        assert cubedock.set_default_runtime(former) is former


def test_settings_are_the_yaml_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text(
        "backends: [cpu]\n"
        "memory: {pools: sub_slices, limit: 64 MiB, trace: 'größe: \"1\".csv'}\n"
        "drop_queue: {max_bytes_count: 3, max_bytes_size: unlimited}\n",
        encoding="utf-8",
    )
    config = cubedock.Config(
        backends=("cpu",),
        memory={
            "pools": cubedock.MemoryPoolsPreset.SUB_SLICES,
            "limit": np.int64(64 << 20),
            "trace": Path('größe: "1".csv'),
        },
        drop_queue=cubedock.FlushingPolicy(3, None),
    )
    assert config.to_yaml() == cubedock.Config.load("config.yaml").to_yaml()
    with pytest.raises(cubedock.InvalidConfigError, match=r"^unknown .* did you mean 'limit'"):
        cubedock.Config(memory={"limt": 1})
    with pytest.raises(TypeError, match=r"expected a cubedock\.Config, not str"):
        cubedock.Runtime("config.yaml")


def test_a_stream_that_is_wrapped_twice_keeps_both_owners(cuda):
    owners = [cuda.create_stream(), np.empty(1)]
    native, alive = owners[0].native, list(map(weakref.ref, owners))
    wrapped = {cuda.wrap_stream(native, owner) for owner in owners}
    owners.clear()
    assert len(wrapped) == 1
    assert all(reference() is not None for reference in alive)


def test_out_of_memory_is_an_exception_with_a_code():
    device = cubedock.Runtime(cubedock.Config(memory={"limit": "8 MiB"})).device("cpu")
    kept = device.default_stream.allocate_buffer(6 << 20, persistent=True)
    with pytest.raises(MemoryError, match="limit 8 MiB") as refusal:
        device.default_stream.allocate_buffer(6 << 20)
    assert isinstance(refusal.value, cubedock.Error)
    assert refusal.value.code == "out_of_memory"
    assert refusal.exconly().startswith("cubedock.OutOfMemoryError: ")

    usage = device.memory_usage()
    assert (usage.total.bytes_in_use, usage.limit) == (kept.size, 8 << 20)
    assert [pool.name for pool in usage.pools if pool.counters.allocations] == ["persistent"]
    del kept
    device.trim()
    assert device.memory_usage().total.bytes_reserved == 0


def test_events_and_timestamps(stream, ints):
    other = stream.device.create_stream()
    a = stream.upload(ints(64, 64))
    start = stream.create_timestamp()
    cubedock.matmul(a, a, stream=stream)
    end, event = stream.create_timestamp(), stream.create_event()
    other.wait(event)
    other.synchronize()
    assert event.reached()
    assert 0 < end.seconds_since(start) < 60


def test_a_pending_download_has_the_values_of_its_time(stream):
    tensor = stream.upload([1, 2])
    pending = stream.download_async(tensor)
    stream.fill(tensor, 0)
    assert pending.get().tolist() == [1, 2]
    assert pending.ready()


def test_a_graph_runs_at_each_replay(stream, ints):
    values = ints(3, 3)
    a, total = stream.upload(values), stream.upload(np.zeros_like(values))
    graph = stream.device.record(
        lambda recorder: cubedock.matmul(a, a, beta=1, c=total, out=total, stream=recorder)
    )
    stream.replay(graph)
    stream.replay(graph)
    assert_array_equal(total.numpy(), 2 * values @ values)
    with pytest.raises(ZeroDivisionError):
        stream.device.record(lambda recorder: 1 / 0)


@pytest.mark.parametrize(
    "wait",
    [
        lambda stream, event, tensor: stream.synchronize(),
        lambda stream, event, tensor: stream.device.synchronize(),
        lambda stream, event, tensor: event.wait(),
        lambda stream, event, tensor: stream.download_bytes(tensor.buffer),
        lambda stream, event, tensor: stream.download_async(tensor).get(),
    ],
    ids=["stream", "device", "event", "read", "pending"],
)
def test_other_threads_run_during_a_wait(cpu, keep_busy, wait):
    stream = cpu.create_stream()
    tensor, go, ran_in_time = stream.upload([1]), threading.Event(), []
    thread = threading.Thread(target=lambda: ran_in_time.append(go.wait() and not event.reached()))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)  # The thread then runs only if this one lets go of the GIL.
    try:
        event = keep_busy(stream)
        go.set()
        wait(stream, event, tensor)
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert ran_in_time == [True]


def test_python_exits_with_work_in_flight_and_threads_waiting(device, run_python):
    run_python(f"""
        import threading, numpy as np, cubedock
        a = np.ones((256, 256), "f4")
        tensor = cubedock.asarray(a, device="{device.id}")
        exported = np.asarray(tensor)
        started = threading.Event()
        def multiply():
            while True:
                cubedock.matmul(a, a, device=tensor.device)
                started.set()
        threading.Thread(target=multiply, daemon=True).start()
        started.wait()
        for _ in range(5):
            cubedock.asarray(a.copy(), device=tensor.device) @ tensor
    """)


def test_a_forked_child_gets_an_error(run_python):
    printed = run_python("""
        import os, cubedock
        d = cubedock.matmul([[2]], [[3]], device="cpu")
        if os.fork() == 0:
            try:
                cubedock.matmul(d, d, device="cpu")
            except cubedock.UnsupportedError as error:
                print(d, error)
        else:
            assert os.wait()[1] == 0
    """)
    assert printed.startswith("[[6.]] cannot use cubedock in a process that was forked")


def test_running_out_of_mappings_names_the_limit_and_can_be_survived(run_python):
    printed = run_python("""
        import mmap, pathlib, cubedock
        stream = cubedock.device("cpu").create_stream()
        limit = int(pathlib.Path("/proc/sys/vm/max_map_count").read_text())
        mappings = [None] * min(limit, 100_000)
        try:
            for index in range(len(mappings)):
                mappings[index] = mmap.mmap(-1, 1)
            print("too many")
        except OSError:
            try:
                stream.allocate_buffer(1 << 20)
            except cubedock.OutOfMemoryError as error:
                del mappings
                print(error, stream.allocate_buffer(1 << 20).size)
    """)
    if printed == "too many\n":
        pytest.skip("this system allows too many mappings to reach them quickly")
    assert printed.endswith(f"vm.max_map_count {1 << 20}\n")
