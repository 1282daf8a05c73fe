"""Explorers' answers, computed when the site is built, so that a move need not wait for Pyodide.

A frame is the answer for one setting of the controls. Each explorer has two gzipped files of them.
The first has each control's positions with the others at their defaults, which covers any first
move. The rest has every other combination, or nothing if those would cost too much.
"""

import gzip
import hashlib
import itertools
import json
import math
import shutil
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from poollab._errors import Refusal
from poollab.publish import assets, notebooks, worker
from poollab.show.chart import EXPLORER
from poollab.show.explorer import Explorer

VERSION = 1  # of the files' format, which web/site/frames.js reads
# The limits for all of an explorer's combinations: CPU time to build, and size when unpacked.
MOST_SECONDS = 2.5
MOST_BYTES = 8_000_000

type Cells = tuple[str, ...]
type Frames = dict[str, dict[str, Any]]


def explorers(notebook: Any) -> dict[int, Cells]:
    """For each cell that shows an explorer, by its index: the code that makes that explorer."""
    found, model = {}, list[str]()
    for index, cell in enumerate(notebook.cells):
        if any(output.get("data", {}).get(EXPLORER) for output in cell.get("outputs", [])):
            found[index] = (*model, cell.source)
        if "model" in notebooks.tags(cell):
            model.append(cell.source)
    return found


def name_for(cells: Cells) -> str:
    """Different for any other code, so that no cache can give an old frame."""
    return hashlib.sha256(json.dumps([_library_digest(), cells]).encode()).hexdigest()[:16]


@cache
def _library_digest() -> str:
    return hashlib.sha256(repr((sys.version, assets.library_files())).encode()).hexdigest()


@contextmanager
def added_to(folder: Path) -> Iterator[None]:
    """Compute all frames on other cores while the block runs, then copy them to `folder`."""
    kept = assets.CLONE / "_build" / "frames"
    kept.mkdir(parents=True, exist_ok=True)
    # Ctrl-C is for this process alone, which then stops the others.
    pool = ProcessPoolExecutor(initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        jobs = {
            pool.submit(write, cells, kept / name_for(cells)): path.name
            for path in notebooks.all_notebooks()
            for cells in explorers(notebooks.read(path)).values()
        }
        yield
        folder.mkdir(parents=True)
        for job, name in jobs.items():
            if error := job.exception():
                raise Refusal(
                    f"An explorer in {name} does not run from the `model` cells alone. "
                    f"{type(error).__name__}: {error}"
                )
            for file in job.result():
                shutil.copy(file, folder)
    finally:
        pool.terminate_workers()
    for file in kept.iterdir():
        if time.time() - file.stat().st_mtime > 24 * 3600:
            file.unlink()


def write(cells: Cells, stem: Path) -> list[Path]:
    """An explorer's two files, which are computed only if an earlier build did not leave them."""
    files = [stem.with_name(f"{stem.name}-{part}.packed") for part in ("first", "rest")]
    if not all(file.exists() for file in files):
        for file, frames in zip(files, compute(worker.load_explorer(*cells)), strict=True):
            content = _compact({"version": VERSION, "frames": frames}).encode()
            unfinished = file.with_suffix(f".{time.time_ns()}")
            unfinished.write_bytes(gzip.compress(content, mtime=0))
            unfinished.replace(file)
    for file in files:
        file.touch()
    return files


def compute(explorer: Explorer) -> tuple[Frames, Frames]:
    stops = [range(len(control.values)) for control in explorer.controls.values()]
    one_moved = dict.fromkeys(
        (*explorer.start[:index], position, *explorer.start[index + 1 :])
        for index, positions in enumerate(stops)
        for position in positions
    )
    start = time.process_time()
    first = _frames(explorer, one_moved)
    times_as_many = math.prod(map(len, stops)) / len(one_moved) - 1
    seconds, size = time.process_time() - start, len(_compact(first))
    if seconds * times_as_many > MOST_SECONDS or size * times_as_many > MOST_BYTES:
        return first, {}
    return first, _frames(explorer, (at for at in itertools.product(*stops) if at not in one_moved))


def _frames(explorer: Explorer, settings: Iterable[Sequence[int]]) -> Frames:
    frames = {}
    for positions in settings:
        with suppress(Exception):  # with no frame, the page asks Pyodide, which gives the reason
            chart = explorer.chart(positions)
            frames[",".join(map(str, positions))] = worker.frame(chart.picture(), chart.caption())
    return frames


def _compact(content: object) -> str:
    return json.dumps(content, separators=(",", ":"), ensure_ascii=False)
