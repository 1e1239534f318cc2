"""`bench` and `tune`, and the shape lists that they read."""

import csv
import io
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

SHAPES = "suite,batch,m,n,k,layout\nsmall,1,33,64,64,NT\nsmall,3,16,24,40,NN\nodd,1,5,7,129,TN\n"
QUICK = "--seconds", "0", "--dtype", "f32"
ON_CPU = "--device", "cpu", *QUICK


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def problems(report):
    keys = "suite", "batch", "m", "n", "k", "layout"
    return [tuple(result[key] for key in keys) for result in report["results"]]


@pytest.fixture
def shapes(tool):
    return tool.write("shapes.csv", SHAPES)


def test_csv_has_the_input_then_the_times(tool, backend, shapes):
    result = tool.run("bench", shapes, "--device", backend, *QUICK, "--csv", "out.csv")
    assert "all correct" in result.stdout
    text = tool.read("out.csv")
    assert text.startswith("suite,batch,m,n,k,layout,kernel,us,peer_us,")
    for given, row in zip(rows_of(SHAPES), rows_of(text), strict=True):
        assert given.items() <= row.items()
        assert row["kernel"] and float(row["us"]) > 0 and row["peer_us"] == ""


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f64", "e4m3", "i8"])
def test_every_type_passes_the_check(tool, backend, dtype):
    tool.require_dtype(backend, dtype)
    shapes = tool.write("typed.csv", f"m,n,k,layout,dtype\n48,32,160,NT,{dtype}\n")
    [result] = tool.json("bench", shapes, "--device", backend, "--seconds", "0")["results"]
    assert result["dtype"] == dtype and result["us"] > 0


def test_the_relative_error_is_that_of_the_output_type(tool):
    shapes = tool.write("typed.csv", "m,n,k,dtype\n48,32,160,bf16\n48,32,160,f32\n48,32,160,i8\n")
    report = tool.json("bench", shapes, "--device", "cpu", "--seconds", "0")
    bf16, f32, i8 = (result["relative_error"] for result in report["results"])
    assert 2**-11 < bf16 < 2**-8 and 2**-27 < f32 < 2**-20 and i8 == 0


@pytest.mark.parametrize("flag", ["--csv", "--plot"])
def test_bench_does_not_write_over_its_list(tool, shapes, flag):
    tool.refuses("bench", shapes, *ON_CPU, flag, shapes, saying="shapes.csv")


def test_variants_are_distinct_and_start_with_the_chosen(tool, shapes):
    report = tool.json("bench", shapes, *ON_CPU, "--suite", "odd", "--variants", "2", "--host-time")
    first, second = report["results"]
    assert first["chosen"] and not second["chosen"]
    assert (first["kernel"], first["params"]) != (second["kernel"], second["params"])
    assert 0 < first["estimate_us"] <= second["estimate_us"]
    assert second["us"] > 0 and second["host_us"] > 0


@pytest.mark.parametrize("flags", [[], ["--no-graph"]])
def test_a_chain_is_checked_at_its_end(tool, backend, flags):
    shapes = tool.write("chain.csv", "m,n,k,layout\n16,24,24,NT\n16,24,24,NN\n16,24,8,NT\n")
    report = tool.json("bench", shapes, "--device", backend, *QUICK, "--chain", 7, *flags, status=1)
    assert [result["us"] is not None for result in report["results"]] == [True, True, False]
    assert "n = k" in report["results"][2]["error"]


def test_a_shape_that_fails_does_not_end_the_run(tool):
    shapes = tool.write("shapes.csv", "m,n,k\n100000,100000,8\n512,512,512\n")
    config = tool.write("config.yaml", "memory: {limit: 8 GiB}")
    result = tool.run("bench", shapes, *ON_CPU, "--config", config, "--csv", "out.csv", status=1)
    failed, passed = rows_of(tool.read("out.csv"))
    assert failed["us"] == "" and failed["error"] in result.stderr
    assert float(passed["us"]) > 0
    assert "1 of 2 failed" in result.stdout


@pytest.mark.parametrize("flags", [[], ["--chain", "5"]])
def test_beside_a_peer(tool, backend, inventory, flags):
    peer, dtype = {
        "cpu": ("openblas", "f32"),
        "vulkan": ("ggml-vulkan", "f16"),
        "cuda": ("cublas", "bf16"),
    }[backend]
    tool.require_peer(peer)
    if next(d for d in inventory["devices"] if d["backend"] == backend)["kind"] == "software":
        pytest.skip("ggml lists no software device")
    shapes = tool.write("shapes.csv", "m,n,k,layout\n64,64,64,NT\n1,128,128,NT\n")
    options = "--device", backend, "--peer", peer, "--dtype", dtype, "--seconds", "0"
    report = tool.json("bench", shapes, *options, *flags)
    first, second = (result["peer_us"] / result["us"] for result in report["results"])
    [summary] = report["suites"]
    assert summary["speedup"] == pytest.approx((first * second) ** 0.5, rel=0.01)
    assert summary["worst_speedup"] == pytest.approx(min(first, second), rel=0.01)


def test_a_peer_that_was_not_built_is_named(tool, shapes):
    tool.move_away_from_peers()
    command = "bench", shapes, *ON_CPU, "--peer", "openblas"
    tool.refuses(*command, saying="openblas peer was not built", status=1)


def test_a_wrong_result_gets_no_time_and_fails_the_run(tool, shapes):
    peers = tool.move_away_from_peers()
    (peers / "openblas.so").symlink_to(peers.parent / "cubedock-test-faulty-peer.so")
    results = tool.json("bench", shapes, *ON_CPU, "--peer", "openblas", status=1)["results"]
    assert all(result["us"] > 0 and result["peer_us"] is None for result in results)
    assert results[0]["peer_error"] == "wrong result: D[0, 0, 0] is NaN or was not written"
    assert results[1]["peer_error"].startswith("wrong result: D[0, 0, 0] is 0, not ")


SAME_SHAPES = {
    "windows": "\ufeff" + SHAPES.replace("\n", "\r\n"),
    "old mac": SHAPES.replace("\n", "\r"),
    "semicolons": "sep=;\n" + SHAPES.replace(",", ";").replace(";129", ";129,0"),
    "tabs": SHAPES.replace(",", "\t").rstrip(),
    "quotes": '"' + SHAPES.rstrip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "blank rows": "My shapes, 2nd try\n\n" + SHAPES.replace("\n", ",,\n,,,,,\n\n"),
    "every column of a sheet": SHAPES.replace("\n", "," * 16378 + "\n"),
    "two files joined": SHAPES.replace("odd", SHAPES.splitlines()[0] + "\nodd"),
    "a suite in two cases": SHAPES.replace("small,3", "SMALL,3"),
    "reordered": "K,Layout,Note,N,M,Batch,SUITE\n"
    '64,nt,"a, ""b""\nc",64,33,1,small\n40,nn,,24,16,3,small\n129.0,tn,,7,5,1,odd\n',
}


@pytest.mark.parametrize("form", SAME_SHAPES)
def test_lists_as_people_save_them(tool, form):
    report = tool.json("bench", tool.write("saved.csv", SAME_SHAPES[form]), *ON_CPU)
    assert problems(report) == [
        ("small", 1, 33, 64, 64, "NT"),
        ("small", 3, 16, 24, 40, "NN"),
        ("odd", 1, 5, 7, 129, "TN"),
    ]


BAD_LISTS = {
    "empty": ("", "header row"),
    "no rows": ("m,n,k\n", "lists no shape"),
    "a missing column": ("m,n\n1,2\n", "missing: k"),
    "a repeated column": ("m,n,k,M\n1,2,3,4\n", "two columns are named m"),
    "a word": ("m,n,k\n1,2,3\n\n1,two,3\n", 'line 4: n is "two"'),
    "thousands": ("m;n;k\n4.000;2;3\n", 'line 2: m is "4.000"'),
    "negative": ("m,n,k\n-1,2,3\n", 'line 2: m is "-1"'),
    "zero": ("m,n,k\n1,0,3\n", "line 2: n is 0"),
    "a short row": ("m,n,k\n1,2\n", "line 2: k is empty"),
    "a long row": ("m,n,k\n1,024,2,3\n", "line 2: it has 4 cells"),
    "an open quote": ('m,n,k\n1,"2,3\n4,5,6\n', "line 2: a quote opens"),
    "a layout": ("m,n,k,layout\n1,2,3,NX\n", "line 2: unknown layout 'NX'"),
    "too large": (f"m,n,k\n{2**32},{2**32},1\n", "line 2: its operands are over"),
    "utf-16": (SHAPES.encode("utf-16"), "not UTF-8"),
}


@pytest.mark.parametrize("name", BAD_LISTS)
def test_a_bad_list_is_refused(tool, name):
    content, message = BAD_LISTS[name]
    earlier = tool.write("out.csv", "an earlier result")
    tool.refuses("bench", tool.write("bad.csv", content), "--csv", earlier, saying=message)


@pytest.mark.parametrize(
    "flags", ["--suite large", "--kernel tield", "--peer mkl", "--dtype i32", "--variants 0"]
)
def test_a_bad_flag_is_refused(tool, shapes, flags):
    earlier = tool.write("out.csv", "an earlier result")
    command = "bench", shapes, "--device", "cpu", "--csv", earlier, *flags.split()
    tool.refuses(*command, saying=flags.split()[1])


def test_a_suites_name_stays_text(tool):
    name = '=<b>&"x",y'
    shapes = tool.write("shapes.csv", b'suite,m,n,k\n"=<b>&""x"",y",8,8,8\n\xe9\x01,8,8,8\n')
    report = tool.json("bench", shapes, *ON_CPU, "--csv", "out.csv", "--plot", "plot.svg")
    assert report["suites"][0]["suite"] == name
    assert name in [element.text for element in ElementTree.parse(tool.folder / "plot.svg").iter()]
    assert rows_of((tool.folder / "out.csv").read_text("latin-1"))[0]["suite"] == "'" + name


def test_progress_shows_only_on_a_terminal(tool, shapes):
    assert tool.run("bench", shapes, *ON_CPU).stderr == ""
    screen, terminal = pty.openpty()
    tool.run("bench", shapes, *ON_CPU, stderr=terminal)
    assert b"] 0/3" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_tune_writes_rules_that_matmul_follows(tool, backend):
    shapes = tool.write("shapes.csv", "m,n,k,layout\n24,32,64,NT\n24,32,64,NT\n")
    options = "--device", backend, "--dtype", "f32"
    [tuned] = tool.json("tune", shapes, "-o", "tuned.yaml", *options)["results"]
    config = tool.write("config.yaml", "include: [tuned.yaml]")
    problem = "--shape", "24x32x64", "--layout", "NT"
    report = tool.json("kernels", *problem, *options, "--config", config)
    assert "tuned.yaml" in report["reason"]
    assert report["chosen"]["kernel"] == tuned["kernel"]
    assert report["chosen"]["params"] == tuned["params"]


def test_shapes_may_be_flags(tool):
    shapes = "--shape", "3x16x24x40", "--shape", "5x7x9", "--layout", "NT"
    report = tool.json("bench", *shapes, *ON_CPU, "--op", "matmul", "--csv", "out.csv")
    assert problems(report) == [("", 3, 16, 24, 40, "NT"), ("", 1, 5, 7, 9, "NT")]
    assert problems(tool.json("bench", "out.csv", *ON_CPU)) == problems(report)
    tuned = tool.json("tune", *shapes, "-o", "tuned.yaml", "--device", "cpu", "--fact", "dtype=f32")
    assert [(result["m"], result["dtype"]) for result in tuned["results"]] == [
        (16, "f32"),
        (5, "f32"),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "either a list of shapes or --shape"),
        ("shapes.csv --shape 8x8x8", "either a list of shapes or --shape"),
        ("--shape 8x0x8", "n is 0"),
        ("--shape 8x8x8 --fact m=4", "m is given both"),
        ("--shape 8x8x8 --fact alignment=4", "follows from the operands"),
        ("--shape 8x8x8 --fact dtype=f16 --dtype f32", "given twice"),
        ("--shape 8x8x8 --op matmal", "did you mean 'matmul'"),
    ],
)
def test_bad_shape_flags_are_refused(tool, shapes, flags, message):
    tool.refuses("bench", *flags.split(), "--device", "cpu", saying=message)


def test_further_columns_of_a_list_mean_nothing(tool):
    shapes = tool.write("shapes.csv", "m,n,k,precision,out_dtype,alignment\n8,8,8,half,any,odd\n")
    [result] = tool.json("bench", shapes, *ON_CPU)["results"]
    assert (result["precision"], result["out_dtype"]) == ("full", "f32")


def test_four_processes_tune_into_one_cache(tool):
    sides = 16, 24, 32, 40
    options = "--device", "cpu", "--dtype", "f32"

    def tune(side):
        shapes = tool.write(f"{side}.csv", f"m,n,k\n{side},{side},{side}\n")
        tool.run("tune", shapes, "-o", f"{side}.yaml", *options)

    with ThreadPoolExecutor(len(sides)) as processes:
        list(processes.map(tune, sides))
    config = tool.write("config.yaml", "matmul: {select: autotune}")
    for side in sides:
        problem = "--shape", f"{side}x{side}x{side}", "--layout", "NN"
        report = tool.json("kernels", *problem, *options, "--config", config)
        assert "tuning cache" in report["reason"]


def test_a_tune_that_fails_leaves_the_old_rules(tool, shapes):
    earlier = tool.write("tuned.yaml", "matmul: {}")
    tool.refuses("tune", shapes, "-o", earlier, "--device", "cpu", "--dtype", "i32", saying="i32")


def draw(*arguments):
    script = Path(__file__).parents[2] / "benchmarks/draw_shapes.py"
    return subprocess.check_output([sys.executable, script, *map(str, arguments)], text=True)


def test_drawn_layers_follow_the_seed_and_cover_all_row_counts():
    text = draw("layers", "--seed", 1, "--count", 1300)
    assert text == draw("layers", "--seed", 1, "--count", 1300)
    assert text != draw("layers", "--seed", 2, "--count", 1300)
    rows = [int(row["m"]) for row in csv.DictReader(io.StringIO(text))]
    assert (len(rows), min(rows)) == (1300, 1)
    assert max(rows) <= 8192
    assert all(70 < sum(m.bit_length() == bits for m in rows) < 130 for bits in range(1, 14))


def test_a_drawn_list_runs(tool):
    text = draw("random", "--seed", 1, "--count", 5, "--high", 40, "--multiple", 4, "--batch", 3)
    shapes = tool.write("drawn.csv", text)
    results = tool.json("bench", shapes, "--device", "cpu", "--seconds", 0.001)["results"]
    assert len(results) == 5
    assert all(result["us"] > 0 and result["k"] in range(8, 41, 4) for result in results)
