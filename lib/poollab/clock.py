"""Run ordinary asyncio code on a virtual clock.

An event loop spends most of its life waiting for the next timer. This one skips the wait: when
nothing is ready to run, it sets its clock to the next timer's time. Computing takes no time at all.
"""

import asyncio
import contextvars
import functools
import gc
import heapq
import itertools
import linecache
import math
import sys
from asyncio import Future, Task, get_running_loop
from collections import Counter, deque
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from poollab import _validate

NANOSECONDS = 1_000_000_000


class Deadlock(RuntimeError):
    """Every task is waiting, and no timer is left that could wake one."""


class Endless(RuntimeError):
    """The simulation used up its steps without finishing."""


def now() -> float:
    """The running loop's time: seconds since the start inside `simulate`, else a real clock."""
    return get_running_loop().time()


def simulate[T](coroutine: Coroutine[Any, Any, T], *, max_steps: int = 10_000_000) -> T:
    """Run a coroutine to its end on a virtual clock, and return its result.

    Tasks that are still running then are cancelled. An error that nobody handled, in any task,
    is raised here. A step is one turn of one task, or one timer.
    """
    if not asyncio.iscoroutine(coroutine):
        raise TypeError(
            f"simulate() takes a coroutine, not {coroutine!r}. "
            "Call an async function to get one, as in simulate(main())."
        )
    _validate.count("max_steps", max_steps)
    loop = _VirtualLoop()  # type: ignore[abstract]  # it has no sockets or threads
    with _in_place_of_running_loop(loop), _collecting_rarely():
        main: Task[T] = loop.create_task(coroutine)
        errors: list[BaseException] = []
        try:
            loop.run_until(main, max_steps)
        except (Deadlock, Endless) as stuck:
            # An earlier error is the likely cause. One from the tidying up would only hide it.
            errors = [*loop.unhandled_errors(main), stuck.with_traceback(None)]
        finally:
            loop.cancel_the_rest()
    if errors := errors or loop.unhandled_errors(main):
        raise errors[0]
    return main.result()


@contextmanager
def _in_place_of_running_loop(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """A notebook cell already runs in a task on a loop. Set both aside for a while.

    asyncio has no public way to do so. tests/core/test_asyncio_internals.py checks these calls.
    """
    outer = task = None
    with suppress(RuntimeError):  # in a script, no loop is running
        outer, task = get_running_loop(), asyncio.current_task()
    if outer and task:
        asyncio._leave_task(outer, task)
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)
        if outer and task:
            asyncio._enter_task(outer, task)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """With thousands of tasks in a queue, the search for garbage can take as long as the work."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class _Event:
    """A call that is due, unless it is cancelled first: a function, and then its arguments.

    It has no `__init__`. A request makes about eight events, and that call would slow each one.
    """

    __slots__ = ("call", "context")
    call: tuple[Any, ...]
    context: contextvars.Context

    def cancel(self) -> None:
        self.call = ()

    def cancelled(self) -> bool:
        return not self.call


# Tasks that swallow every cancellation. Collecting one would resume it, perhaps for ever.
_unstoppable: list[Task[Any]] = []


class _VirtualLoop(asyncio.AbstractEventLoop):
    """As much of an event loop as tasks, futures, timeouts and locks need."""

    def __init__(self) -> None:
        self._now = 0  # whole nanoseconds, so that sums of times are exact
        self._seconds = 0.0  # the same time, ready for time() to return
        self._ready: deque[_Event] = deque()
        self._timers: list[tuple[int, int, _Event]] = []  # a heap: by time, then by order made
        self._order = itertools.count()
        self._tasks: dict[Task[Any], None] = {}  # unfinished, in the order they were made
        self._failed: list[Task[Any]] = []
        self._callback_errors: list[BaseException] = []
        self._running = True
        self.create_future = functools.partial(Future, loop=self)  # type: ignore[method-assign]

    def run_until(self, task: Future[Any], max_steps: int) -> None:
        ready, timers, done = self._ready, self._timers, task.done
        for _ in range(max_steps):
            while not ready:
                if not timers:
                    raise Deadlock(
                        "Deadlock: every task is waiting, and nothing is left to wake one."
                        + self._describe_tasks()
                    )
                when, _, event = heapq.heappop(timers)
                if event.call:
                    self._now, self._seconds = when, when / NANOSECONDS
                    ready.append(event)
                    while timers and timers[0][0] == when:
                        ready.append(heapq.heappop(timers)[2])
            event = ready.popleft()
            if event.call:
                try:
                    event.context.run(*event.call)
                except Exception as error:
                    self._callback_errors.append(error)
            if done():
                return
        raise Endless(
            f"Still not finished after {max_steps:,} steps and {self.time():,.0f} s on the virtual "
            "clock. Look for a loop that awaits for ever, or raise simulate's max_steps."
            + self._describe_tasks()
        )

    def cancel_the_rest(self) -> None:
        for _ in range(10):  # tidying up may start new tasks
            if tasks := [task for task in self._tasks if not task.done()]:
                for task in tasks:
                    task.cancel()
                with suppress(Deadlock, Endless):
                    self._let_finish(tasks)
        _unstoppable.extend(task for task in self._tasks if not task.done())
        self._running = False

    def _let_finish(self, tasks: list[Task[Any]]) -> None:
        interrupt = sys.exception()  # if one ended the run, a TaskGroup will raise it again
        finished = self.create_task(_wait_for_all(tasks))
        while not finished.done():
            try:
                self.run_until(finished, 10_000 + 100 * len(tasks))
            except BaseException as error:
                if error is not interrupt:
                    raise

    def unhandled_errors(self, main: Task[Any]) -> list[BaseException]:
        # asyncio clears a task's _log_traceback when someone has seen its error.
        unseen = [task for task in (main, *self._failed, *self._tasks) if task._log_traceback]
        return [error for task in unseen if (error := task.exception())] + self._callback_errors

    def _describe_tasks(self) -> str:
        waits = Counter(_describe(task) for task in self._tasks if not task.done())
        lines = [wait if n == 1 else f"{wait} ({n:,} tasks)" for wait, n in waits.items()]
        if len(lines) > 10:
            lines[10:] = [f"and {len(lines) - 10:,} more"]
        return "".join(f"\n  {line}" for line in lines)

    def _forget(self, task: Task[Any]) -> None:
        del self._tasks[task]
        if task._log_traceback:
            self._failed.append(task)

    # What asyncio asks of a loop.

    def time(self) -> float:
        return self._seconds

    def call_soon(self, *call: Any, context: Any = None) -> Any:  # type: ignore[override]
        event = _Event()
        event.call = call
        event.context = contextvars.copy_context() if context is None else context
        self._ready.append(event)
        return event

    def call_later(self, delay: float, *call: Any, context: Any = None) -> Any:  # type: ignore[override]
        return self._schedule(self._now, delay, call, context)

    def call_at(self, when: float, *call: Any, context: Any = None) -> Any:  # type: ignore[override]
        return self._schedule(0, when, call, context)

    def _schedule(self, start: int, seconds: float, call: Any, context: Any) -> _Event:
        event = _Event()
        event.call = call
        event.context = contextvars.copy_context() if context is None else context
        if math.isfinite(seconds):
            when = start + round(seconds * NANOSECONDS)
            if when > self._now:
                heapq.heappush(self._timers, (when, next(self._order), event))
            else:
                self._ready.append(event)
        elif seconds != math.inf:
            raise ValueError(f"A sleep or a timeout must be a number of seconds, not {seconds}")
        return event

    def create_task(self, coro: Any, **options: Any) -> Task[Any]:
        task = Task(coro, loop=self, **options)
        self._tasks[task] = None
        task.add_done_callback(self._forget)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Stay quiet: `simulate` raises what asyncio would only log."""

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return self._running

    def is_closed(self) -> bool:
        return not self._running

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(
            "Threads and sockets need real time, so they cannot run in simulate(). "
            "Await the coroutine directly instead."
        )

    run_in_executor = call_soon_threadsafe = getaddrinfo = _refuse  # type: ignore[assignment]
    create_connection = create_server = _refuse


async def _wait_for_all(tasks: list[Task[Any]]) -> None:
    # By our first turn most have ended, and asyncio.wait is slow with thousands of tasks.
    await asyncio.wait([task for task in tasks if not task.done()] or tasks[:1])


def _describe(task: Task[Any]) -> str:
    """A task's name, its chain of calls outside asyncio, and the line at which it waits."""
    calls: list[str] = []
    line = ""
    step: Any = task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        if not calls or not frame.f_globals.get("__name__", "").startswith("asyncio"):
            calls.append(f"{frame.f_code.co_name}()")
            line = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
        step = step.cr_await
    name = "" if task.get_name().startswith("Task-") else f"{task.get_name()}: "
    return f"{name}{' > '.join(calls)} waits" + (f" at `{line}`" if line else "")
