"""What input costs: past a limit it is refused at once, and within them the cost is linear.

Times are the command's own processor time, which other load on the machine changes little.
"""

import os
import sys

import numpy as np
import pytest

MIB = 1 << 20
TRACE = "id,lower,upper,size\n"
CONFIG = "config", "check"
MATMUL = "matmul", "-o", "d.npy", "--device", "cpu"

# A process's figures for its children are those of the largest so far, so each gets a new parent.
METER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime)
sys.exit(status)
"""


def measured(tool, *arguments, status=0):
    """Gives the messages and the seconds. No command in this file may take over 256 MB."""
    result = tool.run(*arguments, status=status, through=(sys.executable, "-S", "-c", METER))
    peak, seconds = map(float, result.stdout.split())
    assert peak < 256e6
    return result.stderr, seconds


def refused_at_once(tool, *arguments, saying):
    messages, seconds = measured(tool, *arguments, status=2)
    assert saying in messages
    assert seconds < 1


def aliases(levels):
    """A list that expands to about 10 ** levels nodes."""
    rows = (f"&a{i + 1} [{f'*a{i},' * 10}]" for i in range(levels))
    return f"[&a0 x, {', '.join(rows)}]"


def many_backends():
    rules = "matmul:\n  rules:\n" + "  - kernel: a\n" * 60_000
    return rules + "backends:\n" + "".join(f"- {{name: b{i}, matmul: }}\n" for i in range(300))


PAST_A_LIMIT = {
    "config, one line": (CONFIG, lambda: "a" * 64 * MIB, "limit of 1 MiB"),
    "config, brackets": (CONFIG, lambda: "[" * MIB, "more than 100000 brackets"),
    "config, nesting": (CONFIG, lambda: "[" * 100_000 + "," * 900_000, "over 32 deep"),
    "config, aliases": (CONFIG, lambda: aliases(20), "more than 100000 nodes"),
    "config, backends": (CONFIG, many_backends, "more than 16 backends"),
    "config, endless include": (CONFIG, lambda: "include: [/dev/zero]", "limit of 1 MiB"),
    "shapes, size": (["bench"], lambda: "m,n,k\n" + "1,2,3\n" * 200_000, "limit of 1 MiB"),
    "shapes, columns": (["bench"], lambda: "m,n,k" + ",x" * 1022, "limit of 1024 columns"),
    "shapes, short rows": (
        ["bench"],
        lambda: "m,n,k" + ",x" * 1021 + "\n1,2,3" * 170_000,
        "line 1026: with its short rows filled out",
    ),
    "shapes, to tune": (
        ["tune", "-o", "tuned.yaml", "--device", "cpu"],
        lambda: "m,n,k\n" + "".join(f"{m},1,1\n" for m in range(1, 100_000)),
        "limit of 2000 distinct shapes",
    ),
    "trace, one line": (["replay"], lambda: "a" * 64 * MIB, "line 1: it is over the limit of 64 K"),
    "trace, lines": (["replay"], lambda: TRACE + f"{'a' * 50},0,1,8\n" * MIB, "1048576 lines"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit(tool, name):
    command, content, message = PAST_A_LIMIT[name]
    refused_at_once(tool, *command, tool.write("input", content()), saying=message)
    (tool.folder / "input").unlink()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (CONFIG, "limit of 1 MiB"),
        (["bench"], "limit of 1 MiB"),
        (["replay"], "limit of 64 MiB"),
        ([*MATMUL, "/dev/zero"], "not a regular file"),
    ],
)
def test_a_file_without_end(tool, command, message):
    refused_at_once(tool, *command, "/dev/zero", saying=message)


def test_includes_share_the_limit_on_aliases(tool):
    parts = [tool.write(f"{i}.yaml", f"unused: {aliases(4)}") for i in range(200)]
    config = tool.write("config.yaml", f"include: {parts}")
    refused_at_once(tool, *CONFIG, config, saying="more than 100000 nodes")


def test_an_array_is_not_awaited_from_a_pipe(tool):
    os.mkfifo(tool.folder / "a.npy")
    refused_at_once(tool, *MATMUL, "a.npy", "a.npy", saying="not a regular file")


def test_a_header_that_claims_a_gibibyte_takes_no_memory(tool):
    with open(tool.folder / "a.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (16384, 16384)}
        np.lib.format.write_array_header_1_0(file, header)
    refused_at_once(tool, *MATMUL, "a.npy", "a.npy", saying="needs 1073741824 bytes")


def replay_seconds(tool, pools, count, holes):
    """With `holes`, all buffers live at once, and then every other one is released."""
    random, starts = np.random.default_rng(1), np.arange(count)
    ends = count * (1 + starts % 2) + random.permutation(count) if holes else starts + 20
    rows = zip(starts, ends, random.integers(1, 4096, count), strict=True)
    tool.write("trace.csv", TRACE + "".join(f"{a},{a},{b},{size}\n" for a, b, size in rows))
    flags = "--pools", pools, "--plot", "plot.svg", "--placements", "placements.csv"
    return measured(tool, "replay", "trace.csv", "--device", "cpu", *flags)[1]


@pytest.mark.parametrize("pools", ["elastic", "sub_slices", "exclusive_pages"])
def test_replay_is_linear(tool, pools):
    short, long = (replay_seconds(tool, pools, count, holes=True) for count in (6_000, 60_000))
    assert long < 30 * short  # Quadratic growth would give 100.
    if pools != "exclusive_pages":  # There each live buffer costs calls to the driver.
        assert long < 5 * replay_seconds(tool, pools, 60_000, holes=False)
