"""A student in JupyterLite who opens two tabs, writes an endless loop, and meets a new version."""

import json

import notebook_page as ui
import pytest
from playwright.sync_api import expect

from support import first_release
from support.waiting import until


def visit(page, site, name="03-sizing.ipynb"):
    page.goto(f"{site}lite/lab/index.html?path={name}")
    ui.expect_in_front(page, name)
    return page


def stored(page, name="03-sizing.ipynb"):
    read = "name => jupyterapp.serviceManager.contents.get(name, {content: true})"
    return json.dumps(page.evaluate(read, name)["content"], ensure_ascii=False)


@pytest.mark.parametrize("older_tab", ["awake", "frozen"])
def test_two_tabs_keep_what_was_typed_in_both(site, page, older_tab):
    if older_tab == "frozen":  # as a browser leaves a tab that is out of sight: it hears nothing
        page.add_init_script(
            "Object.defineProperty(BroadcastChannel.prototype, 'onmessage', {set() {}})"
        )
    older = visit(page, site)
    # A kernel that starts adds to the metadata. A late save of that would merge the tabs.
    until(lambda: "pygments_lexer" in stored(older), seconds=90)
    newer = visit(page.context.new_page(), site)
    ui.type_into(ui.cell_with(newer, "def size_for_burst"), "# burst, newer")
    ui.type_into(ui.cell_with(newer, "def size_for_traffic"), "# traffic, newer")
    until(lambda: "# traffic, newer" in stored(newer))
    typed = ["# burst, newer", "# traffic, newer", "# morning, older"]
    if older_tab == "awake":
        expect(ui.cell_with(older, "# burst, newer")).to_be_visible()
    else:
        typed.append("# burst, older")
        ui.type_into(ui.cell_with(older, "def size_for_burst"), "# burst, older")
    ui.type_into(ui.cell_with(older, "explore(morning"), "# morning, older")
    until(lambda: "# morning, older" in stored(older))
    for text in typed:
        expect(ui.cell_with(newer, text)).to_be_visible()
        assert stored(newer).count(text) == 1
    expect(older.locator(".jp-Dialog")).to_have_count(0)


def test_an_endless_loop_is_stopped_and_a_pass_shows_on_both_welcome_pages(site, page):
    visit(page, site)  # the kernel is still starting
    endless = ui.BURST.replace("    return", "    while count: pass\n    return")
    cell = ui.answer(page, "def size_for_burst", endless)
    expect(cell.locator(".poollab-verdict")).to_contain_text("line 2: `while count: pass`")
    cell = ui.answer(page, "def size_for_burst", ui.BURST)
    expect(cell.locator(".poollab-verdict")).to_contain_text("Correct")
    until(lambda: "check_size_for_burst" in page.evaluate("JSON.stringify(localStorage)"))

    visit(page, site, "welcome.ipynb")
    expect(ui.marks_of(page, "03 Sizing")).to_have_text("○ ✓ ○")
    page.goto(f"{site}lessons/welcome.html")
    expect(page.locator("tr", has_text="03 Sizing").locator(".poollab-passed")).to_have_text(
        "○ ✓ ○"
    )
    expect(page.locator("article")).to_contain_text(
        "1 of 60 exercises. Next: 03 Sizing, exercise 1"
    )
    page.get_by_role("link", name="Continue").click()
    expect(ui.cell_with(page, "if deadline_ms >= hold_ms")).to_contain_text("Correct")


def test_full_storage_is_named(site, page):
    visit(page, site)
    page.evaluate(
        """() => { const put = IDBObjectStore.prototype.put;
        IDBObjectStore.prototype.put = function (...values) {
            if (this.name === "files") throw new DOMException("", "QuotaExceededError");
            return put.apply(this, values);
        }}"""
    )
    ui.type_into(ui.cell_with(page, "def size_for_burst"), "# mine")
    expect(ui.notice(page, "unsaved")).to_contain_text("storage is full")


@pytest.fixture
def old_storage(site, tmp_path):
    databases = json.loads((first_release.unpack(tmp_path) / "indexeddb.json").read_bytes())
    origin = {"origin": site.removesuffix("/course/"), "localStorage": [], "indexedDB": databases}
    return {"cookies": [], "origins": [origin]}


def test_a_pass_is_found_in_a_stored_notebook_that_is_not_open(site, browser, old_storage):
    for store in old_storage["origins"][0]["indexedDB"][0]["stores"]:
        if store["name"] == "statedb":  # the layout, which would open lesson 03 again
            store["records"] = []
    with browser.new_context(storage_state=old_storage) as context:
        page = visit(context.new_page(), site, "welcome.ipynb")
        expect(ui.marks_of(page, "03 Sizing")).to_have_text("○ ✓ ○")


def test_storage_from_the_first_release_gets_the_new_text_and_keeps_its_answers(
    site, browser, old_storage
):
    with browser.new_context(storage_state=old_storage) as context:
        page = visit(context.new_page(), site, "01-opening-cost.ipynb")  # run, but not edited
        until(lambda: "**Next:**" in stored(page, "01-opening-cost.ipynb"))
        expect(ui.notice(page, "version")).to_have_count(0)

        visit(page, site)
        expect(ui.notice(page, "version")).to_contain_text("has a new version")
        cell = ui.cell_with(page, first_release.ANSWER)
        cell.locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
        expect(ui.notice(page, "running")).to_be_visible()
        expect(ui.notice(page, "running")).to_have_count(0)
        expect(cell.locator(".jp-InputPrompt")).not_to_contain_text("*")
        expect(cell.locator(".poollab-verdict")).to_contain_text("Correct")

        page.get_by_role("button", name="Get the new version").click()
        expect(ui.notice(page, "version")).to_contain_text("Your work is in 03-sizing.old.ipynb")
        assert first_release.ANSWER in stored(page, "03-sizing.old.ipynb")
        assert "**Next:**" in stored(page)
        assert first_release.ANSWER not in stored(page)
        visit(page, site, "welcome.ipynb")
        expect(ui.marks_of(page, "03 Sizing")).to_have_text("○ ✓ ○")
