"""Runs the notebooks strictly, chooses tests for --quick and --lesson, names missing programs."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from poollab.publish import notebooks
from poollab.servers import requirements
from poollab.show.chart import EXPLORER, PICTURE, PLOTLY, STILL

# Other names that a program goes by. CHROMIUM=/path/to/it, and so on, overrides them.
ALIASES = {"chromium": ["chromium-browser", "google-chrome"]}
STOPPED = r"(?:Skipped|Failed): (this test|\S+) needs ([\w, -]+)"
# Most tests in these folders start a kernel, a server, a browser or an install.
SLOW_FOLDERS = {"browser", "cli", "install", "publish", "servers"}


def pytest_addoption(parser):
    parser.addoption("--all-mutants", action="store_true", help="try every mutant of each solution")
    parser.addoption("--quick", action="store_true", help="only tests that need no other program")
    parser.addoption(
        "--lesson", metavar="NAME", help="only this lesson or lab: 03, b, 03-sizing or its path"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "runs_notebook: runs the notebook in its `path` parameter")
    config.addinivalue_line("markers", "xdist_group: tests that must share a process")
    config.option.nbval = config.option.nbval_current_env = True
    config.option.nbval_sanitize_with = str(Path(__file__).parent / "tests" / "measured.cfg")
    # A shell's background job ignores SIGINT, and so would each program that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.option.lesson is not None:
        if config.option.quick:
            raise pytest.UsageError("Use --quick or --lesson, not both.")
        config.option.lesson = lesson_named(config.option.lesson)


def lesson_named(name):
    stems, wanted = [path.stem for path in notebooks.all_notebooks()], Path(name).stem
    found = [stem for stem in stems if wanted in (stem, stem.partition("-")[0])]
    if len(found) != 1:
        listing = "\n  ".join(found or stems)
        raise pytest.UsageError(f"{name!r} does not name one lesson or lab. Choose:\n  {listing}")
    return found[0]


def pytest_ignore_collect(collection_path, config):
    """Leave out whole files here, since importing them takes time."""
    path, option = collection_path, config.option
    if path.suffix == ".ipynb":
        return option.quick or option.lesson not in (None, path.stem) or None
    if path.parent.name == "tests" and path.is_dir():
        return (
            (option.quick and path.name in SLOW_FOLDERS)
            or (option.lesson and path.name not in ("lessons", "publish"))
            or None  # False would overrule --ignore
        )
    return None


def is_chosen(item, option):
    if option.quick:
        needs_a_program = {"need", "need_server"} & set(getattr(item, "fixturenames", []))
        return not (needs_a_program or item.get_closest_marker("runs_notebook"))
    if option.lesson:
        # A test is about a lesson if it takes the lesson's file, its quiz or its name.
        given = item.callspec.params.values() if hasattr(item, "callspec") else []
        return option.lesson in [getattr(each, "stem", each) for each in [item.path, *given]]
    return True


def pytest_collectstart(collector):
    # A chart is compared by its plain text, which holds its sentence and its table.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += (PLOTLY, EXPLORER, PICTURE, STILL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[i for i in items if not is_chosen(i, config.option)])
    items[:] = [item for item in items if is_chosen(item, config.option)]
    # In a parallel run, a notebook's cells share a kernel, and the browser tests one site.
    for item in items:
        # Lab b measures a core's throughput, so it takes its turn after the browser, not beside it.
        in_turn = item.path.parent.name == "browser" or item.path.stem == "b-postgresql"
        group = "browser" if in_turn else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def find(program):
    if program in requirements.PROGRAMS:
        return requirements.find(program)
    names = [os.environ.get(program.upper(), program), *ALIASES.get(program, [])]
    return next(filter(None, map(shutil.which, names)), None)


def require(*programs):
    """The programs' paths. If one is missing the test is skipped or, in CI, fails."""
    stop_for([program for program in programs if not find(program)])
    return [find(program) for program in programs]


def stop_for(absent, who="this test"):
    if absent:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{who} needs {', '.join(absent)}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A lab's cells, and a test marked `runs_notebook`, need all that the lab needs."""
    path = item.callspec.params["path"] if item.get_closest_marker("runs_notebook") else item.path
    if path.suffix == ".ipynb" and path.parent.name == "labs":
        stop_for(
            requirements.missing(requirements.needed_by(path.stem.partition("-")[0])), path.stem
        )


@pytest.fixture(scope="session")
def need_server():
    """Like `need`, for a class of poollab.servers, and for any more Python modules."""
    return lambda kind, *more: stop_for(requirements.missing([*kind.needs.split(), *more]))


@pytest.fixture(scope="session")
def need():
    return require


def pytest_terminal_summary(terminalreporter):
    # From the reports, since in a parallel run the tests were stopped in other processes.
    missing, labs_not_run = set(), set()
    for outcome in ("skipped", "failed", "error"):
        for report in terminalreporter.stats.get(outcome, []):
            for who, absent in re.findall(STOPPED, report.longreprtext):
                missing.update(absent.split(", "))
                labs_not_run |= {who} - {"this test"}
    if missing:
        terminalreporter.write_line(f"Not tested, for want of: {', '.join(sorted(missing))}")
    if labs_not_run:
        terminalreporter.write_line(f"Labs not run: {', '.join(sorted(labs_not_run))}")
