"""The manual's examples run and print what it shows, its links lead somewhere, and its reference is current."""

import re
import sys
import types
from pathlib import Path

import pytest

from conation import Config
from tests.manual.pages import BLOCK, follow, is_as_shown
from tests.manual.reference import PART, refreshed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = [
    ROOT / "docs" / f"{name}.md"
    for name in ("quickstart", "guide-tools", "guide-knowledge", "guide-testing", "guide-shipping")
]
EARLIER_MANUALS = sorted((ROOT / "tests" / "releases").glob("*/manual/*.md"))
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", read(page))


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    """An empty folder to work in, and a module in which the examples' type hints can be resolved."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    yield vars(module)
    for file in tmp_path.glob("*.py"):  # another page may write a module of the same name
        sys.modules.pop(file.stem, None)


def check_output(pages, namespace):
    wrong = [
        f"{page.name}:\n{example}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
        for page in pages
        for example, shown, printed in follow(page, namespace)
        if not is_as_shown(shown, printed)
    ]
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


@each([page for page in PAGES if page not in GUIDES and re.search("```(python|console)", read(page))])
def test_examples_print_what_the_page_shows(page, namespace):
    check_output([page], namespace)


def test_the_guides_can_be_followed_in_order(namespace):
    check_output(GUIDES, namespace)


def test_the_guides_are_short():
    assert sum(len(read(page).split()) for page in GUIDES) < 5000


@pytest.mark.parametrize("page", EARLIER_MANUALS, ids=lambda page: f"{page.parts[-3]}-{page.name}")
def test_the_examples_of_earlier_releases_still_run(page, namespace):
    assert list(follow(page, namespace))


@each(PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in LINK.findall(prose(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


@each([page for page in PAGES if PART.search(read(page))])
def test_generated_parts_are_current(page):
    assert read(page) == refreshed(read(page)), "Run `make schemas`."


def test_every_setting_is_in_the_reference():
    listed = {name for _, name, _ in PART.findall(read(ROOT / "docs" / "configuration.md"))}
    assert listed == {"Config", *Config.model_json_schema()["$defs"]}
