"""`poollab test`: every check of a clone, the quickest first."""

import importlib.util
import os
import signal
import subprocess
import sys

from poollab._errors import Refusal
from poollab.publish import notebooks


def run(pytest_arguments: list[str]) -> int:
    """Stop at the first check that fails, and return its exit status."""
    clone = notebooks.lessons_folder().parent
    if not (clone / "course.py").is_file():
        raise Refusal("The tests are not in the package. In a clone, run: python3 course.py test")
    checks = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]
    # The whole run takes two processes: the labs mostly sleep, and the browser never does.
    checks.append(["pytest", *(pytest_arguments or ["-n", "2", "--dist", "loadgroup"])])
    for tool, *_ in checks:
        if not importlib.util.find_spec(tool):
            raise Refusal(f"{tool} is not installed. Run: python3 course.py test")

    # A test that starts the course must not be sent to the student's own copy.
    os.environ.pop("POOLLAB_HOME", None)
    # As an exception, so that the running check is stopped on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for check in checks:
        print("$", *check, flush=True)
        with subprocess.Popen([sys.executable, "-P", "-m", *check], cwd=clone) as process:
            try:
                process.wait()
            except KeyboardInterrupt:
                process.wait()  # it got the Ctrl-C too, and has servers to stop
                raise
            finally:
                process.terminate()
        if process.returncode:
            return process.returncode
    return 0
