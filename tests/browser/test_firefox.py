import subprocess
import sys

import firefox
import pytest
from playwright.sync_api import expect
from site_page import open_page

# The words of each still that cross its edge, in this browser's own lettering.
CUT_OFF = """stills => stills.flatMap((hidden) => {
    const still = document.body.appendChild(hidden.cloneNode(true));
    const edge = still.querySelector(".paper").getBoundingClientRect();
    const cut = [...still.querySelectorAll("text")].filter((text) => {
        const { left, right, top, bottom } = text.getBoundingClientRect();
        const beyond = [edge.left - left, right - edge.right, edge.top - top, bottom - edge.bottom];
        return left === right || Math.max(...beyond) > 2;
    });
    still.remove();
    return cut.map((text) => text.textContent).filter(Boolean);
})"""


@pytest.mark.parametrize("name", ["welcome", "03-sizing", "12-retries", "16-four-failures"])
def test_a_page_draws_all_its_parts_on_a_phone(site, page, name):
    """test_site.py tests every page more fully, with emulation that only Chromium has."""
    page.set_viewport_size({"width": 375, "height": 800})
    open_page(page, f"{site}lessons/{name}.html")
    plots = page.locator(".poollab-plot").all()
    stills = page.locator(".poollab-image > svg")
    assert stills.count() == len(plots) > 0
    assert stills.evaluate_all(CUT_OFF) == []
    for plot in plots:
        plot.evaluate("plot => plot.scrollIntoView({behavior: 'instant'})")
        expect(plot.locator(".main-svg, .poollab-player svg").first).to_be_visible()
    patterns = page.locator("article pattern").evaluate_all("all => all.map(one => one.id)")
    assert len(set(patterns)) == len(patterns), "bars vanish if a hidden pattern has their id"
    for diagram in page.locator("pre.mermaid").all():
        diagram.scroll_into_view_if_needed()
        expect(diagram.locator("svg .node, svg .actor").first).to_be_visible()
    expect(page.locator("article .math:not(:has(.katex-html))")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.complaints == []


def test_every_test_that_is_listed_exists(pytestconfig):
    """Otherwise a renamed test would leave Firefox, and nobody would notice."""
    files = {f"tests/browser/{test.partition('::')[0]}" for test in firefox.TESTS}
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-k", "firefox", *files]
    listing = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert listing.returncode == 0, listing.stdout
    found = [line for line in listing.stdout.splitlines() if "::" in line]
    for test, parts in firefox.TESTS.items():
        cases = [line for line in found if f"{test}[" in line]
        assert cases, f"There is no {test}"
        assert all(any(part in case for case in cases) for part in parts), f"{test} has {cases}"
