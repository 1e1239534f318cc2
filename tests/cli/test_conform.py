"""`cubedock conform` passes sound plugins, and names the fault of each broken one."""

import re
import shlex
import shutil

import pytest


def plugin(tool, name, folder="conform"):
    prefix = {"conform": "conform", "fixtures": "fixture"}[folder]
    return tool.path.parents[1] / f"lib/cubedock-{folder}/{prefix}_{name}.so"


def with_fault(tool, fault, cases):
    tool.environment["CUBEDOCK_TEST_FAULT"] = fault
    selection = [word for case in cases.split() for word in ("--case", case)]
    return "conform", plugin(tool, "faulty"), *selection


def failures(report):
    failed = [case for case in report["cases"] if case["status"] not in ("passed", "skipped")]
    assert len(failed) == report["failed"]
    return failed


def statuses(report):
    return {case["name"]: case["status"] for case in report["cases"]}


# The fault; the cases to run; those that must fail; and words of the first one's diagnosis.
FAULTS = [
    ("early_fence", "backend.open", "backend.open", "A fence is reached only once"),
    ("early_query", "fence.query", "fence.query", "said `reached` before the last copy"),
    ("lazy_start", "backend.open stream.starts", "stream.starts", "without any further call"),
    ("blocking_query", "fence.no_blocking", "fence.no_blocking", "query_fence returned only once"),
    ("no_wait", "stream_wait.holds_back", "stream_wait.holds_back", "finished ahead of the one"),
    ("whole_words", "memory.distinct copy.host_to_device", "copy.host_to_device", "exactly its"),
    ("memory_leak", "memory", "memory.release", "bytes for each allocation of"),
    ("fence_leak", "memory fence.release", "fence.release", "bytes for each copy and fence"),
    ("no_message", "memory", "memory.too_large", "CUBEDOCK_OUT_OF_MEMORY and no message"),
    ("options_ignored", "backend", "backend.unknown_option", "start checks the options"),
    ("error_logged", "backend.open backend.close", "backend.close", "3 objects live"),
    ("missing_slot", "virtual_memory.regroup", "virtual_memory.regroup", "decommit is missing"),
    ("exception", "virtual_memory.regroup", "virtual_memory.regroup", "decommit threw: oops"),
    ("longer_refused", "transform", "transform.struct_sizes", "with longer structs"),
    ("shorter_overread", "transform", "transform.struct_sizes", "with shorter structs"),
    ("milliseconds", "timing", "timing.unit", "s for a pause of"),
    ("replay_dropped", "graphs.replay", "graphs.replay", "memory after one replay"),
    ("past_output", "matmul.graph", "matmul.graph", "4 guard bytes were written"),
    ("edge_tile", "matmul.f32.epilogues", "matmul.f32.epilogues", "128..138, columns 0..269"),
    ("beta_ignored", "matmul.f32.epilogues", "matmul.f32.epilogues", "the kernel ignores beta\n"),
]

# Faults that one case is there for: the fault, the case, and words of its diagnosis.
FAULTS += [
    (fault, case, case, words)
    for fault, case, words in [
        ("unlocked_matmul", "matmul.threads", "from 4 threads with a stream and buffers each"),
        ("unlocked_transform", "transform.threads", "Threads may queue commands at the same"),
        ("unflushed_matmul", "matmul.starts", "had not arrived after 1 s, and did after the next"),
        ("unflushed_transform", "transform.starts", "starts without any further call"),
        ("unordered_matmul", "matmul.order", "runs its commands in order"),
        ("unordered_transform", "transform.order", "swapped with another 101 times"),
        ("unfenced_matmul", "matmul.fences", "cover every kind of command"),
        ("narrow_matmul_offset", "matmul.far", "B strides [0, 1, 64] alignment 16 offset 43036"),
        ("narrow_matmul_stride", "matmul.far", "A strides [2148007936, 64, 1]"),
        ("narrow_transform_offset", "transform.far", "from i8 strides [0, 1] offset 4303880192"),
        ("narrow_transform_stride", "transform.far", "to i8 strides [4296015872, 1]"),
        ("peer_whole_words", "peer_copies.copy", "the destination and what lies around it"),
        ("peer_no_wait", "peer_copies.fences", "what was copied between two fences"),
        ("peer_narrow_offset", "peer_copies.far", "offset 4294971392: "),
        ("attention_from_first_key", "attention.positions", "position of the last key. wrong"),
        ("attention_before_output", "attention.positions", "the guard bytes around the result"),
        ("attention_mask_ignored", "attention.masks", "wrong result"),
        ("attention_sink_ignored", "attention.scores", "wrong result"),
        ("attention_lengths_ignored", "attention.lengths", "wrong result"),
        ("attention_takes_anything", "attention.refusals", "variants succeeded"),
    ]
]


@pytest.mark.parametrize(("fault", "cases", "failing", "words"), FAULTS)
def test_a_fault_gets_its_diagnosis(tool, fault, cases, failing, words):
    flags = ["--all-variants"] if "epilogues" in cases else []
    flags += ["--timeout", 10] if "starts" in cases else []
    report = tool.json(*with_fault(tool, fault, cases), *flags, status=1)
    (case,) = failures(report)
    assert (case["name"], case["status"]) == (failing, "failed")
    assert words in f"{case['rule']} {case['detail']}\n"


@pytest.mark.parametrize("formats", ["all", "the target's"])
@pytest.mark.parametrize(
    ("fault", "case", "words"),
    [
        ("idle_launch", "modules.launch", "launch succeeded, and the kernel wrote nothing"),
        ("idle_launch", "kernel_target.atomics", "launch succeeded, and the kernel wrote nothing"),
        ("flat_launch", "modules.launch", "runs each cube once"),
        ("launch_offset_ignored", "modules.launch", "starts at the offset that its argument gives"),
        ("launch_offset_ignored", "modules.threads", "starts at the offset that its argument"),
        ("narrow_launch_offset", "modules.far", "offsets and strides have 64 bits"),
        ("unlocked_launch", "modules.threads", "from 4 threads with a stream and buffers each"),
        ("unflushed_launch", "modules.starts", "starts without any further call"),
    ],
)
def test_a_faulty_launch_is_caught_in_any_format(tool, formats, fault, case, words):
    if formats != "all":
        tool.environment["CUBEDOCK_TEST_TARGET_ONLY"] = "1"
    flags = ["--timeout", 10] if "starts" in case else []
    (failed,) = failures(tool.json(*with_fault(tool, fault, case), *flags, status=1))
    assert failed["status"] == "failed"
    assert words in f"{failed['rule']} {failed['detail']}"


@pytest.mark.parametrize(
    ("fault", "case"),
    [
        ("", "experts"),
        ("stray_expert", "experts"),
        ("unsigned_codes", "q8_0"),
        ("later_operand", "refusals"),
    ],
)
def test_an_operations_own_kernel(tool, fault, case):
    tool.environment["CUBEDOCK_TEST_FAULT"] = fault
    command = "conform", plugin(tool, "own_kernel"), "--case", "quantized_matmul"
    found = statuses(tool.json(*command, status=1 if fault else 0))
    assert found[f"quantized_matmul.{case}"] == ("failed" if fault else "passed")


@pytest.mark.parametrize(("format", "kernel"), [("q8_0", "naive"), ("q4_0", "units")])
def test_portable_kernels_run_what_a_plugin_declines(tool, format, kernel):
    tool.environment["CUBEDOCK_PLUGIN_PATH"] = str(plugin(tool, "own_kernel").parent)
    facts = "--fact", f"format={format}", "--fact", "packing=plain"
    flags = "--op", "quantized_matmul", "--device", "own", "--shape", "2x32x64", *facts
    assert f" {kernel}" in tool.run("bench", *flags).stdout


def test_sound_peer_copies_pass(tool):
    report = tool.json(*with_fault(tool, "peer_sound", "peer_copies"))
    assert list(statuses(report).values()) == ["passed"] * 3


def test_sound_attention_passes(tool):
    families = ("masks", "lengths", "struct_sizes")
    cases = " ".join(f"attention.{family}" for family in families)
    report = tool.json(*with_fault(tool, "attention_sound", cases))
    assert list(statuses(report).values()) == ["passed"] * len(families)


def test_a_report_has_the_offsets_that_the_plugin_was_handed(tool):
    command = with_fault(tool, "offset_ignored", "matmul.f32.layouts")
    (case,) = failures(tool.json(*command, "--all-variants", "--kernel", "dot", status=1))
    offsets = re.findall(r"\n +A strides .* offset (\d+) bytes", case["detail"])
    assert offsets
    assert "0" not in offsets


@pytest.mark.parametrize("fault", ["edge_tile", "beta_ignored"])
def test_the_default_sample_finds_a_wrong_kernel(tool, fault):
    cases = " ".join(f"matmul.{dtype}.epilogues" for dtype in ("f32", "f16", "bf16", "f64", "i8"))
    assert failures(tool.json(*with_fault(tool, fault, cases), status=1))


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("crash", "crashed", "signal 11 (Segmentation fault) in or after decommit"),
        ("exit", "crashed", "exited with 0 in or after decommit"),
        ("hang", "hung", "for 3 s since decommit was called"),
    ],
)
def test_the_cases_after_a_crash_or_a_hang_still_run(tool, fault, status, words):
    command = with_fault(tool, fault, "virtual_memory.regroup timing.many")
    report = tool.json(*command, "--timeout", 3, status=1)
    assert statuses(report) == {"virtual_memory.regroup": status, "timing.many": "passed"}
    assert words in failures(report)[0]["detail"]


def test_a_crash_on_start_is_reported_once(tool):
    report = tool.json(*with_fault(tool, "crash_on_start", ""), status=1)
    (case,) = failures(report)
    assert (case["name"], case["status"], report["passed"]) == ("backend.open", "crashed", 0)
    assert "in or after start" in case["detail"]


def test_the_printed_command_repeats_the_failure(tool):
    config = tool.write("it's mine.yaml", "backends: [{name: faulty, options: {threads: 1}}]")
    command = with_fault(tool, "edge_tile", "backend.open matmul.f16.epilogues")
    first = tool.run(*command, "--config", config, "--seed", 7, status=1).stdout
    (line,) = [line for line in first.splitlines() if line.startswith("  rerun: ")]
    program, *arguments = shlex.split(line.removeprefix("  rerun: "))
    again = tool.run(*arguments, status=1).stdout
    assert program == str(tool.path)
    assert first.replace("1 passed", "0 passed") == again


@pytest.mark.parametrize(
    ("name", "folder", "words"),
    [
        ("linked", "conform", "it links libcubedock.so"),
        ("exposed", "conform", "it also exports helper"),
        ("lacks_slot", "fixtures", "lacks 'copy'"),
        ("other_major", "fixtures", "plugin ABI 7."),
    ],
)
def test_a_fault_of_the_file_is_named(tool, name, folder, words):
    report = tool.json("conform", plugin(tool, name, folder), "--case", "backend", status=1)
    (case,) = failures(report)
    assert words in case["detail"]


def test_a_plain_plugin_passes_and_its_missing_extensions_are_skips(tool):
    shutil.copy(plugin(tool, "plain"), tool.folder / "mine.so")
    report = tool.json("conform", "mine.so", "--jobs", 2)
    assert (report["device"], report["failed"]) == ("plain:0", 0)
    for case in report["cases"]:
        if case["extension"]:
            assert case["status"] == "skipped"
            assert case["detail"] == f"the device lacks {case['extension']}"
        elif case["name"] != "copy.far":
            assert case["status"] == "passed"
    assert report["passed"] + report["skipped"] == len(tool.json("conform", "--list")["cases"])


def test_a_device_is_named_in_either_place(tool, inventory):
    name = next(device["name"] for device in inventory["devices"] if device["id"] == "cpu:0")
    by_name = ["--device", f"cpu:{name[:3]}"]
    for arguments in (
        ["cpu"],
        ["cpu:0"],
        by_name,
        ["--device", "cpu"],
        ["cpu", "--device", "cpu:0"],
    ):
        assert tool.json("conform", *arguments, "--case", "backend.open")["device"] == "cpu:0"
    config = tool.write("cpu.yaml", "backends: [cpu]")
    assert tool.json("conform", "--config", config, "--case", "backend.open")["device"] == "cpu:0"


def test_wrong_usage_is_no_verdict(tool):
    tool.refuses("conform", "missing.so", saying="missing.so is not a file")
    tool.refuses("conform", "cpu:Model 0.0", saying="no device cpu:Model 0.0", status=1)
    tool.refuses("conform", "cpu", "--case", "fenc", saying="no case or group 'fenc'")
    tool.refuses("conform", "cpu", "--kernel", "tield", saying="no kernel 'tield'")
    tool.refuses("conform", "cpu", "--device", "vulkan", saying="name different devices")
    tool.refuses("conform", "cpu:no such name", saying="no such name", status=1)
    tool.refuses("conform", plugin(tool, "plain"), "--device", "plain:x", saying="BACKEND:INDEX")
    tool.refuses("conform", plugin(tool, "plain"), "--device", "cpu", saying="plain, not cpu")
    config = tool.write("wrong.yaml", "backends: [{name: cpu, options: {speed: 11}}]")
    tool.refuses("conform", "cpu", "--config", config, saying="unknown option 'speed'")
    tool.refuses("conform", "cpi", saying="did you mean 'cpu'", status=1)
    tool.refuses("conform", "cpu:1", saying="there is no device cpu:1", status=1)
    tool.refuses("conform", plugin(tool, "no_device", "fixtures"), saying="unplugged", status=1)
