"""Using a page of the site, and checking what a figure shows."""

import json

from playwright.sync_api import expect

# What the figure holds, beside what the browser makes of a frame's HTML and SVG.
_COMPARE = """(figure, [still, caption]) => {
    const parsed = (innerHTML) => Object.assign(document.createElement("div"), {innerHTML});
    const part = (name) => figure.querySelector(`.poollab-${name}`);
    return {
        still: [part("image").innerHTML, parsed(still).innerHTML],
        caption: [part("result").textContent, parsed(caption).textContent],
        traces: JSON.stringify(part("drawn").data ?? null),
    };
}"""


def open_page(page, url):
    page.goto(url)
    uncover(page)


def uncover(page):
    for button in page.locator(".poollab-uncover-all button", has_text="Uncover").all():
        button.dispatch_event("click")


def explorers(page):
    return page.locator(".poollab-figure:has(form)").all()


def move(control, position):
    match control.get_attribute("type"):
        case "range":
            control.fill(str(position))
        case "checkbox":
            control.set_checked(bool(position))
        case _:
            control.select_option(index=position)


def _points(traces):
    return [[trace.get(key) for key in ("x", "y", "base")] for trace in traces]


def assert_shows(figure, frame, live=True):
    """Wait for the answer to a move. If it is not live, it is the frame's still."""
    shown = "[data-state=live]" + (":has(.poollab-is-live)" if live else "")
    figure.page.wait_for_function(
        "([figure, shown]) => figure.matches(shown)", arg=[figure.element_handle(), shown]
    )
    found = figure.evaluate(_COMPARE, [frame["still"], frame["caption"]])
    for part in ("still", "caption"):
        assert found[part][0] == found[part][1]
    if not live:
        expect(figure.locator(".poollab-image > svg")).to_be_visible()
    elif "scene" in frame:
        expect(figure.locator(".poollab-player svg").first).to_be_visible()
    else:
        assert _points(json.loads(found["traces"])) == _points(frame["figure"]["data"])
