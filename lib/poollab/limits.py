"""A deadline that travels with a request, and the pauses between attempts at one."""

import math
import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from poollab import _validate
from poollab.clock import now

DEADLINE_HEADER = "x-deadline-ms"


@dataclass(frozen=True)
class Deadline:
    """The moment after which nobody wants the answer: `async with asyncio.timeout_at(deadline.at)`.

    `at` is on the running loop's clock, which means nothing on another machine. So the header
    carries the time that is left, and each service counts down from when it reads it.
    """

    at: float

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(now() + _validate.seconds("seconds", seconds))

    @classmethod
    def from_headers(cls, headers: Mapping[str, str]) -> Self | None:
        """None if the caller set no deadline. One of 0 or less has already expired.

        A caller can ask for any time it likes, so keep a limit of your own as well.
        """
        values = [value for name, value in headers.items() if name.lower() == DEADLINE_HEADER]
        if not values:
            return None
        text = ", ".join(values)  # as HTTP joins a repeated header, which is then no number
        if not re.fullmatch(r"[ \t]*-?[0-9]{1,15}[ \t]*", text):
            raise ValueError(
                f"{DEADLINE_HEADER} must be one whole number of milliseconds, "
                f"of up to 15 digits, not {text[:40]!r}"
            )
        return cls.after(max(0, int(text)) / 1000)

    def to_headers(self) -> dict[str, str]:
        """Rounded down, so that passing a deadline on never adds to it."""
        return {DEADLINE_HEADER: str(math.floor(round(self.remaining * 1000, 6)))}

    @property
    def remaining(self) -> float:
        """In seconds, and never below 0."""
        return max(0.0, round(self.at - now(), 9))

    @property
    def expired(self) -> bool:
        return self.remaining == 0


def backoff(*, base: float, cap: float, seed: int | str | None = None) -> Iterator[float]:
    """Endless pauses, each between 0 and a ceiling that starts at `base` and doubles up to `cap`.

    A seed makes the pauses repeatable. Give each caller its own, or they will all retry in step.
    """
    _validate.seconds("base", base, zero=False)
    if _validate.seconds("cap", cap) < base:
        raise ValueError(f"cap ({cap}) must not be below base ({base})")
    chance = random.Random(seed)

    def pauses(ceiling: float) -> Iterator[float]:
        while True:
            yield chance.uniform(0, ceiling)
            ceiling = min(2 * ceiling, cap)

    return pauses(base)  # from an inner generator, so that a bad argument is refused at once
