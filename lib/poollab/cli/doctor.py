"""`poollab doctor` and `poollab install-labs`: which labs can run here, and what to install."""

import importlib
import re
import subprocess
import sys
from importlib import metadata

from poollab._errors import Refusal
from poollab.servers.requirements import LABS, PROGRAMS, advice, missing, needed_by


def install_packages() -> None:
    """In a clone, course.py has installed them from the lock by now, and nothing is left to do."""
    if missing(name for name in needed_by(*LABS) if name not in PROGRAMS):
        # By their own names: to ask pip for poollab[labs] could fetch another project of that name.
        extra = re.compile(r'(; | and )extra == "labs"$')
        listed = metadata.requires("poollab") or []
        wanted = [extra.sub("", one) for one in listed if extra.search(one)]
        if subprocess.call([sys.executable, "-m", "pip", "install", *wanted]):
            raise Refusal("pip could not install the labs' packages. Its message is above.")
        importlib.invalidate_caches()


def report() -> int:
    """Print which labs can run here, and how to install the rest. Returns 0 if all can."""
    for letter, lab in LABS.items():
        absent = ", ".join(missing(needed_by(letter)))
        if missing(lab.needs.split()):
            print(f"Lab {letter}: needs {absent}")
        else:
            print(f"Lab {letter}: ready" + (f", but for sections on {absent}" if absent else ""))
    if everything := missing(needed_by(*LABS)):
        print(f"\n{advice(everything)}")
    return 1 if everything else 0
