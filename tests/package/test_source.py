"""Builds of the last commit from the distribution's packages. `tools/dev test-source` runs them."""

import json
import re
import subprocess

from conftest import ROOT

COMMIT = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()


def test_fetch_content_builds_the_library_and_its_plugins_alone(outside, consumer):
    source = f"-DREPOSITORY={ROOT.as_uri()}", f"-DCOMMIT={COMMIT}"
    outside.build(consumer, *source, "-DCUBEDOCK_PLUGINS=cpu", target="first_program")
    outside.run("build/first_program")
    targets = outside.run("cmake", "--build", "build", "--target", "help")
    assert "cubedock_cpu" in targets
    assert not re.search("test|bench|cubedock_tool", targets)


def test_a_plain_build_installs_the_plugins_whose_toolkits_it_finds(outside, consumer):
    outside.run("git", "clone", "--quiet", ROOT, "source")
    report = outside.build("source", "-DCUBEDOCK_CUDA_ARCHITECTURES=80-real")
    built = set(re.findall(r"cubedock: building the (\w+) plugin", report))
    skipped = set(re.findall(r"cubedock: not building the (\w+) plugin: it needs", report))
    assert "cpu" in built
    assert built | skipped == {"cpu", "cuda", "hip", "vulkan"}

    outside.run("cmake", "--install", "build", "--prefix", "installed")
    outside.run("rm", "-r", "build")
    prefix = (outside.folder / "installed").rename(outside.folder / "moved")
    command = prefix / "bin/cubedock"
    plugins = json.loads(outside.run(command, "devices", "--json"))["plugins"]
    assert {plugin["name"] for plugin in plugins} == built
    outside.run(command, "bench", "source/benchmarks/demo.csv", "--device=cpu", "--dtype=bf16")

    outside.build(consumer, f"-DCMAKE_PREFIX_PATH={prefix}", target="first_program")
    outside.run("build/first_program")
