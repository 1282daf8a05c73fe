"""Many timeouts of the same length, on one timer."""

from asyncio import TimerHandle, get_running_loop
from collections import OrderedDict
from collections.abc import Callable


class Expiring[T](OrderedDict[T, float]):
    """Things that expire a fixed time after they were added, unless they are popped first.

    A bakery that throws out each loaf after a day only has to watch its oldest loaf. In the same
    way, the order of arrival is here the order of expiry, so one timer serves for all. That is far
    cheaper than an `asyncio.timeout` for each. With `seconds=None`, nothing ever expires.
    """

    __slots__ = ("_on_expiry", "_seconds", "_timer")

    def __init__(self, seconds: float | None, on_expiry: Callable[[T], object]) -> None:
        super().__init__()
        self._seconds = seconds
        self._on_expiry = on_expiry
        self._timer: TimerHandle | None = None

    def add(self, thing: T, now: float) -> None:
        self[thing] = now
        if self._timer is None and self._seconds is not None:
            due = now + self._seconds
            self._timer = get_running_loop().call_at(due, self._expire, now, self._seconds)

    def _expire(self, watched: float, seconds: float) -> None:
        # If the timer is a little early, the watched thing still expires. If it is late, as on a
        # busy loop, all that are overdue expire.
        loop = get_running_loop()
        cutoff = max(watched, loop.time() - seconds)
        while self:
            oldest = next(iter(self))
            if (added := self[oldest]) > cutoff:
                self._timer = loop.call_at(added + seconds, self._expire, added, seconds)
                return
            del self[oldest]
            self._on_expiry(oldest)
        self._timer = None
