"""How and when a call of a student's coroutine ends, in a form that a check can compare."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import NamedTuple

from poollab.clock import now
from poollab.practice._checking import Wrong
from poollab.practice._values import plain, shown
from poollab.timing import ms

TIMED_OUT, CANCELLED = "raised TimeoutError", "raised CancelledError"


class RequestFailed(Exception):
    """An error that no answer can know by name."""


class Ending(NamedTuple):
    outcome: str
    after_ms: float

    def __str__(self) -> str:
        return f"{self.outcome} after {self.after_ms:,.10g} ms"

    def expect(self, outcome: str, after_ms: float, why: str, who: str = "It") -> None:
        if self != (expected := Ending(outcome, after_ms)):
            raise Wrong(f"{who} {self}. Expected: {expected}. {why}")


async def ending(call: Awaitable[object], cancel_after: float = math.inf) -> Ending:
    """How and when a call ends. An error that no check causes is raised, to show its line."""
    start, task = now(), asyncio.ensure_future(call)
    task.get_loop().call_later(cancel_after, task.cancel)
    try:
        value = plain(await task)
        value = value.value if isinstance(value, Enum) else value  # such as an HTTPStatus
        outcome = f"returned {shown(tuple(value) if isinstance(value, list) else value)}"
    except TimeoutError:  # of any subclass
        outcome = TIMED_OUT
    except (OSError, RequestFailed, asyncio.CancelledError) as error:
        outcome = f"raised {type(error).__name__}"
    return Ending(outcome, ms(now() - start))


async def settle() -> None:
    """Give each cancelled task the turn that it needs in which to end."""
    await asyncio.sleep(0.001)


async def soon(condition: Callable[[], bool]) -> bool:
    """Whether the condition comes true within a second."""
    for _ in range(100):
        if not condition():
            await asyncio.sleep(0.010)
    return condition()
