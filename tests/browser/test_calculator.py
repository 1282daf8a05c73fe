"""The calculator gives what the command gives, in a real browser."""

import gzip
import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from poollab.cli import main
from poollab.sizing import example

PAGE = "lessons/calculator.html"
HTML = "<img src=x onerror=alert(1)>"


@pytest.fixture
def command(capsys):
    def command(*arguments):
        main(["size", "--json", *map(str, arguments)])
        out, err = capsys.readouterr()
        return json.loads(out) if out else err.removeprefix("poollab: ").strip()

    return command


def field(page, name):
    return page.locator(f".poollab-calculator [name={name}]")


def assert_shows(page, advice):
    expect(page.locator(".poollab-verdict")).to_have_text(advice["verdict"])
    expect(page.locator(".poollab-calculator")).to_have_attribute("data-state", "live")
    expect(page.locator(".poollab-advice .main-svg").first).to_be_visible()
    assert page.locator(".poollab-advice pre").all_text_contents() == [*advice["settings"].values()]
    p99s = page.locator(".poollab-advice tbody td:nth-child(4)").all_text_contents()
    assert p99s == [f"{row['p99_ms']:,.1f}" for row in advice["waits"]]


def test_typed_numbers_from_the_front_page_and_again_from_the_link(site, page, command):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(site)
    page.locator("article").get_by_role("link", name="pool size calculator").first.click()
    expect(page.locator(".poollab-calculator")).to_have_attribute("data-state", "ready")
    typed = {"rate": "450", "hold-ms": "12.5", "instances": "9", "max-connections": "100"}
    for name, text in typed.items():
        field(page, name).fill(text)
    advice = command(*(f"--{name}={text}" for name, text in typed.items()))
    assert_shows(page, advice)
    expect(page.locator(".poollab-advice dl")).to_contain_text("max_connections")

    page.goto(page.url)
    assert {name: field(page, name).input_value() for name in typed} == typed
    assert_shows(page, advice)
    page.locator("summary", has_text="Django").click()
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == advice["settings"]["Django"]
    assert page.complaints == []


def test_bad_input_is_answered_beside_its_field_and_stays_text(site, page, command):
    page.goto(f"{site}{PAGE}?{urlencode({'rate': HTML, 'hold-ms': 5, 'help': 1})}")
    expect(page.locator("#error-rate")).to_have_text(
        "argument --rate: must be a number such as 1200 or 2.5, with no comma or unit, "
        f"not '{HTML}'"
    )
    expect(page.locator(".poollab-advice")).to_be_hidden()
    field(page, "rate").fill("100")
    page.get_by_text("More limits").click()
    field(page, "growth").fill("0.5")
    expect(page.locator("#error-growth")).to_have_text(
        command("--rate=100", "--hold-ms=5", "--growth=0.5")
    )
    expect(page.locator("#error-rate")).to_be_empty()
    field(page, "growth").fill("")

    upload = {"name": f"{HTML}.csv", "mimeType": "text/csv", "buffer": HTML.encode()}
    field(page, "files").set_input_files(upload)
    expect(page.locator("#error-files")).to_contain_text(f"{HTML}.csv has no header")
    upload["buffer"] = b"title\nstart,hold_ms\n1,5\n"
    field(page, "files").set_input_files(upload)
    expect(page.locator(".poollab-advice")).to_contain_text(f"{HTML}.csv: the header is on line 2")
    assert not page.locator("article img").count()
    assert page.complaints == []


def test_a_dropped_folder_or_a_chosen_file_never_leaves_the_browser(site, page, command, tmp_path):
    sent = []
    page.context.on("request", lambda request: sent.append(request.method))
    for name in ("catalogue.csv", "renewals.csv"):
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(example(name).read_bytes()))
    page.goto(site + PAGE)
    expect(page.locator(".poollab-calculator")).to_have_attribute("data-state", "ready")
    drag = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
        drag.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})
    assert_shows(page, command(tmp_path))

    field(page, "files").set_input_files(example("renewals.csv"))
    assert_shows(page, command(example("renewals.csv")))
    page.get_by_role("button", name="Remove").click()
    assert_shows(page, command("--rate=200", "--hold-ms=20"))
    assert set(sent) == {"GET"}
    assert page.complaints == []
