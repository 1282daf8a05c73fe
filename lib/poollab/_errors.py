import os
import shlex
import subprocess
from pathlib import Path


class Refusal(Exception):
    """A problem that the user can mend. The command prints it without a traceback."""


def command_line(*arguments: str) -> str:
    """What to type to run `poollab ARGUMENTS`, in the way that this user started the course."""
    home, windows = os.environ.get("POOLLAB_HOME"), os.name == "nt"
    start = ["py" if windows else "python3", str(Path(home, "course.py"))] if home else ["poollab"]
    return (subprocess.list2cmdline if windows else shlex.join)([*start, *arguments])
