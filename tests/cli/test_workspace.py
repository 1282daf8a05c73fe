import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from poollab._errors import command_line
from poollab.cli import main, workspace
from poollab.publish import notebooks
from poollab.publish.live import live_edition
from support import first_release

STUDENT_FILES = {"welcome.ipynb", "glossary.md", "labs/a.ipynb", "labs/app.py"}


def write_lesson(path, text):
    cell = nbformat.v4.new_markdown_cell(f"# Café {text}", id="cell-1")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), path)


@pytest.fixture
def originals(tmp_path, monkeypatch):
    folder = tmp_path / "lessons"
    clutter = ["__init__.py", "__pycache__/x.py", ".ipynb_checkpoints/x.ipynb", "library.db"]
    for name in [*STUDENT_FILES, "guides/a.md", *clutter]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_lesson(folder / name, name)
    monkeypatch.setattr(notebooks, "lessons_folder", lambda: folder)
    monkeypatch.delenv("POOLLAB_HOME", raising=False)
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def copy(originals, tmp_path):
    return tmp_path / "mes leçons #1"


def start(*arguments):
    return main(["start", *map(str, arguments), "--no-launch"])


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".poollab" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_the_student_edition_is_the_lessons_and_the_files_beside_them(originals):
    assert start() == 0
    assert set(contents(Path("my-course"))) == STUDENT_FILES
    for name in STUDENT_FILES:
        assert (
            notebooks.read(Path("my-course", name)).cells == notebooks.read(originals / name).cells
        )


def test_the_live_edition_is_derived_and_has_the_guides(originals, capsys):
    assert start("--edition", "live") == 0
    assert set(contents(Path("my-course-live"))) == STUDENT_FILES | {"guides/a.md"}
    derived = live_edition(notebooks.read(originals / "welcome.ipynb"))
    assert notebooks.read(Path("my-course-live/welcome.ipynb")).cells == derived.cells
    capsys.readouterr()
    assert start("--edition", "live") == 0
    assert "welcome" not in capsys.readouterr().out


def test_only_the_default_folder_follows_course_py(originals, tmp_path, monkeypatch):
    monkeypatch.setenv("POOLLAB_HOME", str(tmp_path / "clone"))
    assert start() == start("here") == 0
    assert set(contents(tmp_path / "clone/my-course")) == STUDENT_FILES
    assert set(contents(tmp_path / "here")) == STUDENT_FILES


def test_an_edit_is_kept_and_is_not_called_a_change(copy, capsys):
    start(copy)
    (copy / "welcome.ipynb").write_text("my answers")
    capsys.readouterr()
    assert start(copy) == 0
    assert (copy / "welcome.ipynb").read_text() == "my answers"
    assert "welcome" not in capsys.readouterr().out


def change(path, how):
    notebook = notebooks.read(path)
    how(notebook)
    nbformat.write(notebook, path)


def runs_it(notebook):
    notebook.metadata.language_info = {"name": "python", "version": "3.11"}
    notebook.cells.append(nbformat.v4.new_code_cell(""))


def types_in_it(notebook):
    notebook.cells.append(nbformat.v4.new_code_cell("my answer"))


@pytest.mark.parametrize("edition", ["student", "live"])
def test_files_that_were_not_edited_are_renewed_even_if_they_ran(originals, copy, edition, capsys):
    start(copy, "--edition", edition)
    for version in ("second", "third"):
        change(copy / "welcome.ipynb", runs_it)
        ran = (copy / "welcome.ipynb").read_bytes()
        for name in STUDENT_FILES:
            write_lesson(originals / name, version)
        assert start(copy, "--edition", edition) == 0
        assert all(version.encode() in contents(copy)[name] for name in STUDENT_FILES)
        assert (copy / ".poollab/replaced/welcome.ipynb").read_bytes() == ran
        assert "You have edited" not in capsys.readouterr().out


def test_results_stay_while_the_course_has_no_new_text(copy):
    start(copy)
    change(copy / "welcome.ipynb", runs_it)
    before = contents(copy)
    start(copy)
    assert contents(copy) == before


@pytest.mark.parametrize("name", ["welcome.ipynb", "labs/app.py"])
def test_an_edited_file_is_named_until_it_is_renewed_and_is_then_kept(
    originals, copy, name, capsys
):
    start(copy)
    for version, mark in [("second", ".old"), ("third", ".old-2")]:
        change(copy / name, types_in_it)
        before = contents(copy)
        write_lesson(originals / name, version)
        for _ in range(2):
            capsys.readouterr()
            start(copy)
            said = capsys.readouterr().out
            assert f"has a new version:\n  {name}\n" in said
            assert command_line("renew", str(copy)) in said
            assert contents(copy) == before

        assert main(["renew", str(copy)]) == 0
        old, after = name.replace(".", f"{mark}."), contents(copy)
        assert f"Your work is in {old}" in capsys.readouterr().out
        assert version.encode() in after[name]
        assert after == before | {name: after[name], old: before[name]}


@pytest.mark.parametrize("content", [b"", b"<<<<<<< mine", b"[]", b'{"cells": 1}', b"\xff\xfe{"])
def test_a_notebook_that_cannot_be_read_counts_as_edited(originals, copy, content):
    start(copy)
    (copy / "welcome.ipynb").write_bytes(content)
    write_lesson(originals / "welcome.ipynb", "new text")
    assert start(copy) == 0
    assert (copy / "welcome.ipynb").read_bytes() == content


def test_renew_needs_a_copy(copy, capsys):
    assert main(["renew", str(copy)]) == 1
    assert "is not a copy of the course" in capsys.readouterr().err
    assert not copy.exists()


@pytest.mark.parametrize("edition", ["student", "live"])
def test_a_copy_from_the_first_release_is_renewed(tmp_path, edition):
    folder = first_release.unpack(tmp_path) / edition
    expected = workspace.course_files(edition)
    answered = (folder / "03-sizing.ipynb").read_bytes()
    assert start(folder, "--edition", edition) == 0
    if edition == "student":
        assert contents(folder) == expected | {"03-sizing.ipynb": answered}
        assert main(["renew", str(folder)]) == 0
        expected["03-sizing.old.ipynb"] = answered
    assert contents(folder) == expected
    assert json.loads((folder / ".poollab/copied.json").read_bytes())["edition"] == edition


def start_with(limit, folder):
    script = f"from poollab.cli import main; import resource, sys; {limit}\nsys.exit(main())"
    command = [sys.executable, "-c", script, "start", folder, "--no-launch"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on the size of a file")
def test_a_full_disk_is_named_and_leaves_every_file_whole(tmp_path):
    folder = first_release.unpack(tmp_path) / "student"
    old, new = contents(folder), workspace.course_files("student")
    result = start_with("resource.setrlimit(resource.RLIMIT_FSIZE, [60_000] * 2)", folder)
    assert result.returncode == 1
    assert "The disk is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert all(text in (old.get(name), new.get(name)) for name, text in contents(folder).items())
    assert start(folder) == 0
    assert contents(folder) == new | {"03-sizing.ipynb": old["03-sizing.ipynb"]}


@pytest.mark.parametrize("locked", ["", "labs", "welcome.ipynb"])
@pytest.mark.skipif(os.name == "nt", reason="Windows has no read-only folders")
def test_a_read_only_place_is_named(tmp_path, locked, monkeypatch, capsys):
    folder = first_release.unpack(tmp_path) / "student"
    (folder / locked).chmod(0o555)
    if os.geteuid() == 0:  # root may write anywhere, so answer as the system does for others
        monkeypatch.setattr(
            os, "access", lambda path, _: folder / locked not in (path, path.parent)
        )
    assert start(folder) == 1
    said = capsys.readouterr().err
    assert str(folder / locked) in said
    assert "read-only" in said


def test_a_students_file_with_the_name_of_a_lesson_is_kept(copy, capsys):
    copy.mkdir()
    (copy / "glossary.md").write_text("my own")
    assert start(copy) == 0
    assert (copy / "glossary.md").read_text() == "my own"
    assert "has a new version:\n  glossary.md" in capsys.readouterr().out


@pytest.mark.parametrize("whole_files", range(len(STUDENT_FILES) + 1))
def test_an_interrupted_copy_is_finished(originals, copy, whole_files, monkeypatch, capsys):
    allowed = iter(range(whole_files))

    def cut_short(descriptor):
        if next(allowed, None) is None:
            os.ftruncate(descriptor, 5)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", cut_short)
        assert start(copy) == 130
    assert start(copy) == 0
    assert contents(copy) == workspace.course_files("student")
    assert "new version" not in capsys.readouterr().out


@pytest.mark.parametrize("name", ["", "labs", ".poollab"])
def test_a_file_where_a_folder_belongs_is_left_alone(copy, name, capsys):
    (copy / name).parent.mkdir(exist_ok=True)
    (copy / name).write_text("mine")
    assert start(copy) == 1
    assert f"{copy / name} is not a folder" in capsys.readouterr().err
    assert (copy / name).read_text() == "mine"


def test_editions_are_not_mixed(copy, capsys):
    start(copy)
    before = contents(copy)
    assert start(copy, "--edition", "live") == 1
    assert "holds the student edition" in capsys.readouterr().err
    assert contents(copy) == before


def test_the_originals_are_not_a_place_for_the_copy(originals, capsys):
    assert start(originals / "mine") == 1
    assert "originals" in capsys.readouterr().err
    assert not (originals / "mine").exists()


@pytest.mark.parametrize("damage", ["", "[]", "{}", '{"edition": "student", "files": 1}'])
def test_a_damaged_record_is_named_and_its_remedy_works(copy, damage, capsys):
    start(copy)
    (copy / "welcome.ipynb").write_text("my answers")
    record = copy / ".poollab" / "copied.json"
    record.write_text(damage)
    assert start(copy) == 1
    assert f"{record} is damaged" in capsys.readouterr().err
    record.unlink()
    assert start(copy) == 0
    assert (copy / "welcome.ipynb").read_text() == "my answers"
