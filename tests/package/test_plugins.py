"""Builds backends as their authors would: outside the checkout, against the installed package."""

import json
import os
import re
import shutil

import pytest
from conftest import ROOT, SYSTEM_PATH, headers_of


@pytest.mark.parametrize(
    ("example", "file", "cases"),
    [
        ("plugin", "example.so", {"stream_wait.holds_back", "matmul.f32.epilogues"}),
        ("plugin-c", "plain.so", {"copy.host_to_device"}),
    ],
)
def test_an_example_conforms(prefix, outside, example, file, cases):
    source = shutil.copytree(ROOT / "examples" / example, outside.folder / "source")
    flags = [f"-DCMAKE_{language}_FLAGS=-O2 -Wall -Wextra -Werror" for language in ("C", "CXX")]
    outside.build(source, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    command = prefix / "bin/cubedock", "conform", f"build/{file}", "--all-variants", "--json"
    report = json.loads(outside.run(*command))
    passed = {case["name"] for case in report["cases"] if case["status"] == "passed"}
    assert passed >= {"backend.exports", *cases}


def test_a_plugin_from_a_newer_compiler_loads(prefix, outside):
    """The environment's compiler builds it, and the tool runs on the system's libstdc++."""
    source = shutil.copytree(ROOT / "examples/plugin", outside.folder / "source")
    with (source / "plugin.cpp").open("a") as file:
        file.write("#include <iostream>\n")  # From GCC 13 on, this alone asks for GLIBCXX_3.4.32.
    outside.run("cmake", "-S", source, "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", **os.environ)
    outside.run("cmake", "--build", "build", **os.environ)
    assert "GLIBCXX" not in headers_of(outside.folder / "build/example.so")
    # In two of these, the plugin throws and catches an exception.
    cases = "--case", "backend", "--case", "memory.too_large"
    assert " 0 failed" in outside.run(
        prefix / "bin/cubedock", "conform", "build/example.so", *cases
    )


def test_the_guide_works_word_for_word(prefix, outside):
    """A block under a file's name is written, `sh` is run, and `text` is in the last output."""
    outside.require("cmake", "make", "g++")
    page = (ROOT / "docs/plugins.md").read_text()
    blocks = re.findall(r"(?:^`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    output, outputs_checked = "", 0
    for name, language, text in blocks:
        if name:
            (outside.folder / name).write_text(text)
        elif language == "sh":
            output = outside.run("bash", "-ec", text, PATH=f"{prefix}/bin:{SYSTEM_PATH}")
        elif language == "text":
            assert re.search(".*".join(map(re.escape, text.strip().split("…"))), output, re.DOTALL)
            outputs_checked += 1
    assert outputs_checked == 2
