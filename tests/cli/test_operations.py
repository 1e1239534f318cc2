"""An operation that is one folder and one line gets rules, tuning and `bench`.

The command is the one that is shipped. Its library also holds tests/operation/transpose.
"""

import csv
import io

import pytest

TOY = "--op", "transpose"
ON_CPU = *TOY, "--device", "cpu"


@pytest.fixture
def toy(tool):
    library = tool.path.parents[1] / "lib/libcubedock-test-toy.so"
    if not library.exists():
        pytest.skip("the library with the toy operation was not built")
    tool.environment["LD_PRELOAD"] = str(library)
    return tool


def chosen(toy, shape, config):
    flags = "--shape", shape, "--config", toy.write("config.yaml", config)
    report = toy.json("kernels", *ON_CPU, *flags)
    return report["chosen"]["params"].get("count"), report["reason"]


def test_the_shipped_library_lacks_it(tool):
    tool.refuses("kernels", *ON_CPU, saying="unknown operation 'transpose'")
    tool.refuses("config", "check", tool.write("c.yaml", "transpose: {}"), saying="'transpose'")


def test_kernels_lists_its_kernels_and_facts(toy):
    report = toy.json("kernels", *ON_CPU)
    assert [kernel["name"] for kernel in report["kernels"]] == ["strips", "careless"]
    assert "columns" in toy.run("kernels", *ON_CPU).stdout
    toy.refuses("kernels", *ON_CPU, "--shape", "8x8x8", saying="ROWSxCOLUMNS")
    toy.refuses("kernels", *ON_CPU, "--shape", "8x8", "--layout", "NT", saying="fact 'layout'")
    toy.refuses("kernels", *ON_CPU, "--shape", "8x8", "--dtype", "f64", saying="f32, f16")


def test_its_section_has_rules(toy):
    toy.write("base.yaml", "transpose: {rules: [{kernel: strips, params: {count: 2}}]}")
    config = """
include: [base.yaml]
transpose: {rules: [{when: {rows: {min: 100}, dtype: F32}, params: {count: 4}}]}
"""
    assert chosen(toy, "100x8", "{}")[0] == "1"
    assert chosen(toy, "99x8", config)[0] == "2"
    count, reason = chosen(toy, "100x8", config)
    assert count == "4" and "config.yaml:3" in reason
    shown = toy.run("config", "show", "config.yaml").stdout
    assert chosen(toy, "100x8", shown)[0] == "4"
    assert chosen(toy, "99x8", config + "backends: [{name: cpu, transpose: {rules: []}}]")[0] == "1"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{when: {m: 8}, kernel: strips}", "valid: backend, device, dtype, rows, columns"),
        ("{kernel: stripes}", "did you mean 'strips'"),
        ("{params: {cuont: 2}}", "did you mean 'count'"),
        ("{when: {dtype: f64}, kernel: strips}", "does not take f64"),
    ],
)
def test_its_rules_are_checked(toy, rule, message):
    config = toy.write("config.yaml", f"transpose: {{rules: [{rule}]}}")
    toy.refuses("config", "check", config, "--device", "cpu", saying=message)


def test_tune_drops_the_wrong_kernel_and_writes_rules(toy):
    result = toy.run("tune", *ON_CPU, "--shape", "100x24", "-o", "tuned.yaml")
    assert "drops careless" in result.stderr
    assert "transpose:" in toy.read("tuned.yaml")
    count, reason = chosen(toy, "100x24", "include: [tuned.yaml]")
    assert f"strips count={count}" in result.stdout and "tuned.yaml" in reason

    autotune = "transpose: {select: autotune}"
    assert chosen(toy, "128x17", autotune) == (count, "it is in the tuning cache")
    assert "will tune" in chosen(toy, "129x17", autotune)[1]


def test_bench_reads_its_facts_and_checks_each_variant(toy, backend):
    shapes = toy.write("shapes.csv", "rows,columns,dtype\n33,20,f32\n8,64,f16\n")
    flags = *TOY, "--device", backend, "--seconds", "0", "--variants", "4", "--csv", "out.csv"
    results = toy.json("bench", shapes, *flags, status=1)["results"]
    assert [(result["rows"], result["dtype"]) for result in results[::4]] == [
        (33, "f32"),
        (8, "f16"),
    ]
    rows = list(csv.DictReader(io.StringIO(toy.read("out.csv"))))
    assert [row["us"] != "" for row in rows] == [True, True, True, False] * 2
    assert rows[3]["error"].startswith("wrong result: Y[0, 32] is nan, not ")
    assert float(rows[0]["relative_error"]) == 0


def test_a_peer_is_for_matmul(toy):
    toy.refuses("bench", *ON_CPU, "--shape", "8x8", "--peer", "openblas", saying="for matmul")
