"""The manual's links lead somewhere, and the examples that need no server run."""

import re

import pytest

from poollab.publish.assets import CLONE

PAGES = [CLONE / "README.md", CLONE / "CHANGELOG.md", *sorted(CLONE.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def run_example(name):
    text = (CLONE / "docs" / name).read_text(encoding="utf-8")
    *statements, last = re.search(r"```python\n(.*?)\n```", text, re.DOTALL)[1].splitlines()
    names = {}
    exec("\n".join(statements), names)
    return eval(last.removeprefix("assert "), names)


def test_the_librarys_example_holds():
    assert run_example("library.md") is True


def test_the_instructors_example_draws():
    explorer = run_example("teaching.md")
    assert explorer.chart(explorer.start).figure["data"][0]["y"][5] == pytest.approx(0.5875, 1e-3)
