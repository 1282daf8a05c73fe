"""Checks for lesson 01, on the cost of opening a connection."""

import math
import sqlite3
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from poollab import library
from poollab.practice._cases import compare, seeded, trying
from poollab.practice._checking import Wrong, exercise
from poollab.practice._values import is_whole, number, plain
from poollab.timing import figure

Timer = Callable[[], float]
MOST_READINGS = 10_000


@exercise
def check_titles(titles: Callable[..., Any]) -> str:
    path = library.build(loans=1000)  # which adds 50 books
    opened: list[sqlite3.Connection] = []

    def connect() -> sqlite3.Connection:
        opened.append(tidying.enter_context(closing(library.connect(path))))
        return opened[-1]

    def watched(_: object, book_ids: list[int]) -> object:
        opened.clear()
        try:
            found = plain(titles(connect, list(book_ids)))
        finally:
            after = f" after {error!r}" if (error := sys.exception()) else ""
            for connection in opened:
                with suppress(sqlite3.ProgrammingError):  # which a closed connection raises
                    connection.execute("SELECT 1")
                    raise Wrong(f"The connection was left open{after}. Use `with closing(...)`.")
        if book_ids and len(opened) != 1:
            raise Wrong(f"It opened {len(opened)} connections. It needs just one.")
        return found

    with ExitStack() as tidying:
        known = dict(connect().execute("SELECT book_id, title FROM book"))
        compare(
            "titles",
            watched,
            lambda _, book_ids: [known[book] for book in book_ids],
            [(connect, ids) for ids in ([], [3], [3, 1], [1, 1], [40, 7, 55, 7], [*known] * 3)],
            why=lambda *_: "It should return one title for each id, in the order of the ids.",
        )
        with trying("titles(connect, [1, 999]), where there is no book 999"):
            try:
                watched(connect, [1, 999])
            except Exception as error:  # the answer may raise whichever it likes
                if isinstance(error, Wrong):
                    raise
        connect().execute("DROP TABLE book")
        with trying("titles(connect, [1]), where the query fails"), suppress(sqlite3.Error):
            raise Wrong(f"It returned {watched(connect, [1])}. Let the error through.")
    return "All the queries shared one connection, and it was closed afterwards."


@exercise
def check_queries_needed(queries_needed: Callable[[float, float], Any]) -> str:
    def answer(rtt: float, share: float) -> float:
        return number(queries_needed(rtt, share), "queries_needed")

    def why(got: float, rtt: float, share: float) -> str:
        if not is_whole(got, 1):
            return "Queries come in whole numbers, from 1."
        if got < _break_even(rtt, share):
            return f"With {got:g}, opening is still {_opening_share(rtt, got):.3%} of the time."
        return "Fewer are enough. Opening includes no query, and is part of the total time."

    cases = [(0.0, 0.7), (1, 0.1), (0, 0.007), (50, 0.1), (20, 0.9)]
    cases += seeded(lambda chance: (chance.randint(0, 200) / 2, chance.randint(2, 95) / 100), 60)
    cases = [case for case in cases if 1e-6 < _break_even(*case) % 1 < 1 - 1e-6]
    compare("queries_needed", answer, lambda *case: math.ceil(_break_even(*case)), cases, why=why)
    # Where the share is met exactly, rounding can tip a right answer, but not at both of these.
    if (got := answer(8.96, 0.5)) != 8 and answer(18.04, 0.5) != 7:
        raise Wrong(
            f"queries_needed(8.96, 0.5) gave {got:g}. Expected: 8. With 8 queries, opening is "
            'exactly half of the time, and "at most" allows that.'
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

        b = 0.05 + ratio / 100
        with trying(f"A usually takes {figure(ratio * b)} s, and B {figure(b)} s"):
            answer = number(fair_ratio(lambda: read(ratio * b), lambda: read(b)), "fair_ratio")
            # On a machine that keeps slowing, even the second of a pair is a little slower.
            if not math.isclose(answer, ratio, rel_tol=0.2 if machine == "gets busier" else 0.02):
                raise Wrong(
                    f"On a machine that {machine}, A takes {ratio} times as long as B, "
                    f"but you said {figure(answer)}. {advice}"
                )
        return taken

    for ratio in (2, 0.4, *seeded(lambda chance: chance.randint(1, 150) / 10, 4)):
        readings = race(ratio, "is quiet", lambda n: 1, "Divide the seconds that A returns by B's.")
    race(7, "starts cold", partial(_hiccup, 1), "The first reading was slow: warm up.")
    for unlucky in range(2, readings + 1):
        if min(unlucky, readings - unlucky) < 20 or abs(unlucky - readings / 2) < 3:
            advice = f"Reading {unlucky} was far too long: take several, and use the median."
            race(3, "hiccups", partial(_hiccup, unlucky), advice)
    race(
        2,
        "gets busier",
        lambda n: 1 + 2 * n / readings,
        "Whichever job ran later looked slower: let them take turns, for several rounds.",
    )
    return "Your ratio survives a cold start, a hiccup and a busy spell."


def _hiccup(unlucky: int, reading: int) -> float:
    return 1000 if reading == unlucky else 1


def _break_even(rtt: float, share: float) -> float:
    """The number of queries, perhaps not whole, at which opening is exactly that share."""
    return (1 / share - 1) / (1 / _opening_share(rtt, 1) - 1)


def _opening_share(rtt: float, queries: float) -> float:
    query, opening = 0.12 + rtt, 18.88 + 6 * rtt
    return opening / (opening + queries * query)
