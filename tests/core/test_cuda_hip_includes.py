"""The parts of plugins/cuda_hip depend on each other one way."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

PLUGINS = Path(__file__).parents[2] / "plugins"


def test_no_part_includes_one_that_includes_it():
    needs = defaultdict(set)
    for file in (PLUGINS / "cuda_hip").rglob("*.[ch]pp"):
        # A header and its source are one part.
        part = file.relative_to(PLUGINS).with_suffix("").as_posix()
        needs[part] |= set(re.findall(r'^#include "(.*)\.hpp"', file.read_text(), re.M)) - {part}
    assert len(needs) > 20
    TopologicalSorter(needs).prepare()
