import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import notebook_page as ui
import psutil

from support.jupyter_start import listening_server
from support.waiting import until


class Lab(NamedTuple):
    folder: Path
    process: psutil.Popen
    port: int
    token: str

    def open(self, page, name="03-sizing.ipynb"):
        page.goto(self.url(name))
        ui.expect_in_front(page, Path(name).name)
        ui.wait_for_kernel(page)

    def url(self, name="03-sizing.ipynb"):
        return f"http://127.0.0.1:{self.port}/lab/tree/{name}?token={self.token}"


@contextmanager
def started(tmp_path, *options, folder="my café #1", **variables):
    """Run `poollab start`, with these options and environment variables."""
    folder, runtime = tmp_path / folder, tmp_path / "runtime"
    (tmp_path / "jupyter_server_config.py").write_text("c.ServerApp.open_browser = False")
    for earlier in runtime.glob("jpserver-*.json"):
        earlier.unlink()
    private = {
        "JUPYTER_PORT": "0",
        "JUPYTER_CONFIG_DIR": str(tmp_path),
        "JUPYTER_RUNTIME_DIR": str(runtime),
    }
    command = [sys.executable, "-m", "poollab", "start", folder, *options]
    environment = os.environ | private | variables
    with psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL) as process:
        try:
            server = until(lambda: listening_server(runtime), seconds=90)
            yield Lab(folder, process, server["port"], server["token"])
        finally:
            if process.poll() is None:
                process.terminate()
