"""`poollab book`: Jupyter Book's pages and JupyterLite, in one folder of static files."""

import functools
import shutil
import sysconfig
import tempfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from poollab._errors import PYTHON, Refusal
from poollab.publish import assets, frames, lite, styles

MARK = ".poollab-site"


def build(out: Path) -> None:
    """Build aside and then swap, so that a failed build leaves the last good site in place."""
    root, out = assets.CLONE, out.resolve()
    if not (root / "_config.yml").exists():
        raise Refusal(
            f"The site is built from a clone of the course: run `{PYTHON} course.py book`."
        )
    replaceable = out == root / "_build" / "html" or (out / MARK).exists()
    if out.exists() and not replaceable and any(out.iterdir()):
        raise Refusal(f"{out} holds files that poollab did not build. Choose an empty folder.")
    assets.install_packages()
    with tempfile.TemporaryDirectory() as scratch:
        jupyter_book = Path(sysconfig.get_path("scripts"), "jupyter-book")
        options = ["--quiet", "--warningiserror", "--keep-going", "--path-output", scratch]
        site = Path(scratch, "_build", "html")
        with frames.added_to(site / "_static" / "poollab" / "frames"):
            print("Building the pages.", flush=True)
            assets.run([jupyter_book, "build", root, *options], "The pages could not be built.")
            styles.trim(site)
            print("Building JupyterLite.", flush=True)
            lite.build(site, Path(scratch, "lite"))
        (site / MARK).write_text("`poollab book` replaces this folder.\n", encoding="utf-8")
        if out.exists():
            shutil.rmtree(out)
        shutil.copytree(site, out)
    print(f"The site is in {out}")


class _Files(SimpleHTTPRequestHandler):
    # Windows' registry can give scripts a type that browsers refuse to run.
    extensions_map = dict.fromkeys((".js", ".mjs"), "text/javascript")

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64  # a page asks for many files at once, and one that is refused waits 1 s


def server(folder: Path) -> ThreadingHTTPServer:
    """A server for a folder, on a free port that only this machine can reach."""
    return _Server(("127.0.0.1", 0), functools.partial(_Files, directory=str(folder)))


def serve(folder: Path) -> None:
    with server(folder) as running:
        print(f"Open http://127.0.0.1:{running.server_port}/ and stop with Ctrl-C.", flush=True)
        running.serve_forever()
