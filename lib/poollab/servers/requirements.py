"""What each lab needs, where it is on this machine, and the line that installs what is not."""

import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from poollab._errors import Refusal, command_line


class Program(NamedTuple):
    apt: str
    brew: str


class Lab(NamedTuple):
    needs: str  # programs, and Python modules
    sections: str = ""  # what only one section needs


PROGRAMS = {
    "postgres": Program(apt="postgresql", brew="postgresql@17"),
    "pgbouncer": Program(apt="pgbouncer", brew="pgbouncer"),
    "pgpool": Program(apt="pgpool2", brew="pgpool-ii"),
    "mariadbd": Program(apt="mariadb-server", brew="mariadb"),
    "redis-server": Program(apt="redis-server", brew="redis"),
    "nginx": Program(apt="nginx", brew="nginx"),
    "haproxy": Program(apt="haproxy", brew="haproxy"),
}

POSTGRES = "postgres psycopg cryptography"
LABS = {
    "a": Lab("aiohttp starlette uvicorn"),
    "b": Lab(POSTGRES),
    "c": Lab(f"{POSTGRES} pgbouncer"),
    "d": Lab(POSTGRES),
    "e": Lab(
        "psycopg psycopg_pool asyncpg sqlalchemy cryptography pymysql redis",
        sections="postgres pgpool mariadbd redis-server",
    ),
    "f": Lab(POSTGRES),
    "g": Lab("nginx cloudpickle cryptography httpx"),
    "h": Lab("haproxy aioquic cloudpickle cryptography grpc h2 httpx hypercorn"),
    "i": Lab("haproxy cloudpickle websockets"),
    "j": Lab(POSTGRES),
}

# Where packages put servers that are not on an ordinary user's PATH.
_FOLDERS = [
    "usr/sbin",
    "usr/lib/postgresql/*/bin",
    "opt/homebrew/*bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/*bin",
    "usr/local/opt/postgresql*/bin",
]
WSL = (
    "The servers do not run on Windows itself. Install WSL, then run the course inside it:\n"
    "    wsl --install"
)


class LabError(Refusal):
    """Stops a notebook's cell with a message, and no traceback."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def find(program: str) -> Path | None:
    """Where a program is. POOLLAB_PGBOUNCER=/path/to/it, and so on, chooses a particular one."""
    if sys.platform == "win32":
        return None
    folders = os.get_exec_path()
    for pattern in _FOLDERS:
        folders += sorted(map(str, Path("/").glob(pattern)), key=_numbers, reverse=True)
    found = shutil.which(os.environ.get(_variable(program), program), path=os.pathsep.join(folders))
    # Links are kept, since redis-server is one, to a program that goes by the name it is called.
    return Path(found).absolute() if found else None


def missing(names: Iterable[str]) -> list[str]:
    return [
        name
        for name in dict.fromkeys(names)
        if not (find(name) if name in PROGRAMS else importlib.util.find_spec(name))
    ]


def needed_by(*labs: str) -> list[str]:
    """All that these labs use, in any of their sections."""
    return [name for lab in labs for name in " ".join(_lab(lab)).split()]


def require(*names: str) -> None:
    if absent := missing(names):
        raise LabError(f"Missing: {', '.join(absent)}.\n{advice(absent)}")


def require_lab(lab: str) -> None:
    """For a lab's first cell: stop there, with the line to run, if the lab cannot run here."""
    if missing(_lab(lab).needs.split()):
        require(*needed_by(lab))  # name it all, so that one round of installing is enough


def installed(*names: str) -> bool:
    """For a section that stands alone: whether it can run. If not, this prints the line to run."""
    if absent := missing(names):
        print(f"Skipped, for want of {', '.join(absent)}.\n{advice(absent)}")
    return not absent


def advice(absent: list[str]) -> str:
    if sys.platform == "emscripten":
        return "A lab cannot run in a browser. Install the course on a computer to run it."
    programs = [name for name in absent if name in PROGRAMS]
    if programs and sys.platform == "win32":
        return WSL
    lines = [
        f"{variable} is set to {os.environ[variable]!r}, which is not a program."
        for variable in map(_variable, programs)
        if variable in os.environ
    ]
    if programs and sys.platform == "darwin":
        packages = " ".join(PROGRAMS[name].brew for name in programs)
        lines += ["With Homebrew, run:", f"    brew install {packages}"]
    elif programs:
        packages = " ".join(PROGRAMS[name].apt for name in programs)
        lines += [
            "On Debian or Ubuntu, run this. It also starts system services, which no lab uses:",
            f"    sudo apt install {packages}",
        ]
    if len(programs) < len(absent):
        lines += [
            "For the Python packages, run this in a terminal, and then restart the kernel:",
            f"    {command_line('install-labs')}",
        ]
    return "\n".join(lines)


def _lab(letter: str) -> Lab:
    if letter not in LABS:
        raise ValueError(f"There is no lab {letter!r}. The labs are {', '.join(LABS)}.")
    return LABS[letter]


def _variable(program: str) -> str:
    return "POOLLAB_" + program.upper().replace("-", "_")


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]
