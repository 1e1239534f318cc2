"""No output of the command, or of its config, costs the user another file."""

import csv
import json
import os
import shutil
import subprocess

import numpy as np
import pytest

LIST = "id,lower,upper,size,m,n,k\na,0,1,16,8,8,8\n"
CPU = "--device", "cpu"
OUTPUTS = [
    "tune list.csv -o",
    "bench list.csv --seconds 0 --csv",
    "bench list.csv --seconds 0 --plot",
    "replay list.csv --placements",
    "replay list.csv --plot",
    "matmul a.npy b.npy -o",
]
IN_USE = "uses it as another file too"


@pytest.fixture(autouse=True)
def inputs(tool):
    tool.write("list.csv", LIST)
    for name in "abc":
        tool.save(f"{name}.npy", np.ones((2, 2), np.float32))


def ways_to(tool, name):
    (tool.folder / "soft").symlink_to(name)
    (tool.folder / "here").symlink_to(".")
    ways = [name, "soft", f"here/{name}"]
    if (tool.folder / name).exists():
        os.link(tool.folder / name, tool.folder / "hard")
        ways.append("hard")
    return ways


@pytest.mark.parametrize("command", OUTPUTS)
def test_an_output_is_no_included_config(tool, command):
    tool.write("base.yaml", "memory: {limit: 50%}")
    tool.write("middle.yaml", "include: [base.yaml]")
    config = "--config", tool.write("config.yaml", "include: [middle.yaml]")
    for way in ways_to(tool, "base.yaml"):
        tool.refuses(*command.split(), way, *config, *CPU, saying=IN_USE)


@pytest.mark.parametrize("command", OUTPUTS)
def test_an_output_is_no_input(tool, command):
    for way in ways_to(tool, command.split()[1]):
        tool.refuses(*command.split(), way, *CPU, saying=IN_USE)


@pytest.mark.parametrize("flag", ["--c", "--bias"])
def test_a_product_replaces_no_addend(tool, flag):
    tool.refuses("matmul", "a.npy", "b.npy", flag, "c.npy", "-o", "c.npy", *CPU, saying=IN_USE)


def test_an_output_is_no_plugin(tool):
    shutil.copy(tool.path.parents[1] / "lib/cubedock-fixtures/fixture_rivals.so", tool.folder)
    tool.environment["CUBEDOCK_PLUGIN_PATH"] = str(tool.folder)
    tool.refuses("bench", "list.csv", "--csv", "fixture_rivals.so", *CPU, saying=IN_USE)


SETTINGS = [
    "memory: {trace: %s}",
    "log: {timeline: %s}",
    "backends: [{name: cpu, log: {timeline: %s}}]",
]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", ["list.csv", "out.csv"])
def test_a_trace_is_no_file_of_the_command(tool, setting, name):
    for way in ways_to(tool, name):
        config = "--config", tool.write("config.yaml", setting % way)
        tool.refuses("bench", "list.csv", "--csv", "out.csv", *config, *CPU, saying=IN_USE)


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_trace_is_no_file_of_the_config(tool, setting):
    tool.write("empty.yaml", "")
    for way in ["config.yaml", *ways_to(tool, "empty.yaml")]:
        tool.write("config.yaml", f"include: [empty.yaml]\n{setting % way}")
        tool.refuses("config", "check", "config.yaml", saying="it is a file of the config")


@pytest.mark.parametrize("command", OUTPUTS)
@pytest.mark.parametrize("stream", ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "link"])
def test_a_redirected_stream_is_added_to(tool, command, stream):
    (tool.folder / "link").symlink_to("/proc/self/fd/1")
    tool.run(*command.split(), "plain", *CPU)
    opening = (tool.folder / "plain").read_bytes()[:10]
    log = tool.folder / tool.write("log.txt", "earlier\n")
    with log.open("a") as file:
        tool.run(*command.split(), stream, *CPU, stdout=file, stderr=file)
    assert log.read_bytes().startswith(b"earlier\n")
    assert opening in log.read_bytes()


@pytest.mark.parametrize("setting", SETTINGS[:2])
def test_a_trace_is_added_to_a_redirected_stream(tool, setting):
    tool.environment["CUBEDOCK_CONFIG"] = tool.write("config.yaml", setting % "/dev/stderr")
    with (tool.folder / tool.write("log.txt", "earlier\n")).open("a") as file:
        tool.run("matmul", "a.npy", "b.npy", "-o", "d.npy", *CPU, stderr=file)
    earlier, trace = tool.read("log.txt").split("\n", 1)
    assert earlier == "earlier"
    assert trace.startswith("id,lower") if "trace" in setting else json.loads(trace)


@pytest.mark.parametrize(
    ("arguments", "redirected"),
    [
        ("tune list.csv -o log.txt", "log.txt"),
        ("tune list.csv -o /dev/stdout", "list.csv"),
        ("tune list.csv -o tuned.yaml --config config.yaml", "log.txt"),
    ],
)
def test_standard_output_counts_as_a_file_of_the_run(tool, arguments, redirected):
    tool.write("config.yaml", "log: {timeline: log.txt}")
    tool.write("log.txt", "")
    before = tool.files()
    with (tool.folder / redirected).open("a") as file:
        tool.run(*arguments.split(), *CPU, stdout=file, status=2)
    assert tool.files() == before


def test_a_link_to_a_new_file_stays_a_link(tool):
    (tool.folder / "link").symlink_to("tuned.yaml")
    tool.run("tune", "list.csv", "-o", "link", *CPU)
    assert (tool.folder / "link").is_symlink()
    assert "kernel:" in tool.read("tuned.yaml")


def test_processes_that_share_a_config_each_get_whole_files(tool):
    settings = "{memory: {trace: run.csv}, log: {timeline: run.json}}"
    tool.environment["CUBEDOCK_CONFIG"] = tool.write("config.yaml", settings)
    # The first has its files open, and cannot finish until its long result is read.
    tool.save("long.npy", np.ones((300, 300), np.float32))
    command = [tool.path, "matmul", "long.npy", "long.npy", "-o", "/dev/stdout", *CPU]
    options = {"cwd": tool.folder, "env": tool.environment, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as first:
        first.stdout.read(1)
        second = tool.run("matmul", "a.npy", "b.npy", "-o", "d.npy", *CPU)
        first.stdout.read()
    assert first.returncode == 0

    (trace,), (timeline,) = tool.folder.glob("run.*.csv"), tool.folder.glob("run.*.json")
    assert trace.name in second.stderr and timeline.name in second.stderr
    for name, size in ("run.csv", 360_000), (trace.name, 16):
        sizes = [int(row["size"]) for row in csv.DictReader(tool.read(name).splitlines())]
        assert size <= min(sizes) <= 1.1 * size
    for name, size in ("run.json", "m 300"), (timeline.name, "m 2,"):
        products = [event for event in json.loads(tool.read(name)) if event["name"] == "matmul"]
        assert products and all(size in event["args"]["detail"] for event in products)
