"""`poollab test`: every check of a clone, the quickest first."""

import importlib.util
import os
import signal
import subprocess
import sys

from poollab._errors import PYTHON, Refusal
from poollab.publish import notebooks


def run(pytest_arguments: list[str]) -> int:
    """Stop at the first check that fails, and return its exit status."""
    clone = notebooks.lessons_folder().parent
    if not (clone / "course.py").is_file():
        raise Refusal(f"The tests are not in the package. In a clone, run: {PYTHON} course.py test")
    checks = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]
    if not any(each.startswith(("--quick", "--lesson")) for each in pytest_arguments):
        # mypy reads only one system's branches. Systems that shared a cache would empty it.
        for system in sorted({"linux", "darwin", "win32"} - {sys.platform}):
            checks.append(["mypy", "--platform", system, "--cache-dir", f".mypy_cache/{system}"])
    # A long run takes two processes: the labs mostly sleep, and the browser never does.
    parallel = ["-n", "2", "--dist", "loadgroup"] if pytest_arguments in ([], ["--quick"]) else []
    checks.append(["pytest", *parallel, *pytest_arguments])
    for tool, *_ in checks:
        if not importlib.util.find_spec(tool):
            raise Refusal(f"{tool} is not installed. Run: {PYTHON} course.py test")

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
