"""Turn a recording into a scene: what each part of the stage shows at each moment.

`web/shared/player.js` plays a scene, and `Scene.frame` draws one moment of it for the still.
"""

import bisect
import heapq
import json
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from poollab.show import shapes
from poollab.show.recording import Attempt, Checkout, Recording, SeenConnection, SeenPool
from poollab.show.stage import Point, Stage, Zone

FORMAT = 1
MOST_CIRCLES = 600  # of more requests, only some are drawn. All are counted.
MOST_MOMENTS = 2000
SAMPLED_MOMENTS = 150
OUTCOMES = ("did not release", "failed", "cancelled", "rejected", "timed out", "too late", "served")


class Step(NamedTuple):
    time: float
    doing: str  # "waiting", "holding", "running", or an outcome
    checkout: Checkout


@dataclass
class Circle:
    number: int
    origin: Point
    ring: tuple[float, float, float] | None  # when it is full, when it is empty, when it goes
    track: list[tuple[int, Zone, int]]  # from this moment, it is there with that look


class Scene:
    def __init__(
        self,
        recording: Recording,
        *,
        servers: Sequence[str],
        cores: int,
        deadline: float | None,
        window: tuple[float, float],
        notes: Mapping[float, str],
        room: int,
    ) -> None:
        self.begin, self.end = window
        self.deadline, self.cores, self.stage = deadline, cores, Stage()
        self.attempts = [
            attempt
            for attempt in recording.attempts
            if attempt.first.asked <= self.end and _ended(attempt.first) >= self.begin
        ]
        self.checkouts = [one for attempt in self.attempts for one in attempt.checkouts]
        self.sockets = {one: at for pool in recording.pools for one, at in _sockets(pool)}
        for pool in recording.pools:
            pool.size = max([pool.size, 1, *(self.sockets[one] + 1 for one in pool.connections)])
        # Where no query was seen, as on a real server, a request runs for its whole checkout.
        self._sees_queries = {one.pool for one in self.checkouts if one.queries}
        self._has_proxy = any(pool.is_proxy for pool in recording.pools)
        self.steps = {attempt: self._steps(attempt) for attempt in self.attempts}
        self.stride = math.ceil(len(self.attempts) / MOST_CIRCLES) or 1
        self.times = self._moments(notes)
        self.looks: dict[str, int] = {}  # each template, and its number
        self.counted: dict[int, str] = {}  # the looks that are counters, and what they count
        self.parts: list[tuple[Point, list[tuple[int, int, int]]]] = []  # moment, look, number

        self._changes = self._count_changes()
        self._set_stage(recording.pools, servers, room)
        self._add_connections(recording.pools)
        self._add_counters(recording.pools)
        self.circles = list(self._circles())
        self._add_key(notes)

    def moment(self, time: float) -> int:
        """The first moment that shows what happened at `time`. Moment 0 is before the start."""
        return bisect.bisect_left(self.times, round(time, 9), 1) if time >= self.begin else 0

    def total(self, what: str, pools: Iterable[SeenPool] = ()) -> list[int]:
        """How many requests are doing `what` at each moment, in these pools or in all."""
        changes, wanted = [0] * (len(self.times) + 1), set(pools)
        for pool, moment, change in self._changes[what]:
            changes[moment] += change * (not wanted or pool in wanted)
        count = 0
        return [count := count + change for change in changes[:-1]]

    def _steps(self, attempt: Attempt) -> list[Step]:
        steps = []
        for one in attempt.checkouts:
            steps.append(Step(one.asked, "waiting", one))
            if one.acquired is not None:
                reaches_server = one.pool.is_proxy or not self._has_proxy
                runs = reaches_server and one.pool not in self._sees_queries
                steps.append(Step(one.acquired, "running" if runs else "holding", one))
                for time, began in one.queries if reaches_server else ():
                    steps.append(Step(time, "running" if began else "holding", one))
            if one is not attempt.first and one.ended is not None:
                steps.append(Step(one.ended, "holding", attempt.first))
        first = attempt.first
        steps = sorted((s for s in steps if s.time <= _ended(first)), key=lambda step: step.time)
        if first.ended is not None:
            late = self.deadline and round(first.ended - first.asked, 9) > self.deadline
            outcome = "too late" if late and first.outcome == "served" else first.outcome
            steps.append(Step(first.ended, outcome, first))
        return steps

    def _moments(self, notes: Iterable[float]) -> list[float]:
        times = {step.time for steps in self.steps.values() for step in steps}
        times |= {time for connection in self.sockets for time, _ in connection.states}
        if self.deadline:
            due = ((one.first.asked + self.deadline, one.first) for one in self.attempts)
            times |= {time for time, checkout in due if time < _ended(checkout)}
        inside = {round(time, 9) for time in times if self.begin <= time <= self.end}
        if self.stride > 1 or len(inside) > MOST_MOMENTS:
            gap = (self.end - self.begin) / SAMPLED_MOMENTS
            inside = {round(self.begin + gap * n, 9) for n in range(SAMPLED_MOMENTS)}
        marked = {time for time in notes if self.begin <= time <= self.end}
        return [self.begin, *sorted({round(time, 9) for time in (*inside, *marked, self.end)})]

    def _count_changes(self) -> dict[str, list[tuple[SeenPool, int, int]]]:
        changes = defaultdict(list)
        for attempt, steps in self.steps.items():
            for step, following in zip(steps, [*steps[1:], None], strict=True):
                changes[step.doing].append((step.checkout.pool, self.moment(step.time), 1))
                if following:
                    changes[step.doing].append(
                        (step.checkout.pool, self.moment(following.time), -1)
                    )
            if attempt.is_retry:
                changes["retries"].append((attempt.first.pool, self.moment(steps[0].time), 1))
        return changes

    def _set_stage(self, pools: list[SeenPool], servers: Sequence[str], room: int) -> None:
        self._holders: dict[SeenConnection, list[tuple[int, int, int]]] = defaultdict(list)
        for attempt in self.attempts:
            for one in attempt.checkouts:
                if one.connection and one.acquired is not None:
                    # A leaked connection is still counted by its pool, but has no holder.
                    span = self.moment(one.acquired), self.moment(_ended(one))
                    self._holders[one.connection].append((*span, attempt.number))
        sharing = max((_most_at_once(spans) for spans in self._holders.values()), default=0)
        self.stage.add_pools(
            pools,
            {pool: math.ceil(max(self.total("waiting", [pool])) / self.stride) for pool in pools},
            servers,
            cores=self.cores,
            most_running=max(1, *self.total("running")),
            shared=sharing > 4,
            room=room,
        )
        ends = {steps[-1].doing for steps in self.steps.values() if steps[-1].time <= self.end}
        self.outcomes = [one for one in OUTCOMES if one in ends or one == "served"]
        self.stage.add_exits(self.outcomes, retries=bool(self._changes["retries"]))

    def _look(self, template: str) -> int:
        return self.looks.setdefault(template, len(self.looks))

    def _add_part(self, at: Point, shown: Mapping[int, tuple[int, int]]) -> None:
        track: list[tuple[int, int, int]] = []
        for moment in sorted(shown):
            if moment < len(self.times) and (not track or track[-1][1:] != shown[moment]):
                track.append((moment, *shown[moment]))
        self.parts.append((at, track))

    def _add_connections(self, pools: list[SeenPool]) -> None:
        for pool in pools:
            histories: dict[int, dict[int, tuple[str, int]]] = defaultdict(dict)
            for connection in pool.connections:
                histories[self.sockets[connection]] |= self._history(connection)
            for at in range(pool.size):
                # A Run does not tell of the connections that nobody needed.
                history = {0: ("closed" if pool.sees_states else "idle", 0)} | histories[at]
                changes = sorted(history.items())
                in_use = [0, *(state in ("in use", "leaked") for _, (state, _) in changes)]
                for (moment, _), before, after in zip(changes, in_use, in_use[1:], strict=False):
                    self._changes["in use"].append((pool, moment, after - before))
                if at < len(self.stage.sockets[pool]):
                    socket = self.stage.sockets[pool][at]
                    looks = {
                        state: self._look(shapes.connection(state, *socket.shape))
                        for state in dict.fromkeys(state for _, (state, _) in changes)
                    }
                    named = socket.shape[-1]
                    shown = {m: (looks[state], number * named) for m, (state, number) in changes}
                    self._add_part(socket.at, shown)

    def _history(self, connection: SeenConnection) -> dict[int, tuple[str, int]]:
        own: dict[int, str] = {}
        for time, state in sorted(connection.states, key=lambda change: change[0]):
            there_before = time <= self.begin and state == "idle"
            moment = 0 if there_before else self.moment(time)
            # A broken connection stays in view until another takes its place.
            if not (state == "closed" and own and own[max(own)] == "broken"):
                own[moment] = state
            if state == "leaked":
                break  # to its pool, nothing more can happen to it
        starts, ends = defaultdict(list), defaultdict(list)
        for start, end, number in self._holders[connection]:
            starts[start].append(number)
            ends[end].append(number)
        history, holders, current = {}, [], "idle"
        for moment in sorted({*own, *starts, *ends}):
            current = own.get(moment, current)
            holders += starts[moment]
            for number in ends[moment]:
                holders.remove(number)
            in_use = holders and current != "broken"
            history[moment] = ("in use", holders[0]) if in_use else (current, 0)
        return history

    def _add_counters(self, pools: list[SeenPool]) -> None:
        for what, among, at, template in self.stage.counters:
            look = self._look(template or f"<g><!--{what}--></g>")
            self.counted[look] = what
            self._add_part(at, {m: (look, n) for m, n in enumerate(self.total(what, among))})

    def _circles(self) -> Iterator[Circle]:
        drawn = [one for one in self.attempts if one.number % self.stride == 0]
        kinds = list(dict.fromkeys(attempt.kind for attempt in self.attempts))
        digits = len(str(max((attempt.number for attempt in drawn), default=0)))
        on_server, looks = self._seat_on_servers(drawn), {}
        waits = [_ended(one) - one.asked for one in self.checkouts if _gave_up(one)]
        self.timeout = min(waits) if waits and max(waits) <= 1.1 * min(waits) else None
        for attempt in drawn:
            first, places = attempt.first, {}
            steps = self.steps[attempt]
            due = round(first.asked + (self.deadline or math.inf), 9)
            for step in steps:
                places[self.moment(step.time)] = step.doing, self._zone(step)
            for moment, zone in on_server[attempt].items():
                places[moment] = "running", zone
            if due < _ended(first):
                before = max(moment for moment in places if moment <= self.moment(due))
                places[self.moment(due)] = places[before]
            track = []
            for moment, (doing, zone) in sorted(places.items()):
                if zone and moment < len(self.times):
                    meaning = "in use" if doing in ("holding", "running") else doing
                    if doing not in OUTCOMES and moment >= self.moment(due):
                        meaning = "too late"
                    key = meaning, attempt.kind != kinds[0], attempt.is_retry
                    if key not in looks:
                        looks[key] = self._look(shapes.request(*key, digits))
                    track.append((moment, zone, looks[key]))
            ring = None
            if self.deadline:
                ring = first.asked, due, min(due, _ended(first))
            elif self.timeout:
                waited = _ended(first) if first.acquired is None else first.acquired
                ring = first.asked, first.asked + self.timeout, min(waited, self.end + 1)
            origin = self.stage.retries_from if attempt.is_retry else self.stage.door(first.pool)
            yield Circle(attempt.number, origin, ring, track)

    def _zone(self, step: Step) -> Zone | None:
        pool, connection = step.checkout.pool, step.checkout.connection
        if step.doing in OUTCOMES:
            return self.stage.exits.get(step.doing)
        if step.doing == "waiting" or not connection:
            return self.stage.queues[pool]
        sockets, at = self.stage.sockets[pool], self.sockets[connection]
        if at >= len(sockets):
            return self.stage.out_of_sight
        return (step.doing == "running" and sockets[at].far_end) or sockets[at].held

    def _seat_on_servers(self, drawn: list[Attempt]) -> dict[Attempt, dict[int, Zone]]:
        """A running request takes a free core. With none free it shares, until one is free."""
        events = []
        for attempt in drawn:
            steps = self.steps[attempt]
            for step, following in zip(steps, [*steps[1:], None], strict=True):
                start, end = (
                    self.moment(step.time),
                    self.moment(following.time if following else math.inf),
                )
                if (
                    step.doing == "running"
                    and step.checkout.pool in self.stage.seats
                    and start < end
                ):
                    events += [(start, True, attempt, step), (end, False, attempt, step)]
        seated: dict[Attempt, dict[int, Zone]] = defaultdict(dict)
        taken: dict[Zone, Attempt] = {}
        sharing: dict[Zone, deque[tuple[Attempt, Step]]] = defaultdict(deque)
        for moment, starts, attempt, step in sorted(events, key=lambda event: event[:2]):
            *seats, rest = self.stage.seats[step.checkout.pool]
            if starts:
                sharing[rest].append((attempt, step))
                seated[attempt][moment] = rest
            elif (attempt, step) in sharing[rest]:
                sharing[rest].remove((attempt, step))
            else:
                del taken[seated[attempt][max(seated[attempt])]]
                seated[attempt].pop(moment, None)  # it got a core just as it ended
            free = next((seat for seat in seats if seat not in taken), None)
            if free and sharing[rest]:
                taken[free], _ = sharing[rest].popleft()
                seated[taken[free]][moment] = free
        return seated

    def _add_key(self, notes: Mapping[float, str]) -> None:
        first, *others = dict.fromkeys([attempt.kind for attempt in self.attempts] or [""])
        lines = [f"A circle is one {first or 'request'}."]
        if others:
            lines[0] += f" A diamond is one {' or '.join(kind or 'request' for kind in others)}."
        lines.append(f"A {self.stage.connection_shape} is one connection.")
        if self.stride > 1:
            lines.append(f"One request in {self.stride} is drawn, and all are counted.")
        if self.deadline or self.timeout:
            limit = "deadline" if self.deadline else "timeout"
            lines.append(f"A ring shows the time left until the {limit}.")
        self.stage.add_lines(" ".join(lines))
        if notes:
            at = self.stage.add_lines("")
            shown = {0: (self._look("<g/>"), 0)}
            for time, note in sorted(notes.items()):
                words = shapes.text(note.replace("{}", "{ }"), font_weight=700)
                shown[self.moment(time)] = self._look(words), 0
            self._add_part(at, shown)

    def frame(self, moment: int) -> Iterator[str]:
        """The moving parts at one moment, as SVG."""
        templates = list(self.looks)

        def placed(at: Point, look: int, number: int, scale: float = 1, ring: str = "") -> str:
            size = f" scale({scale:.2g})" if scale != 1 else ""
            inside = templates[look].replace("{}", str(number))
            if scale < shapes.SMALLEST_NUMBERED:
                inside = inside.partition("<text")[0]
            return f'<g transform="translate({at[0]:.0f} {at[1]:.0f}){size}">{inside}{ring}</g>'

        for at, track in self.parts:
            yield placed(at, *[entry for entry in track if entry[0] <= moment][-1][1:])
        present = []
        for circle in self.circles:
            if past := [entry for entry in circle.track if entry[0] <= moment]:
                since = len(past) - 1
                while since and past[since - 1][1] is past[-1][1]:
                    since -= 1
                order = past[since][0], len(present)
                newest_first = past[-1][1].newest_first
                present.append(
                    (tuple(-n for n in order) if newest_first else order, circle, past[-1])
                )
        taken: Counter[Zone] = Counter()
        for _, circle, (_, zone, look) in sorted(present, key=lambda one: one[0]):
            taken[zone] += 1
            if taken[zone] <= len(zone.seats):
                ring, time = "", self.times[moment]
                if circle.ring and time < circle.ring[2]:
                    full, empty, _ = circle.ring
                    ring = shapes.ring((empty - time) / (empty - full))
                seat = zone.seats[taken[zone] - 1]
                yield placed(seat, look, circle.number, zone.radius / shapes.RADIUS, ring)

    def data(self) -> dict[str, Any]:
        """For the player. Each inner list is a JSON string, or a notebook would take a line a number."""
        zones = {zone: 0 for circle in self.circles for _, zone, _ in circle.track}
        zones = {zone: number for number, zone in enumerate(zones)}
        return {
            "format": FORMAT,
            "times": _packed(self.times),
            "looks": list(self.looks),
            "smallestNumbered": shapes.SMALLEST_NUMBERED,
            "ring": shapes.ring(1),
            "counted": _packed(list(self.counted.items())),
            "zones": [
                _packed(
                    [
                        _whole(z.seats),
                        round(z.radius / shapes.RADIUS, 2),
                        _whole(z.via),
                        +z.newest_first,
                    ]
                )
                for z in zones
            ],
            "parts": [_packed([_whole([at])[0], track]) for at, track in self.parts],
            "circles": [
                _packed(
                    [
                        one.number,
                        _whole([one.origin])[0],
                        one.ring,
                        [(moment, zones[zone], look) for moment, zone, look in one.track],
                    ]
                )
                for one in self.circles
            ],
        }


def _ended(checkout: Checkout) -> float:
    return math.inf if checkout.ended is None else checkout.ended


def _gave_up(checkout: Checkout) -> bool:
    return checkout.acquired is None and checkout.outcome == "timed out"


def _sockets(pool: SeenPool) -> Iterator[tuple[SeenConnection, int]]:
    """Each connection takes the first place in the pool that no other has during its life."""
    free: list[int] = []
    used: list[tuple[float, int]] = []
    pool.connections.sort(key=lambda connection: connection.states[0][0])
    for connection in pool.connections:
        while used and used[0][0] <= connection.states[0][0]:
            heapq.heappush(free, heapq.heappop(used)[1])
        place = heapq.heappop(free) if free else len(used)
        time, state = connection.states[-1]
        heapq.heappush(used, (time if state == "closed" else math.inf, place))
        yield connection, place


def _most_at_once(spans: list[tuple[int, int, int]]) -> int:
    count = 0
    changes = sorted(change for start, end, _ in spans for change in ((start, 1), (end, -1)))
    return max(count := count + change for _, change in changes)


def _whole(points: Iterable[Point]) -> list[list[int]]:
    return [[round(x), round(y)] for x, y in points]


def _packed(value: object) -> str:
    def short(item: object) -> object:
        if isinstance(item, list | tuple):
            return list(map(short, item))
        return float(f"{item:.7g}") if isinstance(item, float) else item

    return json.dumps(short(value), separators=(",", ":"))
