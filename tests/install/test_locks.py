import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
RANGES = {"requirements.txt": PROJECT["dependencies"]} | {
    f"requirements-{extra}.txt": PROJECT["dependencies"] + ranges
    for extra, ranges in PROJECT["optional-dependencies"].items()
}


def pins(lock):
    """Fails on a line that is anything but `name==version`: an address or a path, say."""
    lines = (ROOT / lock).read_text("utf-8").splitlines()
    found = set()
    for pin in [Requirement(line) for line in lines if line != "-e ."]:
        (exact,) = pin.specifier
        assert exact.operator == "=="
        found.add((pin.name, exact.version))
    return found


@pytest.mark.parametrize("lock", RANGES)
def test_a_lock_agrees_with_pyproject_and_with_the_main_lock(lock):
    pinned = pins(lock)
    assert pinned >= pins("requirements.txt")
    for wanted in map(Requirement, RANGES[lock]):
        versions = [version for name, version in pinned if name == canonicalize_name(wanted.name)]
        assert any(version in wanted.specifier for version in versions), f"{lock} lacks {wanted}"


@pytest.mark.parametrize("python", ["3.14", "3.15"])
@pytest.mark.parametrize(
    "platform",
    [
        "x86_64-manylinux_2_28",
        "aarch64-manylinux_2_28",
        "x86_64-pc-windows-msvc",
        "x86_64-apple-darwin",
        "aarch64-apple-darwin",
    ],
)
def test_the_main_lock_is_complete_and_needs_no_compiler(platform, python, tmp_path):
    lock = (ROOT / "requirements.txt").read_text("utf-8").replace("-e .\n", "")
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--system-certs"]
    command += ["--only-binary=:all:", "--no-python-downloads", "--no-header", "--no-annotate"]
    command += [f"--python-platform={platform}", f"--python-version={python}"]
    result = subprocess.run(command, input=lock, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    resolved = {tuple(line.split("==")) for line in result.stdout.splitlines()}
    assert resolved and resolved <= pins("requirements.txt")
