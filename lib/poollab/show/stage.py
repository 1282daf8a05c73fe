"""Where everything stands in the picture: from left to right, queue, pool, proxy and server."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from poollab.show import shapes
from poollab.show.history import History
from poollab.show.looks import GREY
from poollab.show.recording import SeenPool
from poollab.show.shapes import RADIUS, box, tag, text, tinted

WIDTH = 480
LANE = 28  # from one connection to the next
MOST_LANES = 10  # more connections are drawn as a grid
TOP, TITLE = 4, 22
PANEL = tinted(GREY, 0.08) | {"stroke_opacity": 0.6}
HEADING: dict[str, Any] = {"font_weight": 700}
SMALL: dict[str, Any] = {"font_size": 13}

Point = tuple[float, float]


class Area(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Column(NamedTuple):
    """Some pools, one above another, and the x at which each of their parts begins."""

    pools: list[SeenPool]
    queue: float
    pool: float
    wire: float
    beyond: float


@dataclass(eq=False)
class Zone:
    """Requests take the seats in order of arrival. Any more are counted, but not drawn."""

    seats: list[Point]
    radius: float = RADIUS
    via: Sequence[Point] = ()  # the way there, from the left
    newest_first: bool = False

    @property
    def scale(self) -> float:
        return round(min(1, self.radius / RADIUS), 2)


@dataclass
class Socket:
    """The place of one connection."""

    at: Point
    shape: tuple[float, float, bool]  # its length and height, and whether it has room for words
    held: Zone
    far_end: Zone | None = None


class Stage:
    def __init__(self, history: History, servers: Sequence[str], cores: int, room: int) -> None:
        self._history = history
        self.drawn: list[str] = []  # what never moves
        self.queues: dict[SeenPool, Zone] = {}
        self.sockets: dict[SeenPool, list[Socket]] = {}
        self.seats: dict[SeenPool, list[Zone]] = {}  # on its server; the last takes all the rest
        self.exits: dict[str, Zone] = {}
        self.out_of_sight = Zone([])
        # For each number that is shown: what it counts, for which pools, where, and its template.
        self.counters: list[tuple[str, Sequence[SeenPool], Point, str]] = []

        proxies = [pool for pool in history.pools if pool.is_proxy]
        others = [pool for pool in history.pools if not pool.is_proxy]
        self.lanes = not proxies and max(room, sum(pool.size for pool in others)) <= MOST_LANES
        self._seats_in_lanes = self.lanes and not cores and history.most_sharing <= 4
        columns = [Column(others, 2, 160, 338, 362)]
        if proxies:
            columns = [Column(others, 2, 88, 168, 186), Column(proxies, 192, 276, 352, 372)]
        least = TITLE + 10 + LANE * max(4 if cores else 3, min(room, MOST_LANES))
        body = max(sum(self._heights(column.pools, least)) for column in columns)
        rows = [self._add_column(column, body) for column in columns][-1]
        if proxies:
            self.drawn.append(box(186, 1, 172, body + 3, fill="none", stroke=GREY))
        x, pools = columns[-1].beyond, columns[-1].pools
        groups = [[pool] for pool in pools] if servers[1:] else [pools]
        for name, group in zip(servers, groups, strict=True):
            y, height = rows[group[0]] if servers[1:] else (TOP + TITLE, body - TITLE - 4)
            self._add_server(name, group, Area(x, y, WIDTH - 2 - x, height), cores)
        self.height = TOP + body
        self.retries_from: Point = 12, self.height + 12
        self._add_exits()

    def door(self, pool: SeenPool) -> Point:
        return -RADIUS, self.queues[pool].seats[0][1]

    def add_lines(self, words: str) -> Point:
        for line in textwrap.wrap(words, 72) or [""]:
            self.height += 18
            self.drawn.append(text(line, 4, self.height - 4, font_size=12))
        return 4, self.height - 4

    def _is_crowded(self, pools: Sequence[SeenPool]) -> bool:
        return len(pools) > 5 and not self.lanes

    def _heights(self, pools: Sequence[SeenPool], least: float) -> list[float]:
        """Of each pool with its title. In a crowd only the first has one, for all of them."""
        if self._is_crowded(pools):
            heights = [max(14, min(30, 300 / len(pools)))] * len(pools)
            heights[0] += TITLE
        else:
            most = MOST_LANES if self.lanes else 6 / len(pools)
            rows = [pool.size if self.lanes else 1 + pool.size / 6 for pool in pools]
            heights = [TITLE + 10 + LANE * min(count, most) for count in rows]
        stretch = max(0, least - sum(heights)) / len(pools)
        return [height + stretch for height in heights]

    def _add_column(self, column: Column, body: float) -> dict[SeenPool, tuple[float, float]]:
        rows, crowded = {}, self._is_crowded(column.pools)
        y: float = TOP
        for pool, height in zip(column.pools, self._heights(column.pools, body), strict=True):
            title = TITLE if y == TOP or not crowded else 0
            area = Area(column.pool, y + title, column.wire - column.pool, height - title - 4)
            if title:
                self._add_titles(column, column.pools if crowded else [pool], area.y - 7)
            self._add_queue(
                pool, Area(column.queue, area.y, area.x - column.queue - 8, area.height)
            )
            self._add_pool(pool, area, column.beyond)
            rows[pool] = area.y, area.height
            y += height
        return rows

    def _add_titles(self, column: Column, pools: Sequence[SeenPool], y: float) -> None:
        wide = column.wire - column.pool > 100
        waiting = text("Queue: {} waiting" if wide else "{} waiting")
        self.counters.append(("waiting", pools, (column.queue + 2, y), waiting))
        name = _cut(f"{len(pools)} pools" if pools[1:] else pools[0].title, 16 if wide else 10)
        size = 14 if wide or len(name) < 8 else 12
        self.drawn.append(text(name, column.pool + 2, y, font_size=size, **HEADING))
        words = f"{{}} of {sum(pool.size for pool in pools)} in use"
        if max(len(pool.title) for pool in column.pools) + len(words) > 23:  # alike in a column
            words = "{} in use"
        count = text(words, anchor="end", **SMALL) if wide else ""
        self.counters.append(("in use", pools, (column.wire + 16, y), count))

    def _add_queue(self, pool: SeenPool, area: Area) -> None:
        longest = math.ceil(max(self._history.total("waiting", [pool])) / self._history.stride)
        margin = 3 if area.height > LANE else 0
        cells, pitch = _grid(max(longest, 1), area.width, area.height - margin, 28, snake=True)
        seats = [(area.x + area.width - x, area.y + margin + y) for x, y in cells]
        self.queues[pool] = Zone(seats, pitch * 0.4)
        # The lane turns at the ends of its rows, and is at least one row long.
        turns = [
            seat
            for at, seat in enumerate(seats)
            if at in (0, len(seats) - 1) or seats[at - 1][1] != seats[at + 1][1]
        ]
        if seats[0][1] == seats[-1][1]:
            turns = [seats[0], (area.x + pitch / 2, seats[0][1])]
        lane = tag(
            "path",
            d="M" + " ".join(f"{x:.0f} {y:.0f}" for x, y in turns),
            fill="none",
            stroke=GREY,
            stroke_opacity="0.16",
            stroke_width=pitch * 0.88,
            stroke_linecap="round",
            stroke_linejoin="round",
        )
        self.drawn.append(lane)

    def _add_pool(self, pool: SeenPool, area: Area, beyond: float) -> None:
        x, y, width, height = area
        front = self.queues[pool].seats[0]
        self.drawn.append(box(*area, rx=min(8, height / 3), **PANEL))
        self.sockets[pool] = sockets = []
        if self.lanes:
            length = beyond - x + (18 if self._seats_in_lanes else -6)
            for middle in (y + 3 + LANE * (lane + 0.5) for lane in range(pool.size)):
                mouth = x + 20, middle
                held = Zone([mouth, (x + width - 16, middle)], via=[front])
                end = Zone([(beyond + 14 + 24 * n, middle) for n in range(4)], via=[front, mouth])
                sockets.append(Socket((x + 8, middle), (length, 23, True), held, end))
            return
        wire = f"M{x + width:.0f} {y + height / 2:.0f}H{beyond}"
        self.drawn.append(tag("path", d=wire, stroke=GREY, stroke_width=3))
        margin = 3 if height > LANE + 4 else 1
        cells, pitch = _grid(pool.size, width - 6, height - 2 * margin, 28)
        side = pitch * 0.8
        for across, down in cells:
            held = Zone([(x + 3 + across, y + margin + down)], side * 0.48, via=[front])
            at = x + 3 + across - side / 2, y + margin + down
            sockets.append(Socket(at, (side, side, False), held))

    def _add_server(self, name: str, pools: list[SeenPool], area: Area, cores: int) -> None:
        x, y, width, height = area
        self.drawn += [box(*area, **PANEL), text(_cut(name, 13), x + 2, y - 7, **HEADING)]
        if self._seats_in_lanes:
            return
        running = max(1, *self._history.total("running", pools))
        top, left = y + 3, height - 6
        if height > 2 * LANE:
            count = text("{} running", **SMALL)
            self.counters.append(("running", pools, (x + 6, y + height - 7), count))
            left -= 18
            if cores:
                words = f"{cores} CPU core{'s' * (cores > 1)}"
                self.drawn.append(text(words, x + 6, y + 16, **SMALL))
                top, left = top + 16, left - 16
        share = 0.6 if 0 < cores < running else 1
        cells, pitch = _grid(cores or running, width - 6, left * share, 27)
        seats = [Zone([(x + 3 + across, top + down)], pitch * 0.41) for across, down in cells]
        for across, down in cells if cores else ():
            side = pitch * 0.92
            corner = x + 3 + across - side / 2, top + down - side / 2
            self.drawn.append(box(corner[0], corner[1], side, side, rx=3, **tinted(GREY)))
        used = cells[-1][1] + pitch / 2 + 3
        cells, pitch = _grid(running - cores if cores else 0, width - 6, max(8, left - used), 24)
        rest = Zone([(x + 3 + across, top + used + down) for across, down in cells], pitch * 0.44)
        for pool in pools:
            self.seats[pool] = [*seats, rest]

    def _add_exits(self) -> None:
        """A tray for each way to end, with its latest requests. "served" is under the server."""
        outcomes, top = self._history.outcomes, self.height + 4
        if any(self._history.total("retries")):
            top += 20
            arrow = f"M60 {top:.0f}v-12H12v-10m-5 6 5-6 5 6"
            self.drawn.append(tag("path", d=arrow, fill="none", stroke="currentColor"))
            count = text("{} came back to retry, each with a flag", **SMALL)
            self.counters.append(("retries", (), (68, top - 7), count))
        across = 2 if len(outcomes) == 4 else min(3, len(outcomes))
        width = min(232, (WIDTH + 4) / across - 8)
        for at, outcome in enumerate(reversed(outcomes)):
            row, column = divmod(at, across)
            x = (WIDTH - 2 - width) - column * (WIDTH - 4 - width) / max(1, across - 1)
            y = top + row * 58
            self.drawn.append(box(x, y, width, 52, **tinted(shapes.LOOKS[outcome].colour, 0.06)))
            self.counters.append((outcome, (), (x + 8, y + 17), text(f"{{}} {outcome}")))
            seats = [(x + 18 + 26 * n, y + 36) for n in range(int((width - 8) // 26))]
            queue, *more = self.queues.values()
            # A rejected request comes as far as the end of the queue, and turns away.
            via = queue.seats[-1:] if outcome == "rejected" and not more else []
            self.exits[outcome] = Zone(seats, via=via, newest_first=True)
            self.height = y + 56


def _grid(
    count: int, width: float, height: float, largest: float, *, snake: bool = False
) -> tuple[list[Point], float]:
    """The centres of the largest cells of which `count` fit, or of as many small ones as do."""
    pitch = min(largest, height)
    while pitch > 8 and (width // pitch) * (height // pitch) < count:
        pitch -= 0.5
    across, cells = int(width // pitch), []
    for cell in range(min(count, across * int(height // pitch))):
        row, column = divmod(cell, across)
        column = across - 1 - column if snake and row % 2 else column
        cells.append(((column + 0.5) * pitch, (row + 0.5) * pitch))
    return cells, pitch


def _cut(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 1] + "…"
