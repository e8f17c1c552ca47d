"""Consistency of the documentation's links, commands and sentences with the source."""

import re
import shlex
import shutil

import pytest
from helpers import REPOSITORY_ROOT

from ctx_perception.cli.main import main
from ctx_perception.cli.parser import parse_arguments
from ctx_perception.common import defaults
from ctx_perception.grounding.starter_vocabulary import load_starter_vocabulary
from ctx_perception.language.lambda_terms import TRUTH
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import parse_sentence

PAGES = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/*.md")])


def extract_links(page):
    """Return the (path, anchor) of each relative link."""
    return re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())


def extract_source_paths(page):
    return re.findall(r"`((?:\w+/)+\w+\.py)`", page.read_text())


def extract_commands(page):
    """Return the argument list of each ctx-perception command in the page's bash blocks."""
    script = "".join(re.findall(r"```bash\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", "")
    return [shlex.split(line, comments=True)[1:] for line in script.splitlines() if line.startswith("ctx-perception")]


def extract_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("extract", [extract_links, extract_source_paths, extract_commands])
def test_extractor_matches_at_least_one_page(extract):
    """The per-page test passes vacuously if a pattern matches nothing."""
    assert any(map(extract, PAGES))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_has_valid_links_source_paths_and_commands(page):
    for path, anchor in extract_links(page):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in extract_anchors(target)
    for source_path in extract_source_paths(page):
        assert any(
            (directory / source_path).exists() for directory in (REPOSITORY_ROOT, REPOSITORY_ROOT / "ctx_perception")
        ), source_path
    for command in extract_commands(page):
        assert parse_arguments(command).run


def test_documented_memory_commands_succeed_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    defaults.get_default_memory_path().parent.mkdir(parents=True)
    shutil.copy(REPOSITORY_ROOT / "test/data/format_4.db", defaults.get_default_memory_path())
    assert set(map(main, extract_commands(REPOSITORY_ROOT / "docs/memory.md"))) == {0}


def test_documented_sentences_parse():
    rows = re.findall(
        r"^\| [A-Z][\w ]+ \| ([a-z].*) \|$", (REPOSITORY_ROOT / "docs/sentences.md").read_text(), re.MULTILINE
    )
    sentences = [sentence for row in rows for sentence in row.split(" · ")]
    attributes = [word for kind, word in load_starter_vocabulary() if kind == "attribute"]
    relations = [word for kind, word in load_starter_vocabulary() if kind == "relation"]
    lexicon = Lexicon(["cup", "bowl", "laptop", "bus"], [*attributes, "teal"], relations)
    assert len(sentences) > 30
    assert {parse_sentence(sentence, lexicon).type for sentence in sentences} == {TRUTH}


def test_documented_starter_words_equal_bundled_vocabulary():
    section = (
        (REPOSITORY_ROOT / "docs/sentences.md").read_text().partition("## The starter words")[2].partition("\n## ")[0]
    )
    assert set(re.findall(r"`([a-z ]+)`", section)) == {word for _, word in load_starter_vocabulary()}
