"""The small process that owns a server and its folder, and outlives the notebook's kernel.

A kernel that is killed cannot clean up. But its end of a pipe closes however it dies, so the
supervisor waits at the other end, and then stops the server and removes the folder.
Each line from the pipe names a method of `Supervisor`, and gets a line in reply.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

assert sys.platform != "win32"

PATIENCE = 10.0  # seconds for each step of a stop. PostgreSQL gives a stuck worker 5.
PR_SET_CHILD_SUBREAPER = 36  # from <linux/prctl.h>
IPC_RMID = 0  # from <linux/ipc.h>


class Supervisor:
    """Runs one program at a time in a folder."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._program: subprocess.Popen[bytes] | None = None

    def folder(self) -> str:
        return str(self._folder)

    def start(self, command: list[str], log: str, stop: int, defer: bool, **options: Any) -> int:
        self._stop_signal, self._started = stop, int(time.time()) - 1  # a segment's clock is coarse
        options["preexec_fn"] = partial(signal.pthread_sigmask, signal.SIG_BLOCK, [stop] * defer)
        with Path(log).open("ab") as output:
            options |= {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._program = subprocess.Popen(
                command, cwd=self._folder, start_new_session=True, **options
            )
        return self._program.pid

    def status(self) -> int | None:
        assert self._program
        return self._program.poll()

    def stop(self, number: int | None = None, patience: float = 1.0) -> None:
        program, self._program = self._program, None
        if not program:
            return
        descendants = partial(psutil.Process().children, recursive=True)
        family = descendants()  # now, since only Linux keeps an orphan among them
        pids = {process.pid for process in family}
        if (number := number or self._stop_signal) != signal.SIGKILL:
            program.send_signal(number)
            with suppress(subprocess.TimeoutExpired):
                program.wait(patience)
        # Only the program knows which semaphores are its own to free, so it is told until it has.
        deadline = time.monotonic() + PATIENCE
        while program.poll() is None and time.monotonic() < deadline:
            _send(self._stop_signal, descendants())
            _send(signal.SIGCONT, descendants())  # or a paused process would not act on it
            time.sleep(0.01)
        program.kill()
        program.wait()
        deadline = time.monotonic() + PATIENCE
        while (family := [*{*family, *descendants()}]) and time.monotonic() < deadline:
            _send(signal.SIGKILL, family)
            _, family = psutil.wait_procs(family, timeout=0.01)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(program.pid, signal.SIGKILL)
        with suppress(FileNotFoundError):  # only Linux lists them
            _free_segments(pids, self._started)
        for path in self._folder.glob("*"):
            if path.is_socket() or path.match("*.pid"):
                path.unlink()


def _free_segments(pids: set[int], since: int) -> None:
    """Remove the System V shared memory that these ended processes made, and nobody uses now."""
    for row in Path("/proc/sysvipc/shm").read_text("utf-8").splitlines()[1:]:
        _, number, _, _, creator, _, users, *_, made, _, _ = map(int, row.split())
        if creator in pids and not users and made >= since:  # an older one had a pid reused
            ctypes.CDLL(None).shmctl(number, IPC_RMID, None)


def _send(number: int, processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            # Once the others have gone, this one frees Python's shared memory and locks, and ends.
            if "multiprocessing.resource_tracker" not in " ".join(process.cmdline()):
                process.send_signal(number)


def main(parent: str) -> None:
    kernel = os.getppid()
    if sys.platform == "linux":  # a worker whose parent dies becomes our child, and not init's
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    # These signals only wake the loop below, so they never interrupt the cleanup.
    woken, wake = os.pipe()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: os.write(wake, b"!"))

    with ExitStack() as cleanup:
        folder = TemporaryDirectory(prefix="poollab-", dir=parent, ignore_cleanup_errors=True)
        supervisor = Supervisor(cleanup.enter_context(folder))
        cleanup.callback(supervisor.stop)
        # A fork of the kernel would hold the pipe open, so watch for a change of parent too.
        while os.getppid() == kernel:
            readable, _, _ = select.select([0, woken], [], [], 0.5)
            if not readable:
                continue
            if woken in readable or not (request := sys.stdin.readline()):
                break
            action, arguments = json.loads(request)
            try:
                reply = [None, getattr(supervisor, action)(**arguments)]
            except OSError as error:
                reply = [str(error), None]
            os.write(1, json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main(sys.argv[1])
