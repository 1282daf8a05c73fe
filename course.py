"""Install the course in .venv, if it is not there yet, and run it.

python3 course.py         opens the course in JupyterLab
python3 course.py test    runs every check; add --quick or --lesson 03 for fewer
python3 course.py ARGS    runs `poollab ARGS`
"""

# Keep to the syntax of Python 3.6, so that an old Python gets as far as saying what to install.
# There is no `#!` line: Windows' `py` would obey it, and run any python3.exe that is on PATH.
import hashlib
import importlib.util
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

LOCKS = ["requirements.txt"]
LAB_LOCK = "requirements-labs.txt"
TEST_LOCKS = [LAB_LOCK, "requirements-dev.txt"]

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STATE = VENV / "course-state"


def main(arguments: "list[str]") -> int:
    if sys.version_info < (3, 14):
        start = "py -3.14" if sys.platform == "win32" else "python3.14"
        sys.exit(
            f"The course needs Python 3.14 or newer, and this is {sys.version.split()[0]}.\n"
            "Install one from https://www.python.org/downloads/ and run course.py with it, as in\n"
            f"    {start} course.py"
        )
    # As an exception, so that pip is stopped on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    locks = LOCKS + (TEST_LOCKS if arguments[:1] == ["test"] else [])
    # Once a student has the labs' packages, they are kept up to date too.
    if LAB_LOCK not in locks and (arguments[:1] == ["install-labs"] or stamp(LAB_LOCK).exists()):
        locks.append(LAB_LOCK)
    if not (usable() and all(map(installed, locks))):
        with one_at_a_time():
            if not usable():
                create()
            for lock in locks:
                if not installed(lock):
                    install(lock)

    os.environ["POOLLAB_HOME"] = str(ROOT)
    os.environ["PATH"] = os.pathsep.join([str(PYTHON.parent), *os.get_exec_path()])
    # -P keeps a student's own random.py, say, from standing in for the real one.
    command = [str(PYTHON), "-P", "-m", "poollab", *(arguments or ["start"])]
    if os.name == "posix":
        os.execv(PYTHON, command)
    # Windows cannot replace a process. Its console gives Ctrl-C to the child too.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


def say(text: str) -> None:
    """Not on standard output, which may be a file: `course.py recorder > pool_recorder.py`."""
    print(text, file=sys.stderr, flush=True)


def one_at_a_time() -> "closing[sqlite3.Connection]":
    """Or a second run would take the first one's install for an interrupted one, and clear it."""
    # SQLite's is the standard library's one file lock for every system. It ends with its process.
    guard = sqlite3.connect(ROOT / ".installing.db", timeout=0)
    try:
        guard.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
        sys.exit("Another course.py is installing the course. Let it finish, then run this again.")
    return closing(guard)


def identity() -> bytes:
    """What .venv is tied to: its place and its Python. Empty if that Python will not do."""
    ask = "import sys; sys.version_info >= (3, 14) and print(sys.version_info[:2])"
    try:
        version = subprocess.check_output([PYTHON, "-I", "-c", ask], stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return b""
    return version and version + os.fsencode(VENV)


def usable() -> bool:
    now = identity()
    # With no state, it is an environment that the user made: add to it.
    return bool(now) and (not STATE.exists() or STATE.read_bytes() == now)


def require_venv() -> None:
    if not all(importlib.util.find_spec(module) for module in ("venv", "ensurepip")):
        sys.exit(
            "This Python lacks the venv or ensurepip module. On Debian or Ubuntu, add them with\n"
            f"    sudo apt install python3.{sys.version_info[1]}-venv"
        )


def create() -> None:
    require_venv()
    import venv

    say(f"Making {VENV}")
    # This goes first, so that a half-cleared environment is never taken for a usable one.
    PYTHON.unlink(missing_ok=True)
    venv.create(VENV, clear=True, symlinks=os.name == "posix")


def fingerprint(lock: str) -> bytes:
    # An editable install copies the JupyterLab extension, so a change there needs another.
    extension = sorted([*ROOT.glob("web/jupyterlab/*.*"), *ROOT.glob("web/shared/*.*")])
    digest = hashlib.sha256()
    for path in [ROOT / lock, ROOT / "pyproject.toml", *extension]:
        digest.update(os.fsencode(path) + path.read_bytes())
    return digest.digest()


def stamp(lock: str) -> Path:
    return VENV / f"course-{lock}.sha256"


def installed(lock: str) -> bool:
    return stamp(lock).exists() and stamp(lock).read_bytes() == fingerprint(lock)


def install(lock: str) -> None:
    require_venv()
    say(f"Installing {lock}. The first time, this takes a few minutes.")
    wanted = fingerprint(lock)  # taken first, so that an edit during the install is noticed
    stamp(lock).unlink(missing_ok=True)
    # A pip that is cut short can leave half a package, which it would later count as whole.
    STATE.write_bytes(b"unfinished")
    status = subprocess.call([PYTHON, "-I", "-m", "ensurepip"], stdout=subprocess.DEVNULL)
    if status == 0:
        pip = ["pip", "install", "--disable-pip-version-check", "--no-user", "-r", lock]
        status = subprocess.call([str(PYTHON), "-I", "-m", *pip], cwd=ROOT, stdout=sys.stderr)
        if status >= 0:
            STATE.write_bytes(identity())
    if status != 0:
        sys.exit(f"Installing {lock} failed: the cause is above. Run course.py again to retry.")
    stamp(lock).write_bytes(wanted)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        say("\nStopped. Run course.py again to finish installing.")
        sys.exit(130)
    except (OSError, ValueError, sqlite3.Error) as problem:
        sys.exit(f"The course could not be installed in {VENV}: {problem}")
