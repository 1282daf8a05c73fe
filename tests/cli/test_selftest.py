"""`poollab test` with the real tools, on a project of a few small files."""

import subprocess
import sys

import pytest

SCRIPT = """
import pathlib, sys
from poollab.publish import notebooks
from poollab import cli
notebooks.lessons_folder = lambda: pathlib.Path(sys.argv[1], "lessons")
sys.exit(cli.main(["test", *sys.argv[2:]]))
"""
ON_MACOS, ON_WINDOWS = (
    "mypy"
    if system == sys.platform
    else f"mypy --platform {system} --cache-dir .mypy_cache/{system}"
    for system in ("darwin", "win32")
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "pyproject.toml").write_text('[tool.mypy]\nfiles = ["course.py"]\n[tool.ruff]\n')
    for name, length in [("right", 0), ("wrong", 1)]:
        (folder / f"test_{name}.py").write_text(f"def test_it():\n    assert len([]) == {length}\n")
    return folder


def poollab_test(*arguments):
    command = [sys.executable, "-c", SCRIPT, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("source", "arguments", "last_check", "status"),
    [
        ("import os\n", [], "ruff check", 1),
        ("size=4\n", [], "ruff format --check", 1),
        ('size: int = "four"\n', [], "mypy", 1),
        ("import os\n\ncopy = os.fork\n", [], ON_WINDOWS, 1),
        ("import os\n\ncores = os.sched_getaffinity\n", [], ON_MACOS, 1),
        ("size = 4\n", [], "pytest -n 2 --dist loadgroup", 1),
        ("size = 4\n", ["--quick"], "pytest -n 2 --dist loadgroup --quick", 4),  # no conftest.py
        ("size = 4\n", ["-k", "right", "--quiet"], "pytest -k right --quiet", 0),
    ],
)
def test_it_stops_at_the_first_check_that_fails(project, source, arguments, last_check, status):
    (project / "course.py").write_text(source)
    result = poollab_test(project, *arguments)
    checks = [line[2:] for line in result.stdout.splitlines() if line.startswith("$ ")]
    assert (checks[-1], result.returncode) == (last_check, status), result.stdout


def test_outside_a_clone_it_says_where_the_tests_are(tmp_path):
    result = poollab_test(tmp_path)
    assert result.returncode == 1
    assert "In a clone" in result.stderr
