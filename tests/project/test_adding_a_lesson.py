"""A new lesson takes its notebook and a line in `_toc.yml`. This adds one to a copy."""

import os
import subprocess
import sys

import nbformat
import pytest
from nbformat import v4

from poollab.publish import notebooks
from support.clone import copy_of_clone

NEW = "lessons/20-warm-pools.ipynb"
LINE = "      - file: lessons/20-warm-pools  # 20 Warm pools | Why is the first request slow?\n"
PROSE = "The first request of the morning is slow, because it has to open a connection. " * 10


@pytest.fixture
def clone(tmp_path, need):
    need("git")
    folder = copy_of_clone(tmp_path / "clone")
    (folder / "poollab_lessons").symlink_to("lessons")  # what an install would do
    cells = [
        v4.new_markdown_cell(f"# 20 · Warm pools\n\n{PROSE}"),
        v4.new_code_cell("print(6 * 7)"),
    ]
    nbformat.write(v4.new_notebook(cells=cells), folder / NEW)
    return folder


def run(clone, *command):
    paths = {"PYTHONPATH": os.pathsep.join(map(str, [clone, clone / "lib"])), "PYTHONUTF8": "1"}
    result = subprocess.run(
        [sys.executable, "-m", *command], cwd=clone, env=os.environ | paths, capture_output=True
    )
    return result.returncode, (result.stdout + result.stderr).decode()


def add_line(clone, before):
    toc = (clone / "_toc.yml").read_text("utf-8")
    assert before in toc
    (clone / "_toc.yml").write_text(toc.replace(before, LINE + before), "utf-8")


def texts(clone):
    return {path.stem: path.read_text("utf-8") for path in clone.glob("lessons/**/*.ipynb")}


def test_refresh_links_it_in_and_its_tests_pass(clone):
    add_line(clone, before="      - file: lessons/labs/a-pooled-service")
    earlier = texts(clone)
    status, said = run(clone, "pytest", "--lesson", "20", "-k", "toc")
    assert status == 1 and "run: poollab refresh" in said

    assert run(clone, "poollab", "refresh", NEW)[0] == 0
    now = texts(clone)
    changed = {name for name in now if now[name] != earlier[name]}
    assert changed == {"welcome", "06-connection-lifecycle", "20-warm-pools"}
    assert "[20 Warm pools](20-warm-pools.ipynb) | Why is the first request slow?" in now["welcome"]
    assert now["06-connection-lifecycle"] == earlier["06-connection-lifecycle"].replace(
        "[Lab a: a pooled service](labs/a-pooled-service.ipynb) ·",
        "[Lesson 20: Warm pools](20-warm-pools.ipynb) ·",
    )
    assert "(labs/a-pooled-service.ipynb)" in notebooks.read(clone / NEW).cells[-1].source

    status, said = run(clone, "pytest", "-v", "--lesson", "20")
    assert status == 0, said
    assert "::Cell 0 PASSED" in said
    status, said = run(clone, "pytest", "tests/lessons/test_notebook_files.py", "-k", "link")
    assert status == 0, said


def test_without_its_line_refresh_shows_what_to_add(clone):
    status, said = run(clone, "poollab", "refresh", NEW)
    assert status == 1
    assert "disagree about 20-warm-pools.ipynb" in said and "- file: lessons/" in said
