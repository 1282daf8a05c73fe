"""Guesses, covered results and folded code on the site."""

import json

import pytest
from native import SIZING, address
from playwright.sync_api import expect

from poollab.publish import assets, notebooks
from support.guess_cells import read_guess

# Gives each question on the page its answer, and returns the titles of the outcomes.
ANSWER_ALL = """answers => {
    document.querySelectorAll(".poollab-guess").forEach((card, at) => {
        const box = card.querySelector("input");
        if (box) box.value = answers[at];
        card.querySelectorAll("button")[box ? 0 : answers[at]].click();
    });
    return [...document.querySelectorAll(".poollab-outcome summary")].map(one => one.textContent);
}"""
READ_NUMBERS = """async ([module, cases]) => {
    const { readNumber } = await import(module);
    return cases.map(([typed, unit]) => {
        try { return readNumber(typed, unit) } catch (error) { return error.message }
    });
}"""
NUMBERS = {
    ("1,000", ""): 1000,
    ("1 000", ""): 1000,
    ("1.234.567,5", ""): 1234567.5,
    ("1,00,000", ""): 100_000,
    ("0,5", ""): 0.5,
    ("0,125", ""): 0.125,
    ("12,5", ""): 12.5,
    (".5", ""): 0.5,
    ("3.125", ""): 3.125,
    ("-3", ""): -3,
    (" about 240 MS ", "ms"): 240,
    ("0.24 seconds", "ms"): 240,
    ("59%", "%"): 59,
    ("\uff15\uff19\uff05", "%"): 59,  # full width
    ("\u0665\u0669", "%"): 59,  # Arabic
    ("3x", "times"): 3,
    ("1 connection", "connections"): 1,
    ("1.000", ""): "1.000 can mean 1000 or 1. Type the one that you mean.",
    ("1,2,3", ""): "1,2,3 is not clear as one number. Type it like 1500 or 1.5.",
    ("2k", "ms"): "“k” does not fit here. Type only the number, in ms.",
    ("5 to 10", ""): "Type one number, such as 12 or 0.5.",
    ("1e999", ""): "Type one number, such as 12 or 0.5.",
    ("", ""): "Type one number, such as 12 or 0.5.",
}


def visit(page, site):
    page.goto(site + address(SIZING))
    return page


def text_of_the_first_result(page):
    return page.get_by_text("A round that is only part full")


def test_a_choice_uncovers_its_result_and_is_kept_until_it_is_cleared(site, page):
    visit(page, site)
    result, outcome = text_of_the_first_result(page), page.locator(".poollab-outcome").first
    expect(result).to_be_hidden()
    assert "only part full" not in page.locator("article").aria_snapshot()
    page.get_by_role("button", name="Go to the question").first.click()
    expect(page.get_by_role("button", name="After 40 ms")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="After 240 ms").dispatch_event("click")  # too late to change

    other_tab = visit(page.context.new_page(), site)
    expect(text_of_the_first_result(other_tab)).to_be_visible()
    expect(outcome.locator("summary")).to_have_text("Your guess was not right")
    expect(outcome.locator("dt")).to_have_text(["Your guess", "The answer", "Common mistake"])
    expect(outcome.locator("b")).to_have_text(["After 40 ms", "After 240 ms", "After 960 ms"])
    expect(outcome.locator("dd").first).to_contain_text("That needs 24 connections")
    expect(page.get_by_text("from 200 ms to 80")).to_be_hidden()  # the next guess's

    other_tab.get_by_role("button", name="Clear my guess").click()
    expect(result).to_be_hidden()
    expect(outcome).to_be_empty()
    assert page.complaints == []


def test_a_typed_number_is_read_as_people_write_it_and_stays_text(site, page):
    visit(page, site)
    module = f"{site}_static/poollab/typed-number.js"
    read = page.evaluate(READ_NUMBERS, [module, [list(case) for case in NUMBERS]])
    assert dict(zip(NUMBERS, read, strict=True)) == NUMBERS

    card = page.locator(".poollab-guess", has_text="What is the p95 wait?")
    box, outcome = card.get_by_label("Your guess"), page.locator(".poollab-outcome").nth(1)
    box.fill("8 <img src=x>")
    box.press("Enter")
    expect(card.get_by_role("alert")).to_contain_text("“<img src=x>” does not fit")
    for typed, said in [("0,1 s", "100 ms That is about half"), ("7", "7 ms That is too low.")]:
        expect(outcome).to_be_empty()
        box.fill(typed)
        box.press("Enter")
        expect(outcome.locator("dd").first).to_contain_text(said)
        card.get_by_role("button", name="Clear my guess").click()


def test_every_guess_of_the_course_knows_its_right_answer(site, page):
    for path in notebooks.all_notebooks():
        cells = [cell for cell in notebooks.read(path).cells if "guess" in notebooks.tags(cell)]
        guesses = [read_guess(cell.source) for cell in cells]
        answers = [
            f"{guess.right.bounds[0]:g}" if guess.right.bounds else guess.answers.index(guess.right)
            for guess in guesses
        ]
        page.goto(site + address(path), wait_until="domcontentloaded")
        assert page.evaluate(ANSWER_ALL, answers) == ["Your guess was right"] * len(cells), path


def test_one_control_uncovers_all_and_a_chart_has_its_width(site, page):
    visit(page, site)
    result = page.locator(".poollab-spoiler", has_text="40 users get")
    page.locator(".poollab-guess", has_text="40 such users").scroll_into_view_if_needed()
    page.get_by_role("button", name="Uncover all results").click()
    expect(page.locator(".poollab-cover:visible")).to_have_count(0)
    result.scroll_into_view_if_needed()
    chart = result.locator(".main-svg").first
    expect(chart).to_be_visible()
    assert 0.9 < chart.bounding_box()["width"] / result.bounding_box()["width"] <= 1

    page.reload()
    expect(text_of_the_first_result(page)).to_be_visible()
    page.get_by_role("button", name="Cover the results again").click()
    expect(text_of_the_first_result(page)).to_be_hidden()


NEWER = json.dumps({"format": 2, "answers": []})


@pytest.mark.parametrize("stored", ["refused", NEWER, '{"format": 1, "ans'])
def test_guessing_works_whatever_the_storage_holds(site, page, stored):
    key = "poollab:guesses:/course/"
    refuse = """for (const name of ["getItem", "setItem"]) {
        const usual = Storage.prototype[name];
        Storage.prototype[name] = function (key, value) {
            if (key.startsWith("poollab:guesses")) throw new DOMException("", "SecurityError");
            return usual.call(this, key, value);
        };
    }"""
    page.add_init_script(refuse if stored == "refused" else f"localStorage[{key!r}] = {stored!r}")
    visit(page, site).get_by_role("button", name="Skip and show it").first.click()
    expect(text_of_the_first_result(page)).to_be_visible()
    expect(page.locator(".poollab-outcome summary")).to_be_focused()
    assert (page.evaluate(f"localStorage[{key!r}]") == NEWER) == (stored == NEWER)
    assert page.complaints == []


def test_a_reworded_question_starts_without_a_guess(site, page):
    visit(page, site).get_by_role("button", name="After 40 ms").click()
    html = page.request.get(page.url).text().replace("does the last one finish", "is it over")
    page.route(page.url, lambda route: route.fulfill(body=html, content_type="text/html"))
    page.reload()
    expect(page.locator(".poollab-guess").first).to_contain_text("is it over")
    expect(text_of_the_first_result(page)).to_be_hidden()


def test_no_result_shows_while_the_script_loads_and_all_do_if_it_fails(site, page):
    held = []
    page.route("**/reading.js*", lambda route: held.append(route))
    with page.expect_request("**/reading.js*"):
        page.goto(site + address(SIZING), wait_until="commit")
    expect(page.get_by_role("heading", name="Key points")).to_be_visible()
    expect(text_of_the_first_result(page)).to_be_hidden()
    held[0].abort()
    expect(text_of_the_first_result(page)).to_be_visible()
    page.get_by_text("Answer", exact=True).first.click()
    expect(page.get_by_text("That needs 24 connections")).to_be_visible()


def test_folded_code_opens_and_print_shows_everything(site, page):
    visit(page, site)
    code = page.locator(".poollab-fold pre").first
    expect(code).to_be_hidden()
    page.emulate_media(media="print")
    for text in ("from statistics import mean", "only part full", "That needs 24 connections"):
        assert text in page.locator("article").inner_text()
    page.emulate_media(media="screen")
    page.locator("summary", has_text="Imports").press("Enter")
    expect(code).to_contain_text("import asyncio")
    expect(code).to_be_visible()


def test_a_search_hit_in_covered_text_is_pointed_out(site, page):
    page.goto(f"{site}{address(SIZING)}?highlight=staircase")
    note = page.locator(".poollab-found:visible")
    expect(note).to_have_text("A word that you searched for is in this result.")
    expect(text_of_the_first_result(page)).to_be_hidden()


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_each_state_is_accessible_and_fits_a_phone(site, page, theme):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": 375, "height": 700})
    visit(page, site).get_by_role("button", name="After 40 ms").click()
    page.get_by_label("Your guess").first.fill("80")
    page.keyboard.press("Enter")
    page.add_script_tag(path=assets.install_packages() / "axe-core" / "axe.min.js")
    ours = ".poollab-guess, .poollab-cover, .poollab-outcome, .poollab-uncover-all, .poollab-fold"
    assert page.evaluate("ours => axe.run(ours)", ours)["violations"] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
