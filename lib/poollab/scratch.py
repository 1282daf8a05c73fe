"""A temporary folder that goes when this process does, even if it is killed."""

import atexit
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Its input is a pipe from this process, which the system closes however this process ends.
_SWEEP = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
_sweepers: list[subprocess.Popen[bytes]] = []  # kept, or collecting one would close its pipe


def folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_swept_folder()))


@functools.cache
def _swept_folder() -> str:
    path = tempfile.mkdtemp(prefix="poollab-")
    if sys.platform == "emscripten":  # a browser has no processes, and its files go with the tab
        return path
    if sys.platform == "win32":  # there, a kernel that shuts down first kills all its children
        atexit.register(shutil.rmtree, path, ignore_errors=True)
    command = [sys.executable, "-I", "-S", "-c", _SWEEP, path]
    # In a session of its own, so that a signal to the kernel's whole group spares it.
    _sweepers.append(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
    return path
