"""The course from a wheel and from a git URL, in an empty environment far from the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.clone import copy_of_clone

ROOT = Path(__file__).parents[2]
RUN_A_LESSON = """
import pathlib, sys, poollab
from poollab.publish import notebooks
from poollab import library
assert pathlib.Path(poollab.__file__).is_relative_to(sys.prefix), poollab.__file__
assert library.build().is_file()
path = pathlib.Path("my-course", "03-sizing.ipynb")
lesson = notebooks.read(path)
lesson.cells.append(notebooks.nbformat.v4.new_code_cell("import sys; print(sys.prefix)"))
notebooks.run(lesson, path.parent)
assert pathlib.Path(lesson.cells[-1].outputs[0].text.strip()).samefile(sys.prefix)
"""


def run(*command, cwd):
    # Git's variables, set inside a hook, would point these commands at the checkout.
    dropped = {"POOLLAB_HOME", "PYTHONPATH", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    environment |= {"JUPYTER_PREFER_ENV_PATH": "1"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout.decode()


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", "--system-certs", *arguments, cwd=cwd)


def wheel(source):
    uv("build", "--wheel", "--clear", "--python", sys.executable, cwd=source)
    (built,) = source.glob("dist/*.whl")
    return built


def git_url(source):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", cwd=source)
    run(*git, "add", ".", cwd=source)
    run(*git, "commit", "--no-gpg-sign", "--message", "Release", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture
def source(tmp_path, need):
    """A copy of the checkout, because a build writes beside its source."""
    need("git")
    return copy_of_clone(tmp_path / "source")


def files(folder):
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {name.as_posix() for name in names if not {".poollab", "__pycache__"} & set(name.parts)}


@pytest.mark.parametrize("release", [wheel, git_url])
def test_an_installed_course_runs_and_a_newer_one_keeps_all_edits(release, source, tmp_path):
    home = tmp_path / "chez Zoé #1 курс"
    home.mkdir()
    environment = home / "env"
    scripts = environment / ("Scripts" if os.name == "nt" else "bin")
    # The locked versions, so that a release elsewhere cannot change what this test tries.
    pins = tmp_path / "pins.txt"
    pins.write_text((ROOT / "requirements.txt").read_text("utf-8").replace("-e .\n", ""))
    install = ["pip", "install", "--python", environment, "--constraints", pins.as_uri()]
    start = [scripts / "poollab", "start", "--no-launch"]
    course = files(source / "lessons") - {"__init__.py", "ruff.toml"}
    packaged = {
        package: files(source / folder)
        for package, folder in [("poollab", "lib/poollab"), ("poollab_data", "data")]
    }

    uv("venv", "--python", sys.executable, environment, cwd=home)
    uv(*install, release(source), cwd=home)
    for package, expected in packaged.items():
        assert files(next(environment.glob(f"**/site-packages/{package}"))) == expected
    extension = environment / "share/jupyter/labextensions/poollab"
    scripts_and_styles = files(source / "web/jupyterlab") | files(source / "web/shared")
    static = {f"static/{name}" for name in scripts_and_styles - {"package.json", "poollab.json"}}
    assert files(extension) == {"package.json", *static}
    assert (environment / "etc/jupyter/jupyter_server_config.d/poollab.json").exists()
    run(*start, cwd=home)
    run(*start, "--edition", "live", cwd=home)
    copy = home / "my-course"
    assert files(copy) == {name for name in course if not name.startswith("guides/")}
    assert files(home / "my-course-live") == course
    run(scripts / "python", "-c", RUN_A_LESSON, cwd=home)

    for name in ["welcome.ipynb", "03-sizing.ipynb"]:
        (copy / name).write_text(f"my work on {name}")
    shutil.copy(source / "lessons/welcome.ipynb", source / "lessons/99-new.ipynb")
    shutil.copy(source / "lessons/welcome.ipynb", source / "lessons/03-sizing.ipynb")
    project = source / "pyproject.toml"
    newer = re.sub(r'(?m)^version = ".*"', 'version = "999"', project.read_text("utf-8"))
    project.write_text(newer, "utf-8")
    uv(*install, "--upgrade-package", "poollab", release(source), cwd=home)

    assert run(*start, cwd=home).splitlines()[1:] == [
        "Added:",
        "  99-new.ipynb",
        "You have edited these, and the course has a new version:",
        "  03-sizing.ipynb",
        "They are untouched. To get the new text, and keep your files beside it, run:",
        "    poollab renew",
    ]
    assert "# Connection pools" in (copy / "99-new.ipynb").read_text("utf-8")
    for name in ["welcome.ipynb", "03-sizing.ipynb"]:
        assert (copy / name).read_text() == f"my work on {name}"
