"""Slow calls for a student's code to make. Each has an outcome: a result, or an error to raise."""

import asyncio
from typing import Any


class Calls:
    """Runs scripted calls, and records which have started and which are still running."""

    def __init__(self) -> None:
        self.started: list[Any] = []
        self.running: list[Any] = []
        self.most_at_once = 0

    async def run(self, name: object, seconds: float, outcome: object) -> object:
        self.started.append(name)
        self.running.append(name)
        self.most_at_once = max(self.most_at_once, len(self.running))
        try:
            await asyncio.sleep(seconds)
        finally:
            self.running.remove(name)
        return produce(outcome)


def produce(outcome: object) -> object:
    if isinstance(outcome, type):
        raise outcome("This call failed.")
    if isinstance(outcome, Exception):
        raise outcome.with_traceback(None)  # or it would show the lines of an earlier trial
    return outcome


def outcome_text(outcome: object) -> str:
    """As an Ending words it."""
    return f"raised {outcome.__name__}" if isinstance(outcome, type) else f"returned {outcome!r}"
