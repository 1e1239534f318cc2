"""The command as release 0.1 has it. Every later release must pass this file unedited.

CUBEDOCK_BIN names the command. A later release may add flags, keys and, at the end, columns.
"""

import csv
import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
CPU = "--device cpu"
TILED = "--kernel tiled --param partition_buffering=double --param split_k=1"
FILES = {
    "shapes.csv": "suite,batch,m,n,k,layout,dtype,note\n"
    "wide,2,8,24,16,NT,f16,first\nsquare,1,16,16,16,NN,f32,second\n",
    "trace.csv": "id,lower,upper,size\na,0,2,3145728\nb,1,3,1048576\nc,2,3,100\n",
    "cpu.yaml": "backends: [cpu]\nmemory: {pools: sub_slices}\n",
}
PROBLEM = "batch", "m", "n", "k", "layout", "dtype", "out_dtype", "precision"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBEDOCK_BIN", os.path.abspath(os.environ["CUBEDOCK_BIN"]))
    monkeypatch.delenv("CUBEDOCK_CONFIG", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    for name, values in {"a": A, "b": B, "c": A @ B + 1, "bias": B[0]}.items():
        np.save(name, values)


def run(arguments, statuses=(0,)):
    command = [os.environ["CUBEDOCK_BIN"], *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode in statuses, result.stderr
    return result


def report_of(arguments):
    return json.loads(run(f"{arguments} --json").stdout)


def pick(mapping, *keys):
    return [mapping[key] for key in keys]


def rows_of(file):
    return list(csv.DictReader(Path(file).read_text().splitlines()))


def is_svg(file):
    return ElementTree.parse(file).getroot().tag.endswith("svg")


def is_tiled(variant):
    params = pick(variant["params"], "partition_buffering", "split_k")
    return variant["kernel"] == "tiled" and params == ["double", "1"]


def is_variant(variant):
    counts = pick(variant, "seconds", "scratch_size")
    return variant["kernel"] and isinstance(variant["params"], dict) and min(counts) >= 0


def test_help_and_exit_statuses():
    for command in ("devices", "matmul", "kernels", "bench", "tune", "replay", "conform", "config"):
        assert command in run("--help").stdout
        assert "--json" in run(f"{command} -h").stdout
    for status, arguments in [
        (1, "kernels --device no_such_backend"),
        (2, "no_such_subcommand"),
        (2, f"matmul a.npy a.npy -o d.npy {CPU}"),
        (2, "config check shapes.csv"),
    ]:
        refusal = run(arguments, [status])
        assert refusal.stderr and not refusal.stdout


def test_devices():
    report = report_of(f"devices {CPU}")
    assert report["version"] in run("--version").stdout
    (device,) = report["devices"]
    assert pick(device, "id", "backend", "kind", "reason") == ["cpu:0", "cpu", "cpu", ""]
    assert device["name"] and device["driver"] and device["cache_size"] >= 0
    assert min(pick(device, "memory_size", "multiprocessor_count", "plane_size")) >= 1
    assert "cubedock.matmul" in device["extensions"] and "shared_object" in device["code_formats"]
    plugin = next(plugin for plugin in report["plugins"] if plugin["name"] == "cpu")
    assert pick(plugin, "status", "reason") == ["loaded", ""]
    assert plugin["version"] and Path(plugin["path"]).is_file()


def test_matmul():
    terms = "--alpha 2 --c c.npy --beta -1 --bias bias.npy --activation relu"
    types = "--dtype bf16 --out-dtype f32"
    report = report_of(f"matmul a.npy b.npy -o d.npy {terms} {types} {TILED} --check {CPU}")
    assert_array_equal(np.load("d.npy"), np.maximum(A @ B - 1 + B[0], 0), strict=True)
    assert pick(report, "device", "dtype", "out_dtype") == ["cpu:0", "bf16", "f32"]
    assert is_tiled(report) and report["reason"] and report["seconds"] >= 0
    assert report["shape"] == [2, 4] and pick(report["check"], "elements", "max_error") == [8, 0]

    run(f"matmul b.npy a.npy --output d.npy --transpose-a --transpose-b --precision split {CPU}")
    assert_array_equal(np.load("d.npy"), (A @ B).T)
    run("matmul a.npy b.npy -o d.npy --c c.npy --config cpu.yaml")
    assert_array_equal(np.load("d.npy"), 2 * A @ B + 1)


def test_the_words_for_types_and_activations():
    np.save("one", np.float32([[1]]))
    product = f"matmul one.npy one.npy -o d.npy --alpha -1 {CPU}"
    results = {
        "f32": "f32",
        "f16": "f16",
        "bf16": "bf16",
        "f64": "f64",
        "e4m3": "bf16",
        "i8": "i32",
    }
    for dtype, out_dtype in results.items():
        assert report_of(f"{product} --dtype {dtype}")["out_dtype"] == out_dtype
        assert np.load("d.npy") == -1
    values = {"none": -1, "relu": 0, "gelu": -0.158655, "gelu_tanh": -0.158808, "silu": -0.268941}
    for activation, value in values.items():
        run(f"{product} --activation {activation}")
        assert_allclose(np.load("d.npy"), [[value]], atol=2e-5)


def test_kernels():
    report = report_of(f"kernels {CPU}")
    tiled = next(kernel for kernel in report["kernels"] if kernel["name"] == "tiled")
    assert report["device"] == "cpu:0" and tiled["description"] and "f32" in tiled["dtypes"]
    assert tiled["params"]["partition_buffering"]

    for problem in [
        "--shape 8x24x16 --layout NN --dtype f16 --out-dtype f32",
        "--shape 8x24x16 --layout NT --dtype f32 --precision full",
        "--shape 8x24x16 --layout TN --dtype f32 --precision tf32",
        "--shape 2x8x24x16 --layout TT",
    ]:
        report = report_of(f"kernels {problem} {TILED} {CPU}")
        assert is_tiled(report["chosen"]) and is_variant(report["chosen"]) and report["reason"]
        assert report["candidates"] and all(map(is_variant, report["candidates"]))


def test_bench():
    files = "--csv out.csv --plot out.svg"
    report = report_of(f"bench shapes.csv --seconds 0 --host-time {TILED} {files} {CPU}")
    assert pick(report, "device", "peer") == ["cpu:0", None]
    assert report["device_name"] and report["driver"] and is_svg("out.svg")
    wide, square = report["results"]
    assert pick(wide, "suite", *PROBLEM) == ["wide", 2, 8, 24, 16, "NT", "f16", "f16", "full"]
    assert is_tiled(square) and pick(square, "chosen", "error", "peer_error") == [True, "", ""]
    assert min(pick(square, "us", "estimate_us", "host_us", "relative_error")) >= 0
    of_others = "peer_us", "peer_host_us", "peer_relative_error", "clock_mhz"
    assert set(pick(square, *of_others)) == {None} and "launch_us" in square

    suites = [pick(suite, "suite", "shapes", "compared") for suite in report["suites"]]
    assert suites == [["wide", 1, 0], ["square", 1, 0], ["all", 2, 0]]
    whole = report["suites"][-1]
    assert whole["tflops"] > 0
    assert set(pick(whole, "speedup", "worst_speedup", "worst_shape")) == {None}

    columns = (
        "suite,batch,m,n,k,layout,dtype,note,kernel,us,peer_us,params,estimate_us,chosen,host_us,"
        "peer_host_us,launch_us,clock_mhz,relative_error,peer_relative_error,error,peer_error"
    )
    assert Path("out.csv").read_text().startswith(columns)
    row = rows_of("out.csv")[1]
    assert pick(row, "note", "kernel", "chosen", "peer_us") == ["second", "tiled", "true", ""]
    assert float(row["us"]) == square["us"] and "split_k=1" in row["params"].split()


def test_the_ways_to_bench():
    square = f"bench shapes.csv --suite square --seconds 0 {CPU}"
    variants = report_of(f"{square} --variants 2 --dtype bf16 --out-dtype f32")["results"]
    assert [result["chosen"] for result in variants] == [True, False]
    assert pick(variants[0], "dtype", "out_dtype") == ["bf16", "f32"]
    (chain,) = report_of(f"{square} --chain 3 --no-graph --precision tf32")["results"]
    assert chain["us"] > 0 and chain["precision"] == "tf32"


def test_peers_keep_their_names():
    """One that cannot start here has failed, while an unknown one is wrong usage."""
    bench = f"bench shapes.csv --suite square --seconds 0 {CPU}"
    for peer in ("cublas", "ggml-vulkan", "openblas"):
        run(f"{bench} --peer {peer}", [0, 1])
    run(f"{bench} --peer no_such_peer", [2])
    run(f"replay trace.csv --peer cuda-async {CPU}", [0, 1])


def test_tune():
    types = "--dtype f16 --out-dtype f32 --precision full"
    report = report_of(f"tune shapes.csv -o tuned.yaml --suite square {types} {CPU}")
    assert pick(report, "device", "output") == ["cpu:0", "tuned.yaml"]
    (tuned,) = report["results"]
    assert pick(tuned, *PROBLEM) == [1, 16, 16, 16, "NN", "f16", "f32", "full"]
    assert is_variant(tuned) and tuned["candidates"] and all(map(is_variant, tuned["candidates"]))
    ruled = report_of(f"kernels --shape 16x16x16 {types} --config tuned.yaml {CPU}")["chosen"]
    assert pick(ruled, "kernel", "params") == pick(tuned, "kernel", "params")
    run(f"tune shapes.csv --output both.yaml {CPU}")
    assert report_of("config check both.yaml")["valid"]


@pytest.mark.parametrize("pools", ["elastic", "sub_slices", "exclusive_pages"])
def test_replay(pools):
    files = "--placements places.csv --plot out.svg"
    report = report_of(f"replay trace.csv --pools {pools} --limit 50% {files} {CPU}")
    assert pick(report, "device", "pools", "allocations") == ["cpu:0", pools, 3]
    assert report["peak_reserved_bytes"] >= report["peak_live_bytes"] == 4 << 20
    assert report["ns_per_pair"] > 0 and report["first_pass_driver_calls"] > 0
    assert report["second_pass_driver_calls"] >= 0 and is_svg("out.svg")
    assert set(pick(report, "peer", "peer_peak_reserved_bytes", "peer_ns_per_pair")) == {None}
    places = {row["id"]: (int(row["page"]), int(row["offset"])) for row in rows_of("places.csv")}
    assert places.keys() == {"a", "b", "c"} and places["a"] != places["b"]
    run(f"replay trace.csv --pools {pools} --limit 2MiB {CPU}", [1])


def test_conform():
    listed = report_of("conform --list")["cases"]
    groups = {case["name"].split(".")[0]: case["extension"] for case in listed if case["rule"]}
    required = "backend", "memory", "copy", "stream", "fence", "stream_wait", "threads"
    optional = "virtual_memory", "transform", "timing", "graphs", "native_handles", "modules"
    assert set(pick(groups, *required)) == {None}
    assert all(groups[group] == f"cubedock.{group}" for group in (*optional, "matmul"))

    cases = "--case backend.exports --case matmul.f32.epilogues"
    report = report_of(f"conform cpu {cases} {TILED} --all-variants --seed 2 --jobs 2 --timeout 99")
    assert pick(report, "device", "passed", "failed", "skipped") == ["cpu:0", 2, 0, 0]
    case = report["cases"][0]
    assert pick(case, "name", "extension", "status") == ["backend.exports", None, "passed"]
    assert case["rule"] and case["seconds"] >= 0 and isinstance(case["detail"], str)
    assert case["rerun"].endswith("--case backend.exports")
    Path("mine.so").symlink_to(report["path"])
    assert report_of("conform mine.so --case backend.exports")["passed"] == 1


def test_config(monkeypatch):
    assert pick(report_of("config check"), "path", "valid") == [None, True]
    assert pick(report_of(f"config check cpu.yaml {CPU}"), "path", "valid") == ["cpu.yaml", True]
    shown = report_of("config show --config cpu.yaml")
    assert shown["path"] == "cpu.yaml" and shown["yaml"] == run("config show cpu.yaml").stdout
    Path("shown.yaml").write_text(shown["yaml"])
    monkeypatch.setenv("CUBEDOCK_CONFIG", "shown.yaml")
    assert pick(report_of("replay trace.csv"), "device", "pools") == ["cpu:0", "sub_slices"]
