"""The files that the site's pages load, so that they need ask no other host for anything."""

import filecmp
import gzip
import os
import shutil
import subprocess
import zipfile
from importlib import resources
from pathlib import Path
from typing import Any

from poollab._errors import Refusal

CLONE = Path(__file__).parents[3]
WEB = CLONE / "web"

# From node_modules, to a folder of the site's assets.
VENDORED = {
    "pyodide": (
        "pyodide",
        ["pyodide.mjs", "pyodide.asm.mjs", "python_stdlib.zip", "pyodide-lock.json"],
    ),
    "plotly.js-basic-dist-min": ("plotly", ["LICENSE"]),
    "katex/dist": ("katex", ["katex.min.css", "fonts/*.woff2", "../LICENSE"]),
    "mermaid/dist": ("mermaid", ["*.esm.min.mjs", "chunks/*.mjs", "../LICENSE", "../*_NOTICES"]),
}
# The largest files, which are stored gzipped, since not every host compresses what it sends.
PACKED = {
    "pyodide/pyodide.asm.wasm": "pyodide",
    "plotly.js-basic-dist-min/plotly-basic.min.js": "plotly",
}


def run(command: list[str | Path], failure: str, **options: Any) -> str:
    """What a build tool prints. If it fails, refuse with `failure` and the tool's own message."""
    options |= {"env": os.environ | {"PYTHONIOENCODING": "utf-8"}, "capture_output": True}
    done = subprocess.run(command, encoding="utf-8", errors="replace", **options)
    if done.returncode:
        raise Refusal(f"{failure}\n{done.stderr}")
    return str(done.stdout)


def install_packages() -> Path:
    """Run `npm ci`, unless that has been done for this lock. Return node_modules."""
    folder = CLONE / "_build" / "npm"
    lock, installed = WEB / "site/package-lock.json", folder / "installed-lock.json"
    if not (installed.exists() and filecmp.cmp(lock, installed, shallow=False)):
        npm = shutil.which("npm")
        if npm is None:
            raise Refusal(
                "Building the site needs npm, which is part of Node.js. "
                "Install Node.js 26 or newer from https://nodejs.org/ and try again."
            )
        folder.mkdir(parents=True, exist_ok=True)
        installed.unlink(missing_ok=True)
        for name in ("package.json", lock.name):
            shutil.copy(WEB / "site" / name, folder)
        run([npm, "ci", "--ignore-scripts"], "npm could not fetch the site's scripts.", cwd=folder)
        shutil.copy(lock, installed)
    return folder / "node_modules"


def copy_assets(assets: Path) -> None:
    node_modules = install_packages()
    for package, (name, patterns) in VENDORED.items():
        for pattern in patterns:
            for file in (node_modules / package).glob(pattern):
                inside = file.relative_to(node_modules / package).as_posix().removeprefix("../")
                (assets / name / inside).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, assets / name / inside)
    for source, name in PACKED.items():
        write_packed(assets / name / Path(source).name, (node_modules / source).read_bytes())
    copy_scripts("site", assets)
    write_zip(assets / "poollab.zip", library_files())


def copy_scripts(part: str, folder: Path) -> None:
    """One part of `web/` and the shared files, side by side, as their imports expect."""
    for file in [*WEB.glob(f"{part}/*"), *WEB.glob("shared/*")]:
        if file.suffix in (".js", ".css"):
            shutil.copy(file, folder)


def library_files() -> dict[str, bytes]:
    """The library and its data, each file by the name that it has when installed."""
    folders = {name: Path(str(resources.files(name))) for name in ("poollab", "poollab_data")}
    return {
        f"{package}/{file.relative_to(folder).as_posix()}": file.read_bytes()
        for package, folder in folders.items()
        for file in sorted(folder.rglob("*"))
        if file.suffix in (".py", ".sql", ".toml", ".csv", ".log")
    }


def write_packed(path: Path, content: bytes) -> None:
    """For `web/site/download.js`. Some hosts would unpack a file whose name ends in .gz."""
    path.with_name(f"{path.name}.packed").write_bytes(gzip.compress(content, 6, mtime=0))


def write_zip(path: Path, files: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
