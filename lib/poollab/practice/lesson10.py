"""Checks for lesson 10, on timeouts and deadlines."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

from poollab.clock import now
from poollab.limits import DEADLINE_HEADER, Deadline
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.timing import ms


@exercise
def check_read_timeout(read_timeout: Callable[[dict[str, str], float], Any]) -> str:
    cases = [
        ("1800", 30, 1.8, "The header is in milliseconds, and the answer in seconds."),
        (None, 30, 30, "With no header, the service's own cap applies."),
        (None, 5, 5, "With no header, the service's own cap applies."),
        ("0", 30, 0, "A header of 0 means expired, not absent."),
        ("-5", 30, 0, "A negative header has expired too, so no time is left."),
        ("60000", 5, 5, "A caller cannot have more than the cap."),
    ]

    async def read(headers: dict[str, str], cap: float) -> object:
        return read_timeout(headers, cap)  # on the virtual clock, for an answer that uses Deadline

    for text, cap, expected, why in cases:
        headers = {} if text is None else {DEADLINE_HEADER: text}
        call = f"read_timeout({headers}, {cap})"
        if not math.isclose(answer := number(briefly(read(headers, cap)), call), expected):
            raise Wrong(f"{call} gave {answer:g}, not {expected:g}. {why}")
    for nonsense in ("soon", ""):
        try:
            guess = briefly(read({DEADLINE_HEADER: nonsense}, 30))
        except ValueError:
            continue
        raise Wrong(f"A header of {nonsense!r} gave {guess!r}. Nonsense should raise ValueError.")
    return "Absent, expired, too long and nonsense each get their own answer."


@exercise
def check_renew(renew: Callable[..., Any]) -> str:
    async def trial(allowed: float, queue: float) -> tuple[object, float, int]:
        async with Pool(Server(), size=1, min_size=1, timeout=60) as pool:

            async def get_there_first() -> None:
                async with pool.connection():
                    await asyncio.sleep(queue)

            other = asyncio.create_task(get_there_first())
            await asyncio.sleep(0.1)
            try:
                result = await renew(pool, Deadline.after(allowed))
            except TimeoutError:
                result = TimeoutError
            took = ms(now() - 0.1)
            await other
            if pool.stats.busy:
                raise Wrong("Its connection was never given back.")
            return result, took, pool.stats.loans - 1

    result, took, _ = briefly(trial(0.9, queue=0))
    if (result, took) != ("renewed", 800):
        raise Wrong("With 900 ms left, both queries fit: it should return 'renewed' after 800 ms.")
    for allowed, queue, place in [(0.6, 0, "second query"), (1, 5, "queue"), (1, 0.9, "query")]:
        result, took, _ = briefly(trial(allowed, queue))
        if took != ms(allowed):
            raise Wrong(
                f"A deadline {ms(allowed):g} ms away passed while it was in the {place}, but it "
                f"ended after {took:g} ms. All the waits share one allowance."
            )
        if result is not TimeoutError:
            raise Wrong(f"At the deadline it should raise TimeoutError, not return {result!r}.")
    result, _, loans = briefly(trial(0, queue=0))
    if loans:
        raise Wrong("The deadline had already passed, and it still borrowed a connection.")
    if result is not TimeoutError:
        raise Wrong(f"An expired request should raise TimeoutError, not return {result!r}.")
    return "One deadline covers the queue and both queries, and an expired request costs nothing."


@exercise
def check_book_page(book_page: Callable[..., Any]) -> str:
    whole, half = ("the details", "the reviews"), ("the details", None)
    # All in ms: the time left, what the details and reviews need, and the timeouts they should get.
    cases = [
        (2000, 200, 100, [1900, 500], whole),
        (2000, 200, 9000, [1900, 500], half),
        (2000, 1700, 100, [1900, 200], whole),
        (2000, 1700, 300, [1900, 200], half),
        (2000, 1870, 100, [1900], half),
        (700, 9000, 100, [600], TimeoutError),
        (130, 200, 100, [], TimeoutError),
    ]
    for left, details, reviews, timeouts, expected in cases:
        page, given = briefly(_ask_for(book_page, left, {"details": details, "reviews": reviews}))
        day = f"With {left} ms left, details that need {details} ms and reviews that need {reviews}"
        if given and min(given) < 50:
            raise Wrong(f"{day}, you made a call with {min(given)} ms: under one round trip.")
        if given != timeouts:
            raise Wrong(
                f"{day}, your calls had timeouts of {given} ms, not {timeouts}. Each gets the "
                "lesser of its cap and what remains by then, after keeping 100 ms back."
            )
        if page != expected:
            should = "raise TimeoutError" if expected is TimeoutError else f"return {expected}"
            did = "raised TimeoutError" if page is TimeoutError else f"returned {page!r}"
            raise Wrong(f"{day}, it should {should}, but it {did}.")
    return "The page is always in time, with reviews whenever there is room for them."


async def _ask_for(
    book_page: Callable[..., Any], left_ms: int, needs_ms: dict[str, int]
) -> tuple[object, list[int]]:
    given = []

    async def fetch(name: str, timeout: float) -> str:
        given.append(round(ms(number(timeout, f"The timeout for the {name}"))))
        async with asyncio.timeout(timeout):
            await asyncio.sleep(needs_ms[name] / 1000)
        return f"the {name}"

    try:
        page = await book_page(fetch, Deadline.after(left_ms / 1000))
    except TimeoutError:
        return TimeoutError, given
    return tuple(page) if isinstance(page, list) else page, given
