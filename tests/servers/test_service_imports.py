"""A Service can import what its notebook can, and no file of the student's hides a real module."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

import poollab
from poollab.servers import Service

PACKAGES = Path(psutil.__file__).parents[1]
LIBRARY = Path(poollab.__file__).parents[1]
NOTEBOOK = """
import sys
{before}
from poollab.servers import Service
{after}

def main(here):
    import importlib, socket, time
    for name in {names}:
        print("found", importlib.import_module(name).__file__)
    with socket.create_server((here.host, here.port)):
        time.sleep(600)

print(Service(main).log("^found"))
"""


@pytest.fixture
def found(need_server, tmp_path):
    """Where a Service finds modules, under a Python that has no packages of its own."""
    need_server(Service, "redis")

    def run(*names, before="", after="", cwd=tmp_path, **variables):
        code = NOTEBOOK.format(names=names, before=before, after=after)
        python = Path(sys.executable).resolve()  # outside the virtual environment
        env = {"HOME": str(tmp_path), **variables}
        said = subprocess.check_output([python, "-P", "-c", code], env=env, cwd=cwd, text=True)
        return [Path(line.removeprefix("found ")) for line in said.splitlines()]

    return run


def test_packages_on_pythonpath(found):
    path = f"{LIBRARY}{os.pathsep}{PACKAGES}"
    assert found("redis", PYTHONPATH=path) == [PACKAGES / "redis/__init__.py"]


def test_packages_that_the_notebook_added_to_sys_path(found):
    before = f"sys.path += {[str(LIBRARY), str(PACKAGES)]}"
    assert found("redis", before=before) == [PACKAGES / "redis/__init__.py"]


def test_packages_installed_for_the_user_even_by_an_import_hook(found, tmp_path):
    scheme = sysconfig.get_preferred_scheme("user")
    user_site = Path(sysconfig.get_path("purelib", scheme, {"userbase": tmp_path / "base"}))
    user_site.mkdir(parents=True)
    for package in ("psutil", "cloudpickle"):
        (user_site / package).symlink_to(PACKAGES / package)
    (user_site / "poollab").symlink_to(LIBRARY / "poollab")
    # As for `pip install --editable`: the module is in no folder of sys.path.
    (tmp_path / "editable.py").touch()
    (user_site / "hook.pth").write_text("import hook\n")
    (user_site / "hook.py").write_text(
        "import sys, importlib.machinery\n"
        "class Finder:\n"
        "    def find_spec(name, *_):\n"
        f"        return importlib.machinery.PathFinder.find_spec(name, [{str(tmp_path)!r}])\n"
        "sys.meta_path.append(Finder)\n"
    )
    files = found("psutil", "editable", PYTHONUSERBASE=str(tmp_path / "base"))
    assert files == [user_site / "psutil/__init__.py", tmp_path / "editable.py"]


@pytest.mark.parametrize("name", ["work", "week 1: pools"])
def test_the_students_own_modules_are_found_and_hide_nothing(found, tmp_path, name):
    work, more = tmp_path / name, tmp_path / "more"
    for folder, modules in {work: "helper redis psutil", more: "random json select"}.items():
        folder.mkdir()
        for module in modules.split():
            (folder / f"{module}.py").write_text("" if module == "helper" else "1 / 0")
    helper, redis, random = found(
        "helper",
        "redis",
        "random",
        after=f"import cloudpickle, psutil; sys.path[:0] = ['', {str(more)!r}]",
        cwd=work,
        PYTHONPATH=f"{LIBRARY}{os.pathsep}{PACKAGES}",
    )
    assert (helper, redis) == (work / "helper.py", PACKAGES / "redis/__init__.py")
    assert random.parent.samefile(sysconfig.get_path("stdlib"))
