import os
import shlex
import subprocess
from pathlib import Path

PYTHON = "py" if os.name == "nt" else "python3"  # what a user types


class Refusal(Exception):
    """A problem that the user can fix. The command prints it without a traceback."""


def command_line(*arguments: str) -> str:
    """What to type to run `poollab ARGUMENTS`, in the way that this user started the course."""
    home = os.environ.get("POOLLAB_HOME")
    start = [PYTHON, str(Path(home, "course.py"))] if home else ["poollab"]
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*start, *arguments])
