"""SmolLM2-135M in llama.cpp's own programs. `tools/dev test-llama` fetches it, and runs these."""

import json
import os
import re
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
from llama import BACKENDS, ROOT, environment_for

LLAMA = Path(os.environ.get("CUBEDOCK_LLAMA", ROOT / ".toolchain-llama"))
ON_CUBEDOCK = ("-dev", "CUBEDOCK0", "-ngl", "99")
CONTINUATIONS = {
    "1, 2, 3, 4, 5, 6,": " 7, 8,",
    "Monday, Tuesday, Wednesday,": " Thursday, Friday,",
    "The capital of France is": " Paris",
    "A, B, C, D, E, F,": " G, H,",
}


def command_for(program, format, *options):
    return [LLAMA / "bin" / program, "-m", LLAMA / f"models/smollm2-{format}.gguf", *options]


def perplexity(format, environment, *options):
    text = ("-f", ROOT / "LICENSE-APACHE", "-c", "512", "-b", "512", "--chunks", "4")
    command = command_for("llama-perplexity", format, *text, "--no-warmup", *options)
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    found = re.search(r"Final estimate: PPL = ([\d.]+)", result.stdout + result.stderr)
    assert found, result.stderr
    return float(found[1])


@cache
def perplexities_without_cubedock(format):
    """A large batch goes to BLAS, in f32. The CPU backend rounds activations, as cubedock may."""
    environment = os.environ | {"GGML_DISABLE_VULKAN": "1"}
    return [perplexity(format, environment, "-dev", "none", "-ub", size) for size in ("512", "16")]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("format", ["q8_0", "q4_k_m"])
def test_the_perplexity_is_that_of_the_cpu_backend(format, backend, tmp_path):
    own = perplexity(format, environment_for(backend, tmp_path), *ON_CUBEDOCK)
    exact, rounded = perplexities_without_cubedock(format)
    print(f"{format} on {backend}: {own}, against {exact} by BLAS and {rounded} by the CPU backend")
    assert 0.995 * min(exact, rounded) < own < 1.005 * max(exact, rounded)


@contextmanager
def running_server(environment):
    """Gives its process, and a function that continues a prompt."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, body=None):
        data = json.dumps(body).encode() if body else None
        with opener.open(f"http://127.0.0.1:{port}/{path}", data, timeout=600) as answer:
            return json.load(answer)

    def complete(prompt):
        return ask("completion", {"prompt": prompt, "n_predict": 6, "temperature": 0})["content"]

    # The server's own store of prompts would grow.
    options = ("--host", "127.0.0.1", "--port", str(port), "-np", "4", "-c", "1024", "-cram", "0")
    command = command_for("llama-server", "q8_0", *ON_CUBEDOCK, *options, "--log-disable")
    with subprocess.Popen(command, env=environment) as server:
        try:
            while True:
                assert server.poll() is None
                with suppress(OSError):
                    ask("health")
                    break
                time.sleep(0.2)
            yield server, complete
        finally:
            server.kill()


def resident_size(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10


def test_the_server_answers_four_at_once_in_flat_memory(tmp_path):
    environment = environment_for(BACKENDS[0], tmp_path)
    with running_server(environment) as (server, complete), ThreadPoolExecutor(4) as clients:
        sizes = []
        for _ in range(50):
            answers = list(clients.map(complete, CONTINUATIONS))
            for answer, start in zip(answers, CONTINUATIONS.values(), strict=True):
                assert answer.startswith(start)
            sizes.append(resident_size(server))
    print("MiB after each 20 requests:", [size >> 20 for size in sizes[4::5]])
    assert sizes[-1] < 1.02 * sizes[len(sizes) // 2]
