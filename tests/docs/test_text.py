"""What the pages' prose points to exists: files, headings, names, commands and messages."""

import re
from pathlib import Path

import pytest
from pages import MANUAL, PAGES, ROOT, prose_of

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def links_of(page):
    without_code = re.sub(r"`[^`]*`", "", prose_of(page))
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    for file, anchor in links_of(page):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_every_page_is_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        page = waiting.pop()
        found = {(page.parent / file).resolve() for file, _ in links_of(page)} & set(MANUAL)
        waiting += found - reached
        reached |= found
    assert reached == set(MANUAL)


@each_page
def test_the_dev_script_has_each_command_that_is_named(page):
    known = re.findall(r"^  ([a-z][\w-]*) ", (ROOT / "tools/dev").read_text(), re.MULTILINE)
    assert set(re.findall(r"tools/dev ([a-z][\w-]*)", page.read_text())) <= {*known, "help"}


def test_the_headers_have_each_member_that_is_named():
    tops = "core", "integrations/mpi"
    files = [path for top in tops for path in (ROOT / top / "include").rglob("*.hpp")]
    headers = [set(re.findall(r"\w+", path.read_text())) for path in files]
    named = {pair for page in PAGES for pair in re.findall(r"\b([A-Z]\w+)::(\w+)", prose_of(page))}
    assert named
    assert [pair for pair in named if not any(words >= set(pair) for words in headers)] == []


def test_troubleshooting_quotes_the_sources_messages():
    """Most of them take a certain card or driver to bring about."""
    files = [
        path for top in ("core", "operations", "plugins") for path in (ROOT / top).rglob("*.[ch]pp")
    ]
    source = "".join(map(Path.read_text, files))
    paragraphs = prose_of(ROOT / "docs/troubleshooting.md").split("\n\n")
    tables = "\n".join(text for text in paragraphs if text.startswith("| It says |"))
    quotes = re.findall(r"^\| `(.*?)` \|", tables, re.MULTILINE)
    pieces = [piece.strip() for quote in quotes for piece in quote.split("…")]
    assert pieces
    assert [piece for piece in pieces if piece not in source] == []
