"""Every wait answers a signal within 0.2 s, and the runtime goes on afterwards."""

import signal
import subprocess
import sys
import textwrap
import time

import pytest

PROMPTLY = 0.2
# Each test is a process that queues far more work than it waits for, and leaves it unfinished.
PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, cubedock

signal.signal(signal.SIGINT, signal.default_int_handler)
runtime = cubedock.Runtime(cubedock.Config(memory={{"limit": "2 GiB"}}))
device = runtime.device("{device}")
stream = device.create_stream()
side = {{"cpu": 1024, "software": 512}}.get(device.info.kind, 8192)
a, d = stream.allocate("f32", (side, side)), stream.allocate("f32", (side, side))
small = stream.upload([1, 2])
stream.fill(a, 0)

def multiply():
    cubedock.matmul(a, a, out=d, stream=stream)

def keep_busy(seconds):
    times = []
    for _ in range(3):
        start = time.monotonic()
        multiply()
        stream.synchronize()
        times.append(time.monotonic() - start)
    for _ in range(min(int(seconds / min(times)) + 1, 400)):
        multiply()
"""


def start(device, program):
    source = PRELUDE.format(device=device.id) + textwrap.dedent(program)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-u", "-c", source], text=True, **pipes)


def test_every_wait_is_interrupted(device):
    program = """
        large, values = stream.allocate("i8", 160 << 20), np.zeros(160 << 20, np.int8)
        stream.upload_into(large, values)
        stream.download_async(large).wait()  # To make staging memory is no wait, but is slow.
        doomed = stream.allocate_buffer(1 << 30)
        keep_busy(60)
        stream.fill(large, 0)
        stream.fill(cubedock.Tensor(doomed, "i8", 1), 0)
        del doomed
        event, now = stream.create_event(), stream.create_timestamp()

        def enqueue():
            for _ in range(1_000_000):
                stream.fill(small, 7)

        waits = {
            "stream": stream.synchronize,
            "device": device.synchronize,
            "event": event.wait,
            "timestamp": lambda: now.seconds_since(now),
            "download": lambda: stream.download(small),
            "pending": lambda: stream.download_async(small).get(),
            "export": lambda: np.from_dlpack(d, device="cpu"),
            "other device": lambda: cubedock.asarray(d, device="cpu"),
            "upload": lambda: stream.upload_into(large, values),
            "allocation": lambda: stream.allocate_buffer(1280 << 20),
            "trim": device.trim,
            "tuning": lambda: cubedock.tune_matmul(a, a),
            "enqueue": enqueue,
        }
        def stop(*_):
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, stop)
        for name, wait in waits.items():
            due = time.monotonic() + 0.1
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                wait()
                signal.setitimer(signal.ITIMER_REAL, 0)
                print(name, "did not wait", sep=":")
            except KeyboardInterrupt:
                print(name, time.monotonic() - due, sep=":")
        os._exit(0)
    """
    with start(device, program) as process:
        printed, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    answers = dict(line.split(":") for line in printed.splitlines())
    assert len(answers) == 13
    # Whether these two wait depends on the pools and on the device's speed.
    waited = {
        name: answer
        for name, answer in answers.items()
        if not (name in ("allocation", "tuning") and answer == "did not wait")
    }
    assert all(x != "did not wait" and float(x) < PROMPTLY for x in waited.values()), printed


def test_a_handler_that_returns_lets_the_wait_go_on(device):
    program = """
        seen = []
        keep_busy(0.5)
        event = stream.create_event()
        stream.fill(small, 5)
        signal.signal(signal.SIGALRM, lambda *_: seen.append(event.reached()))
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        print(stream.download(small), seen)

        keep_busy(0.5)
        stream.fill(small, 6)
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            stream.download(small)
        except KeyboardInterrupt:
            print(stream.download(small))
    """
    with start(device, program) as process:
        assert process.communicate(timeout=120) == ("[5. 5.] [False]\n[6. 6.]\n", "")


def test_an_interrupted_drop_raises_before_the_next_call_ends(device):
    program = """
        keep_busy(60)
        signal.signal(signal.SIGURG, signal.SIG_IGN)
        due = time.monotonic() + 0.1
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            del runtime, device, stream, a, d, small
            time.sleep(3)
        except KeyboardInterrupt:
            print(time.monotonic() - due)
        time.sleep(0.1)  # No second one comes.
        assert signal.getsignal(signal.SIGURG) == signal.SIG_IGN
        os._exit(0)
    """
    with start(device, program) as process:
        printed, errors = process.communicate(timeout=120)
    assert (process.returncode, errors) == (0, "")
    assert float(printed) < PROMPTLY


@pytest.mark.parametrize(
    "ending",
    [
        "d.numpy()",
        "pass",
        "del runtime, device, stream, a, d, small\nfor _ in range(100): time.sleep(0.01)",
    ],
    ids=["in_a_wait", "at_exit", "as_the_device_closes"],
)
def test_one_ctrl_c_ends_the_process(device, ending):
    with start(device, f"keep_busy(60); print(); {ending}") as process:
        assert process.stdout.readline() == "\n", process.stderr.read()
        time.sleep(0.3)
        sent = time.monotonic()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=120) == -signal.SIGINT, process.stderr.read()
        # It takes Python a while to wind up, and the system a while to take a GPU back.
        assert time.monotonic() - sent < 2
