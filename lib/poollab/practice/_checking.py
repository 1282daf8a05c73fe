"""What every exercise check shares: run the student's code, and say how it went."""

import asyncio
import functools
import inspect
import io
import linecache
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

from poollab.clock import Deadlock, Endless, simulate
from poollab.practice._runaway import Runaway, is_students, time_limit
from poollab.show.chart import Chart, publish

OPENINGS = {"right": "✓ Correct.", "wrong": "✗ Not yet.", "untried": "○ Not started."}
CALL_SECONDS = 3  # for one call of a student's function, or its work between two awaits
REAL_SECONDS = 10  # for the whole of a check that runs on the real clock
PRINTED_LINES = 30


class Wrong(Exception):
    """Raised by a check, to say in the lesson's terms what went wrong and perhaps to draw it."""

    def __init__(self, message: str, chart: Chart | None = None) -> None:
        super().__init__(message)
        self.chart = chart


@dataclass(frozen=True, repr=False)
class Verdict:
    state: Literal["right", "wrong", "untried"]
    message: str
    chart: Chart | None = None

    def __bool__(self) -> bool:
        return self.state == "right"

    def __repr__(self) -> str:
        return f"{OPENINGS[self.state]} {self.message}"

    def _ipython_display_(self) -> None:
        html = (
            f'<p class="poollab-verdict poollab-{self.state} mathjax_ignore">'
            f"<strong>{OPENINGS[self.state]}</strong> {escape(self.message)}</p>"
        )
        publish({"text/plain": repr(self), "text/html": html})
        if self.chart:
            self.chart._ipython_display_()


def exercise[**P](check: Callable[P, str]) -> Callable[P, Verdict]:
    """Make a check of a function that returns praise or raises Wrong. The result never raises."""

    @functools.wraps(check)
    def checked(*answers: P.args, **options: P.kwargs) -> Verdict:
        try:
            with _attempt([*answers, *options.values()]):
                return Verdict("right", check(*answers, **options))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return explain(error)

    return checked


def real_exercise[**P](check: Callable[P, Awaitable[str]]) -> Callable[P, Awaitable[Verdict]]:
    """The same for a check that a lab awaits on the real clock."""

    @functools.wraps(check)
    async def checked(*answers: P.args, **options: P.kwargs) -> Verdict:
        limit, earlier = asyncio.timeout(REAL_SECONDS), asyncio.all_tasks()
        try:
            with _attempt([*answers, *options.values()]):
                async with limit:
                    return Verdict("right", await check(*answers, **options))
        except BaseException as error:
            this = asyncio.current_task()
            if isinstance(error, KeyboardInterrupt) or (this and this.cancelling()):
                raise  # the Interrupt button
            if limit.expired() and not isinstance(error, Runaway):
                cancelled = error.__cause__ or error
                waiting = (
                    f"Your code was still waiting{where_raised(cancelled)} after {REAL_SECONDS} s."
                )
                return Verdict("wrong", waiting + _input(cancelled))
            return explain(error)
        finally:
            for task in asyncio.all_tasks() - earlier:
                code = getattr(task.get_coro(), "cr_code", None)
                if code and is_students(code.co_filename):
                    task.cancel()

    return checked


@contextmanager
def _attempt(answers: list[object]) -> Iterator[None]:
    if any(answer is ... for answer in answers):
        raise NotImplementedError
    # A print in a loop, or in a function that is tried on 300 cases, would flood the notebook.
    printed = io.StringIO()
    try:
        with redirect_stdout(printed), time_limit(CALL_SECONDS):
            yield
    finally:
        lines = printed.getvalue().splitlines(keepends=True)
        if len(lines) > PRINTED_LINES:
            print(f"Your code printed many lines. These are the last {PRINTED_LINES}.")
        print("".join(lines[-PRINTED_LINES:])[-10_000:], end="")


def briefly[T](coroutine: Coroutine[Any, Any, T], max_steps: int = 100_000) -> T:
    """`simulate`, on a budget that stops an endless answer within a second or so."""
    real_sleep = time.sleep

    def sleep(seconds: Any, /) -> None:
        caller = getattr(inspect.currentframe(), "f_back", None)
        if caller and is_students(caller.f_code.co_filename):  # the kernel's own threads sleep too
            raise Wrong(
                "`time.sleep` stops every task, not only this one. Use `await asyncio.sleep`."
            )
        real_sleep(seconds)

    time.sleep = sleep
    try:
        return simulate(coroutine, max_steps=max_steps)
    finally:
        time.sleep = real_sleep


def explain(error: BaseException) -> Verdict:
    notes = _input(error)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case NotImplementedError():
            return Verdict("untried", "Write your answer in this cell, then run it again.")
        case Wrong():
            return Verdict("wrong", f"{error}{notes}", error.chart)
        case Endless():  # its first line is advice for the caller of simulate
            waits = str(error).partition("\n")[2]
            advice = "Look for a loop that awaits for ever."
            return Verdict("wrong", f"Your code never finishes. {advice}\n{waits}{notes}")
        case Deadlock() | Runaway():
            return Verdict("wrong", f"Your code never finishes. {error}{notes}")
    raised = f"Your code raised {type(error).__name__}{where_raised(error)}: {error}"
    return Verdict("wrong", raised + notes)


def _input(error: BaseException) -> str:
    """What the innermost `trying` noted."""
    return "".join(f"\n{note}" for note in getattr(error, "__notes__", [])[:1])


def where_raised(error: BaseException) -> str:
    """The last of the student's own lines that the error passed through."""
    lines = [
        linecache.getline(frame.f_code.co_filename, line).strip()
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_students(frame.f_code.co_filename)
    ]
    return next((f" at `{line}`" for line in reversed(lines) if line), "")
