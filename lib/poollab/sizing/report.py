"""Three views of the advice: text for a terminal, JSON for a program, a chart for a notebook."""

import json
import textwrap
from collections.abc import Iterable
from datetime import UTC, datetime

from poollab.show import Chart, Dots, Level, Line, Moment, plot
from poollab.sizing.advice.procedure import HEADROOM, Advice
from poollab.sizing.settings import settings
from poollab.sizing.trace import Steady, is_epoch_time
from poollab.timing import figure, ms

WIDTH = 80
WAITS = "Waits by size"
WAIT_COLUMNS = ["Size", "Waited (%)", "Mean (ms)", "p99 (ms)", "Max (ms)"]


def sections(advice: Advice) -> dict[str, list[str]]:
    """The report's sentences, by heading. `WAITS` marks the place of `wait_rows`."""
    found = {
        "Warnings": advice.warnings,
        "Traffic": _traffic(advice),
        WAITS: [],
        "Limits": _limits(advice),
        f"Proxy: {advice.proxy.verdict}": [advice.proxy.why],
        "What to do": _remedies(advice),
        "Assumed": advice.assumptions,
        "Alerts to set": _alerts(advice),
    }
    return {heading: lines for heading, lines in found.items() if lines or heading == WAITS}


def wait_rows(advice: Advice) -> list[list[str]]:
    """The cells under `WAIT_COLUMNS`, and then a word on what that size is."""
    roles = {advice.needed: "minimum", advice.size: "advised"}
    if advice.size == advice.needed:
        roles[advice.size] = "minimum, advised"
    return [
        [f"{size:,}", *(f"{number:,.1f}" for number in rest), roles.get(size, "")]
        for size, *rest in advice.waits.values()
    ]


def report(advice: Advice, *, with_settings: bool = True) -> str:
    texts = {heading: _listed(lines) for heading, lines in sections(advice).items()}
    texts[WAITS] = _table(advice)
    if with_settings:
        texts |= {name: textwrap.indent(text, "  ") for name, text in settings(advice).items()}
    parts = (f"{heading}\n{text}" for heading, text in texts.items())
    return "\n\n".join([textwrap.fill(repr(advice), WIDTH), *parts])


def as_json(advice: Advice) -> str:
    trace, stretch, limit = advice.trace, advice.stretch, advice.headroom_limit
    fields = {
        "requests": sum(len(pool) - pool.failed for pool, _ in advice.pools),
        "requests_left_out": sum(pool.failed for pool, _ in advice.pools),
        "seconds": round(trace.seconds, 6),
        "rate_per_s": round(trace.rate, 6),
        "hold_ms_mean": ms(trace.hold_mean),
        "busy_mean": round(trace.load, 6),
        "busiest_stretch": {
            "from_s": stretch.begins,
            "to_s": round(stretch.begins + stretch.seconds, 6),
            "rate_per_s": round(stretch.rate, 6),
            "hold_ms_mean": ms(stretch.hold_mean),
        },
        "pools": [
            {"name": pool.name, "requests": len(pool) - pool.failed, "size_needed": needed}
            for pool, needed in advice.pools
        ],
        "p99_wait_ms_target": advice.p99_wait_ms,
        "pool_size": advice.pool_size,
        "size_needed": advice.needed,
        "size_with_headroom": advice.wanted,
        "headroom_limit": limit and limit.name,
        "verdict": repr(advice),
        "binding_limit": advice.binding_limit,
        "limits": {one.name: one.largest_size for one in advice.ceilings},
        "waits": [row._asdict() for row in advice.waits.values()],
        "proxy": advice.proxy._asdict(),
        "remedies": _remedies(advice),
        "warnings": advice.warnings,
        "assumptions": advice.assumptions,
        "alerts": _alerts(advice),
        "settings": settings(advice),
    }
    return json.dumps(fields, indent=2)


def chart(advice: Advice) -> Chart:
    """The p99 wait by size, with the target and, if it is near, the lowest ceiling."""
    waits = {size: round(row.p99_ms, 1) for size, row in advice.waits.items()}
    near = [one for one in advice.ceilings[:1] if one.largest_size <= max(waits)]
    marked = {"minimum": advice.needed, "advised": advice.size}
    proxy = f" Proxy: {advice.proxy.verdict}." if advice.limits.budget and not advice.size else ""
    warned = " The report has warnings: read them." if advice.warnings else ""
    return plot(
        Line("p99 wait", waits, waits.values()),
        *(Dots(name, [size], [waits[size]]) for name, size in marked.items() if size),
        Level("target", advice.p99_wait_ms),
        *(Moment("largest allowed", one.largest_size) for one in near),
        x="Pool size (connections)",
        y="p99 wait (ms)",
        y_max=max(5 * advice.p99_wait_ms, 1.5 * waits.get(advice.needed - 1, 0), 10),
        says=f"{advice}{proxy}{warned}",
    )


def _traffic(advice: Advice) -> list[str]:
    trace, stretch = advice.trace, advice.stretch
    if isinstance(trace, Steady):
        found = [repr(trace), "Real traffic has bursts, and may need far more. A trace shows them."]
    elif len(advice.pools) == 1:
        found = [repr(trace)]
    else:
        minimums = ", ".join(map(str, sorted({needed for _, needed in advice.pools})))
        found = [
            f"{len(advice.pools):,} pools were recorded, and each was replayed by itself. Minimum "
            f"sizes: {minimums}. The figures here are for the pool that needs most: {trace.name}.",
            str(trace.whole),
        ]
    if len(stretch.rows) < len(trace):
        when = f"{stretch.begins:,.0f} to {stretch.begins + stretch.seconds:,.0f} s from the start"
        if is_epoch_time(trace.began):
            when += f" (from {datetime.fromtimestamp(trace.began + stretch.begins, UTC):%F %T} UTC)"
        found.append(
            f"The size and the waits are for the busiest stretch, {when}. It has {stretch}."
        )
    return found


def _limits(advice: Advice) -> list[str]:
    lines = {"demand": f"at least {advice.needed:,}, to meet the target"}
    lines |= {one.name: f"at most {one.largest_size:,}, as {one.why}" for one in advice.ceilings}
    marks = {advice.binding_limit: " (binds)"}
    if limit := advice.headroom_limit:
        marks = (marks if advice.exceeded else {}) | {limit.name: " (binds the headroom)"}
    found = [f"{name}{marks.get(name, '')}: {line}." for name, line in lines.items()]
    if advice.size and (fleet := advice.fleet).overflow:
        most = fleet.most_in_a_pool(advice.size)
        line = f"overflow: {most - advice.size:,}, so a pool may open {most:,} in all."
        if most < advice.size + fleet.overflow:
            line += f" You gave {fleet.overflow:,}, but {most:,} threads cannot use more."
        found.append(line)
    return found


def _remedies(advice: Advice) -> list[str]:
    limit = advice.headroom_limit
    # With a connection for each thread, nobody waits for one, so nothing is left to fix.
    in_the_way = advice.exceeded or ([limit] if limit and limit.name != "threads" else [])
    if not in_the_way:
        return []
    found = ["Shorten the hold times: release each connection before any other slow work."]
    if advice.proxy.verdict == "needed":
        found.append("Put a proxy in front of the database. The settings here assume one.")
    if advice.fleet.overflow and any(one.name == "max_connections" for one in in_the_way):
        found.append("Set the overflow to 0.")
    found += [ceiling.remedy for ceiling in in_the_way]
    row = advice.waits.get(in_the_way[0].largest_size)
    if advice.exceeded and row and row.size > advice.stretch.load:
        found.append(
            f"Or accept a p99 wait of {figure(row.p99_ms)} ms, with a pool of {row.size:,}."
        )
    return found


def _listed(items: Iterable[str]) -> str:
    return "\n".join(
        textwrap.fill(item, WIDTH, initial_indent="- ", subsequent_indent="  ") for item in items
    )


def _table(advice: Advice) -> str:
    return "\n".join(
        f"{size:>6}{''.join(f' {cell:>11}' for cell in cells)}{role and f'  <- {role}'}"
        for size, *cells, role in [[*WAIT_COLUMNS, ""], *wait_rows(advice)]
    )


def _alerts(advice: Advice) -> list[str]:
    """Starting points. The first three say that callers suffer, and the others say why."""
    stretch, limits = advice.stretch, advice.limits
    # Both the size and the load may grow by about the same factor.
    room = min((advice.size or advice.needed) / advice.needed, HEADROOM)
    found = [
        "Any pool timeout.",
        f"A p99 wait above {figure(advice.p99_wait_ms)} ms for 5 minutes.",
        "Callers waiting, with no connection idle, for a whole minute.",
        f"Over {figure(room * stretch.rate)} requests a second in one pool, or a mean hold time "
        f"over {figure(ms(room * stretch.hold_mean))} ms, for 5 minutes. Then no headroom is "
        "left: size the pool again.",
    ]
    if limits.budget:
        found.append(f"Over {limits.budget:,} connections from the fleet: the budget is spent.")
    if limits.knee:
        found.append(f"Over {limits.knee:,} active connections on the database for a minute.")
    return found
