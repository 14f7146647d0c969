"""The manual's links lead somewhere, and it keeps up with the settings and the commands."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from streams.cli.main import build_app
from streams.config import ENV_PREFIX, Settings

ROOT = Path(__file__).parents[2]
PAGES = {
    page: page.read_text(encoding="utf-8") for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
SETTINGS = {ENV_PREFIX + name.upper() for name in Settings.model_fields}
# Read by the local stack and by the tests, before there are settings.
OTHER_VARIABLES = {
    ENV_PREFIX + name
    for name in ("HOME", "CACHE", "CORPUS", "TEST_SERVICES", "TEST_BROWSER", "TEST_MYSQL_VERSION")
}


def prose(text):
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def anchors(text):
    headings = re.findall(r"^#+ (.+)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors(target.read_text(encoding="utf-8")))


def variables_in(text):
    """A page may state a prefix once, and leave it off the names in its tables' first column."""
    prefixes = re.findall(r"`(STREAMS_(?:[A-Z]+_)?)…?`", text)
    cells = " ".join(re.findall(r"^\|([^|]*)\|", text, re.MULTILINE))
    short = {prefix + name for prefix in prefixes for name in re.findall(r"`([A-Z_]+)`", cells)}
    return set(re.findall(r"STREAMS_[A-Z0-9_]*[A-Z]\b", text)) | (short & SETTINGS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(PAGES[page]))
    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_source_file_that_is_named_exists(page):
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", PAGES[page])
    assert [
        path for path in paths if not (ROOT / path).exists() and not (ROOT / "streams" / path).exists()
    ] == []


def test_the_readme_links_to_every_page():
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in PAGES[ROOT / "README.md"]
    ] == []


def test_the_manual_names_every_setting_and_no_other():
    assert set().union(*map(variables_in, PAGES.values())) - OTHER_VARIABLES == SETTINGS


def test_the_manual_names_every_command():
    manual = "\n".join(PAGES.values())
    assert [name for name in get_command(build_app()).commands if f"streams {name}" not in manual] == []
