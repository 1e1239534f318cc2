"""`cubedock replay`, and the traces that it reads."""

import csv
import io
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

TRACES = Path(__file__).resolve().parents[2] / "benchmarks/traces"
MIB = 1 << 20
HEADER = "id,lower,upper,size\n"
# "b" ends as "c" starts, so the peak is that of "a" and "c".
SMALL = HEADER + f'a,0,9,{MIB}\n"b, 2nd",1,4,{2 * MIB}\nc,4,6,{3 * MIB}\nnothing,2,3,0\n'


def random_rows(random, count):
    lowers = random.integers(0, count, count)
    uppers = lowers + random.geometric(0.05, count)
    sizes = np.exp(random.uniform(0, 15, count)).astype(int)
    return [
        (f"t{i}", *map(int, row)) for i, row in enumerate(zip(lowers, uppers, sizes, strict=True))
    ]


def as_csv(rows):
    return HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows)


def placements(tool, trace, *flags):
    tool.run("replay", trace, "--placements", "placements.csv", *flags)
    header, *rows = csv.reader(io.StringIO(tool.read("placements.csv")))
    assert header == ["id", "page", "offset"]
    return {name: (int(page), int(offset)) for name, page, offset in rows}


def test_releases_come_before_allocations(tool, backend):
    report = tool.json("replay", tool.write("trace.csv", SMALL), "--device", backend)
    assert report["allocations"] == 4
    assert report["peak_live_bytes"] == 4 * MIB
    assert report["peak_reserved_bytes"] >= 4 * MIB
    assert report["first_pass_driver_calls"] > 0
    assert report["second_pass_driver_calls"] == 0
    assert report["ns_per_pair"] > 0


@pytest.mark.parametrize("pools", ["elastic", "sub_slices", "exclusive_pages"])
def test_buffers_that_live_together_never_overlap(tool, backend, random, pools):
    rows = random_rows(random, 400)
    trace = tool.write("trace.csv", as_csv(rows))
    placed = placements(tool, trace, "--device", backend, "--pools", pools)
    lower, upper, size = np.array([row[1:] for row in rows]).T
    page, offset = np.array([placed[row[0]] for row in rows]).T
    reaches = (lower[:, None] < upper) & (offset[:, None] < offset + size) & (page[:, None] == page)
    np.testing.assert_array_equal(reaches & reaches.T, np.eye(len(rows), dtype=bool))


def test_the_order_of_rows_changes_nothing(tool, random):
    rows = random_rows(random, 200)
    forward = placements(tool, tool.write("forward.csv", as_csv(rows)), "--device", "cpu")
    backward = as_csv(reversed(rows)).replace(",", ";").replace("\n", "\r\n")
    assert placements(tool, tool.write("backward.csv", backward), "--device", "cpu") == forward


@pytest.mark.parametrize(
    "size",
    [
        *[
            "+1048576",
            "1048576.00",
            "1048576.000",
            '"1048576,000"',
            "1.048576000e+06",
            "1.048576E6",
        ],
        *['"1,048,576"', '"1,048,576.00"', "1\u00a0048\u00a0576", "1'048'576", "1_048_576"],
    ],
)
def test_numbers_as_programs_write_them(tool, size):
    trace = tool.write("trace.csv", f"# {HEADER}a,0E+00,1,{size}\n")
    assert tool.json("replay", trace, "--device", "cpu")["peak_live_bytes"] == MIB


def test_ids_are_not_written_as_formulas(tool):
    formulas = ["=1+1", "@SUM(A1)", "-1+2", "+E2", "-inf", "\n=1"]
    others = ["-1", "+1.5e-3", "a=b", "it's"]
    trace = tool.write("trace.csv", as_csv((f'"{name}"', 0, 1, 8) for name in formulas + others))
    written = list(placements(tool, trace, "--device", "cpu"))
    assert written == ["'" + name for name in formulas] + others


def test_flags_override_a_backends_own_section(tool):
    trace = tool.write("trace.csv", SMALL)
    memory = "{pools: sub_slices, limit: 1 MiB, trace: trace.csv}"
    config = tool.write("config.yaml", f"backends: [{{name: cpu, memory: {memory}}}]")
    command = "replay", trace, "--config", config, "--limit", "8 mib"
    assert tool.json(*command)["pools"] == "sub_slices"
    report = tool.json(*command, "--pools", "elastic")
    assert report["pools"] == "elastic"
    assert report["peak_reserved_bytes"] <= 8 * MIB
    assert tool.read(trace) == SMALL


def test_running_out_of_memory_names_the_row(tool):
    command = "replay", tool.write("trace.csv", SMALL), "--device", "cpu", "--limit", "3.5MiB"
    earlier = tool.write("plot.svg", "an earlier plot")
    tool.refuses(*command, "--plot", earlier, saying='line 3, id "b, 2nd"', status=1)


def test_a_real_trace_makes_a_small_plot(tool):
    trace = TRACES / "llama-generate.csv"
    report = tool.json("replay", trace, "--device", "cpu", "--plot", "plot.svg")
    assert round(report["peak_live_bytes"] / MIB) == 5345
    assert (tool.folder / "plot.svg").stat().st_size < 200_000
    assert ElementTree.parse(tool.folder / "plot.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("name", "pytorch_expandable"),
    [("gpt2-train", 1.076), ("llama-generate", 1.060), ("resnet50-train", 1.006)],
)
def test_elastic_wastes_little_on_real_traces(tool, inventory, backend, name, pytorch_expandable):
    if backend == "vulkan":
        pytest.skip("its granule and the size of its ranges depend on the device")
    if (
        max(d["memory_size"] for d in inventory["devices"] if d["backend"] == backend)
        < 14 * 1024 * MIB
    ):
        pytest.skip("the traces need 14 GiB")
    command = "replay", TRACES / f"{name}.csv", "--device", backend
    free = tool.json(*command)
    assert free["peak_reserved_bytes"] / free["peak_live_bytes"] <= pytorch_expandable
    assert free["second_pass_driver_calls"] == 0

    limit = int(free["peak_live_bytes"] * 1.01)
    assert tool.json(*command, "--limit", limit)["peak_reserved_bytes"] <= limit


def test_beside_cudas_allocator(tool, backend):
    tool.require_peer("cuda-async")
    command = "replay", tool.write("trace.csv", SMALL), "--device", backend, "--peer", "cuda-async"
    if backend == "cpu":
        tool.refuses(*command, saying="the cuda-async peer", status=1)
    elif backend == "cuda":
        report = tool.json(*command)
        assert report["peer_peak_reserved_bytes"] >= 4 * MIB
        assert report["peer_ns_per_pair"] > 0
    else:
        pytest.skip("the peer runs on CUDA")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "lists no allocation"),
        ("a,0,1,8\na,1,2,8\n", 'line 3: the id "a" is on line 2 too'),
        ("a,5,4,8\n", "line 2: upper is 4, which is not after lower, 5"),
        ("a,0,1,8\nb,0,1\n", "line 3: size is empty"),
        ("a,0,1,1.54E+08\n", 'line 2: size is "1.54E+08"'),
        ('a,0,1,"1,5"\n', 'line 2: size is "1,5"'),
        ('a,0,1,"0,500"\n', 'line 2: size is "0,500"'),
        ('a,0,1,"1048,576"\n', 'line 2: size is "1048,576"'),
        ("a,0.5,1,8\n", 'line 2: lower is "0.5"'),
        ("a,0,1,8\nb,1,2,8\nTotal,1,3,16\n", "line 4: it is the sum of the rows above"),
        (",0,1,8\n", "line 2: the id is empty"),
        (f"a,0,1,{2**64}\n", "over 64 bits"),
        (f"a,0,1,{2**63}\nb,0,1,{2**63}\n", "line 3: the live bytes pass 64 bits"),
    ],
)
def test_a_malformed_row_is_refused_with_its_line(tool, rows, message):
    tool.refuses("replay", tool.write("trace.csv", HEADER + rows), saying=message)


@pytest.mark.parametrize(
    "flags", ["--limit lots", "--limit 120%", "--pools buddy", "--peer malloc"]
)
def test_a_bad_flag_is_refused(tool, flags):
    command = "replay", tool.write("trace.csv", SMALL), "--device", "cpu", *flags.split()
    tool.refuses(*command, saying=flags.split()[1])
