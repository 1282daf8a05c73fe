"""The small process that owns a server and its folder, and outlives the notebook's kernel.

A kernel that is killed cannot tidy up. But its end of a pipe closes however it dies, so the keeper
waits at the other end, and then stops the server and removes the folder.

`Keeper` is the kernel's side. Run as a script, this file is the other side.
"""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

LOG = "server.log"
PATIENCE = 5.0  # seconds that a program gets to stop, before it is killed


class Keeper:
    """Makes a folder inside `parent`, and runs one program at a time in it."""

    def __init__(self, parent: Path) -> None:
        self._asking = threading.Lock()
        # In a session of its own, so that a signal to the kernel's process group misses it.
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def ask(self, action: str, **arguments: object) -> Any:
        """Call the method of `_Kept` that is named `action`, in the other process."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with self._asking:
            requests.write(json.dumps([action, arguments]).encode() + b"\n")
            error, result = json.loads(replies.readline() or '["The keeper has gone.", null]')
        if error:
            raise OSError(error)
        return result

    def close(self) -> None:
        """Return when the program has stopped and the folder has gone."""
        with self._process:
            self._process.terminate()


class _Kept:
    def __init__(self, parent: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="poollab-", dir=parent))
        self._program: subprocess.Popen[bytes] | None = None
        self._stop_signal = int(signal.SIGTERM)

    def folder(self) -> str:
        return str(self._folder)

    def start(self, command: list[str], stop_signal: int, **options: Any) -> int:
        self.stop()
        self._stop_signal = stop_signal
        with (self._folder / LOG).open("ab") as log:
            self._program = subprocess.Popen(
                command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        return self._program.pid

    def status(self) -> int | None:
        assert self._program
        return self._program.poll()

    def stop(self, number: int | None = None, patience: float = PATIENCE) -> None:
        program, self._program = self._program, None
        if program:
            program.send_signal(number or self._stop_signal)
            with suppress(subprocess.TimeoutExpired):
                program.wait(patience)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(program.pid, signal.SIGKILL)  # and any workers that it left
            program.wait()

    def remove(self) -> None:
        self.stop()
        # A worker that was killed a moment ago may finish creating one more file.
        shutil.rmtree(self._folder, ignore_errors=True)
        shutil.rmtree(self._folder, ignore_errors=True)


def _keep(parent: str) -> None:
    kernel = os.getppid()
    # These signals only wake the loop below, so they never cut the tidying short.
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    kept = _Kept(parent)
    try:
        # A fork of the kernel would hold the pipe open, so watch for a change of parent too.
        while os.getppid() == kernel:
            readable, _, _ = select.select([0, woken], [], [], 0.5)
            if not readable:
                continue
            if woken in readable or not (request := sys.stdin.readline()):
                break
            action, arguments = json.loads(request)
            try:
                reply = [None, getattr(kept, action)(**arguments)]
            except OSError as error:
                reply = [str(error), None]
            os.write(1, json.dumps(reply).encode() + b"\n")
    finally:
        kept.remove()


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _keep(sys.argv[1])
