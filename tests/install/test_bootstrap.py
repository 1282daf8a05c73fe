"""course.py with real venv and pip, on a stand-in project that needs no network."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.waiting import until

COURSE = Path(__file__).parents[2] / "course.py"
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import os, pathlib, time, zipfile

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    if os.environ.get("BUILD") == "fail":
        raise SystemExit("the network is down")
    if os.environ.get("BUILD") == "hang":
        pathlib.Path("hanging").touch()
        time.sleep(120)
    name = "poollab-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        wheel.write("main.py", "poollab/__main__.py")
        info = "poollab-1.dist-info/"
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: poollab\\nVersion: 1\\n")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""
MAIN = """
import json, os, sys
print(json.dumps([sys.argv[1:], sys.prefix, os.getcwd(), os.environ["POOLLAB_HOME"]]))
sys.exit(7 if "fail" in sys.argv else 0)
"""


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "cours d'été #1 курс"
    (folder / "web/jupyterlab").mkdir(parents=True)
    shutil.copy(COURSE, folder)
    for name, text in {
        "pyproject.toml": PYPROJECT,
        "backend.py": BACKEND,
        "main.py": MAIN,
        "requirements.txt": "--no-index\n-e .\n",
        "requirements-labs.txt": "--no-index\npip\n",
        "requirements-dev.txt": "--no-index\npip\n",
        "web/jupyterlab/package.json": "{}",
    }.items():
        (folder / name).write_text(text)
    return folder


def course(clone, *arguments, **environment):
    return python(clone / "course.py", *arguments, cwd=clone.parent, env=os.environ | environment)


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)


def seen_by_poollab(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)  # an install adds nothing to what the command prints


def installs(result):
    seen_by_poollab(result)
    lines = [line for line in result.stderr.splitlines() if line.startswith("Installing req")]
    return [line.split()[1].rstrip(".") for line in lines]


def test_it_installs_once_and_again_only_after_a_change(clone):
    first = course(clone)
    assert installs(first) == ["requirements.txt"]
    assert seen_by_poollab(first) == [["start"], *map(str, [clone / ".venv", clone.parent, clone])]

    second = course(clone, "book", "--out", "a b", BUILD="fail")
    assert installs(second) == []
    assert seen_by_poollab(second)[0] == ["book", "--out", "a b"]
    assert course(clone, "fail").returncode == 7

    assert installs(course(clone, "install-labs")) == ["requirements-labs.txt"]
    assert installs(course(clone, "test")) == ["requirements-dev.txt"]
    assert installs(course(clone, "test")) == installs(course(clone)) == []

    for name in ["requirements.txt", "pyproject.toml", "web/jupyterlab/new.js"]:
        with (clone / name).open("a") as file:
            file.write("\n")
        labs_too = ["requirements-labs.txt"] * (name != "requirements.txt")
        assert installs(course(clone)) == ["requirements.txt", *labs_too], name


def test_a_failed_install_is_retried_and_a_moved_clone_is_set_up_again(clone):
    failed = course(clone, BUILD="fail")
    assert failed.returncode == 1
    assert "the network is down" in failed.stdout + failed.stderr
    assert "Run course.py again" in failed.stderr
    retried = course(clone)
    assert installs(retried) == ["requirements.txt"]
    assert "Making" not in retried.stderr

    (clone / ".venv" / "tied to the old place").touch()
    moved = clone.rename(clone.with_name("moved"))
    assert seen_by_poollab(course(moved))[1] == str(moved / ".venv")
    assert not (moved / ".venv" / "tied to the old place").exists()


def test_an_environment_that_the_user_made_is_kept(clone):
    python("-m", "venv", "--without-pip", clone / ".venv", check=True)
    (clone / ".venv" / "mine").touch()
    assert installs(course(clone)) == ["requirements.txt"]
    assert (clone / ".venv" / "mine").exists()


@posix_only
@pytest.mark.parametrize("stop", ["ctrl-c", "sigterm"])
def test_an_install_keeps_a_second_out_and_if_interrupted_stops_pip_and_is_redone(clone, stop):
    with subprocess.Popen(
        [sys.executable, clone / "course.py"],
        env=os.environ | {"BUILD": "hang"},
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        until((clone / "hanging").exists, seconds=120)
        second = course(clone)
        assert (second.returncode, second.stdout) == (1, "")
        assert "Another course.py is installing" in second.stderr
        pip, *builders = psutil.Process(process.pid).children(recursive=True)
        if stop == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.terminate()
        assert process.wait(60) == {"ctrl-c": 130, "sigterm": 143}[stop]
        assert not pip.is_running()
        if stop == "sigterm":
            for builder in builders:
                builder.kill()
        assert b'course.py", line' not in process.stderr.read()

    (clone / ".venv" / "half a package").touch()
    assert installs(course(clone)) == ["requirements.txt"]
    assert not (clone / ".venv" / "half a package").exists()


@pytest.mark.parametrize(
    ("pretence", "advice"),
    [
        ("sys.version_info = (3, 13, 6)", "needs Python 3.14 or newer"),
        ("import subprocess; sys.version_info = (3,); sys.platform = 'win32'", "py -3.14 course"),
        ("sys.modules['ensurepip'] = None", f"apt install python3.{sys.version_info[1]}-venv"),
        ("sys.modules['venv'] = None", f"apt install python3.{sys.version_info[1]}-venv"),
    ],
)
def test_a_python_that_will_not_do_is_told_what_to_install(clone, pretence, advice):
    script = f"import runpy, sys; {pretence}; runpy.run_path('course.py', run_name='__main__')"
    result = python("-c", script, cwd=clone)
    assert result.returncode == 1
    assert advice in result.stderr
    assert not (clone / ".venv").exists()


def test_a_file_named_like_the_environment_is_left_alone(clone):
    (clone / ".venv").write_text("mine")
    result = course(clone)
    assert result.returncode == 1
    assert "could not be installed" in result.stderr
    assert (clone / ".venv").read_text() == "mine"


def test_the_py_launcher_is_left_to_choose_the_newest_python():
    """Given `#!/usr/bin/env python3`, it would take the first python3.exe on PATH."""
    assert not COURSE.read_bytes().startswith(b"#!")


def test_it_parses_on_an_old_python():
    assert ast.parse(COURSE.read_bytes(), feature_version=(3, 6)).body
