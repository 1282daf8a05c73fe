"""The packages of the kernel in the browser, and the lock file that tells Pyodide of them."""

import hashlib
import json
import re
import shutil
import sys
import sysconfig
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

from poollab.publish import assets

EXTENSIONS = Path(sysconfig.get_path("data"), "share", "jupyter", "labextensions")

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

# Most of Pygments is lexers for other languages. IPython imports these.
_UNUSED_LEXER = re.compile(
    r"pygments/lexers/(?!(__init__|_mapping|special|python|shell|html|javascript|css|jvm|ruby"
    r"|perl|markup|_css_builtins|_lua_builtins)\.py)"
)


def add_to(folder: Path) -> list[str]:
    """Put the wheels beside Pyodide and list them in its lock. Return those to load at start."""
    lock_file = folder / "pyodide-lock.json"
    lock = json.loads(lock_file.read_bytes())
    kernel = EXTENSIONS / "@jupyterlite/pyodide-kernel-extension/static/pypi"
    for wheel in [*_download(lock), *kernel.glob("*.whl")]:
        if wheel.name.startswith("pygments-"):
            assets.write_zip(folder / wheel.name, _without_unused_lexers(wheel))
        elif not wheel.name.startswith("widgetsnbextension"):
            shutil.copy(wheel, folder)
    _make_wheel(folder, "poollab", assets.library_files())
    # The kernel insists on a package of this name. IPython completes names well enough without.
    _make_wheel(folder, "jedi", {})

    lock["packages"] = {entry["name"]: entry for entry in map(_entry, sorted(folder.glob("*.whl")))}
    lock_file.write_text(json.dumps(lock), encoding="utf-8")
    return [name for name in lock["packages"] if name not in ON_IMPORT]


def _download(lock: dict[str, Any]) -> list[Path]:
    pins = [f"{name}=={metadata.version(name)}" for name in [*AT_START, *ON_IMPORT]]
    pins.append(f"micropip=={lock['packages']['micropip']['version']}")
    folder = assets.CLONE / "_build/wheels" / hashlib.sha256(str(pins).encode()).hexdigest()[:12]
    if not (folder / "complete").exists():
        python = f"--python-version={lock['info']['python']}"
        pure = ["--no-deps", "--only-binary=:all:", "--platform=any", python]
        command = [sys.executable, "-m", "pip", "download", "-q", *pure, "-d", str(folder)]
        assets.run([*command, *pins], "pip could not fetch the browser's packages.")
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
    assets.write_zip(folder / f"{stem}-py3-none-any.whl", files)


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
