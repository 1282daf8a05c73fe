"""Guesses, covered results and folded code in JupyterLab, in JupyterLite and on slides."""

import nbformat
import notebook_page as ui
from jupyter_lab import started
from nbformat import v4
from playwright.sync_api import expect

from poollab.publish import handout, notebooks
from support.waiting import until

CHOICE = """> **Predict.** Which is $x^2$?
>
> 1. The square
> 2. The cube

<details><summary>Answer</summary>

1. Right. It is $x$ times itself.
2. No. That has a 3.

</details>"""
NUMBER = """> **Predict.** How long?

<details><summary>Answer</summary>

- **200 to 300 ms** Right. Six rounds.
- **40 ms** No. One round.

</details>"""


def write_lesson(path):
    def text(source, *tags):
        return v4.new_markdown_cell(source, metadata={"tags": list(tags)})

    def code(source, *tags):
        return v4.new_code_cell(source, metadata={"tags": list(tags)})

    cells = [
        text(CHOICE, "guess"),
        code("# Say it\nprint('the ' + 'secret')", "hide-input", "result"),
        text("The explanation.", "result"),
        text(NUMBER, "guess"),
        code("1 / 0", "result"),
    ]
    notebooks.save(v4.new_notebook(cells=cells), path)
    nbformat.write(handout.stamped(notebooks.read(path)), path)


def test_guesses_cover_all_but_errors_and_are_saved_in_the_notebook(page, tmp_path):
    def button(name):
        return page.get_by_role("button", name=name).first

    def stored():
        return notebooks.read(file).metadata.get("guesses", {}).get("answers", {})

    with started(tmp_path) as lab:
        write_lesson(file := lab.folder / "mine.ipynb")
        lab.open(page, file.name)
        secret, outcome = page.get_by_text("the secret"), page.locator(".poollab-outcome")
        ui.menu(page, "Run", "Run All Cells")
        expect(page.get_by_text("division by zero")).to_be_visible()
        expect(secret).to_be_attached()
        expect(secret).to_be_hidden()
        expect(page.get_by_text("The explanation.").last).to_be_hidden()

        page.get_by_text("# Say it").click()
        expect(ui.cell_with(page, "print(").locator(".cm-content")).to_be_visible()
        button("The cube").dblclick()  # which must not open the cell's text
        expect(secret).to_be_visible()
        expect(outcome.first).to_contain_text("Your guess was not right")
        expect(outcome.first.locator("mjx-container")).to_be_visible()
        expect(page.locator(".jp-MarkdownCell.jp-mod-rendered")).to_have_count(3)
        button("Clear my guess").press("Enter")
        expect(secret).to_be_hidden()
        button("The square").press("Space")

        page.get_by_label("Your guess").press_sequentially("about 240 ms\n")  # a, b, m are commands
        expect(outcome.last).to_contain_text("Your guess was right")
        expect(page.locator(".jp-Cell")).to_have_count(5)
        until(lambda: len(stored()) == 2)
        saved = notebooks.read(file)
        assert handout.text_digest(saved) == saved.metadata.poollab.text

        page.reload()
        expect(outcome.locator("summary")).to_have_text(["Your guess was right"] * 2)
        ui.menu(page, "File", "New View for Notebook")
        expect(outcome.locator("summary")).to_have_count(4)
        button("Clear my guess").click()
        expect(outcome.locator("summary")).to_have_count(2)

        page.get_by_text("How long?").last.click()
        page.keyboard.press("Enter")
        ui.type_into(page.locator(".jp-mod-editMode .jp-mod-active"), NUMBER.replace("long", "far"))
        page.keyboard.press("Control+Enter")
        expect(page.locator(".poollab-guess", has_text="How far?")).to_have_count(2)
        expect(outcome.locator("summary")).to_have_count(0)
        assert page.complaints == []


def test_two_tabs_of_jupyterlite_keep_the_guesses_of_both(site, page):
    # As a browser leaves a tab that is out of sight: it hears nothing.
    page.add_init_script(
        "Object.defineProperty(BroadcastChannel.prototype, 'onmessage', {set() {}})"
    )
    older, newer = page, page.context.new_page()
    for tab in (older, newer):
        tab.goto(f"{site}lite/lab/index.html?path=03-sizing.ipynb")
        ui.expect_in_front(tab, "03-sizing.ipynb")
    ui.reveal(newer, ".poollab-option", has_text="After 240 ms").click()
    newer.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    ui.reveal(older, ".poollab-number input").click()
    older.keyboard.type("100\n")
    for tab in (older, newer):
        titles = tab.locator(".poollab-outcome summary")
        expect(titles).to_have_text(["Your guess was right", "Your guess was not right"])

    ui.uncover_all(newer)
    expect(newer.locator(".poollab-cover")).to_have_count(0)
    cell = ui.cell_with(newer, "# Draw the throughput")
    chart = cell.locator(".main-svg").first
    expect(chart).to_be_visible()
    assert chart.bounding_box()["width"] > 0.8 * cell.bounding_box()["width"]
    newer.get_by_role("button", name="Cover the results again").click()
    expect(chart).to_be_hidden()


def test_on_a_slide_the_choices_are_large_and_the_answer_waits(page, tmp_path):
    with started(tmp_path, "--edition", "live") as lab:
        lab.open(page)
        ui.reveal(page, ".poollab-question").click()
        page.locator('[data-command="deck:toggle"]').first.click()
        choice = page.get_by_role("button", name="After 960 ms")
        expect(page.locator("h1", has_text="How big")).to_be_hidden()
        expect(choice).to_have_css("font-size", "28px")
        choice.click()
        reason = page.locator(".poollab-outcome").get_by_text("six rounds take")
        expect(reason).to_be_attached()
        expect(reason).to_be_hidden()
        page.get_by_text("Show the answer").click()
        expect(reason).to_be_visible()
        page.keyboard.press("ArrowRight")
        expect(choice).to_be_hidden()
