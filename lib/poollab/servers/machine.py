"""What a server takes from this machine: a port, a place for its folder, a user, descriptors."""

import os
import re
import socket
import stat
import sys
import tempfile
from pathlib import Path
from typing import Any

from poollab.servers.requirements import LabError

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
    return usual if plain and (open_to_all or os.geteuid() != 0) else Path("/tmp")


def unprivileged() -> dict[str, Any]:
    """Arguments for Popen that give up root, which PostgreSQL and PgBouncer refuse to run as."""
    if os.geteuid() != 0:
        return {}
    import pwd  # not on Windows, where this module must still load

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def raise_descriptor_limit() -> None:
    """Every connection is an open file, and a Mac allows 256. The servers inherit the new limit."""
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
