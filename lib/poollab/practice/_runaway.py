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
        if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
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
        self.stopped: Runaway | None = None

    def end(self) -> None:
        self.active = False

    def on_call(self, frame: FrameType, event: str, _: object) -> Any:
        """Python calls this as any function starts, or goes on after an `await`."""
        if is_students(frame.f_code.co_filename) and self.active:
            return _Call(self)
        return None

    def ring(self, _: int, frame: FrameType | None) -> None:
        while frame and not isinstance(frame.f_trace, _Call):
            frame = frame.f_back
        # A loop is stopped at its next line, which is safer than in the middle of a library.
        if frame and isinstance(call := frame.f_trace, _Call) and call.overdue(by=0.5):
            raise self.stop(frame, frame.f_lineno, "waiting")

    def stop(self, frame: FrameType, line: int, doing: str) -> Runaway:
        if not self.stopped:
            text = linecache.getline(frame.f_code.co_filename, line).strip()
            self.stopped = Runaway(
                f"After {self.seconds:g} s, {frame.f_code.co_name}() was still {doing} at line "
                f"{line}: `{text}`. The check stopped it."
            )
            self.seconds = 0.02  # other tasks may be about to run the same loop
        return self.stopped


class _Call:
    """Follows one call of one function, line by line."""

    def __init__(self, watch: _Watch) -> None:
        self.watch, self.began = watch, monotonic()
        self.loop_start = sys.maxsize

    def overdue(self, by: float = 0) -> bool:
        return monotonic() - self.began > self.watch.seconds + by

    def __call__(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line" and self.overdue(by=-self.watch.seconds / 2):
            self.loop_start = min(self.loop_start, frame.f_lineno)
            if self.overdue() and self.watch.active:
                frame.f_trace = _WhenDropped(functools.partial(self._follow_again, frame))
                raise self.watch.stop(frame, self.loop_start, "running")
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
