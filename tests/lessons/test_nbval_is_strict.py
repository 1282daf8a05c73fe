"""The notebook tests can fail: a changed number is caught."""

import re
import shutil
import subprocess
import sys

import nbformat

from poollab.publish import notebooks
from poollab.publish.assets import CLONE


def test_a_changed_number_in_a_chart_a_table_or_a_print_fails(tmp_path):
    notebook = notebooks.read(CLONE / "lessons" / "03-sizing.ipynb")
    text = nbformat.writes(notebook)
    for right, wrong in [
        ("6 | 58.75", "6 | 58.76"),
        ("4 | 240 | 240", "4 | 240 | 241"),
        ("virtual clock: 240", "virtual clock: 250"),
    ]:
        assert right in text
        text = text.replace(right, wrong)
    (tmp_path / "changed.ipynb").write_text(text, encoding="utf-8")
    (tmp_path / "tests").mkdir()
    for name in ("conftest.py", "tests/measured.cfg"):
        shutil.copy(CLONE / name, tmp_path / name)

    command = [sys.executable, "-X", "utf8", "-m", "pytest", "-q", "--tb=no", "changed.ipynb"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert re.search(r"^3 failed, \d+ passed", result.stdout, re.MULTILINE), result.stdout


def test_the_pattern_for_measured_numbers_is_the_same_in_every_code_page():
    """nbval reads the file with the machine's default encoding."""
    assert (CLONE / "tests/measured.cfg").read_bytes().isascii()
