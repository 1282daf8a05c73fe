"""Checks for lesson 00, on asyncio."""

import asyncio
import gc
from collections.abc import Callable, Collection
from typing import Any

from poollab.clock import now
from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._endings import settle
from poollab.practice._scripted import produce
from poollab.practice._values import expect, plain, shown
from poollab.show.spans import Span, spans

# A time, and what happens then: a member's number, its negative to give up, or a title.
Step = tuple[float, int | str]


class NoSuchBook(ConnectionError, LookupError, RuntimeError, ValueError):
    """Has many bases, so that any `except` that is too wide catches it."""


@exercise
def check_survey(survey: Callable[..., Any]) -> str:
    async def trial(delays: dict[str, float]) -> None:
        log: list[Span] = []
        replies = {branch: f"{branch}: shelf {wait * 4:g}" for branch, wait in delays.items()}

        async def ask(branch: str) -> str:
            start = now()
            await asyncio.sleep(delays.get(branch, 1))
            log.append(Span(branch, start, now(), "answered"))
            return replies.get(branch, f"{branch} is not on the list")

        why = "Await what `ask` gives for each of `branches`, and return the replies in order."
        expect("It returned", plain(await survey(ask, list(delays))), [*replies.values()], why)
        if now() > (slowest := max(delays.values(), default=0)):
            raise Wrong(
                f"It took {now():g} s, though the slowest branch needs only {slowest:g}. "
                "Start every question before you wait for any.",
                spans(log, unit="s", says="A question that starts late ends late."),
            )
        await asyncio.sleep(slowest * 2)  # for any question that nobody awaited
        if len(log) != len(delays):
            raise Wrong(f"It asked {len(log)} questions. It should ask each branch once.")

    async def failing(branch: str) -> str:
        raise NoSuchBook(branch)

    few = {"Hill": 5, "Harbour": 2.0}
    for delays in ({"Market": 3.0}, few, few | {"Abbey": 4, "Market": 3}, {}):
        with trying("branches=" + (", ".join(f"{b} ({s:g} s)" for b, s in delays.items()) or "[]")):
            briefly(trial(delays))
    with trying("150 branches, which take up to 100 s each"):
        briefly(trial({f"Branch {n}": n * 37 % 100 + 1 for n in range(150)}))
    try:
        got = plain(briefly(survey(failing, ["Hill"])))
    except NoSuchBook, ExceptionGroup:  # a TaskGroup wraps its errors
        return "The waits overlapped, so each survey took only as long as its slowest branch."
    raise Wrong(f"When `ask` raises an error, it returns {shown(got)}. Let the error through.")


@exercise
def check_visit(visit: Callable[..., Any]) -> str:
    async def trial(story: str, seconds: float, limit: float, result: object) -> None:
        key, caller = f"key {seconds:g}", asyncio.current_task()
        hook, on_hook = [key], []

        async def read() -> object:
            on_hook.extend(hook)
            await asyncio.create_task(asyncio.sleep(seconds))  # a task, to see if it is left behind
            on_hook.extend(hook)
            return produce(result)

        due = f"{'raise' if isinstance(result, Exception) else 'return'} {result!r}", seconds
        if caller and result is asyncio.CancelledError:
            asyncio.get_running_loop().call_later(10, caller.cancel)
            due = "raise CancelledError()", 10
        elif seconds > limit:
            due = "return 'closed'", limit
        try:
            ending = f"return {plain(await visit(hook, read, limit))!r}"
        except (NoSuchBook, TimeoutError, asyncio.CancelledError) as error:
            ending = f"raise {error!r}"
        if isinstance(result, TimeoutError) and ending == "return 'closed'":
            due = ending, seconds  # the task allows both
        if (ending, now()) != due:
            raise Wrong(
                f"When {story}, visit should {due[0]} after {due[1]:g} s. "
                f"Yours would {ending} after {now():g} s."
            )
        if on_hook:
            raise Wrong("The key should be off the hook for as long as the reading lasts.")
        why = "In `finally`, put back the key that you took."
        expect(f"When {story}, the hook ends up as", hook, [key], why)
        try:
            await settle()
            if asyncio.all_tasks() - {caller}:
                raise Wrong(
                    f"When {story}, read() or another task is still running after visit ends. "
                    "Cancel it. `asyncio.timeout` does that. `asyncio.wait` and `shield` do not."
                )
            await asyncio.sleep(limit)
        except asyncio.CancelledError:
            raise Wrong(f"When {story}, visit leaves a timer that cancels its caller.") from None

    stories = [
        ("the reading ends in time", 20, 60, "notes"),
        ("the reading takes too long", 90, 60, "notes"),
        ("the limit is shorter", 2, 1.5, "notes"),
        ("the limit is 0", 1, 0, "notes"),
        ("the reading ends just in time", 7199.9, 7200, "long notes"),
        ("the notes are empty", 3, 60, ""),
        ("the reading fails", 5, 60, NoSuchBook()),
        ("read() itself raises TimeoutError", 5, 60, TimeoutError()),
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
        "a title comes twice": [(1, 1), (2, "Emma"), (3, 2), (4, 3), (5, -2), (6, "Emma")],
        "everyone gives up": [(1, 1), (1, 2), (2, -1), (2, -2), (3, "Emma"), (4, 3), (5, "Kim")],
        "a crowd waits": [*((1, member) for member in range(1, 151)), (2, "Emma")],
    }
    for story, steps in stories.items():
        with trying("; ".join(map(_step_text, steps[:7])) + "; …" * (len(steps) > 7)):
            briefly(_deliver(make, story, steps))
    story = "another Deliveries object announces 'Ulysses' at 1.5 s"
    briefly(_deliver(make, story, stories["one member waits"], rival=True))
    days: list[Step] = []
    for n in range(10, 510, 10):
        days += [(n, n), (n, n + 1), (n + 1, -n), (n + 2, f"Volume {n}")]
    first, last = (briefly(_deliver(make, "members come and go", x)) for x in (days[:4], days))
    if last > first + 25:
        raise Wrong(
            f"Your Deliveries holds {first} objects after one delivery, and {last} after 50. It "
            "should not grow. Remove the waiters who have heard a title, and those who gave up."
        )
    return "Everyone who stayed heard the next title, and those who left upset nobody."


async def _deliver(make: Any, story: str, steps: list[Step], rival: bool = False) -> int:
    """Judge what each member hears, and return how many objects the answer holds afterwards."""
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
                fault = "announce fills a Future that is already filled or cancelled"
                raise Wrong(f"When {story}, {fault}. Ask `done()` first.") from None
        elif what > 0:
            tasks[what] = asyncio.create_task(member(what))
        else:
            tasks[-what].cancel()
            due[-what] = f"is cancelled at {at} s"
    await asyncio.sleep(60)
    for number, task in tasks.items():
        if (got := task.result() if task.done() else "never hears a title") != due[number]:
            hint = " If members share a Future, one who leaves cancels it for all."
            raise Wrong(
                f"When {story}, member {number} {got}. Expected: {due[number]}."
                + hint * ("cancelled" in got)
            )
    held, todo = set(), [deliveries]
    while todo:  # only through containers and the student's classes, or we would count everything
        is_theirs = type(one := todo.pop()).__module__ == type(deliveries).__module__
        if id(one) not in held and (is_theirs or isinstance(one, Collection | asyncio.Queue)):
            todo += gc.get_referents(one)
        held.add(id(one))
    return len(held)


def _step_text(step: Step) -> str:
    at, what = step
    if isinstance(what, str):
        return f"announce({what!r}) at {at} s"
    return f"member {abs(what)} {'waits' if what > 0 else 'gives up'} at {at} s"
