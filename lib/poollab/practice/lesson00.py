"""Checks for lesson 00, on asyncio."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import Any

from poollab.clock import now
from poollab.practice._cases import seeded, smallest_first, trying
from poollab.practice._values import plain, shown
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.show.spans import Span, spans

# A time, and what happens then: a member's number, its negative to give up, or a title.
Step = tuple[float, int | str]


@exercise
def check_survey(survey: Callable[..., Any]) -> str:
    async def trial(delays: dict[str, float]) -> None:
        asked: list[str] = []
        log: list[Span] = []
        replies = {branch: f"{branch}: shelf {wait * 4:g}" for branch, wait in delays.items()}

        async def ask(branch: str) -> str:
            asked.append(branch)
            start = now()
            await asyncio.sleep(delays.get(branch, 1))
            log.append(Span(branch, start, now(), "answered"))
            return replies.get(branch, f"{branch} is not on the list")

        got = await survey(ask, list(delays))
        parts = list(got) if isinstance(got, list | tuple) else [got]
        if pending := [part for part in parts if isinstance(part, Awaitable)]:
            for coroutine in filter(asyncio.iscoroutine, pending):
                coroutine.close()  # or Python warns that it was never awaited
            raise Wrong("It returned unfinished work, not the replies. Is an `await` missing?")
        if (got := plain(got)) != (expected := list(replies.values())):
            raise Wrong(
                f"It returned {shown(got)}. Expected: {shown(expected)}. "
                "Return what `ask` gives for each of `branches`, in order."
            )
        if len(asked) != len(delays):
            raise Wrong(f"It asked {shown(asked)}. It should ask each branch once.")
        if now() > (slowest := max(delays.values())):
            raise Wrong(
                f"It took {now():g} s, though the slowest branch needs only {slowest:g}. "
                "Start every question before you wait for any.",
                spans(log, unit="s", says="A question that starts late ends late."),
            )

    cases: list[dict[str, float]] = [
        {"Market": 3},
        {"Hill": 5, "Harbour": 2},
        {"Hill": 5, "Harbour": 2, "Abbey": 4, "Market": 3},
        {f"Branch {n}": n * 37 % 101 + 0.25 for n in range(150)},
    ]
    for delays in cases:
        with trying(f"branches that take these times, in seconds: {shown(delays)}"):
            briefly(trial(delays))
    return "The waits overlapped, so each survey took only as long as its slowest branch."


@exercise
def check_visit(visit: Callable[..., Any]) -> str:
    async def trial(story: str, seconds: float, limit: float, result: object) -> None:
        key = f"key {seconds:g}"
        hook, reads, on_hook = [key], [], []
        cancelled = result is asyncio.CancelledError

        async def read() -> object:
            reads.append(reading := asyncio.create_task(asyncio.sleep(seconds)))
            on_hook.extend(hook)
            await reading
            on_hook.extend(hook)
            if isinstance(result, Exception):
                raise result
            return result

        caller = asyncio.current_task()
        assert caller
        due = f"{'raise' if isinstance(result, Exception) else 'return'} {result!r}", seconds
        if cancelled:
            asyncio.get_running_loop().call_later(10, caller.cancel)
            due = "raise CancelledError()", 10
        elif seconds > limit:
            due = "return 'closed'", limit
        try:
            ending = f"return {plain(await visit(hook, read, limit))!r}"
        except (Exception, asyncio.CancelledError) as error:
            if not (error is result or isinstance(error, TimeoutError | asyncio.CancelledError)):
                raise
            ending = f"raise {error!r}"
        if (ending, now()) != due:
            raise Wrong(
                f"When {story}, visit should {due[0]} after {due[1]:g} s. "
                f"Yours would {ending} after {now():g} s."
            )
        if on_hook:
            raise Wrong("The key should be off the hook for as long as the reading lasts.")
        if hook != [key]:
            raise Wrong(
                f"When {story}, the hook ends up as {hook}. Expected: {[key]}. "
                "In `finally`, put back the key that you took."
            )
        try:
            await asyncio.sleep(0.001)  # a cancelled task needs a turn in which to stop
            if asyncio.all_tasks() - {caller}:
                what = "a task of yours" if all(one.done() for one in reads) else "read()"
                raise Wrong(
                    f"When {story}, {what} is still running after visit has ended. It should be "
                    "cancelled. `asyncio.timeout` does that. `asyncio.wait` and `shield` do not."
                )
            await asyncio.sleep(limit)
        except asyncio.CancelledError:
            raise Wrong(
                f"When {story}, visit leaves a timer that cancels its caller later."
            ) from None

    errors = LookupError, ConnectionError, RuntimeError, ValueError, Exception
    stories = [
        ("the reading ends in time", 20, 60, "notes"),
        ("the reading outlasts the limit", 90, 60, "notes"),
        ("the limit is shorter", 2, 1.5, "notes"),
        ("the limit is 0", 1, 0, "notes"),
        ("the reading ends just in time", 7199.9, 7200, "long notes"),
        ("the notes are empty", 3, 60, ""),
        *(("the reading fails", 5, 60, kind("no such book")) for kind in errors),
        ("its caller cancels it", 90, 60, asyncio.CancelledError),
    ]
    for story, seconds, limit, result in stories:
        with trying(f"limit={limit:g}, and a read() that takes {seconds:g} s"):
            briefly(trial(story, seconds, limit, result))
    return "The key came back after a finish, a timeout, an error and a cancellation."


@exercise
def check_deliveries(make: Callable[[], Any]) -> str:
    stories: dict[str, list[Step]] = {
        "one member waits": [(1, 1), (2.7183, "Emma")],  # a waiter that polls is late
        "two members wait": [(1, 1), (2, 2), (3, "Emma")],
        "one comes between deliveries": [(1, 1), (2, "Emma"), (3, 2), (4, "Dracula")],
        "nobody waits for the first delivery": [(1, "Emma"), (2, 1), (3, "Dracula")],
        "one of three gives up": [(1, 1), (2, 2), (3, 3), (4, -2), (5, "Emma")],
        "two deliveries come together": [(1, 1), (2, "Emma"), (2, "Dracula")],
        "one gives up just before a delivery": [(1, 1), (2, 2), (3, -1), (3, "Emma")],
        "one comes just after a delivery": [(1, 1), (2, "Emma"), (2, 2), (3, "Emma")],
        "a crowd waits": [*((1, member) for member in range(1, 151)), (2, "Emma")],
    }
    busy_days = [("members come and go", day) for day in smallest_first(seeded(_day, 40))]
    for story, steps in [*stories.items(), *busy_days]:
        with trying("; ".join(map(_step_text, steps[:12])) + "; …" * (len(steps) > 12)):
            briefly(_deliver(make, story, steps))
    story = "another Deliveries object announces 'Ulysses' at 1.5 s"
    with trying("; ".join(map(_step_text, steps := stories["one member waits"]))):
        briefly(_deliver(make, story, steps, rival=True))
    return "Everyone who stayed heard the next title, and those who left upset nobody."


async def _deliver(
    make: Callable[[], Any], story: str, steps: list[Step], rival: bool = False
) -> None:
    deliveries = make()
    if rival:
        asyncio.get_running_loop().call_at(1.5, make().announce, "Ulysses")
    tasks: dict[int, asyncio.Task[str]] = {}
    due: dict[int, str] = {}
    came: list[int] = []

    async def member(number: int) -> str:
        came.append(number)
        try:
            return f"hears {await deliveries.wait()!r} at {now():.10g} s"
        except asyncio.CancelledError:
            return f"is cancelled at {now():.10g} s"

    # A newcomer's task is made first, so it runs after a delivery but before anyone else wakes.
    for at, what in sorted(steps, key=lambda step: (step[0], isinstance(step[1], str))):
        if at > now():  # steps at one time have no `await` between them
            await asyncio.sleep(at - now())
        if isinstance(what, str):
            due = dict.fromkeys(came, f"hears {what!r} at {at} s") | due
            try:
                plain(deliveries.announce(what))  # objects to an `async def`
            except asyncio.InvalidStateError:
                raise Wrong(
                    f"When {story}, announce fills a Future that is already filled or cancelled. "
                    "Ask `done()` first."
                ) from None
        elif what > 0:
            tasks[what] = asyncio.create_task(member(what))
        elif -what not in due:
            tasks[-what].cancel()
            due[-what] = f"is cancelled at {at} s"
    await asyncio.sleep(60)
    for number, task in tasks.items():
        if (got := task.result() if task.done() else "never hears a title") != due[number]:
            hint = " If members share a Future, one who leaves cancels it for all."
            raise Wrong(
                f"When {story}, member {number} {got}. Expected: this member {due[number]}."
                + hint * ("cancelled" in got)
            )


def _day(chance: random.Random) -> list[Step]:
    steps: list[Step] = [(at, f"Volume {at}") for at in (*chance.sample(range(3, 30, 3), 2), 30)]
    for member, at in enumerate(sorted(chance.choices(range(1, 24, 3), k=chance.randint(2, 4))), 1):
        steps += [(at, member), (at + chance.choice([1, 4]), -member)][: chance.randint(1, 2)]
    return sorted(steps, key=lambda step: step[0])


def _step_text(step: Step) -> str:
    at, what = step
    if isinstance(what, str):
        return f"announce({what!r}) at {at} s"
    return f"member {abs(what)} {'waits' if what > 0 else 'gives up'} at {at} s"
