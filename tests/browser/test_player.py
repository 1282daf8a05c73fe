"""The player, alone on a page. test_site.py and test_jupyterlab.py have it in its places."""

import gzip
import shutil
import threading

import pytest
from playwright.sync_api import expect

from poollab import Pool, simulate
from poollab.database_model import Database
from poollab.load import burst, drive, poisson
from poollab.model import Server
from poollab.publish import assets, book
from poollab.show import picture, timeline, watching
from poollab.show.history import History

FILES = ["player.js", "drawing.js", "player.css"]
PAGE = """<!doctype html><html lang="en"><title>A picture</title><link rel="icon" href="data:,">
<link rel="stylesheet" href="player.css"><div id="here"></div><div style="height: 3000px"></div>"""
# Each moving part's place and words, whatever their order.
PARTS = """(root) => [...root.querySelector(".moving").children].map((part) => {
    const { e, f } = part.transform.baseVal.consolidate().matrix;
    return `${Math.round(e)} ${Math.round(f)} ${part.firstChild?.nodeName} ${part.textContent}`;
}).sort()"""


async def serve(pool, requests):
    async with pool:
        return await drive(pool, requests)


ROUNDS = simulate(serve(Pool(Server(), 4), burst(12, hold=0.040)))


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("player")
    for name in FILES:
        shutil.copy(assets.WEB / "shared" / name, folder)
    (folder / "index.html").write_text(PAGE, "utf-8")
    with book.server(folder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def show(page, address):
    page.goto(address)
    play = "async (given) => (await import('./player.js')).play(here, ...given)"
    yield lambda drawn, **changes: page.evaluate(play, [drawn.scene | changes, drawn.svg])
    assert page.complaints == []


def test_the_player_is_small():
    together = b"".join((assets.WEB / "shared" / name).read_bytes() for name in FILES)
    assert len(gzip.compress(together)) < 30_000


def test_every_step_is_the_still_that_python_draws_for_it(page, show):
    with watching() as seen:
        pool = Pool(Database(cores=2, connect_time=0.002), 3, timeout=0.03, max_waiting=4)
        simulate(serve(pool, poisson(20, rate=300, hold=0.012)))
    times = History(seen, (0, seen.duration), None, []).times
    assert len(times) > 30
    show(picture(seen, at=times[-1], paused=True))
    for time in times[:0:-1]:  # backwards, because a step back does not glide
        parse = "(svg) => new DOMParser().parseFromString(svg, 'image/svg+xml')"
        still = page.evaluate_handle(parse, picture(seen, at=time).svg)
        assert page.locator("#here").evaluate(PARTS) == still.evaluate(PARTS)
        page.get_by_role("slider").press("ArrowLeft")


def test_it_plays_pauses_and_steps_with_a_cursor_on_its_chart(page, show):
    show(picture(ROUNDS, chart=timeline(ROUNDS, until=0.120)))
    time = page.get_by_role("slider", name="Time")
    page.get_by_role("combobox", name="Speed").select_option("4")
    expect(time).to_have_attribute("aria-valuetext", "At 120 ms: 0 waiting, 0 in use, 12 served.")
    page.get_by_role("button", name="Step back").click()
    expect(page.get_by_role("status")).to_have_text("At 80 ms: 0 waiting, 4 in use, 8 served.")
    area, cursor = (page.locator(name).bounding_box() for name in (".plot-area", ".poollab-cursor"))
    share = (cursor["x"] + cursor["width"] / 2 - area["x"]) / area["width"]
    assert share == pytest.approx(80 / (120 * 1.03), abs=0.01)
    time.press("Home")
    expect(time).to_have_attribute("aria-valuetext", "At the start: 0 waiting, 0 in use, 0 served.")
    time.press("Space")
    page.get_by_role("button", name="Pause").click()

    show(picture(ROUNDS, at=0.040))  # as a slider would: the reader's pause and speed stay
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(page.get_by_role("combobox", name="Speed")).to_have_value("4")
    expect(page.locator(".poollab-clock")).to_have_text("40 ms")


def frames_asked_for(page):
    return page.evaluate(
        """async () => {
            const ask = requestAnimationFrame;
            const pause = () => new Promise((wake) => setTimeout(wake, 300));
            await pause();
            let count = 0;
            window.requestAnimationFrame = (draw) => (count++, ask(draw));
            await pause();
            window.requestAnimationFrame = ask;
            return count;
        }"""
    )


def test_it_stops_off_screen_and_waits_for_a_reader_who_wants_less_motion(page, show):
    show(picture(ROUNDS, repeat=True))
    assert frames_asked_for(page) > 0
    page.evaluate("scrollTo(0, 2000)")
    assert frames_asked_for(page) == 0
    page.evaluate("scrollTo(0, 0)")
    assert frames_asked_for(page) > 0
    page.emulate_media(reduced_motion="reduce")
    show(picture(ROUNDS, at=0.040))
    assert frames_asked_for(page) == 0
    expect(page.locator(".poollab-clock")).to_have_text("40 ms")


def test_a_notebook_cannot_smuggle_a_script_in_and_a_newer_scene_shows_its_still(page, show):
    drawn = picture(ROUNDS)
    smuggled = '<g onclick="alert(1)"><script>alert(1)</script><image href="x.png"/></g>'
    show(drawn, looks=[smuggled] * len(drawn.scene["looks"]))
    expect(page.locator(".moving > g").first).to_be_attached()
    expect(page.locator("#here :is(script, image, [onclick])")).to_have_count(0)
    show(drawn, format=2)
    expect(page.locator("#here")).to_contain_text("4 of 4 in use")
    expect(page.get_by_role("button")).to_have_count(0)
