"""Drives a notebook as a person does, in JupyterLab or JupyterLite."""

from playwright.sync_api import expect

# A notebook in a tab behind is made transparent, which Playwright counts as visible.
FRONT = '.jp-NotebookPanel:not(.lm-mod-hidden, [style*="opacity: 0"])'


def menu(page, *labels):
    page.locator(".lm-MenuBar-itemLabel", has_text=labels[0]).click()
    for label in labels[1:]:
        page.locator(".lm-Menu-itemLabel").get_by_text(label, exact=True).last.click()


def wait_for_kernel(page):
    # The toolbar's indicator says idle even before there is a kernel.
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")


def stop_the_save_timer(page):
    page.evaluate(
        """const wait = setTimeout;
        window.setTimeout = (work, ms, ...rest) => ms === 1000 ? 0 : wait(work, ms, ...rest)"""
    )


def reveal(page, selector, **filters):
    """The first match. JupyterLab draws only the cells near the view, so scroll until it is."""
    found = page.locator(FRONT).locator(selector, **filters).first
    for attempt in range(600):
        if found.is_visible():
            found.scroll_into_view_if_needed()
            return found
        page.locator(f"{FRONT} .jp-WindowedPanel-outer").evaluate(
            """(view, restart) => {
                const atEnd = view.scrollTop + view.clientHeight >= view.scrollHeight - 5;
                view.scrollTop = restart || atEnd ? 0 : view.scrollTop + 600;
            }""",
            attempt == 0,
        )
        page.wait_for_timeout(150)
    raise AssertionError(f"nothing on the page matches {selector} {filters}")


def cell_with(page, text):
    """The cell with this code or, if it is folded, with this label."""
    code = page.locator(".jp-InputArea-editor, .jp-InputPlaceholder", has_text=text)
    return reveal(page, ".jp-CodeCell", has=code)


def uncover_all(page):
    page.locator(FRONT).get_by_role("button", name="Uncover all results").click()


def unfold_all(page):
    menu(page, "View", "Expand All Code")


def type_into(cell, text):
    for folded in cell.locator(".jp-InputPlaceholder .jp-Placeholder-content").all():
        folded.click()
    cell.locator(".cm-content").click()
    cell.page.keyboard.press("ControlOrMeta+a")
    cell.page.keyboard.insert_text(text)


def drag_to_end(handle, direction):
    mouse = handle.page.mouse
    end = handle.get_attribute("aria-valuemax" if direction > 0 else "aria-valuemin")
    for _ in range(5):  # the notebook may scroll under the pointer while outputs arrive
        handle.hover()
        box = handle.bounding_box()
        if not 0 < box["y"] < handle.page.viewport_size["height"] - box["height"]:
            continue  # Firefox refuses to move the pointer out of the window
        mouse.down()
        mouse.move(max(1, box["x"] + direction * 450), box["y"] + box["height"] / 2, steps=5)
        mouse.up()
        if handle.get_attribute("aria-valuenow") == end:
            return
    raise AssertionError("the slider did not move")


def expect_drawn(cell, chart):
    """The cell's sentence and its plotly figure are those of a chart made natively."""
    expect(cell.locator(".poollab-says")).to_have_text(chart.says)
    wanted = [[trace["x"], trace["y"]] for trace in chart.figure["data"]]
    cell.page.wait_for_function(
        """([cell, wanted]) => JSON.stringify(wanted) === JSON.stringify(
            cell.querySelector(".js-plotly-plot")?.data?.map(trace => [trace.x, trace.y]))""",
        arg=[cell.element_handle(), wanted],
    )
    expect(cell.locator(".main-svg").first).to_be_visible()


BURST = """def size_for_burst(count, hold_ms, deadline_ms):
    return math.ceil(count / (deadline_ms // hold_ms)) if deadline_ms >= hold_ms else None

lesson03.check_size_for_burst(size_for_burst)"""


def answer(page, scaffold, code):
    """Type over the cell that has this text, and run only that cell. Returns the cell."""
    type_into(cell_with(page, scaffold), code)
    page.keyboard.press("Control+Enter")
    return page.locator(f"{FRONT} .jp-Cell.jp-mod-active")


def notice(page, topic):
    return page.locator(f"{FRONT} .poollab-notice-{topic}")


def marks_of(page, title):
    return reveal(page, "tr", has_text=title).locator(".poollab-passed")


def expect_in_front(page, name):
    expect(page.locator(".lm-DockPanel-tabBar .lm-mod-current")).to_have_text(name)
    expect(page.locator(f"{FRONT} .jp-Cell .jp-InputArea").first).to_be_attached()
