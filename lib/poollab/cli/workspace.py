"""A student's own copy of the course. It is kept up to date, and nothing typed is ever deleted."""

import hashlib
import itertools
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat

from poollab._errors import Refusal
from poollab.cli.whole_files import write_whole
from poollab.publish import handout, notebooks

# Hidden from JupyterLab's file browser. The record holds the edition, and a hash of each file as
# it was handed out, which tells a change in the course from an edit by the student.
OWN_FOLDER = ".poollab"
_RECORD = f"{OWN_FOLDER}/copied.json"


@dataclass(frozen=True)
class Update:
    added: list[str] = field(default_factory=list)
    renewed: list[str] = field(default_factory=list)  # not edited, so replaced by the new text
    edited: list[str] = field(default_factory=list)  # there is a new text, but they were left


def update(folder: Path, edition: str) -> Update:
    """Add the files that `folder` lacks, and renew those that the student has not edited."""
    files = course_files(edition)
    _check_room(folder, list(files))
    held, given = _read_record(folder)
    if held not in (None, edition):
        raise Refusal(
            f"{folder} holds the {held} edition. Open it with --edition {held}, "
            f"or name another folder for the {edition} edition."
        )
    _write_record(folder, edition, given)  # first, so that the folder has an edition from now on
    done = Update()
    for name, content in files.items():
        path = folder / name
        theirs = path.read_bytes() if path.is_file() else b""
        if not os.path.lexists(path):
            done.added.append(name)
        elif theirs == content:
            given[name] = _digest(content)
            continue
        else:
            first, now, new = _versions(name, edition, given.get(name), theirs, content)
            if new in (first, now):
                continue
            if now != first:
                done.edited.append(name)
                continue
            if _digest(theirs) != given.get(name):  # it holds the results of the student's own run
                write_whole(folder / OWN_FOLDER / "replaced" / name, theirs)
            done.renewed.append(name)
        write_whole(path, content)
        given[name] = _digest(content)
    _write_record(folder, edition, given)
    return done


def renew(folder: Path) -> dict[str, str]:
    """Give each edited file its new text. Return the name under which each old file is kept."""
    if not (edition := edition_of(folder)):
        raise Refusal(f"{folder} is not a copy of the course. Name the folder that holds yours.")
    kept = {}
    for name in update(folder, edition).edited:
        path = folder / name
        marks = (f".old-{n}" if n > 1 else ".old" for n in itertools.count(1))
        choices = (path.with_suffix(mark + path.suffix) for mark in marks)
        old = path.rename(next(choice for choice in choices if not os.path.lexists(choice)))
        kept[name] = old.relative_to(folder).as_posix()
    update(folder, edition)
    return kept


def edition_of(folder: Path) -> str | None:
    return _read_record(folder)[0]


def course_files(edition: str) -> dict[str, bytes]:
    """The content of each file of an edition, by its path in the copy."""
    source = notebooks.lessons_folder()
    files = {}
    for path in sorted(source.rglob("*")):
        name = path.relative_to(source)
        wanted = path.suffix in {".ipynb", ".md", ".py"} and path.is_file()
        hidden = any(part.startswith((".", "__")) for part in name.parts)
        if wanted and not hidden and (edition == "live" or name.parts[0] != "guides"):
            files[name.as_posix()] = _content(path, edition)
    return files


def parse(content: bytes) -> Any:
    """A notebook, without the check against its schema, which would double the time to start."""
    return nbformat.v4.reads(content.decode())


def _content(path: Path, edition: str) -> bytes:
    if path.suffix != ".ipynb":
        return path.read_bytes()
    notebook = parse(path.read_bytes())
    if edition == "live":
        from poollab.publish.live import live_edition

        notebook = live_edition(notebook)
    return f"{nbformat.v4.writes(handout.stamped(notebook))}\n".encode()


def _versions(
    name: str, edition: str, given: str | None, theirs: bytes, new: bytes
) -> tuple[str | None, str, str]:
    """Digests of a file as it was handed out, as it is now, and as the course has it now."""
    if name.endswith(".ipynb") and _digest(theirs) != given:
        try:
            notebook = parse(theirs)
            first = handout.handed_out_text(notebook, name, edition)
            return first, handout.text_digest(notebook), handout.text_digest(parse(new))
        except ValueError, AttributeError, TypeError:
            pass  # no longer a notebook, so compare it as any other file
    return given, _digest(theirs), _digest(new)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _check_room(folder: Path, names: list[str]) -> None:
    if folder.resolve().is_relative_to(notebooks.lessons_folder().resolve()):
        raise Refusal(f"{folder} is among the course's originals. Name another folder.")
    for parent in {parent for name in [*names, _RECORD] for parent in (folder / name).parents}:
        if os.path.lexists(parent) and not parent.is_dir():
            raise Refusal(f"{parent} is not a folder. Move it away, or name another folder.")
    if folder.exists() and not os.access(folder, os.W_OK):
        raise Refusal(
            f"{folder} is read-only, so your work could not be saved there. "
            "Make it writable, or name another folder."
        )


def _read_record(folder: Path) -> tuple[str | None, dict[str, str]]:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        return record["edition"], dict(record["files"])
    except FileNotFoundError:
        return None, {}
    except ValueError, KeyError, TypeError:
        raise Refusal(
            f"{folder / _RECORD} is damaged. Delete it and start again: your work is not in it."
        ) from None


def _write_record(folder: Path, edition: str, given: dict[str, str]) -> None:
    if _read_record(folder) != (edition, given):
        record = json.dumps({"edition": edition, "files": given}, indent=1)
        write_whole(folder / _RECORD, record.encode())
