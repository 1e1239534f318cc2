"""Runs clang-tidy on the given files, each with the flags that the build compiles it with.

    tidy.py JOBS FILE... -- CLANG_TIDY [OPTION...]

Those of the files that the build compiles together are checked together, so that their headers are
checked once. They are pasted into one source, as clang gives some warnings only for the main file.
"""

import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@dataclass
class Batch:
    files: list[Path]
    flags: list[str]
    object_file: Path


def batches_of(wanted: set[Path]) -> list[Batch]:
    batches = []
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        source = Path(entry["file"])
        files = [source]
        if source.parent.name == "Unity":
            files = [ROOT / name for name in INCLUDE.findall(source.read_text())]
        files = [file.resolve() for file in files if file.resolve() in wanted]
        words = shlex.split(entry["command"])
        if files:
            batches.append(Batch(files, words[1 : words.index("-o")], Path(entry["output"])))
    return batches


def movable_text(file: Path) -> str:
    """The file's text, with the headers that lie beside it named by their whole paths."""

    def anchored(match: re.Match[str]) -> str:
        header = file.parent / match[1]
        return f'#include "{header}"' if header.exists() else match[0]

    return INCLUDE.sub(anchored, file.read_text())


def paste(files: list[Path], pasted: Path) -> list[str]:
    """Writes the files into one, and returns the place that each of its lines came from."""
    lines = [
        (f"{file}:{number}", line)
        for file in files
        for number, line in enumerate(movable_text(file).split("\n"), 1)
    ]
    pasted.parent.mkdir(parents=True, exist_ok=True)
    pasted.write_text("\n".join(line for _, line in lines))
    return [place for place, _ in lines]


def check(batch: Batch, tidy: list[str]) -> bool:
    source, places = batch.files[0], []
    if len(batch.files) > 1:
        source = batch.object_file.with_suffix(f".lint{source.suffix}")
        places = paste(batch.files, source)
    command = [*tidy, str(source), "--", *batch.flags]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    report = result.stdout
    if places:
        place = rf"{re.escape(str(source))}:(\d+)"
        report = re.sub(place, lambda match: places[int(match[1]) - 1], report)
    print(report, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    split = sys.argv.index("--")
    jobs, names, tidy = int(sys.argv[1]), sys.argv[2:split], sys.argv[split + 1 :]
    batches = batches_of({Path(name).resolve() for name in names})
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(lambda batch: check(batch, tidy), batches))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
