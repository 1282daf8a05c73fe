"""A student in JupyterLab who stops the server, fills the disk, and comes back another day."""

import json
import signal

import notebook_page as ui
import psutil
import pytest
from jupyter_lab import started
from native import LESSONS, SIZING, saved_explorers
from playwright.sync_api import expect

from poollab.cli import workspace
from poollab.publish import notebooks
from support import first_release
from support.waiting import until


def exercises_in_the_course():
    cells = [cell for path in notebooks.all_notebooks() for cell in notebooks.read(path).cells]
    return sum("exercise" in cell.metadata.get("tags", []) for cell in cells)


def text_of(lab, name=SIZING.name):
    return (lab.folder / name).read_text(encoding="utf-8")


def stop_with_ctrl_c(lab):
    def stops_after_a_press():
        lab.process.send_signal(signal.SIGINT)
        gone, _ = psutil.wait_procs([lab.process], timeout=1)
        return gone

    until(stops_after_a_press)


def test_an_answer_is_saved_at_once_and_the_student_carries_on_the_next_day(page, tmp_path):
    morning, _ = next(saved_explorers(SIZING))
    with started(tmp_path) as lab:
        lab.open(page)
        ui.stop_the_save_timer(page)  # so only the check itself can cause a save
        cell = ui.answer(page, "def size_for_burst", ui.BURST)  # nothing above it has run
        expect(cell.locator(".poollab-verdict")).to_contain_text("Correct")
        until(lambda: "✓ Correct" in text_of(lab))
        until(lambda: "check_size_for_burst" in text_of(lab, ".poollab/progress.json"))
        stop_with_ctrl_c(lab)
        page.goto("about:blank")

    with started(tmp_path) as lab:
        lab.open(page, "welcome.ipynb")
        progress = f"1 of {exercises_in_the_course()} exercises. Next: 03 Sizing"
        expect(ui.notice(page, "progress")).to_contain_text(progress)
        expect(ui.marks_of(page, "03 Sizing")).to_have_text("○ ✓ ○")
        expect(ui.marks_of(page, "04 When the pool")).to_have_text("○ ○ ○")
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text("lesson03.check_search(search)")).to_be_in_viewport()
        expect(ui.cell_with(page, "if deadline_ms >= hold_ms")).to_contain_text("Correct")

        for _ in ("in a new kernel", "and after a restart"):
            cell = ui.cell_with(page, "explore(morning")
            cell.get_by_role("button", name="Turn on its controls").click()
            ui.drag_to_end(cell.locator(".noUi-handle"), 1)
            ui.expect_drawn(cell, morning.chart([23]))
            ui.menu(page, "Kernel", "Restart Kernel…")
            page.locator(".jp-Dialog .jp-mod-accept").click()
            expect(cell.locator(".noUi-handle")).to_have_count(0)

        ui.reveal(page, "p", has_text="Next:").get_by_role("link").first.click()
        ui.expect_in_front(page, "04-saturation.ipynb")
    assert json.loads(text_of(lab, ".poollab/progress.json"))["format"] == 1


def test_what_is_typed_while_the_server_is_stopped_is_saved_when_it_is_back(page, tmp_path):
    with started(tmp_path) as lab:
        lab.open(page)
        explorer = ui.cell_with(page, "explore(morning")
        explorer.get_by_role("button", name="Turn on its controls").click()
        expect(explorer.locator(".noUi-handle")).to_be_visible()
        stop_with_ctrl_c(lab)
    expect(explorer.locator(".noUi-handle")).to_be_hidden()
    page.add_locator_handler(page.locator(".jp-Dialog"), lambda: page.keyboard.press("Escape"))
    ui.type_into(ui.cell_with(page, "def size_for_burst"), ui.BURST)
    expect(ui.notice(page, "unsaved")).to_contain_text("lost its server")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download a copy").click()
    assert ui.BURST in [cell.source for cell in notebooks.read(download.value.path()).cells]

    with started(tmp_path, JUPYTER_PORT=str(lab.port)) as lab:
        until(lambda: "if deadline_ms >= hold_ms" in text_of(lab))
        expect(ui.notice(page, "unsaved")).to_have_count(0)
        cell = ui.answer(page, "def size_for_burst", ui.BURST)
        expect(cell.locator(".poollab-verdict")).to_contain_text("Correct")


def test_a_full_disk_is_named_and_leaves_the_notebook_whole(page, tmp_path):
    with started(tmp_path) as lab:
        lab.open(page)
        ui.type_into(ui.cell_with(page, "def size_for_burst"), "# first")
        until(lambda: "# first" in text_of(lab))
        usual = lab.process.rlimit(psutil.RLIMIT_FSIZE)
        lab.process.rlimit(psutil.RLIMIT_FSIZE, (len(text_of(lab)) // 2, usual[1]))
        ui.type_into(ui.cell_with(page, "# first"), "# second")
        expect(ui.notice(page, "unsaved")).to_contain_text("The disk is full")
        assert "# first" in [cell.source for cell in notebooks.read(lab.folder / SIZING.name).cells]
        assert list(lab.folder.glob(".*03-sizing*")) == []
        lab.process.rlimit(psutil.RLIMIT_FSIZE, usual)
        until(lambda: "# second" in text_of(lab))
        expect(ui.notice(page, "unsaved")).to_have_count(0)


def words(output):
    return output.get("text") or output.get("data", {}).get("text/plain")


def results(path):
    cells = notebooks.read(path).cells
    lessons = [cell for cell in cells if "exercise" not in cell.metadata.get("tags", [])]
    return {cell.id: list(map(words, cell.outputs)) for cell in lessons if cell.get("outputs")}


@pytest.mark.parametrize(
    "name", ["labs/b-postgresql.ipynb", "labs/e-other-pools-and-servers.ipynb"]
)
def test_a_lab_without_its_servers_keeps_its_saved_results(page, tmp_path, name):
    absent = {f"POOLLAB_{each}": "none" for each in ("POSTGRES", "MARIADBD", "REDIS_SERVER")}
    with started(tmp_path, **absent) as lab:
        lab.open(page, name)
        ui.menu(page, "Run", "Run All Cells")
        expect(page.locator(".jp-NotebookPanel")).to_contain_text("sudo apt install")
        ui.unfold_all(page)
        cell = ui.answer(page, 'quiz("', "# finished")
        if "postgresql" in name:
            expect(ui.notice(page, "running")).to_contain_text("its saved results are kept")
        else:
            expect(cell.locator(".poollab-quiz")).to_have_count(0)
        until(lambda: "# finished" in text_of(lab, name))
    saved, kept = results(LESSONS / name), results(lab.folder / name)
    saved.popitem()  # the quiz
    assert len(saved) > 5
    for cell, outputs in saved.items():
        assert kept[cell] == outputs


def test_a_broken_cell_above_is_shown_and_can_be_skipped(page, tmp_path):
    with started(tmp_path) as lab:
        lab.open(page)
        ui.type_into(ui.cell_with(page, "explore(morning"), "explore(mroning)")
        ui.answer(page, "def size_for_burst", ui.BURST)
        page.get_by_role("button", name="Show that cell").click()
        expect(page.get_by_text("name 'mroning' is not defined")).to_be_in_viewport()
        page.get_by_role("button", name="Go on without it").click()
        cell = ui.answer(page, "def size_for_burst", ui.BURST)
        expect(cell.locator(".poollab-verdict")).to_contain_text("Correct")


def test_the_cells_above_can_be_skipped_and_an_unknown_record_is_left_alone(page, tmp_path):
    with started(tmp_path) as lab:
        newer = '{"format": 2, "lessons": {}}'
        (lab.folder / ".poollab/progress.json").write_text(newer)
        lab.open(page, "welcome.ipynb")
        expect(ui.notice(page, "progress")).to_contain_text("A newer version of the course")
        lab.open(page)
        waits = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)"
        ui.type_into(ui.cell_with(page, "# Imports"), waits)
        cell = ui.answer(page, "def size_for_burst", "print('morning' in globals())")
        page.get_by_role("button", name="Skip the rest").click()
        (lab.folder / "go").touch()
        expect(cell.locator(".jp-OutputArea")).to_have_text("False")
        assert text_of(lab, ".poollab/progress.json") == newer


def test_a_tab_that_is_open_during_renew_loses_nothing(page, tmp_path):
    first_release.unpack(tmp_path)
    with started(tmp_path, folder="student") as lab:
        lab.open(page)
        cell = ui.cell_with(page, "def size_for_traffic")
        page.route("**/api/contents/03-sizing.ipynb*", lambda route: route.abort())
        ui.type_into(cell, "# not saved yet")
        expect(ui.notice(page, "unsaved")).to_be_visible()
        workspace.renew(lab.folder)
        page.unroute_all()
        expect(ui.notice(page, "version")).to_contain_text("is in 03-sizing.old-2.ipynb")
        expect(ui.notice(page, "unsaved")).to_have_count(0)
        assert "# not saved yet" in text_of(lab, "03-sizing.old-2.ipynb")
        assert first_release.ANSWER in text_of(lab, "03-sizing.old.ipynb")
        assert "**Next:**" in text_of(lab)


def test_a_copy_from_the_first_release_gets_the_new_text_and_keeps_its_answers(page, tmp_path):
    first_release.unpack(tmp_path)
    with started(tmp_path, folder="student") as lab:
        lab.open(page, "welcome.ipynb")
        expect(ui.marks_of(page, "03 Sizing")).to_have_text("○ ✓ ○")
        lab.open(page)
        page.get_by_role("button", name="Get the new version").click()
        expect(ui.notice(page, "version")).to_contain_text("Your work is in 03-sizing.old.ipynb")
        assert "**Next:**" in text_of(lab)
        assert first_release.ANSWER not in text_of(lab)
        page.get_by_role("button", name="Open it").click()
        ui.expect_in_front(page, "03-sizing.old.ipynb")
        assert first_release.ANSWER in text_of(lab, "03-sizing.old.ipynb")
