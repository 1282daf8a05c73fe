"""What a student and the test suite are told when something is not installed."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from nbformat import v4
from packaging.requirements import Requirement

from poollab import cli
from poollab.cli import doctor
from poollab.publish import notebooks
from poollab.publish.assets import CLONE
from poollab.servers import LabError, Service, requirements

ROOT = Path(__file__).parents[2]


@pytest.fixture
def without(monkeypatch, tmp_path):
    """Every program is there, as a stand-in that is never run, but for those named."""
    for name in requirements.PROGRAMS:
        monkeypatch.setenv(requirements._variable(name), sys.executable)

    def hide(*names):
        for name in names:
            monkeypatch.setenv(requirements._variable(name), str(tmp_path / "absent"))

    return hide


def notebook_of(*cells):
    return v4.new_notebook(cells=[v4.new_code_cell(cell) for cell in cells])


@pytest.mark.parametrize("line", ["require_lab('c')", "PgBouncer(None)"])
def test_a_missing_program_stops_the_cell_without_a_traceback(without, tmp_path, line):
    without("pgbouncer")
    notebook = notebook_of(f"from poollab.servers import *\n{line}")
    with pytest.raises(CellExecutionError):
        notebooks.run(notebook, tmp_path)
    (output,) = notebook.cells[0].outputs
    assert output.traceback == output.evalue.splitlines()
    assert output.traceback[-1].endswith(" install pgbouncer")


def test_a_missing_server_costs_lab_e_only_its_section(without, tmp_path):
    without("mariadbd")
    notebook = notebook_of(
        "from poollab.servers import *\nrequire_lab('e')",
        "if installed('mariadbd'): print('MariaDB ran')",
        "if installed('redis-server'): print('Redis ran')",
    )
    notebooks.run(notebook, tmp_path)
    skipped, ran = (cell.outputs[0].text for cell in notebook.cells[1:])
    assert " install mariadb" in skipped and "ran" not in skipped.split()
    assert ran == "Redis ran\n"


@pytest.mark.parametrize(
    ("platform", "line"),
    [
        ("linux", "sudo apt install postgresql pgbouncer"),
        ("darwin", "brew install postgresql@17 pgbouncer"),
        ("win32", "wsl --install"),
    ],
)
def test_the_advice_suits_the_system(monkeypatch, platform, line):
    monkeypatch.setattr(sys, "platform", platform)
    assert requirements.advice(["postgres", "pgbouncer"]).endswith(line)


def test_a_missing_package_gets_the_line_that_installs_it(without, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(LabError, match=r"(?s)Missing: psycopg.*install-labs"):
        requirements.require_lab("b")


def test_the_package_loads_without_any_of_the_labs_packages():
    hidden = "psycopg cryptography pymysql psutil redis resource pwd"
    code = f"import sys; sys.modules.update(dict.fromkeys({hidden.split()}))\n"
    subprocess.run([sys.executable, "-c", code + "import poollab.servers"], check=True)


AS_ON_WINDOWS = """
import asyncio, os, signal, socket, sys, uvicorn, aiohttp, starlette.responses
sys.modules.update(dict.fromkeys(["resource", "pwd", "fcntl"]))
del os.geteuid, os.chown, os.killpg, os.register_at_fork, socket.AF_UNIX
del signal.SIGKILL, signal.SIGHUP, signal.SIGQUIT, signal.SIGSTOP
sys.platform = "win32"
from poollab import asgi, servers
servers.require_lab("a")
try:
    servers.Service(print)
except servers.LabError as error:
    print(error)
"""


def test_on_windows_lab_a_may_start_and_a_service_points_to_wsl(need_server):
    need_server(Service)
    said = subprocess.check_output([sys.executable, "-c", AS_ON_WINDOWS], text=True)
    assert said.endswith("wsl --install\n")


def test_doctor_says_which_labs_can_run(without, capsys):
    assert cli.main(["doctor"]) == 0
    assert "install" not in capsys.readouterr().out
    without("pgbouncer", "pgpool")
    assert cli.main(["doctor"]) == 1
    said = capsys.readouterr().out
    assert "Lab b: ready\nLab c: needs pgbouncer\n" in said
    assert "Lab e: ready, but for sections on pgpool\n" in said
    assert " install pgbouncer pgpool" in said


def test_apt_txt_has_every_program():
    listed = set((ROOT / "apt.txt").read_text("utf-8").splitlines())
    assert listed >= {program.apt for program in requirements.PROGRAMS.values()}


@pytest.mark.parametrize(("ci", "outcome"), [("", "2 skipped"), ("true", "2 errors")])
def test_a_lab_that_cannot_run_is_named_by_pytest(without, tmp_path, ci, outcome):
    without("pgbouncer")
    for folder in ("tests", "labs"):
        (tmp_path / folder).mkdir()
    for name in ("conftest.py", "tests/measured.cfg"):
        shutil.copy(ROOT / name, tmp_path / name)
    nbformat.write(notebook_of("1"), tmp_path / "labs" / "c-trial.ipynb")
    (tmp_path / "test_it.py").write_text(
        "import pathlib, pytest\n"
        "@pytest.mark.runs_notebook\n"
        "@pytest.mark.parametrize('path', [pathlib.Path('labs/c-trial.ipynb')])\n"
        "def test_it(path): pass\n"
    )
    options = {"cwd": tmp_path, "env": os.environ | {"CI": ci}, "text": True}
    said = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, **options).stdout
    assert outcome in said
    assert "for want of: pgbouncer\nLabs not run: c-trial" in said


@pytest.mark.parametrize("absent", [[], ["psycopg"]])
def test_install_labs_asks_pip_for_the_labs_packages_if_one_is_missing(absent, monkeypatch):
    asked = []
    monkeypatch.setattr(doctor, "missing", lambda _: absent)
    monkeypatch.setattr(doctor.subprocess, "call", lambda command: asked.extend(command[4:]))
    doctor.install_packages()
    project = tomllib.loads((CLONE / "pyproject.toml").read_text("utf-8"))["project"]
    expected = project["optional-dependencies"]["labs"] if absent else []
    assert list(map(Requirement, asked)) == list(map(Requirement, expected))
