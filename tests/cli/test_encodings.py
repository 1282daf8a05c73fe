"""Text under a code page. cp1251 has Cyrillic letters, but no ×, ≈ or ✓."""

import ast
import os
import re
import subprocess
import sys

import pytest

from poollab.publish import notebooks
from poollab.publish.assets import CLONE

SIZE = ["size", "--rate", "100", "--hold-ms", "20", "--p99-wait-ms", "50"]
RECORDER = (CLONE / "lib/poollab/sizing/recorder.py").read_text("utf-8")


def poollab(*arguments, code_page="cp1251", stdout=subprocess.PIPE):
    environment = os.environ | {"PYTHONIOENCODING": code_page}
    command = [sys.executable, "-m", "poollab", *arguments]
    return subprocess.run(command, env=environment, stdout=stdout, stderr=subprocess.PIPE)


def test_a_report_in_a_file_or_a_pipe_is_utf_8():
    result = poollab(*SIZE)
    assert result.returncode == 0, result.stderr
    assert "×" in result.stdout.decode()


@pytest.mark.skipif(os.name != "posix", reason="a Windows console takes any character")
def test_a_terminal_keeps_its_code_page(tmp_path):
    screen, terminal = os.openpty()
    # Small enough for the terminal's buffer, which nobody reads until the end.
    result = poollab("start", tmp_path / "курс ×", "--no-launch", stdout=terminal)
    os.close(terminal)
    with os.fdopen(screen, "rb") as shown:
        assert result.returncode == 0, result.stderr
        assert shown.readline().decode("cp1251").rstrip().endswith("курс ?")


@pytest.mark.parametrize("code_page", ["cp1251", "cp1252"])
def test_a_folder_with_any_letters_is_made_and_named(code_page, tmp_path):
    folder = tmp_path / "курс été"
    result = poollab("start", folder, "--no-launch", code_page=code_page)
    assert str(folder) in result.stdout.decode()
    assert str(folder / "нет") in poollab("renew", folder / "нет").stderr.decode()


def test_the_recorder_is_printed_or_saved_and_replaces_no_file(tmp_path):
    assert poollab("recorder").stdout.decode().splitlines() == RECORDER.splitlines()
    file = tmp_path / "pool_recorder.py"
    assert poollab("recorder", file).returncode == 0
    assert file.read_text("utf-8") == RECORDER
    file.write_text("mine", "utf-8")
    assert b"exists" in poollab("recorder", file).stderr
    assert file.read_text("utf-8") == "mine"


def without_an_encoding(source):
    """Calls that would use the machine's code page. Ruff's PLW1514 sees only a few of them."""
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name, options = ast.unparse(call.func), {keyword.arg for keyword in call.keywords}
        texts = [each.value for each in call.args if isinstance(each, ast.Constant)]
        if "encoding" in options or "utf-8" in texts:
            continue
        modes = [text for text in texts if re.fullmatch("[rwxabt+]{1,3}", str(text))]
        opens = name == "open" or (
            name.endswith(".open") and (modes or re.search(r"\b(path|file)", name))
        )
        if (
            name.endswith((".read_text", ".write_text"))
            or ("text" in options and name.startswith("subprocess."))
            or (opens and "b" not in "".join(modes))
        ):
            yield ast.unparse(call)


def test_the_library_the_benchmarks_and_the_lessons_name_their_encodings():
    files = [CLONE / "course.py", *CLONE.glob("lib/**/*.py"), *CLONE.glob("benchmarks/**/*.py")]
    sources = [(path.name, path.read_bytes()) for path in files] + [
        (path.name, cell.source)
        for path in notebooks.all_notebooks()
        for cell in notebooks.read(path).cells
        if cell.cell_type == "code"
    ]
    found = {(name, call) for name, text in sources for call in without_an_encoding(text)}
    # Lesson 17 prints the example recording, which is the same in every code page.
    assert all(file.read_bytes().isascii() for file in CLONE.glob("data/traces/fastapi/*"))
    assert found - {("17-size-your-own-pool.ipynb", "file.read_text()")} == set()


@pytest.mark.parametrize(
    "call", ["open(name)", "path.open('w')", "file.read_text()", "subprocess.run(line, text=True)"]
)
def test_a_missing_encoding_is_found(call):
    assert list(without_an_encoding(call)) == [call]
