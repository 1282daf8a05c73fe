"""Where everything stands in the picture: from left to right, queue, pool, proxy and server."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from poollab.show import shapes
from poollab.show.looks import GREY
from poollab.show.recording import SeenPool
from poollab.show.shapes import RADIUS, box, tag, text, tinted

WIDTH = 480
LANE = 27  # from one connection to the next
MOST_LANES = 10  # more connections are drawn as a grid
TOP, TITLE = 4, 22
PANEL = tinted(GREY, 0.08) | {"stroke_opacity": 0.6}

Point = tuple[float, float]


@dataclass(eq=False)
class Zone:
    """Requests take the seats in order of arrival. Any more are counted, but not drawn."""

    seats: list[Point]
    radius: float = RADIUS
    via: Sequence[Point] = ()  # the way there, from the left
    newest_first: bool = False


@dataclass
class Socket:
    """The place of one connection."""

    at: Point
    shape: tuple[float, float, bool]  # its length and height, and whether it has room for words
    held: Zone
    far_end: Zone | None = None


class Stage:
    def __init__(self) -> None:
        self.drawn: list[str] = []
        self.queues: dict[SeenPool, Zone] = {}
        self.sockets: dict[SeenPool, list[Socket]] = {}
        self.seats: dict[SeenPool, list[Zone]] = {}  # on its server; the last takes all the rest
        self.exits: dict[str, Zone] = {}
        # For each number that is shown: what it counts, for which pools, where, and its template.
        self.counters: list[tuple[str, Sequence[SeenPool], Point, str]] = []
        self.height: float = TOP
        self.retries_from: Point = (0, 0)
        self.connection_shape = ""
        self.out_of_sight = Zone([])

    def door(self, pool: SeenPool) -> Point:
        return -RADIUS, self.queues[pool].seats[0][1]

    def add_pools(
        self,
        pools: Sequence[SeenPool],
        longest_queue: dict[SeenPool, int],
        servers: Sequence[str],
        *,
        cores: int,
        most_running: int,
        shared: bool,
        room: int,
    ) -> None:
        proxies = [pool for pool in pools if pool.is_proxy]
        last = proxies or pools
        lanes = max(room, sum(pool.size for pool in last)) <= MOST_LANES and not proxies
        own_seats = lanes and not cores and not shared  # at the end of each connection
        self.connection_shape = "tube" if lanes else "square in the pool"
        front = [pool for pool in pools if not pool.is_proxy]
        least = max(4, min(room, MOST_LANES)) * LANE + 8
        columns = [(front, 2, 88, 168, 186), (proxies, 192, 276, 352, 372)]
        if not proxies:
            columns = [(front, 2, 160, 338, 362)]
        body = max(sum(_heights(column[0], lanes, least)) for column in columns)
        server_x, spans = columns[-1][-1], {}
        for column, queue_x, left, right, wire_end in columns:
            heights = _heights(column, lanes, body - TITLE)
            y: float = TOP
            for pool, height in zip(column, heights, strict=True):
                spans[pool] = y, height
                title = TITLE if height > 2 * TITLE else 0
                area = left, y + title, right - left, height - title - 4
                self._add_queue(pool, queue_x, area, longest_queue[pool], bool(title))
                self._add_pool(pool, area, wire_end, lanes, bool(title), own_seats)
                y += height
        if proxies:
            outline = {"fill": "none", "stroke": GREY, "stroke_dasharray": 4}
            self.drawn.append(box(186, 1, 172, body + 3, **outline))
        groups = [[pool] for pool in last] if len(servers) > 1 else [list(last)]
        for name, group in zip(servers, groups, strict=True):
            y, height = spans[group[0]] if len(servers) > 1 else (TOP, body)
            area = server_x, y + TITLE, WIDTH - 2 - server_x, height - TITLE - 4
            self._add_server(name, group, area, cores, 0 if own_seats else most_running)
        self.height = TOP + body

    def _add_queue(
        self, pool: SeenPool, x: float, beside: Sequence[float], longest: int, titled: bool
    ) -> None:
        right, top, _, height = beside
        width = right - x - 8 - (0 if titled else 26)
        seats, pitch = _grid(max(longest, 1), width, height - 2, most=28, snake=True)
        seats = [(right - 8 - across, top + 4 * titled + down) for across, down in seats]
        start = (right - 8 - width + pitch / 2, seats[0][1])
        rows = [
            seat
            for at, seat in enumerate(seats)
            if len({y for _, y in seats[max(0, at - 1) : at + 2]}) > 1
            or seat in seats[:1] + seats[-1:]
        ]
        path = rows if seats[0][1] != seats[-1][1] else [seats[0], start]
        look = {"stroke": GREY, "stroke_opacity": "0.16", "stroke_width": pitch * 0.96}
        ends = {"fill": "none", "stroke_linecap": "round", "stroke_linejoin": "round"}
        self.drawn.append(tag("path", d="M" + " ".join(map(_pair, path)), **look, **ends))
        self.queues[pool] = Zone(seats, min(RADIUS, pitch * 0.44))
        words = "Queue: {} waiting" if width > 120 else "{} waiting"
        if titled:
            self.counters.append(("waiting", [pool], (x + 2, top - 7), text(words)))
        else:
            small = text("{}", font_size=min(13, height + 2))
            self.counters.append(("waiting", [pool], (x, top + height / 2 + 4), small))

    def _add_pool(
        self,
        pool: SeenPool,
        area: Sequence[float],
        wire_end: float,
        lanes: bool,
        titled: bool,
        own_seats: bool,
    ) -> None:
        x, y, width, height = area
        front = self.queues[pool].seats[0]
        self.drawn.append(box(x, y, width, height, rx=min(8, height / 3), **PANEL))
        wide = width > 100
        if titled:
            self.drawn.append(text(_cut(pool.title, 10), x + 2, y - 7, font_weight=700))
        count = text(f"{{}} of {pool.size} in use", anchor="end", font_size=13)
        shown = count if titled and wide else ""
        self.counters.append(("in use", [pool], (x + width + 16, y - 7), shown))
        self.sockets[pool] = sockets = []
        if lanes:
            for lane in range(pool.size):
                middle = y + 3 + LANE * (lane + 0.5)
                mouth, end = (x + 20, middle), (wire_end + 14, middle)
                held = Zone([mouth, (x + width - 16, middle)], via=[front])
                far_end = Zone([(end[0] + 24 * n, middle) for n in range(4)], via=[front, mouth])
                length = wire_end - x + (18 if own_seats else -6)
                sockets.append(Socket((x + 8, middle), (length, 23, True), held, far_end))
            return
        wire = f"M{_pair((x + width, y + height / 2))}H{wire_end}"
        self.drawn.append(tag("path", d=wire, stroke=GREY, stroke_width=3))
        cells, pitch = _grid(pool.size, width - 6, height - 2 - 4 * titled, most=28)
        for across, down in cells:
            centre = x + 3 + across, y + 1 + 2 * titled + down
            side = pitch * 0.84
            held = Zone([centre], min(RADIUS, side * 0.46), via=[front])
            sockets.append(Socket((centre[0] - side / 2, centre[1]), (side, side, False), held))

    def _add_server(
        self, name: str, pools: list[SeenPool], area: Sequence[float], cores: int, running: int
    ) -> None:
        x, y, width, height = area
        self.drawn += [
            box(x, y, width, height, **PANEL),
            text(_cut(name, 13), x + 2, y - 7, font_weight=700),
        ]
        if not (running or cores):
            return
        self.counters.append(
            ("running", pools, (x + 6, y + height - 7), text("{} running", font_size=13))
        )
        seats, top, left = [], y + 3, height - 26
        if cores:
            self.drawn.append(
                text(f"{cores} CPU core{'s' * (cores > 1)}", x + 6, y + 16, font_size=13)
            )
            top, left = top + 18, left - 18
        first, pitch = _grid(cores or running, width - 6, left * (0.6 if cores else 1), most=27)
        for across, down in first:
            seats.append(Zone([(x + 3 + across, top + down)], min(RADIUS, pitch * 0.4)))
            if cores:
                corner = x + 3 + across - pitch * 0.46, top + down - pitch * 0.46
                self.drawn.append(box(*corner, pitch * 0.92, pitch * 0.92, rx=3, **tinted(GREY)))
        used = first[-1][1] + pitch / 2 + 3
        rest, pitch = _grid(max(1, running - cores), width - 6, max(8, left - used), most=24)
        others = [(x + 3 + across, top + used + down) for across, down in rest] if cores else []
        seats.append(Zone(others, min(RADIUS, pitch * 0.44)))
        self.seats |= dict.fromkeys(pools, seats)

    def add_exits(self, outcomes: Sequence[str], retries: bool) -> None:
        """A tray for each way to end, with its latest requests. "served" is under the server."""
        top = self.height + (24 if retries else 4)
        if retries:
            self.retries_from = 12, top - 12
            arrow = f"M60 {top:g}v-12H12v-10m-5 6 5-6 5 6"
            self.drawn.append(
                tag("path", d=arrow, fill="none", stroke="currentColor", stroke_width=1.5)
            )
            self.counters.append(
                ("retries", (), (68, top - 7), text("{} came back to retry", font_size=13))
            )
        across = min(3, len(outcomes)) if len(outcomes) != 4 else 2
        width = min(232, (WIDTH + 4) / across - 8)
        for at, outcome in enumerate(reversed(outcomes)):
            row, column = divmod(at, across)
            x = (WIDTH - 2 - width) - column * (WIDTH - 4 - width) / max(1, across - 1)
            y = top + row * 58
            self.drawn.append(box(x, y, width, 52, **tinted(shapes.LOOKS[outcome].colour, 0.06)))
            self.counters.append((outcome, (), (x + 8, y + 17), text(f"{{}} {outcome}")))
            seats = [(x + 18 + 25 * n, y + 36) for n in range(int((width - 10) // 25))]
            self.exits[outcome] = Zone(seats, newest_first=True)
            self.height = y + 56

    def add_lines(self, words: str) -> Point:
        for line in textwrap.wrap(words, 72) or [""]:
            self.height += 18
            self.drawn.append(text(line, 4, self.height - 4, font_size=12))
        return 4, self.height - 4


def _heights(pools: Sequence[SeenPool], lanes: bool, least: float) -> list[float]:
    """Of each pool with its title. With many pools there is no room for titles."""
    if len(pools) > 5 and not lanes:
        heights = [max(12, min(30, 300 / len(pools)))] * len(pools)
    else:
        rows = [pool.size if lanes else min(6 / len(pools), 1 + pool.size / 6) for pool in pools]
        heights = [TITLE + 10 + LANE * max(1, count) for count in rows]
    stretch = max(0, least + TITLE - sum(heights)) / len(pools)
    return [height + stretch for height in heights]


def _grid(
    count: int, width: float, height: float, *, most: float, snake: bool = False
) -> tuple[list[Point], float]:
    """The centres of the largest cells of which `count` fit, or of as many small ones as do."""
    pitch = min(most, height)
    while pitch > 8 and (width // pitch) * (height // pitch) < count:
        pitch -= 0.5
    across, cells = math.floor(width / pitch), []
    for cell in range(min(count, across * math.floor(height / pitch))):
        row, column = divmod(cell, across)
        column = across - 1 - column if snake and row % 2 else column
        cells.append(((column + 0.5) * pitch, (row + 0.5) * pitch))
    return cells, pitch


def _pair(point: Point) -> str:
    return f"{point[0]:.0f} {point[1]:.0f}"


def _cut(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 1] + "…"
