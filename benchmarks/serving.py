"""What the browser benchmarks share: Chromium, JupyterLab, and a file server that counts bytes."""

import functools
import gzip
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import nbformat
from nbformat import v4
from playwright.sync_api import sync_playwright

from poollab.publish.notebooks import KERNEL

sent = []  # for each file: its bytes, and its bytes if the WebAssembly were not stored gzipped


class _Counting(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        body = source.read()
        unpacked = gzip.decompress(body) if self.path.endswith(".packed") else body
        sent.append((len(body), len(unpacked)))
        output.write(body)

    def log_message(self, *_):
        pass


def serve(folder):
    """The folder's address. Nothing is compressed on the way."""
    handler = functools.partial(_Counting, directory=str(folder))
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def megabytes_sent():
    return [sum(column) / 1e6 for column in zip(*sent, strict=True)]


class Lab(NamedTuple):
    folder: Path
    port: int
    token: str

    def new_notebook(self, *sources):
        """The address of a notebook with these cells, alone in its workspace."""
        name = secrets.token_hex(4)
        cells = [v4.new_code_cell(source) for source in sources]
        notebook = v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
        nbformat.write(notebook, self.folder / f"{name}.ipynb")
        path = f"lab/workspaces/{name}/tree/{name}.ipynb"
        return f"http://127.0.0.1:{self.port}/{path}?token={self.token}"


@contextmanager
def jupyterlab():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port, token = spare.getsockname()[1], secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        settings = "c.ServerApp.open_browser = False\nc.LabApp.expose_app_in_browser = True"
        Path(folder, "jupyter_lab_config.py").write_text(settings, "utf-8")
        own = {"JUPYTER_CONFIG_DIR": folder, "JUPYTER_PORT": str(port), "JUPYTER_TOKEN": token}
        command = [sys.executable, "-m", "poollab", "start", folder]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=os.environ | own, **quiet) as lab:
            try:
                while lab.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                    time.sleep(0.2)
                yield Lab(Path(folder), port, token)
            finally:
                lab.terminate()


@contextmanager
def chromium():
    closed = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=closed)


@contextmanager
def first_visit(browser, url):
    sent.clear()
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.goto(url)
        yield page


def run_all(page):
    page.locator("#jp-main-statusbar", has_text="| Idle").wait_for()
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")
