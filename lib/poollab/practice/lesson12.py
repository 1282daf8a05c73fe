"""Checks for lesson 12, on retries."""

import asyncio
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from random import Random
from typing import Any

from poollab.clock import now
from poollab.practice._cases import seeded, smallest_first, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._endings import CANCELLED, TIMED_OUT, RequestFailed, ending, settle
from poollab.practice._scripted import Calls, outcome_text
from poollab.practice._values import number, shown


@exercise
def check_policy(policy: Callable[[int], Iterable[float]]) -> str:
    def retries(member: int, failures: int) -> list[float]:
        with trying(f"policy({member})"):
            if not isinstance(pauses := policy(member), Iterable):
                raise Wrong(f"It gave {shown(pauses)}. Expected: the pauses before the retries.")
            return [number(pause, "A pause") for pause in islice(pauses, failures)]

    def outage(members: range, when: str) -> None:
        pauses = [retries(member, 100) for member in members]
        made = [len(each) for each in pauses]
        # By the second half, a jar that was full at the start is empty, and only the share counts.
        if sum(made) > 210 or not 45 <= sum(made[500:]) <= 52:
            raise Wrong(
                f"When every attempt failed{when}, 1,000 members made {sum(made):,} retries. "
                "Expected: about 100, from one budget of 10% that they all share."
            )
        if len(firsts := {each[0] for each in pauses if each}) < 10:
            raise Wrong(f"Every first pause was in {firsts}. Expected: the jitter of `backoff`.")

    outage(range(1000), "")
    for member in range(1000, 1500):
        if not retries(member, fails := member % 47 == 0) and fails:
            raise Wrong(
                f"After an outage, 1 member in 47 had a failure. policy({member}) gave no retry. "
                "Expected: a retry. Every member adds to the budget, and only a retry spends it."
            )
    outage(range(1500, 2500), " in a second outage")
    return "The members share one jar, so an outage adds about a tenth to the traffic."


_Attempt = tuple[int, Any]  # how long it takes, and its result or the class of its error


@exercise
def check_retry_until(retry_until: Callable[..., Any]) -> str:
    lost = [ConnectionResetError, ConnectionRefusedError]
    final = ["a book", None, RequestFailed, TimeoutError, PermissionError]

    def draw(r: Random) -> tuple[list[_Attempt], list[float], float]:
        pauses: list[float] = [r.randrange(4) for _ in range(r.randrange(6))]
        script = [(r.randint(1, 3), r.choice(lost * 6 + final)) for _ in [0, *pauses]]
        return script, pauses, r.randrange(20) + 0.5

    failing: list[_Attempt] = [(1, lost[0]), (1, ConnectionError), (1, lost[1])]
    cases: list[tuple[list[_Attempt], list[float], float]]
    cases = [([(1, last), (1, "a film")], [1], 60) for last in final + lost]
    cases += [(failing, [1, 2], allowed) for allowed in (60, 4, 5, 5.25, 2.5, 0)]
    for script, pauses, allowed in cases + smallest_first(seeded(draw, 80)):
        steps = ", ".join(f"{shown(outcome)} in {took} s" for took, outcome in script)
        with trying(f"pauses {pauses}, and a deadline in {allowed:g} s. Attempts give {steps}."):
            briefly(_attempts(retry_until, script, pauses, allowed))
    for cancel_after in (0.5, 1.5):
        with trying(f"attempts and pauses of 1 s. The caller cancels it at {cancel_after} s."):
            briefly(_attempts(retry_until, failing, [1, 1], 60, cancel_after))
    return "It retries only what may work next time, and always ends by the deadline."


def _due(script: list[_Attempt], pauses: list[float], allowed: float) -> tuple[str, float, str]:
    """How the call should end, after how many seconds, and why."""
    at = 0.0
    for (took, outcome), pause in zip(script, [*pauses, math.inf], strict=True):
        if (at := at + took) > allowed:
            return TIMED_OUT, allowed, "An attempt that is running at the deadline must stop."
        if not isinstance(outcome, type):
            return outcome_text(outcome), at, "Return the first result, whatever it is."
        if not issubclass(outcome, ConnectionError):
            return outcome_text(outcome), at, "Retry only a ConnectionError."
        if at + pause >= allowed:
            break
        at += pause
    why = "No pause is left" if pause == math.inf else "The next pause would reach the deadline"
    return outcome_text(outcome), at, f"{why}, so raise the last attempt's error at once."


async def _attempts(
    retry_until: Callable[..., Any],
    script: list[_Attempt],
    pauses: list[float],
    allowed: float,
    cancel_after: float = math.inf,
) -> None:
    to_come, calls = iter(script), Calls()

    async def ask() -> object:
        return await calls.run("attempt", *next(to_come, script[-1]))

    await asyncio.sleep(100)  # so that a moment cannot pass for a length of time
    got = await ending(retry_until(ask, given := list(pauses), now() + allowed), cancel_after)
    await settle()
    if given != pauses:
        raise Wrong(f"You changed the list of pauses to {given}. Its owner needs it again.")
    outcome, at, why = _due(script, pauses, allowed)
    if cancel_after < at:
        outcome, at, why = CANCELLED, cancel_after, "Do not catch CancelledError."
    elif got.outcome.startswith("raised Connection") and got.after_ms < 1000 * at:
        why = "Retry every kind of ConnectionError after each pause that fits, even a pause of 0."
    got.expect(outcome, 1000 * at, why)
    if calls.running:
        raise Wrong(f"It {got}, but an attempt was still running. Cancel it.")


_PENCE = {"a": 50, "b": 80}
_WAITS, _GIVES_UP, _RETRIES = "waits", "gives up after 0.5 s", "retries at once on an error"
_Caller = tuple[float, str, str]  # when it comes, its key, and what it does


@exercise
def check_till(make_till: Callable[..., Any]) -> str:
    def draw(r: Random) -> tuple[int, list[_Caller]]:
        times = sorted(r.sample(range(8), r.randint(2, 5)))
        kinds = [_WAITS, _GIVES_UP, _RETRIES]  # 0.3 s apart, so that none comes as a charge ends
        return r.randrange(3), [(at * 0.3, r.choice("aab"), r.choice(kinds)) for at in times]

    first, impatient = (0, "a", _WAITS), (0, "a", _GIVES_UP)
    cases: list[tuple[int, list[_Caller]]]  # how many charges fail for each key, and the callers
    cases = [(0, [first]), (0, [first, (0.3, "a", _WAITS)]), (0, [first, first]), (1, [first])]
    cases += [(0, [impatient]), (1, [impatient]), (0, [first, (0, "b", _WAITS)])]
    cases += [(1, [(0, "a", _RETRIES), (0.3, "a", _RETRIES)])]
    for failures, callers in cases + smallest_first(seeded(draw, 50)):
        # One more attempt for each key, much later, finds what the till has remembered.
        callers += [(3600, key, _WAITS) for key in sorted({key for _, key, _ in callers})]
        story = " ".join(f"A caller at {t:g} s pays {key!r} and {how}." for t, key, how in callers)
        faults = ["", " The first for each key fails.", " The first 2 for each key fail."]
        with trying(f"a charge takes 1 s.{faults[failures]} {story}"):
            _pay_fines(make_till, failures, callers)
    briefly(_one_at_a_time(make_till))
    return "Each fine is paid once, however many attempts arrive and whenever they do."


def _pay_fines(make_till: Callable[..., Any], failures: int, callers: list[_Caller]) -> None:
    began: dict[int, list[float]] = {pence: [] for pence in _PENCE.values()}
    taken: list[int] = []
    attempts: list[int] = []
    problems = ["Your code never finishes. Look for a loop that awaits for ever."]

    async def charge(pence: int) -> str:
        began[pence].append(now())
        fails = len(began[pence]) <= failures
        if not fails:
            taken.append(pence)  # the money has gone, even if the caller now gives up
        await asyncio.sleep(1)
        if fails:
            raise RequestFailed("The bank refused.")
        return f"receipt for {pence}p"

    async def pay(till: Any, key: str, again: bool) -> object:
        attempts.append(_PENCE[key])
        with suppress(*[RequestFailed] if again else []):
            return await till.pay(key, _PENCE[key])
        return await pay(till, key, again=False)

    async def caller(till: Any, at: float, key: str, does: str) -> str | None:
        """What went wrong for this caller, if anything did."""
        await asyncio.sleep(at)
        got = await ending(pay(till, key, does == _RETRIES), 0.5 if does == _GIVES_UP else 60)
        pence, said = _PENCE[key], f"The attempt at {at:g} s to pay {key!r} {got}."
        # An attempt that overlaps a charge that fails may share its error, or charge again.
        failed = any(at < each + 1 < now() + 1e-6 for each in began[pence][:failures])
        if (times := taken.count(pence)) > 1:
            return (
                f"The money for {key!r} was taken {times} times. Expected: once. Remember a charge "
                "from its start unless it fails, and let it finish if its caller is cancelled."
            )
        if len(began[pence]) > attempts.count(pence):
            return f"{said} It charged again by itself. Expected: the charge's error."
        if got.outcome == "raised RequestFailed" and not failed:
            return f"{said} That is from a charge that failed earlier. Expected: a new charge."
        if got.outcome == "raised RequestFailed" or does == _GIVES_UP:
            return None
        if got.after_ms == 60_000:
            said = f"The attempt at {at:g} s to pay {key!r} was still waiting after 60 s."
        if got.outcome != f"returned 'receipt for {pence}p'" or not times:
            return f"{said} Expected: the receipt or the error from this till's charge."
        if got.after_ms > (most := 1000 * (failures + 1)) + 100:
            return f"{said} Expected: at most {most:,} ms. Keys must not wait for each other."
        return None

    async def day() -> None:
        till = make_till(charge)
        found = await asyncio.gather(*(caller(till, *each) for each in callers))
        problems[:] = filter(None, found)

    # simulate raises a charge's error that nobody was there to see, which is no mistake.
    with suppress(RequestFailed):
        briefly(day())
    if problems:
        raise Wrong(problems[0])


async def _one_at_a_time(make_till: Callable[..., Any]) -> None:
    charges = []

    async def charge(pence: int) -> int:
        charges.append(pence)
        if len(charges) == 1:
            raise TimeoutError
        return 0

    till, story = make_till(charge), "charge raises TimeoutError once, and then returns receipt 0."
    for key, pence, due, why in [
        ("a", 50, 1, "Call `charge` once."),
        ("a", 50, 2, "After any kind of error, charge again."),
        ("a", 50, 2, "Even 0 is a receipt. And making another Till must not change this one."),
        ("b", 50, 3, "Only the key identifies a payment."),
        ("a", 80, 3, "Only the key identifies a payment."),
    ]:
        with trying(story := f"{story} Then pay({key!r}, {pence})."):
            with suppress(Exception):  # a till may refuse a known key with a new amount
                await till.pay(key, pence)
            if len(charges) != due:
                raise Wrong(f"It called `charge` {len(charges)} times. Expected: {due}. {why}")
        make_till(charge)
