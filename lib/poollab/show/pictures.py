"""`picture`: a run of one or more pools, as requests that move."""

import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from poollab import _validate
from poollab.load import Run
from poollab.show import stills
from poollab.show.chart import PICTURE, STILL, Chart, Table
from poollab.show.history import History
from poollab.show.recording import Recording, from_runs
from poollab.show.scene import Scene
from poollab.show.scene_formats import for_player, frame
from poollab.show.shapes import tag
from poollab.show.stage import WIDTH

MOST_REQUESTS = 50_000
MOST_POOLS = 30
MOST_CONNECTIONS = 10_000


@dataclass(frozen=True, repr=False)
class Picture(Chart):
    scene: dict[str, Any] = field(default_factory=dict)
    svg: str = ""

    def picture(self, still: bool = True) -> dict[str, Any]:
        # The player draws on the still, so it is always there.
        return {PICTURE: self.scene, STILL: self.svg, "text/plain": repr(self)}


def picture(
    run: Run | Mapping[str, Run] | Recording,
    *,
    says: str | None = None,
    chart: Chart | None = None,
    size: int | None = None,
    pools: Sequence[str] = (),
    server: str | Sequence[str] = "Server",
    cores: int | None = None,
    deadline: float | None = None,
    start: float = 0.0,
    until: float | None = None,
    notes: Mapping[float, str] | None = None,
    at: float | None = None,
    follow: int | None = None,
    paused: bool = False,
    repeat: bool = False,
    room: int = 0,
    measured: bool = False,
) -> Picture:
    """Draw a `Run`, a dict of named runs, or what `watching()` recorded. Times are in seconds.

    `chart` stands beside it, with a cursor on its time axis. `at` is the moment of the still.
    docs/picture.md explains the other options.
    """
    recording = _recording(run, _validate.count_or_none("size", size) or 0, pools)
    servers = [server] if isinstance(server, str) else list(server)
    last = [pool for pool in recording.pools if pool.is_proxy] or recording.pools
    if len(servers) not in (1, len(last)):
        raise ValueError(f"Name one server, or one for each of the {len(last)} pools: {servers}")
    end = _validate.seconds_or_none("until", until) or recording.duration
    if _validate.seconds("start", start) > end:
        raise ValueError(f"start ({start} s) is after the end of the picture ({end:g} s).")
    deadline, notes = _validate.seconds_or_none("deadline", deadline), notes or {}
    history = History(
        recording,
        (start, end),
        deadline,
        [*notes, *([] if at is None else [_validate.seconds("at", at)])],
    )
    cores = recording.cores if cores is None else _validate.count("cores", cores, least=0)
    scene = Scene(history, servers=servers, cores=cores, notes=notes, room=room)
    moment = _busiest(history) if at is None else min(history.moment(at), len(history.times) - 1)
    holds = [
        one.ended - one.acquired
        for one in history.checkouts
        if one.ended is not None and one.acquired is not None
    ]
    playing = {
        "still": moment,
        "follow": follow,
        "paused": paused,
        "repeat": repeat,
        "hold": float(f"{statistics.median(holds or [0]) or (end - start) / 8 or 1:.3g}"),
        "chartUnit": _seconds_in_a_unit(chart) if chart else 1,
    }
    says = says or (chart.says if chart else _outcomes(history, measured))
    table = chart.table if chart else _table(history, measured)
    still = _still(scene, moment, follow, chart)
    return Picture(says, {}, table, for_player(scene) | playing, still)


def _recording(run: object, size: int, names: Sequence[str]) -> Recording:
    if isinstance(run, Run):
        run = {"": run}
    if isinstance(run, Mapping) and all(isinstance(one, Run) for one in run.values()):
        run = from_runs(run, size)
    if not isinstance(run, Recording):
        raise TypeError(
            f"picture() cannot draw a {type(run).__name__}. Give it a Run from drive(), a dict "
            "of named runs, or `seen` from `with watching() as seen:`."
        )
    if not run.attempts:
        raise ValueError(
            "No request was recorded, so there is nothing to draw. Inside `with watching() as "
            "seen:`, make the Pool or call seen.watch(pool), and then send it requests."
        )
    if len(run.attempts) > MOST_REQUESTS or len(run.pools) > MOST_POOLS:
        raise ValueError(
            f"A picture draws up to {MOST_REQUESTS:,} requests and {MOST_POOLS} pools. "
            f"This run has {len(run.attempts):,} requests and {len(run.pools)} pools."
        )
    if any(pool.size > MOST_CONNECTIONS for pool in run.pools):
        raise ValueError(f"A picture draws pools of up to {MOST_CONNECTIONS:,} connections.")
    if names and len(names) != len(run.pools):
        raise ValueError(f"There are {len(run.pools)} pools, but {len(names)} names: {names}")
    several = [pool for pool in run.pools if not pool.is_proxy]
    for pool, name in zip(run.pools, names, strict=False):
        pool.name = name
    for number, pool in enumerate(several if several[1:] else [], 1):
        pool.name = pool.name or f"Pool {number}"
    return run


def _busiest(history: History) -> int:
    """The moment that says most: many requests are present, and some have already left."""
    present = zip(*map(history.total, ("waiting", "holding", "running")), strict=True)
    left = [history.total(outcome) for outcome in history.outcomes]
    counts = list(map(sum, present))
    many = 0.6 * max(counts)
    crowded = [at for at, count in enumerate(counts) if count >= many]
    # On the real clock, even a request that finds an idle connection waits for microseconds.
    times, blink = [*history.times, history.end], (history.end - history.begin) / 5000
    lasting = [at for at in crowded if times[at + 1] - times[at] > blink] or crowded
    return max(lasting, key=lambda at: (sum(total[at] > 0 for total in left), counts[at]))


def _seconds_in_a_unit(chart: Chart) -> float:
    title = chart.figure.get("layout", {}).get("xaxis", {}).get("title", {}).get("text", "")
    if not (unit := re.search(r"\((ms|s)\)$", title)):
        raise ValueError(f"The chart's x axis must be a time, in (ms) or (s). It is {title!r}.")
    return 0.001 if unit[1] == "ms" else 1


def _outcomes(history: History, measured: bool) -> str:
    counts = Counter({one: history.total(one)[-1] for one in reversed(history.outcomes)})
    counts["unfinished"] = len(history.attempts) - counts.total()
    if measured:  # which outcomes occur can differ between runs, too
        return f"≈{counts['served']:,} of ≈{len(history.attempts):,} requests are served."
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count) + "."


def _table(history: History, measured: bool) -> Table:
    header = ["Pool", "Size", "Checkouts in the picture", "Most waiting", "Most in use"]
    asked = Counter(checkout.pool for checkout in history.checkouts)
    rows = [
        [pool.title, pool.size, asked[pool]]
        + [max(history.total(what, [pool])) for what in ("waiting", "in use")]
        for pool in history.pools
    ]
    return Table(header, rows, measured=header[1:] if measured else ())


def _still(scene: Scene, moment: int, follow: int | None, chart: Chart | None) -> str:
    height = total = round(scene.stage.height + 4)
    moving = tag("g", "\n".join(["", *frame(scene, moment, follow), ""]), class_="moving")
    drawing = "\n".join(["", *scene.stage.drawn, moving, ""])
    parts = [tag("svg", drawing, viewBox=f"0 0 {WIDTH} {height}", width=WIDTH, height=height)]
    if chart:
        parts.append(
            tag("g", stills.still(chart.figure, WIDTH), transform=f"translate(0 {height})")
        )
        total += round(chart.figure["layout"]["height"])
    paper = tag("rect", class_="paper", width=WIDTH, height=total, fill="#fff")
    return tag(
        "svg",
        "\n".join(["", paper, *parts, ""]),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {total}",
        width=WIDTH * 5 // 4,
        height=total * 5 // 4,
        font_family="system-ui, sans-serif",
        font_size=14,
        color="#222222",
        fill="currentColor",
    )
