"""Try an answer on many cases, the smallest first, so that the failure shown is easy to follow."""

import copy
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from poollab.practice._checking import Wrong
from poollab.practice._values import plain, same, shown, single


def seeded[T](draw: Callable[[random.Random], T], count: int = 200) -> list[T]:
    """Random cases that are the same in every run, and in the browser."""
    chance = random.Random(count)
    return [draw(chance) for _ in range(count)]


def smallest_first[T](cases: Iterable[T]) -> list[T]:
    """In order of how many values a case holds, and then of how large its numbers are."""

    def size(case: object) -> tuple[int, float]:
        values = list(_leaves(case))
        return len(values), sum(abs(each) for each in values if isinstance(each, int | float))

    return sorted(cases, key=size)


@contextmanager
def trying(case: str) -> Iterator[None]:
    """Any failure in this block, even an error or an endless loop, also shows its input."""
    try:
        yield
    except BaseException as error:
        error.add_note(f"Input: {case}")
        raise


def call_text(name: str, arguments: Iterable[object]) -> str:
    return f"{name}({', '.join(map(shown, arguments))})"


def compare(
    name: str,
    answer: Callable[..., object],
    reference: Callable[..., object],
    cases: Iterable[tuple[Any, ...]],
    *,
    why: Callable[..., str | None] = lambda *_: None,
    tolerance: float = 1e-9,
) -> None:
    """Raise Wrong at the smallest case in which a function disagrees with the reference.

    `why(got, *arguments)` may add a sentence about the likely mistake.
    """
    expectations = [(case, plain(reference(*case))) for case in smallest_first(cases)]
    for case, expected in expectations:
        call = call_text(name, case)
        with trying(call):
            value = answer(*copy.deepcopy(case))
            got = plain(value) if isinstance(expected, list) else single(value)
        if same(got, expected, tolerance):
            continue
        if got is None and all(each is not None for _, each in expectations):
            reason = "Is a `return` missing?"
        else:
            reason = why(got, *case) or ""
        raise Wrong(f"{call} gave {shown(got)}. Expected: {shown(expected)}. {reason}".rstrip())


def _leaves(case: object) -> Iterator[object]:
    if isinstance(case, Mapping | list | tuple | set | range):
        for part in case.values() if isinstance(case, Mapping) else case:
            yield from _leaves(part)
    else:
        yield case
