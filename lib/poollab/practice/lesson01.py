"""Checks for lesson 01, on the cost of opening a connection."""

import math
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from poollab import library
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise
from poollab.timing import figure

Timer = Callable[[], float]
MOST_READINGS = 10_000


@exercise
def check_titles(titles: Callable[..., Any]) -> str:
    path = library.build()
    opened: list[sqlite3.Connection] = []
    expected = ["Middlemarch", "Frankenstein", "Don Quixote", "Frankenstein"]
    with ExitStack() as tidying:

        def connect() -> sqlite3.Connection:
            opened.append(tidying.enter_context(closing(library.connect(path))))
            return opened[-1]

        if (found := titles(connect, [3, 1, 4, 1])) != expected:
            raise Wrong(f"For books 3, 1, 4 and 1 it should return {expected}, not {found!r}.")
        if len(opened) != 1:
            raise Wrong(f"It opened {len(opened)} connections for four books. It needs just one.")
        try:
            opened[0].execute("SELECT 1")
        except sqlite3.ProgrammingError:
            return "Four queries shared one connection, and it was closed afterwards."
    raise Wrong(
        "The connection was left open. Keep `closing`: a plain `with` on a SQLite connection "
        "does not close it."
    )


@exercise
def check_queries_needed(queries_needed: Callable[[float, float], Any]) -> str:
    for rtt, share in [(0, 0.1), (1, 0.1), (50, 0.1), (5, 0.5), (0.5, 0.01), (20, 0.9)]:
        call = f"queries_needed({rtt}, {share})"
        count = number(queries_needed(rtt, share), call)
        if count < 1 or not count.is_integer():
            raise Wrong(f"{call} gave {count:g}, but queries come in whole numbers, from 1.")
        # Where the share is met exactly, rounding may tip a right answer either way.
        if (spent := _opening_share(rtt, count)) > share + 1e-9:
            raise Wrong(f"{call} gave {count:g}, but opening is still {spent:.3%} of the time.")
        if _opening_share(rtt, count - 1) < share - 1e-9:
            raise Wrong(
                f"{call} gave {count:g}, but fewer will do. The total time includes the opening, "
                "and the opening does not include a query."
            )
    return "Right at every distance. The nearer the server, the more queries it takes."


@exercise
def check_fair_ratio(fair_ratio: Callable[[Timer, Timer], Any]) -> str:
    def race(ratio: float, machine: str, slowdown: Callable[[int], float], advice: str) -> int:
        """Judge a race on a machine that slows the nth reading, and count the readings."""
        taken = 0

        def read(seconds: float) -> float:
            nonlocal taken
            taken += 1
            if taken > MOST_READINGS:
                raise Wrong(f"It took over {MOST_READINGS:,} readings. A few rounds will do.")
            return seconds * slowdown(taken)

        answer = number(fair_ratio(lambda: read(ratio / 100), lambda: read(0.01)), "fair_ratio")
        if not math.isclose(answer, ratio, rel_tol=0.2):
            raise Wrong(
                f"On a machine that {machine}, A takes {ratio} times as long as B, "
                f"but you said {figure(answer)}. {advice}"
            )
        return taken

    readings = race(13, "is quiet", lambda n: 1, "Divide the seconds that A returns by B's.")
    race(7, "starts cold", partial(_hiccup, 1), "The first reading was slow: warm up.")
    for unlucky in range(2, min(readings, 20) + 1):
        race(
            3,
            "hiccups",
            partial(_hiccup, unlucky),
            "One reading was far too long: take several, and use the median.",
        )
    race(
        2,
        "gets busier",
        lambda n: 1 + 2 * n / readings,
        "Whichever job ran later looked slower: let them take turns, for several rounds.",
    )
    return "Your ratio survives a cold start, a hiccup and a busy spell."


def _hiccup(unlucky: int, reading: int) -> float:
    return 1000 if reading == unlucky else 1


def _opening_share(rtt: float, queries: float) -> float:
    query = 0.12 + rtt
    opening = 19 + 7 * rtt - query
    return opening / (opening + queries * query)
