"""Put a history on a stage: where each request is, and what each part shows, at each moment."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from poollab.show import shapes
from poollab.show.history import OUTCOMES, History, Step
from poollab.show.recording import Attempt
from poollab.show.stage import Point, Stage, Zone


@dataclass
class Circle:
    number: int
    origin: Point
    ring: tuple[float, float, float] | None  # when it is full, when it is empty, when it goes
    track: list[tuple[int, Zone, int]]  # from this moment, it is there, with that look


class Scene:
    def __init__(
        self,
        history: History,
        *,
        servers: Sequence[str],
        cores: int,
        notes: Mapping[float, str],
        room: int,
    ) -> None:
        self.history, self.stage = history, Stage(history, servers, cores, room)
        self.looks: dict[str, int] = {}  # each template, and its number
        self.counted: dict[int, str] = {}  # the looks that are counters, and what they count
        self.parts: list[tuple[Point, list[tuple[int, int, int]]]] = []  # moment, look, number
        self._kinds = list(dict.fromkeys(attempt.kind for attempt in history.attempts)) or [""]
        self._timeout = _common_timeout(history)
        self._add_connections()
        for what, pools, at, template in self.stage.counters:
            # A counter that has no room is still read out, so it needs a look of its own.
            look = self._look(template or shapes.tag("g", class_=what))
            self.counted[look] = what
            self._add_part(at, ((m, look, n) for m, n in enumerate(history.total(what, pools))))
        drawn = history.attempts[:: history.stride]
        self._digits = len(str(max((attempt.number for attempt in drawn), default=0)))
        seats = self._seat_on_servers(drawn)
        self.circles = [self._circle(attempt, seats[attempt]) for attempt in drawn]
        self._add_key(notes)

    def _look(self, template: str) -> int:
        return self.looks.setdefault(template, len(self.looks))

    def _add_part(self, at: Point, shown: Iterable[tuple[int, int, int]]) -> None:
        track: list[tuple[int, int, int]] = []
        for entry in shown:
            if entry[0] < len(self.history.times) and (not track or track[-1][1:] != entry[1:]):
                track.append(entry)
        self.parts.append((at, track))

    def _add_connections(self) -> None:
        for pool, places in self.history.states.items():
            for socket, changes in zip(self.stage.sockets[pool], places, strict=False):
                named = socket.shape[-1]
                shown = [
                    (moment, self._look(shapes.connection(state, *socket.shape)), holder * named)
                    for moment, state, holder in changes
                ]
                self._add_part(socket.at, shown)

    def _circle(self, attempt: Attempt, seats: Mapping[int, Zone]) -> Circle:
        history, first, due = self.history, attempt.first, self.history.due(attempt)
        places = {
            start: (step.doing, self._zone(step))
            for step, start, end in history.spans(attempt)
            if start < end
        }
        places |= {moment: ("running", zone) for moment, zone in seats.items()}
        late_from = history.moment(due)
        if places and due < first.until and late_from < len(history.times):
            places[late_from] = places[max(m for m in places if m <= late_from)]
        track = []
        for moment, (doing, zone) in sorted(places.items()):
            meaning = "in use" if doing in ("holding", "running") else doing
            if doing not in OUTCOMES and moment >= late_from:
                meaning = "too late"
            other_kind = attempt.kind != self._kinds[0]
            look = shapes.request(meaning, other_kind, attempt.is_retry, self._digits)
            track.append((moment, zone, self._look(look)))
        ring = None
        if history.deadline:
            ring = first.asked, due, min(due, first.until)
        elif self._timeout:
            empty = first.asked + self._timeout
            waited = first.until if first.acquired is None else first.acquired
            ring = (first.asked, empty, min(empty, waited)) if waited > first.asked else None
        origin = self.stage.retries_from if attempt.is_retry else self.stage.door(first.pool)
        return Circle(attempt.number, origin, ring, track)

    def _zone(self, step: Step) -> Zone:
        pool, connection = step.checkout.pool, step.checkout.connection
        if step.doing in OUTCOMES:
            return self.stage.exits[step.doing]
        if step.doing == "waiting" or not connection:
            return self.stage.queues[pool]
        sockets, at = self.stage.sockets[pool], self.history.place[connection]
        if at >= len(sockets):
            return self.stage.out_of_sight
        return (step.doing == "running" and sockets[at].far_end) or sockets[at].held

    def _seat_on_servers(self, drawn: list[Attempt]) -> dict[Attempt, dict[int, Zone]]:
        """A running request takes a free core. With none free it shares, until one is free."""
        events = [
            (moment, moment == start, attempt, step.checkout.pool)
            for attempt in drawn
            for step, start, end in self.history.spans(attempt)
            if step.doing == "running" and step.checkout.pool in self.stage.seats and start < end
            for moment in (start, end)
        ]
        seated: dict[Attempt, dict[int, Zone]] = defaultdict(dict)
        taken: dict[Attempt, Zone] = {}
        sharing: dict[Zone, deque[Attempt]] = defaultdict(deque)
        for moment, starts, attempt, pool in sorted(events, key=lambda event: event[:2]):
            if moment == len(self.history.times):
                break
            *seats, rest = self.stage.seats[pool]
            if starts:
                sharing[rest].append(attempt)
                seated[attempt][moment] = rest
            elif taken.pop(attempt, None):
                seated[attempt].pop(moment, None)  # if it got a core just as it ended
            else:
                sharing[rest].remove(attempt)
            used = set(taken.values())
            if sharing[rest] and (free := next((s for s in seats if s not in used), None)):
                following = sharing[rest].popleft()
                taken[following] = seated[following][moment] = free
        return seated

    def _add_key(self, notes: Mapping[float, str]) -> None:
        first, *others = [kind or "request" for kind in self._kinds]
        key = [f"A circle is one {first}."]
        if others:
            key.append(f"A diamond is one {' or '.join(others)}.")
        key.append(f"A {'tube' if self.stage.lanes else 'square in a pool'} is one connection.")
        if self.stage.lanes and any(self.history.total("holding")):
            key.append("A request at the left end of its tube is not using the server.")
        if self.history.stride > 1:
            key.append(f"One request in {self.history.stride} is drawn, and all are counted.")
        if self.history.deadline or self._timeout:
            limit = "deadline" if self.history.deadline else "timeout"
            key.append(f"A ring shows the time left until the {limit}.")
        if any(
            self.history.due(one) < min(one.first.until, self.history.end)
            for one in self.history.attempts
        ):
            key.append("A pink hourglass is a request whose deadline has passed.")
        if notes:
            shown = {0: self._look("<g/>")}
            for time, note in sorted(notes.items()):
                shown[self.history.moment(time)] = self._look(shapes.note(note))
            self._add_part(self.stage.add_lines(""), ((*one, 0) for one in shown.items()))
        self.stage.add_lines(" ".join(key))


def _common_timeout(history: History) -> float | None:
    """The wait after which requests gave up, if it was about the same for all of them."""
    gave_up = (one for one in history.checkouts if one.outcome == "timed out")
    waits = [one.until - one.asked for one in gave_up if one.acquired is None]
    return min(waits) if waits and max(waits) <= 1.1 * min(waits) else None
