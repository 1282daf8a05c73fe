"""Checks for lesson 10, on timeouts and deadlines."""

import asyncio
import math
from collections.abc import Callable
from itertools import product
from typing import Any

from poollab.clock import now
from poollab.limits import DEADLINE_HEADER, Deadline
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._cases import call_text, compare, seeded, smallest_first, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._endings import CANCELLED, TIMED_OUT, ending, settle
from poollab.practice._pools import hold
from poollab.practice._values import number, plain, shown
from poollab.timing import ms


@exercise
def check_read_timeout(read_timeout: Callable[[dict[str, str], float], Any]) -> str:
    def reference(headers: dict[str, str], cap: float) -> float:
        return min(cap, max(0, float(headers.get(DEADLINE_HEADER, "inf")) / 1000))

    def why(_: object, headers: dict[str, str], cap: float) -> str:
        if DEADLINE_HEADER not in headers:
            return f"With no {DEADLINE_HEADER} header, the service's own cap applies."
        if int(headers[DEADLINE_HEADER]) <= 0:
            return "A header of 0 means expired, not absent. So does a negative header."
        return "The header is in milliseconds. The result is in seconds, and at most the cap."

    pairs: list[tuple[int, float]] = [*product((0, -5, 1, 1800, 4999, 5000, 5001, 10**9), (5, 900))]
    pairs += seeded(lambda r: (r.randint(-9000, 60_000), r.randint(10, 99) / 2))
    cases = [({DEADLINE_HEADER: str(left)}, cap) for left, cap in pairs]
    cases += [({}, 5), ({}, 0.25), ({}, 86_400), ({"host": "library"}, 30)]
    cases += [({"content-length": "12", DEADLINE_HEADER: "250"}, 0.5)]

    async def read() -> None:  # on the virtual clock, for an answer that uses Deadline
        compare("read_timeout", read_timeout, reference, cases, why=why)
        for nonsense in ("soon", "", "-", "12ms", "nan", "inf"):
            headers = {DEADLINE_HEADER: nonsense}
            with trying(call_text("read_timeout", (headers, 30))):
                try:
                    guess = read_timeout(headers, 30)
                except ValueError:
                    continue
                raise Wrong(f"It gave {shown(guess)}. Expected: ValueError, as from `int`.")

    briefly(read())
    return "Absent, expired, too long and nonsense each get their own answer."


@exercise
def check_renew(renew: Callable[..., Any]) -> str:
    async def trial(left: int, queue: int, restart: bool = False, cancel: bool = False) -> None:
        await asyncio.sleep(100)  # so that a moment cannot pass for a length of time
        async with Pool(server := Server(), size=1, min_size=1, timeout=600) as pool:
            other = asyncio.create_task(hold(pool, (queue + 100) / 1000))
            await asyncio.sleep(0.1 if queue else 0.2)
            if restart:
                other.get_loop().call_later(0.1, server.restart)
            deadline = Deadline(now() + left / 1000)
            got = await ending(renew(pool, deadline), 0.3 if cancel else math.inf)
            await settle()
            if left <= 0 and pool.stats.loans > 1:
                raise Wrong("The deadline had already passed, but it still acquired a connection.")
            if cancel:
                got.expect(CANCELLED, 300, "Do not catch CancelledError.")
            elif restart:
                got.expect("raised ConnectionResetError", 400, "Send 2 queries, and hide no error.")
            elif left > queue + 800:
                got.expect("returned 'renewed'", queue + 800, "There is time for both queries.")
            else:
                place = "in the queue" if left < queue else "in a query"
                why = f"The deadline passed while it was {place}. All the waits share one deadline."
                got.expect(TIMED_OUT, max(0, left), why if left > 0 else "It is too late to start.")
            if pool.stats.waiting or pool.stats.busy > (not other.done()):
                raise Wrong(f"It {got}, but it still holds a connection or waits for one.")

    cases = [(900, 0), (600, 0), (1000, 5000), (1000, 900), (0, 0), (-50, 0), (0, 500)]
    cases += [(1, 0), (799, 0), (801, 0), (90_000, 60_000)]
    cases += smallest_first(
        seeded(lambda r: (r.randrange(5, 4000, 10), r.randrange(0, 3000, 10)), 30)
    )
    for left, queue in cases:
        with trying(f"the deadline is in {left:,} ms, and a connection is free in {queue:,} ms."):
            briefly(trial(left, queue))
    with trying("the deadline is in 900 ms, and the server restarts during the first query."):
        briefly(trial(900, 0, restart=True))
    with trying("the deadline is in 900 ms, and the caller cancels it after 300 ms."):
        briefly(trial(900, 0, cancel=True))
    return "One deadline covers the queue and both queries, and an expired request costs nothing."


@exercise
def check_book_page(book_page: Callable[..., Any]) -> str:
    # In ms: the time left, and what each part needs. A timeout of exactly 50 is left out, because
    # rounding decides on which side of the limit it falls.
    cases = [(2000, 200, 100), (2000, 200, 9000), (2000, 1700, 100), (2000, 1700, 300)]
    cases += [(2000, 1849, 10), (2000, 1851, 10), (700, 9000, 100), (151, 10, 10), (149, 10, 10)]
    cases += [(0, 10, 10), (600_000, 90_000, 499)]
    cases += smallest_first(
        seeded(
            lambda r: (r.randrange(5, 2000, 10), r.randrange(10, 900, 10), r.randrange(2, 700, 10)),
            60,
        )
    )
    for left, details, reviews in cases:
        with trying(f"{left:,} ms left. Details need {details:,} ms, and reviews {reviews:,} ms."):
            briefly(_ask_for(book_page, left, {"details": details, "reviews": reviews}))
    with trying("2,000 ms left. The caller cancels it at 300 ms, while it waits for the reviews."):
        briefly(_ask_for(book_page, 2000, {"details": 200, "reviews": 400}, cancel=True))
    return "The page is always in time, with reviews whenever there is room for them."


async def _ask_for(
    book_page: Callable[..., Any], left: int, needs: dict[str, int], cancel: bool = False
) -> None:
    calls = []

    async def fetch(name: str, timeout: object) -> str:
        calls.append((name, timeout))
        async with asyncio.timeout(plain(timeout)):
            await asyncio.sleep(needs.get(name, 0) / 1000)
        return f"{name} of book {left}"

    await asyncio.sleep(100)
    got = await ending(book_page(fetch, Deadline.after(left / 1000)), 0.3 if cancel else math.inf)
    if cancel:
        return got.expect(CANCELLED, 300, "Catch only TimeoutError.")
    due, parts, spent = [], {}, 0
    for name, cap in [("details", left), ("reviews", 500)]:
        if (timeout := min(cap, left - spent - 100)) < 50:
            break
        due.append((name, timeout))
        spent += min(timeout, needs[name])
        if needs[name] > timeout:
            break
        parts[name] = f"{name} of book {left}"
    given = [
        (name, round(ms(number(each, f"The timeout for the {name}")), 0)) for name, each in calls
    ]
    if given != due:
        made, wanted = (
            ", ".join(f"fetch({name!r}, {timeout / 1000:g})" for name, timeout in each) or "none"
            for each in (given, due)
        )
        raise Wrong(
            f"Your calls: {made}. Expected calls: {wanted}. "
            "The timeout is min(cap, time left - 100 ms). Skip a call only if that is under 50 ms."
        )
    outcome = f"returned {parts['details'], parts.get('reviews')}" if parts else TIMED_OUT
    got.expect(outcome, spent, "The page needs its details. Reviews that fail become None.")
