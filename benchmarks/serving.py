"""What the browser benchmarks share: Chromium, JupyterLab, and a file server that counts bytes
and can be slow."""

import functools
import math
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import nbformat
from nbformat import v4
from playwright.sync_api import sync_playwright

from poollab.publish.notebooks import KERNEL

UNCOVER = """
localStorage["poollab:guesses:/"] = JSON.stringify({format: 1, uncovered: true, answers: {}});"""
sent = []  # for each file: its bytes, and its bytes if the WebAssembly were not stored gzipped


class Line:
    """A network link that all of a server's connections share, those of web workers too."""

    def __init__(self, megabits, latency_ms):
        self.bytes_a_second, self.latency = megabits * 1e6 / 8, latency_ms / 1000
        self._free_at, self._lock = 0.0, threading.Lock()

    def carry(self, body, output):
        for start in range(0, len(body), 16_384):
            piece = body[start : start + 16_384]
            with self._lock:
                # Up to 5 ms back, so that the line does not lose the time that a sleep overruns.
                begins = max(self._free_at, time.monotonic() - 0.005)
                arrives = self._free_at = begins + len(piece) / self.bytes_a_second
            time.sleep(max(0, arrives - time.monotonic()))
            output.write(piece)


class _Counting(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def end_headers(self):
        time.sleep(self.server.line.latency)
        self.send_header("Cache-Control", "max-age=600")
        super().end_headers()

    def copyfile(self, source, output):
        body = source.read()
        unpacked = int.from_bytes(body[-4:], "little")  # a gzip file ends with that size
        sent.append((len(body), unpacked if self.path.endswith("wasm.packed") else len(body)))
        with suppress(ConnectionError):  # the visit has ended
            self.server.line.carry(body, output)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


def serve(folder, megabits=math.inf, latency_ms=0):
    """The folder's address. Nothing is compressed on the way. Each request has the latency."""
    server = _Server(("127.0.0.1", 0), functools.partial(_Counting, directory=str(folder)))
    server.line = Line(megabits, latency_ms)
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
def first_visit(browser, url, script="", wait_until="load"):
    """`script` runs before the page's own. Results that wait for a guess are uncovered."""
    sent.clear()
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.add_init_script(UNCOVER + script)
        page.goto(url, wait_until=wait_until)
        yield page


def run_all(page):
    page.locator("#jp-main-statusbar", has_text="| Idle").wait_for()
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")
