"""The `poollab` command. Each subcommand imports what it needs, so that all start quickly."""

import argparse
import io
import os
import sys
from contextlib import nullcontext
from importlib import resources
from pathlib import Path

from poollab._errors import Refusal, command_line
from poollab.sizing.options import add_options


def main(arguments: list[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        # A code page such as cp1251 has no ×. Write UTF-8 to a file or a pipe, as Python 3.15 does.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    options = _parser().parse_args(arguments)
    try:
        status = int(options.run(options) or 0)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Refusal, OSError) as problem:
        print(f"poollab: {problem}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="poollab", description="A course on connection pools and connection limits."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    start = commands.add_parser("start", help="copy the notebooks and open them in JupyterLab")
    start.add_argument(
        "folder", type=Path, nargs="?", metavar="DIR", help="default: my-course, or my-course-live"
    )
    start.add_argument("--edition", choices=["student", "live"], default="student")
    start.add_argument("--no-launch", action="store_true", help="only copy the notebooks")
    start.set_defaults(run=_start)

    renew = commands.add_parser("renew", help="get the new text of notebooks that you have edited")
    renew.add_argument("folder", type=Path, nargs="?", metavar="DIR", help="default: my-course")
    renew.set_defaults(run=_renew)

    labs = commands.add_parser("install-labs", help="install the Python packages that labs need")
    labs.set_defaults(run=_install_labs)

    # With no prefix of its own, it leaves options such as -k to pytest.
    test = commands.add_parser(
        "test", help="every check, --quick, or --lesson NAME", prefix_chars="\0", add_help=False
    )
    test.add_argument("pytest_arguments", nargs=argparse.REMAINDER)
    test.set_defaults(run=_test)

    book = commands.add_parser("book", help="build the static site")
    book.add_argument("--out", type=Path, default=_home() / "_build" / "html", metavar="DIR")
    book.add_argument("--serve", action="store_true", help="then serve it on this machine")
    book.set_defaults(run=_book)

    doctor = commands.add_parser("doctor", help="which labs can run here, and what to install")
    doctor.set_defaults(run=_doctor)

    size = commands.add_parser("size", help="size a pool from a trace of its traffic")
    add_options(size)
    size.set_defaults(run=_size)

    recorder = commands.add_parser("recorder", help="print a file that records a service's pool")
    recorder.add_argument("file", type=Path, nargs="?", metavar="FILE", help="save it there")
    recorder.set_defaults(run=_recorder)

    refresh = commands.add_parser("refresh", help="for authors: run notebooks, save their outputs")
    refresh.add_argument("notebooks", type=Path, nargs="*", help="default: all of the course's")
    refresh.set_defaults(run=_refresh)
    return parser


def _home() -> Path:
    """Where the default folders go. course.py names its own folder, wherever it is run from."""
    return Path(os.environ.get("POOLLAB_HOME", ""))


def _start(options: argparse.Namespace) -> None:
    from poollab.cli import workspace

    default = _home() / ("my-course-live" if options.edition == "live" else "my-course")
    folder = (options.folder or default).absolute()
    update = workspace.update(folder, options.edition)
    print(f"Your copy of the course is in {folder}")
    if update.added:
        print("Added:", *update.added, sep="\n  ")
    if update.renewed:
        print("Replaced by the new version, as you had not edited them:")
        print(*(f"  {name}" for name in update.renewed), sep="\n")
    if update.edited:
        print("You have edited these, and the course has a new version:")
        print(*(f"  {name}" for name in update.edited), sep="\n")
        named = [] if folder == (_home() / "my-course").absolute() else [str(folder)]
        print("They are untouched. To get the new text, and keep your files beside it, run:")
        print(f"    {command_line('renew', *named)}")
    if not options.no_launch:
        from poollab.cli import launch

        sys.stdout.flush()
        launch.jupyterlab(folder)


def _renew(options: argparse.Namespace) -> None:
    from poollab.cli import workspace

    kept = workspace.renew((options.folder or _home() / "my-course").absolute())
    for name, old in kept.items():
        print(f"{name} has the new text. Your work is in {old}")
    print("Your copy is up to date.")


def _install_labs(_: argparse.Namespace) -> None:
    from poollab.cli import doctor

    doctor.install_packages()
    doctor.report()


def _test(options: argparse.Namespace) -> int:
    from poollab.cli import selftest

    return selftest.run(options.pytest_arguments)


def _book(options: argparse.Namespace) -> None:
    from poollab.publish import book

    book.build(options.out)
    if options.serve:
        book.serve(options.out)


def _doctor(_: argparse.Namespace) -> int:
    from poollab.cli import doctor

    return doctor.report()


def _size(options: argparse.Namespace) -> None:
    from poollab.cli import size

    size.run(options)


def _recorder(options: argparse.Namespace) -> None:
    # FILE is for Windows PowerShell, whose `>` writes UTF-16, which Python cannot import.
    with options.file.open("x", encoding="utf-8") if options.file else nullcontext() as file:
        source = resources.files("poollab.sizing").joinpath("recorder.py").read_text("utf-8")
        print(source, end="", file=file)


def _refresh(options: argparse.Namespace) -> None:
    from nbclient.exceptions import CellExecutionError

    from poollab.publish import contents, notebooks

    for path in options.notebooks or notebooks.all_notebooks():
        print(path.name, flush=True)
        try:
            notebook = notebooks.read(path)
            notebooks.run(notebook, path.parent)
        except CellExecutionError as error:
            raise Refusal(f"{path} was left as it was, because a cell failed.\n{error}") from None
        notebooks.save(notebook, path)
    if (toc := notebooks.lessons_folder().with_name("_toc.yml")).exists():  # only in a clone
        for path, notebook in contents.corrections(toc.read_text("utf-8")):
            notebooks.save(notebook, path)
            print(f"{path.name} now follows _toc.yml")
