"""The packages of the kernel in the browser, and the lock file that tells Pyodide of them."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

from poollab._errors import Refusal
from poollab.publish import assets

# Loaded as the kernel starts, in the versions that are installed here.
AT_START = [
    "asttokens",
    "comm",
    "executing",
    "ipython",
    "ipython-pygments-lexers",
    "ipywidgets",
    "pure-eval",
    "pygments",
    "stack-data",
    "traitlets",
]
# Loaded when a cell imports one, with those that it needs.
ON_IMPORT = {"plotly": ["narwhals", "packaging"], "narwhals": [], "packaging": []}
MICROPIP = "micropip==0.11.1"  # the release that Pyodide's own lock file names

# Most of Pygments is lexers for other languages. IPython imports these.
_UNUSED_LEXER = re.compile(
    r"pygments/lexers/(?!(__init__|_mapping|special|python|shell|html|javascript|css|jvm|ruby"
    r"|perl|markup|_css_builtins|_lua_builtins)\.py)"
)


def add_to(folder: Path) -> list[str]:
    """Put the wheels beside Pyodide and list them in its lock. Return those to load at start."""
    extensions = Path(sysconfig.get_path("data"), "share", "jupyter", "labextensions")
    kernel = extensions / "@jupyterlite" / "pyodide-kernel-extension" / "static" / "pypi"
    for wheel in [*_download(), *kernel.glob("*.whl")]:
        if wheel.name.startswith("pygments-"):
            _write_wheel(folder / wheel.name, _without_unused_lexers(wheel))
        elif not wheel.name.startswith("widgetsnbextension"):
            shutil.copy(wheel, folder)
    _make_wheel(
        folder, "poollab", {name: file.read_bytes() for file, name in assets.library_files()}
    )
    # The kernel insists on a package of this name. IPython completes names well enough without.
    _make_wheel(folder, "jedi", {})

    lock_file = folder / "pyodide-lock.json"
    lock = json.loads(lock_file.read_text(encoding="utf-8"))
    lock["packages"] = {entry["name"]: entry for entry in map(_entry, sorted(folder.glob("*.whl")))}
    lock_file.write_text(json.dumps(lock), encoding="utf-8")
    return [name for name in lock["packages"] if name not in ON_IMPORT]


def _download() -> list[Path]:
    pins = [MICROPIP, *(f"{name}=={metadata.version(name)}" for name in [*AT_START, *ON_IMPORT])]
    folder = (
        assets.CLONE / "_build" / "wheels" / hashlib.sha256(str(pins).encode()).hexdigest()[:12]
    )
    if not (folder / "complete").exists():
        pure = ["--no-deps", "--only-binary=:all:", "--platform=any", "--python-version=3.14"]
        command = [sys.executable, "-m", "pip", "download", "-q", *pure, "-d", str(folder), *pins]
        if subprocess.run(command).returncode:
            raise Refusal("pip could not fetch the browser's packages. Its message is above.")
        (folder / "complete").touch()
    return list(folder.glob("*.whl"))


def _without_unused_lexers(wheel: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as archive:
        kept = [name for name in archive.namelist() if not _UNUSED_LEXER.match(name)]
        return {name: archive.read(name) for name in kept}


def _make_wheel(folder: Path, name: str, files: dict[str, bytes]) -> None:
    stem = f"{name}-{metadata.version('poollab')}"
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {metadata.version('poollab')}\n"
    files = files | {f"{stem}.dist-info/METADATA": about.encode()}
    _write_wheel(folder / f"{stem}-py3-none-any.whl", files)


def _write_wheel(path: Path, files: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def _entry(wheel: Path) -> dict[str, Any]:
    module, version = wheel.name.split("-")[:2]
    name = module.replace("_", "-")
    return {
        "name": name,
        "version": version,
        "file_name": wheel.name,
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "imports": [module],
        "depends": ON_IMPORT.get(name, []),
        "package_type": "package",
        "install_dir": "site",
    }
