"""How a server fits on this machine: its port, folder, user, limits and environment."""

import os
import re
import site
import socket
import stat
import sys
import tempfile
from pathlib import Path
from typing import Any

from poollab.servers.requirements import WSL, LabError

HOST = "127.0.0.1"
FEWEST_DESCRIPTORS = 1024
WANTED_DESCRIPTORS = 8192


def reserve_port() -> int:
    """A free port on loopback.

    Linux lets a server listen on a port that we have bound and do not listen on. So there we hold
    it until Python exits. No other copy of a lab is given it, and a client that is still trying a
    stopped server is refused, and does not reach whoever got the port next.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        port: int = holder.getsockname()[1]
        if sys.platform == "linux":
            holder.detach()
    return port


def temporary_root() -> Path:
    """The usual temporary folder, unless a server could not use it."""
    usual = Path(tempfile.gettempdir()).resolve()
    # A socket's path is at most 103 bytes, and configuration files differ on odd characters.
    plain = re.fullmatch(r"[\w/.-]{1,64}", str(usual), re.ASCII)
    open_to_all = all(folder.stat().st_mode & stat.S_IXOTH for folder in [usual, *usual.parents])
    return usual if plain and (open_to_all or not unprivileged()) else Path("/tmp")


def unprivileged() -> dict[str, Any]:
    """Arguments for Popen that give up root, which PostgreSQL and PgBouncer refuse to run as."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return {}
    import pwd  # not on Windows, where this module must still load

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def raise_descriptor_limit() -> None:
    """Every connection is an open file, and a Mac allows 256. The servers inherit the new limit."""
    if sys.platform == "win32":
        raise LabError(WSL)
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (WANTED_DESCRIPTORS if n == resource.RLIM_INFINITY else n for n in limits)
    if hard < FEWEST_DESCRIPTORS:
        raise LabError(
            f"The hard limit on open files is {hard} (ulimit -Hn), and the labs need "
            f"{FEWEST_DESCRIPTORS}. Raise it where it was set, such as Docker's --ulimit nofile "
            "or /etc/security/limits.conf, and start Jupyter again."
        )
    wanted = min(hard, WANTED_DESCRIPTORS)
    if soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, limits[1]))


def python(script: str, argument: Path) -> list[str | Path]:
    """The command that runs a script from this folder. Without -P, redis.py would hide redis."""
    return [sys.executable, "-P", "-u", Path(__file__).with_name(script), argument]


def import_path() -> list[str]:
    """sys.path, reordered so that a student's own random.py, say, hides no real module."""
    standard = Path(os.__file__).parent.resolve()
    rank = {standard: -1, standard / "lib-dynload": -1, Path.cwd(): 1}
    return sorted(map(os.path.realpath, sys.path), key=lambda folder: rank.get(Path(folder), 0))


def python_environment() -> dict[str, str]:
    """The variables with which another Python can import whatever this one can."""
    inherited = os.environ.keys() & {"PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"}
    return {name: os.environ[name] for name in inherited} | {
        "PYTHONPATH": os.pathsep.join(import_path()),
        # For the .pth files there, which is how `pip install --user --editable` works.
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONNOUSERSITE": "" if site.ENABLE_USER_SITE else "1",
    }


def forget_pg_variables() -> None:
    """Remove PG* from this process's environment.

    Clients fill the gaps in a URL from there, so PGHOSTADDR or PGSERVICE could send a lab to a
    real database. A URL cannot overrule them all: PGTZ, for one, has no parameter.
    """
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    os.environ["PGGSSENCMODE"] = "disable"  # or a Kerberos ticket would add a round trip
