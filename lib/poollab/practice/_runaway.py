"""Stop a student's code that runs on and on, and say at which line.

A kernel in a browser has no threads and no signals, so this follows the code as a debugger does.
"""

import asyncio
import functools
import linecache
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from types import FrameType
from typing import Any

_NOT_STUDENTS = (str(Path(asyncio.__file__).parents[1]), str(Path(__file__).parents[1]), "<frozen")


class Runaway(BaseException):
    """Not an Exception, so that a retry loop does not take it for one more failure."""


@functools.cache
def is_students(filename: str) -> bool:
    installed = "site-packages" in filename or "dist-packages" in filename
    return not (installed or filename.startswith(_NOT_STUDENTS))


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise Runaway if a student's function runs this long with no `return` and no waiting `await`.

    An inner limit replaces the outer one. None is for heavy work that runs no code of theirs.
    """
    watch = _Watch(seconds or 0)
    trace = watch.on_call if seconds else None
    with ExitStack() as undo:
        undo.callback(sys.settrace, sys.gettrace())
        undo.callback(threading.settrace, threading.gettrace())
        undo.callback(watch.end)
        # A call that blocks, such as Lock.acquire, runs no more lines. Only a signal can end it.
        on_main_thread = threading.current_thread() is threading.main_thread()
        if sys.platform != "win32" and hasattr(signal, "setitimer") and on_main_thread:
            undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, watch.ring))
            tick = 0.5 if seconds else 0
            before = signal.setitimer(signal.ITIMER_REAL, tick, tick)
            undo.callback(signal.setitimer, signal.ITIMER_REAL, *before)
        threading.settrace(trace)
        sys.settrace(trace)
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException:
            if not watch.stopped:
                raise
        if watch.stopped:  # whatever became of it: the student's code may have caught it
            raise watch.stopped


class _Watch:
    def __init__(self, seconds: float) -> None:
        self.seconds, self.active = seconds, True
        self.began = self.next_look = monotonic()
        self.seconds_in_all = 10 * seconds  # for many slow calls, or slow work between awaits
        self.stopped: Runaway | None = None

    def end(self) -> None:
        self.active = False

    def on_call(self, frame: FrameType, event: str, _: object) -> Any:
        """Python calls this as any function starts, or goes on after an `await`."""
        if is_students(frame.f_code.co_filename) and self.active:
            return _Call(self)
        return None

    def ring(self, _: int, frame: FrameType | None) -> None:
        # A loop is stopped at its next line, which is safer than in the middle of a library.
        if runaway := self.look(frame, grace=0.5):
            raise runaway

    def look(self, frame: FrameType | None, grace: float = 0) -> Runaway | None:
        """If a call has had its time, say which line is to blame."""
        calls = []
        while frame and self.active:
            if isinstance(frame.f_trace, _Call) and frame.f_trace.watch is self:
                calls.append((frame, frame.f_trace))
            frame = frame.f_back
        now = monotonic()
        self.next_look = 0 if self.stopped else now + 0.05
        long = [(frame, call) for frame, call in calls if now - call.began > self.seconds / 2]
        if long and now - long[-1][1].began > self.seconds + grace:
            frame, call = long[0]  # its callers began a little earlier, but only wait for it
            return self._stop(frame, min(call.loop_start, frame.f_lineno), self.seconds)
        if calls and now - self.began > self.seconds_in_all + grace:
            return self._stop(calls[0][0], calls[0][0].f_lineno, self.seconds_in_all)
        return None

    def _stop(self, frame: FrameType, line: int, seconds: float) -> Runaway:
        code = frame.f_code
        self.stopped = self.stopped or Runaway(
            f"After {seconds:g} s, {code.co_name}() was still running at line {line}: "
            f"`{linecache.getline(code.co_filename, line).strip()}`. The check stopped it."
        )
        self.seconds, self.next_look = 0.02, 0  # other tasks may be about to run the same loop
        return self.stopped


class _Call:
    """Follows one call of one function, line by line."""

    def __init__(self, watch: _Watch) -> None:
        self.watch, self.began = watch, monotonic()
        self.loop_start = sys.maxsize

    def __call__(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            now = monotonic()
            if now - self.began > self.watch.seconds / 4:  # by now it runs only the loop's lines
                self.loop_start = min(self.loop_start, frame.f_lineno)
            if now > self.watch.next_look and (runaway := self.watch.look(frame)):
                frame.f_trace = _WhenDropped(functools.partial(self._follow_again, frame))
                raise runaway
        return self

    def _follow_again(self, frame: FrameType) -> None:
        sys.settrace(self.watch.on_call)
        frame.f_trace = self


class _WhenDropped:
    """When a trace function raises, Python stops tracing and drops `f_trace`. This undoes that."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def __call__(self, *_: object) -> None: ...

    def __del__(self) -> None:
        self.action()
