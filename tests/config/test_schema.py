"""Keeps the parser, the JSON Schema, the examples and the manual in step.

CUBEDOCK_BIN names the command. What the parser accepts is read from its own error messages.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).parents[2]
TOOL = os.environ.get("CUBEDOCK_BIN", ROOT / "build/bin/cubedock")
SCHEMA = json.loads((ROOT / "config/cubedock.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
EXAMPLES = sorted((ROOT / "config").glob("*.yaml"))
MANUAL = (ROOT / "docs/configuration.md").read_text()
REQUIRED = {"name": "cpu", "kernel": "tiled", "page_size": 8, "max_alloc_size": 8}
# One of each form that a value can take, and some that none can.
PROBES = [8, "8", -1, 1.5, "8 B", "8K", "80%", "101%", "unlimited", [[]], {"x": []}, None]


def required_in(node):
    """A rule requires its kernel only where it has no params."""
    return node.get("else", node).get("required", [])


def walk(node, path=(), wrap=lambda value: value):
    """Yields each place in the schema: its path, its node, and a maker of files that fill it."""
    if "$ref" in node:
        yield from walk(SCHEMA["$defs"][node["$ref"].rsplit("/", 1)[1]], path, wrap)
        return
    yield path, node, wrap
    for choice in node.get("anyOf", []):
        yield from walk(choice, path, wrap)
    if "items" in node:
        yield from walk(node["items"], (*path, "[]"), lambda value: wrap([value]))
    others = {key: REQUIRED[key] for key in required_in(node)}
    for key, child in node.get("properties", {}).items():
        if child == {"$ref": "#/$defs/operation"} and key != "reduce":
            continue  # They are all one definition.
        yield from walk(child, (*path, key), lambda value, key=key: wrap({**others, key: value}))


PLACES = list(walk(SCHEMA))


def places(keep):
    found = {".".join(path): (node, wrap) for path, node, wrap in PLACES if keep(path, node)}
    return pytest.mark.parametrize(("node", "wrap"), found.values(), ids=found.keys())


def run(action, file):
    command = [TOOL, "config", action, "--config", file]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.fixture
def check(tmp_path):
    def run_on(document):
        (tmp_path / "config.yaml").write_text(json.dumps(document))
        result = run("check", tmp_path / "config.yaml")
        assert result.returncode in (0, 2), result.stderr
        return result

    return run_on


def valid_words(result):
    return set(re.search(r"\(valid: (.*)\)", result.stderr)[1].split(", "))


def keys_of(document):
    if isinstance(document, list):
        return set().union(*map(keys_of, document))
    if isinstance(document, dict):
        return set(document) | keys_of(list(document.values()))
    return set()


def test_the_schema_is_well_formed():
    VALIDATOR.check_schema(SCHEMA)


@places(lambda path, node: "properties" in node)
def test_a_section_has_the_same_keys_in_both(node, wrap, check):
    assert valid_words(check(wrap({"unknown": 1}))) == set(node["properties"])
    assert node["additionalProperties"] is False


@places(lambda path, node: "enum" in node and path != ("version",))
def test_a_setting_has_the_same_words_in_both(node, wrap, check):
    assert valid_words(check(wrap("unknown"))) == set(node["enum"])


@places(lambda path, node: required_in(node))
def test_both_require_the_same_keys(node, wrap, check):
    assert check(wrap({key: REQUIRED[key] for key in required_in(node)})).returncode == 0
    assert check(wrap({})).returncode == 2


# A backend's sections are the common ones again, and an include would need its file.
@places(lambda path, node: path[:1] != ("include",) and (len(path) < 4 or path[0] != "backends"))
def test_both_accept_the_same_forms(node, wrap, check):
    # To the parser all scalars are text, so it lets a number pass as a name.
    takes_text = VALIDATOR.is_valid(wrap("word"))
    for probe in PROBES:
        if not (takes_text and isinstance(probe, int | float)):
            assert (check(wrap(probe)).returncode == 0) == VALIDATOR.is_valid(wrap(probe)), probe


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_and_its_effective_settings_pass_both(example, tmp_path):
    VALIDATOR.validate(yaml.safe_load(example.read_text()))
    assert run("check", example).returncode == 0
    shown = run("show", example).stdout
    VALIDATOR.validate(yaml.safe_load(shown))
    (tmp_path / "shown.yaml").write_text(shown)
    assert yaml.safe_load(run("show", tmp_path / "shown.yaml").stdout) == yaml.safe_load(shown)


def test_the_example_of_defaults_changes_nothing(tmp_path):
    (tmp_path / "empty.yaml").touch()
    defaults = yaml.safe_load(run("show", tmp_path / "empty.yaml").stdout)
    assert defaults["memory"]["pools"] == "elastic"
    assert yaml.safe_load(run("show", ROOT / "config/defaults.yaml").stdout) == defaults


def test_every_key_has_an_example_and_is_in_the_manual():
    keys = {key for _, node, _ in PLACES for key in node.get("properties", {})}
    assert keys <= keys_of([yaml.safe_load(example.read_text()) for example in EXAMPLES])
    assert keys <= set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", MANUAL))))


def test_the_manuals_files_pass_both(check):
    blocks = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    assert blocks
    for block in blocks:
        VALIDATOR.validate(yaml.safe_load(block))
        assert check(yaml.safe_load(block)).returncode == 0


def test_the_example_of_rules_names_a_real_kernel():
    command = [TOOL, "kernels", "--config", ROOT / "config/matmul-rules.yaml", "--device", "cpu"]
    problem = ["--shape", "2x64x512", "--layout", "NT", "--dtype", "f32"]
    output = subprocess.check_output([*command, *problem], text=True, timeout=60)
    assert "matmul-rules.yaml:9:7" in output
