"""Which tests `--quick` and `--lesson` choose."""

import subprocess
import sys

import pytest

from poollab.publish.assets import CLONE


def collect(*arguments):
    command = [sys.executable, "-X", "utf8", "-m", "pytest", "--collect-only", "-q", *arguments]
    return subprocess.run(command, cwd=CLONE, capture_output=True, encoding="utf-8")


def chosen(*arguments):
    result = collect(*arguments)
    assert result.returncode == 0, result.stdout
    return [line for line in result.stdout.splitlines() if "::" in line]


@pytest.mark.parametrize(
    ("name", "stem"), [("03", "03-sizing"), ("lessons/labs/b-postgresql.ipynb", "b-postgresql")]
)
def test_a_lesson_gets_its_cells_exercises_files_and_quiz_and_no_others(name, stem):
    tests = chosen("--lesson", name)
    assert [test for test in tests if stem not in test] == []
    for part in ("::Cell 0", "test_exercises.py", "test_each_number", "quiz", "live_edition"):
        assert any(part in test for test in tests), part


@pytest.mark.parametrize("name", ["99", ""])
def test_an_unknown_lesson_is_refused_with_the_names(name):
    result = collect("--lesson", name)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "does not name one lesson" in result.stderr and "03-sizing" in result.stderr


def test_quick_has_the_pool_and_the_saved_notebooks_and_no_server_or_browser():
    tests = "\n".join(chosen("--quick"))
    assert "test_pool_promises.py" in tests and "test_notebook_files.py" in tests
    for slow in ("::Cell", "tests/browser/", "test_exercises.py", "test_real_pgbench.py"):
        assert slow not in tests
