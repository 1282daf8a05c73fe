"""What the service and its database write down during a replay."""

from collections import defaultdict
from dataclasses import dataclass

from poollab.clock import now
from poollab.show import Table
from poollab.timing import percentile

SLOW = 1.0  # seconds, from which a statement or a call is logged


@dataclass
class _Entry:
    first_at: float
    example: str
    times: int = 0


class Log:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._holds: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        self._closed = False

    def close(self) -> None:
        """Ignore what follows: the unfinished requests are about to be cancelled."""
        self._closed = True

    def returned(self, page: str, hold: float) -> None:
        if not self._closed:
            self._holds[page].append((now(), hold))

    def median_hold(self, page: str, start: float, end: float) -> float | None:
        """Of the loans that ended between those times, if any did."""
        holds = [hold for at, hold in self._holds[page] if start <= at < end]
        return percentile(holds, 50) if holds else None

    def write(self, source: str, message: str, detail: str = "") -> None:
        """Lines that differ only in their detail are counted as one, and the latest is kept."""
        if self._closed:
            return
        entry = self._entries.setdefault((source, message), _Entry(now(), ""))
        entry.example = f"{message} ({detail})" if detail else message
        entry.times += 1

    def write_if_slow(self, source: str, message: str, seconds: float) -> None:
        if seconds > SLOW:
            self.write(source, message, f"took {seconds:.1f} s")

    def table(self) -> Table:
        rows = [
            [round(entry.first_at, 1), entry.times, source, entry.example]
            for (source, _), entry in self._entries.items()
        ]
        return Table(["First at (s)", "Times", "From", "Latest line"], rows)
