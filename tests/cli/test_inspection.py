"""`devices`, `kernels` and `config`, and what all subcommands share."""

import json
import os

import numpy as np
import pytest


def test_devices_lists_the_processor(tool, inventory):
    assert "cpu:0" in [device["id"] for device in inventory["devices"]]
    assert "cpu:0" in tool.run("devices").stdout
    for plugin in inventory["plugins"]:
        assert (plugin["status"] == "loaded") == (plugin["reason"] == "")


def test_devices_says_why_a_plugin_did_not_load(tool):
    tool.write("cubedock_empty.so", "")
    tool.environment["CUBEDOCK_PLUGIN_PATH"] = str(tool.folder)
    report = tool.json("devices", "--device", "cpu")
    [broken] = [plugin for plugin in report["plugins"] if "empty" in plugin["name"]]
    assert broken["status"] == "failed"
    assert broken["reason"] in tool.run("devices").stdout
    assert [device["id"] for device in report["devices"]] == ["cpu:0"]


def test_devices_marks_what_backends_leaves_out(tool):
    flags = "--device", "cpu", "--config", tool.write("config.yaml", "backends: [cpu:7]")
    listing = tool.run("devices", *flags)
    assert "left out" in listing.stdout and "'cpu:7' in backends" in listing.stderr
    assert tool.json("devices", *flags)["devices"][0]["left_out"]
    tool.refuses("config", "check", *flags, saying="no entry matches a device")

    tool.write("config.yaml", "backends: [cpu:typo, cpu]")
    for command in ["devices"], ["config", "check"]:
        result = tool.run(*command, *flags)
        assert "left out" not in result.stdout and "'cpu:typo' in backends" in result.stderr


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("backends: [vulkan: 0]", "no space after the colon"),
        ("memory: {pools: [sliced, elastic]}", "`sliced: {...}`"),
    ],
)
def test_a_slip_in_yaml_gets_a_hint(tool, text, hint):
    tool.refuses("config", "check", tool.write("config.yaml", text), saying=hint)


def test_params_alone_narrow_the_candidates(tool):
    problem = "kernels", "--device", "cpu", "--shape", "64x64x64", "--layout", "NT"
    rule = tool.write("config.yaml", "matmul: {rules: [params: {partition_buffering: double}]}")
    for flags in ("--config", rule), ("--param", "partition_buffering=double"):
        report = tool.json(*problem, *flags)
        assert report["chosen"] == report["candidates"][0]
        listed = {variant["params"].get("partition_buffering") for variant in report["candidates"]}
        assert listed == {"double", None}
    tool.refuses(*problem, "--param", "tile_q=1", saying="tile_q")


@pytest.mark.parametrize("depth", [0, 600, 70000])
def test_a_parameter_has_one_range(tool, depth):
    flags = "--device", "cpu", "--shape", "8x8x8", "--kernel", "tiled", "--param", f"tile_k={depth}"
    tool.refuses("kernels", *flags, saying="1 to 512")


def test_the_command_runs_through_a_link(tool):
    (tool.folder / "link").symlink_to(tool.path)
    tool.path = tool.folder / "link"
    assert tool.json("kernels", "--device", "cpu")["device"] == "cpu:0"


@pytest.mark.parametrize("arguments", [[], ["multiply"], ["config"], ["bench"], ["devices", "x"]])
def test_wrong_usage_exits_with_2(tool, arguments):
    tool.refuses(*arguments, saying="--help")


def test_a_mistyped_subcommand_is_named(tool):
    tool.refuses("bnch", saying="bnch")


def test_help_goes_to_standard_output(tool):
    assert "replay" in tool.run("--help").stdout
    assert "--json" in tool.run("matmul", "--help").stdout


def test_kernels_lists_each_with_its_parameters(tool, backend):
    text = tool.run("kernels", "--device", backend).stdout
    kernels = {kernel["name"]: kernel for kernel in tool.kernels(backend)}
    assert {"f32", "f16", "bf16"} <= set(kernels["tiled"]["dtypes"])
    for name, kernel in kernels.items():
        assert all(word in text for word in [name, *kernel["params"]])


def test_kernels_explains_the_choice(tool, backend):
    problem = "kernels", "--device", backend, "--shape", "3x100x200x64", "--layout", "nt"
    report = tool.json(*problem)
    assert report["chosen"] == min(report["candidates"], key=lambda variant: variant["seconds"])
    assert report["reason"] in tool.run(*problem).stdout

    config = tool.write("rules.yaml", "matmul:\n  rules:\n    - {when: {m: 100}, kernel: tiled}\n")
    ruled = tool.json(*problem, "--config", config)
    assert ruled["chosen"]["kernel"] == "tiled"
    assert "rules.yaml:3" in ruled["reason"]


@pytest.mark.parametrize("buffering", ["single", "double"])
def test_a_rule_of_params_leaves_the_kernel_to_the_cost_model(tool, buffering):
    rule = f"matmul: {{rules: [params: {{partition_buffering: {buffering}}}]}}"
    flags = "--device", "cpu", "--layout", "NT", "--config", tool.write("config.yaml", rule)
    square = tool.json("kernels", "--shape", "512x512x512", *flags)["chosen"]
    assert (square["kernel"], square["params"]["partition_buffering"]) == ("tiled", buffering)
    row = tool.json("kernels", "--shape", "1x4096x4096", *flags)
    assert row["chosen"]["kernel"] == "dot" and "config.yaml" in row["reason"]
    tool.run("config", "check", "config.yaml", "--device", "cpu")

    tool.write("config.yaml", rule.replace(buffering, "triple"))
    tool.refuses("kernels", "--shape", "1x4096x4096", *flags, saying="triple")


@pytest.mark.parametrize("shape", ["8x8", "8x8x", "1x2x3x4x5", "8x-8x8", "big"])
def test_kernels_refuses_a_malformed_shape(tool, shape):
    tool.refuses("kernels", "--device", "cpu", "--shape", shape, saying="MxNxK")


def test_config_check_gives_the_place_of_a_mistake(tool):
    assert tool.json("config", "check", tool.write("good.yaml", "memory: {limit: 1 GiB}"))["valid"]
    bad = tool.write("bad.yaml", "memory:\n  limt: 1 GiB\n")
    tool.refuses("config", "check", bad, saying="bad.yaml:2:3")
    tool.refuses("config", "check", "--config", bad, saying="bad.yaml:2:3")


@pytest.mark.parametrize("setting", ["memory: {trace: none/x}", "log: {timeline: none/x}"])
def test_config_check_misses_the_folder_of_a_trace(tool, setting):
    for text in setting, f"backends: [{{name: cpu, {setting}}}]":
        tool.refuses("config", "check", tool.write("config.yaml", text), saying="none/x")


def test_config_check_asks_the_plugin_about_its_options(tool):
    config = tool.write("config.yaml", "backends: [{name: cpu, options: {thraeds: 2}}]")
    tool.refuses("config", "check", config, "--device", "cpu", saying="thraeds")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{kernel: tild}", "did you mean 'tiled'"),
        ("{kernel: tiled, params: {tile_q: 3}}", "unknown parameter 'tile_q'"),
        ("{kernel: tiled, params: {tile_m: many}, when: {m: 3}}", "not 'many'"),
        ("{kernel: tiled, when: {dtype: i32}}", "does not take i32"),
        ("{kernel: tiled, when: {backend: vulcan}}", "did you mean 'vulkan'"),
    ],
)
def test_config_check_judges_the_rules_for_a_device(tool, rule, message):
    for text in "matmul: {rules: [%s]}", "backends: [{name: cpu, matmul: {rules: [%s]}}]":
        config = tool.write("config.yaml", text % rule)
        for saying in message, "config.yaml:1:":
            tool.refuses("config", "check", config, "--device", "cpu", saying=saying)


def test_config_check_leaves_other_devices_their_rules(tool):
    rules = "{kernel: wgmma, when: {backend: cuda}}, {kernel: x, when: {device: H100}}, kernel: dot"
    config = tool.write("config.yaml", f"backends: [hip, cpu]\nmatmul: {{rules: [{rules}]}}")
    assert tool.json("config", "check", config, "--device", "cpu")["valid"]
    tool.write(config, "backends: [cdua, cpu]")
    tool.refuses("config", "check", config, "--device", "cpu", saying="did you mean 'cuda'")


@pytest.mark.parametrize("memory", ["", "layout: contiguous", "layout: pitched"])
@pytest.mark.parametrize("layout", ["NN", "TT"])
def test_a_tuned_rule_matches_a_program_with_that_config(tool, memory, layout):
    tool.write("base.yaml", f"backends: [{{name: cpu, memory: {{{memory}}}}}]")
    shapes = tool.write("shapes.csv", f"m,n,k,layout,dtype\n74,270,90,{layout},f32\n")
    tool.run("tune", shapes, "-o", "tuned.yaml", "--config", "base.yaml")

    config = "--config", tool.write("config.yaml", "include: [base.yaml, tuned.yaml]")
    order = "C" if layout == "NN" else "F"
    a, b = np.ones((74, 90), np.float32, order), np.ones((90, 270), np.float32, order)
    product = "matmul", tool.save("a.npy", a), tool.save("b.npy", b), "-o", "d.npy"
    assert "tuned.yaml" in tool.json(*product, *config)["reason"]
    problem = "--shape", "74x270x90", "--layout", layout, "--dtype", "f32"
    assert "tuned.yaml" in tool.json("kernels", *problem, *config)["reason"]


def test_config_show_prints_a_file_with_the_same_settings(tool):
    assert "elastic" in tool.run("config", "show").stdout
    tool.environment["CUBEDOCK_CONFIG"] = tool.write("config.yaml", "memory: {pools: SubSlices}")
    shown = tool.run("config", "show").stdout
    assert "pools: sub_slices" in shown
    assert tool.json("config", "show", tool.write("shown.yaml", shown))["yaml"] == shown


def test_devices_lists_what_a_device_offers(tool):
    (cpu,) = tool.json("devices", "--device", "cpu")["devices"]
    assert cpu["code_formats"][:2] == ["callable", "shared_object"]
    assert "cubedock.modules" in cpu["extensions"]
    assert "code formats: callable, shared_object" in tool.run("devices").stdout


@pytest.mark.parametrize(
    "command",
    ["devices", "kernels", "config check", "conform --case backend.open", "replay trace.csv"],
)
def test_looking_at_a_device_keeps_the_last_traces(tool, command):
    tool.write("trace.csv", "id,lower,upper,size\na,0,1,16\n")
    tool.write("timeline.json", "the last run's")
    settings = "{memory: {trace: trace.csv}, log: {timeline: timeline.json}, backends: [cpu]}"
    config = tool.write("config.yaml", settings)
    before = tool.files()
    tool.run(*command.split(), "--config", config, "--device", "cpu")
    assert tool.files() == before


@pytest.mark.parametrize(
    "command",
    [
        "tune list.csv -o ./list.csv",
        "tune list.csv -o config.yaml --config config.yaml",
        "replay list.csv --placements link.csv",
        "replay list.csv --placements new --plot new",
    ],
)
def test_an_output_never_replaces_an_input(tool, command):
    tool.write("list.csv", "m,n,k,id,lower,upper,size\n8,8,8,a,0,1,16\n")
    tool.write("config.yaml", "backends: [cpu]")
    (tool.folder / "link.csv").symlink_to("list.csv")
    tool.refuses(*command.split(), "--device", "cpu", saying="uses it as another file too")


@pytest.mark.parametrize(
    "command",
    ["tune list.csv -o", "bench list.csv --csv", "replay list.csv --plot", "matmul a.npy a.npy -o"],
)
def test_an_output_never_replaces_the_default_config(tool, command):
    tool.write("list.csv", "m,n,k,id,lower,upper,size\n8,8,8,a,0,1,16\n")
    tool.environment["CUBEDOCK_CONFIG"] = tool.write("config.yaml", "backends: [cpu]")
    tool.refuses(*command.split(), "config.yaml", saying="uses it as another file too")


@pytest.mark.parametrize("flag", ["--bias", "--c", "--config", "--device", "--kernel", "-o"])
def test_an_unset_shell_variable_does_not_pass_for_an_absent_flag(tool, flag):
    tool.refuses("matmul", "a.npy", "b.npy", flag, "", saying=f'after "{flag}" is empty')


def test_an_empty_value_does_not_take_the_next_flag(tool):
    tool.refuses("bench", "shapes.csv", "--csv=", "--json", saying='after "--csv=" is empty')


def test_results_outlive_a_closed_stream_of_messages(tool):
    shapes = tool.write("shapes.csv", "m,n,k\n8,8,8\n4096,4096,4096\n")
    tool.environment["CUBEDOCK_CONFIG"] = tool.write("config.yaml", "memory: {limit: 16 MiB}")
    for command in ["bench", shapes], ["tune", shapes, "-o", "tuned.yaml"]:
        flags = "--device", "cpu", "--json"
        result = tool.run(*command, *flags, status=1, preexec_fn=lambda: os.close(2))
        assert json.loads(result.stdout)["results"][0]["m"] == 8
    assert "kernel:" in tool.read("tuned.yaml")


def test_a_closed_stream_is_a_failed_write_and_spoils_no_file(tool):
    tool.run("config", "check", "missing.yaml", status=2, preexec_fn=lambda: os.close(2))
    shapes = tool.write("shapes.csv", "m,n,k\n8,8,8\n")
    for command in ["--help"], ["bench", shapes, "--csv", "out.csv", "--device", "cpu"]:
        result = tool.run(*command, status=1, preexec_fn=lambda: os.close(1))
        assert "cannot write to standard output" in result.stderr
    assert "8x8x8" not in (tool.folder / "out.csv").read_text()
