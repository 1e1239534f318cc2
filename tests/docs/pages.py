"""The manual's pages, and their fenced blocks."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted(ROOT.glob("docs/*.md"))
OTHER_PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "benchmarks/README.md"]
PAGES = [*(ROOT / page for page in OTHER_PAGES), *MANUAL]
FENCE = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    name: str
    """Such as `kernels.2.cpp`, for the second block of C++ in kernels.md."""
    text: str

    @property
    def language(self):
        return self.name.rpartition(".")[2]

    @property
    def lines(self):
        """Without comments, blank lines or indentation."""
        lines = (re.sub(r"(^| )# .*", "", line).strip() for line in self.text.splitlines())
        return [line for line in lines if line]


def blocks_of(page):
    seen = Counter()
    for language, text in FENCE.findall(page.read_text()):
        language = language or "text"
        seen[language] += 1
        yield Block(f"{page.stem}.{seen[language]}.{language}", text)


def prose_of(page):
    return FENCE.sub("", page.read_text())


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
TEXTS = dict(BLOCKS)
