"""Three views of the advice: text for a terminal, JSON for a program, a chart for a notebook."""

import json
import textwrap
from collections.abc import Iterable

from poollab.show import Chart, Dots, Level, Line, Moment, plot
from poollab.sizing.advice import Advice
from poollab.sizing.settings import settings
from poollab.timing import figure, ms

WIDTH = 80


def report(advice: Advice, *, with_settings: bool = True) -> str:
    sections = {
        "Trace": _listed([repr(advice.trace)]),
        "Warnings": _listed(advice.warnings),
        "Waits by size": _table(advice),
        "Limits": _listed(_limits(advice)),
        f"Proxy: {advice.proxy.verdict}": _listed([advice.proxy.why]),
        "What to do": _listed(_remedies(advice)),
        "Assumed": _listed(advice.assumptions),
        "Alerts to set": _listed(alerts(advice)),
    }
    if with_settings:
        sections |= {name: textwrap.indent(text, "  ") for name, text in settings(advice).items()}
    parts = (f"{heading}\n{text}" for heading, text in sections.items() if text)
    return "\n\n".join([textwrap.fill(repr(advice), WIDTH), *parts])


def as_json(advice: Advice) -> str:
    trace = advice.trace
    fields = {
        "requests": len(trace),
        "requests_left_out": trace.remarks.without_hold,
        "seconds": round(trace.seconds, 6),
        "rate_per_s": round(trace.rate, 6),
        "hold_ms_mean": ms(trace.hold_mean),
        "busy_mean": round(trace.load, 6),
        "p99_wait_ms_target": advice.p99_wait_ms,
        "pool_size": advice.pool_size,
        "size_needed": advice.needed,
        "verdict": repr(advice),
        "binding_limit": advice.binding_limit,
        "limits": {one.name: one.largest_size for one in advice.ceilings},
        "waits": [row._asdict() for row in advice.waits.values()],
        "proxy": advice.proxy._asdict(),
        "remedies": _remedies(advice),
        "warnings": advice.warnings,
        "assumptions": advice.assumptions,
        "alerts": alerts(advice),
        "settings": settings(advice),
    }
    return json.dumps(fields, indent=2)


def chart(advice: Advice) -> Chart:
    """The p99 wait by size, with the target and, if it is near, the lowest ceiling."""
    waits = {size: round(row.p99_ms, 1) for size, row in advice.waits.items()}
    near = [one for one in advice.ceilings[:1] if one.largest_size <= max(waits)]
    proxy = f" Proxy: {advice.proxy.verdict}." if advice.exceeded and advice.limits.budget else ""
    warned = " The report has warnings: read them." if advice.warnings else ""
    return plot(
        Line("p99 wait", waits, waits.values()),
        Dots("smallest on target", [advice.needed], [waits[advice.needed]]),
        Level("target", advice.p99_wait_ms),
        *(Moment(one.name.replace("max_connections", "budget"), one.largest_size) for one in near),
        x="Pool size (connections)",
        y="p99 wait (ms)",
        y_max=max(5 * advice.p99_wait_ms, 1.5 * waits.get(advice.needed - 1, 0), 10),
        says=f"{advice}{proxy}{warned}",
    )


def _limits(advice: Advice) -> list[str]:
    lines = {"demand": f"at least {advice.needed:,}, to meet the target"}
    lines |= {one.name: f"at most {one.largest_size:,}, as {one.why}" for one in advice.ceilings}
    return [
        f"{name}{' (binds)' if name == advice.binding_limit else ''}: {line}."
        for name, line in lines.items()
    ]


def _remedies(advice: Advice) -> list[str]:
    if not advice.exceeded:
        return []
    found = ["Shorten the holds: give each connection back before any other slow work."]
    if advice.proxy.verdict == "needed":
        found.append("Put a proxy in front of the database. The settings here assume one.")
    if advice.fleet.overflow and any(one.name == "max_connections" for one in advice.exceeded):
        found.append("Set the overflow to 0.")
    found += [ceiling.remedy for ceiling in advice.exceeded]
    if (largest := advice.exceeded[0].largest_size) > advice.trace.load:
        wait = figure(advice.waits[largest].p99_ms)
        found.append(f"Or accept a p99 wait of {wait} ms, with a pool of {largest:,}.")
    return found


def _listed(items: Iterable[str]) -> str:
    return "\n".join(
        textwrap.fill(item, WIDTH, initial_indent="- ", subsequent_indent="  ") for item in items
    )


def _table(advice: Advice) -> str:
    rows = [["Size", "Waited (%)", "Mean (ms)", "p99 (ms)", "Max (ms)"]]
    rows += [[f"{size:,}", *(f"{n:,.1f}" for n in rest)] for size, *rest in advice.waits.values()]
    lines = [f"{size:>6}" + "".join(f" {cell:>11}" for cell in rest) for size, *rest in rows]
    lines[1 + list(advice.waits).index(advice.needed)] += "  <- smallest on target"
    return "\n".join(lines)


def alerts(advice: Advice) -> list[str]:
    """Starting points. The first three say that callers suffer, and the others say why."""
    trace, limits = advice.trace, advice.limits
    found = [
        "Any pool timeout.",
        f"A p99 wait above {figure(advice.p99_wait_ms)} ms for 5 minutes.",
        "Callers waiting, with no connection idle, for a whole minute.",
        f"Over {figure(1.25 * trace.rate)} requests a second in one pool, or a mean hold over "
        f"{figure(ms(1.25 * trace.hold_mean))} ms, for 5 minutes. That is a quarter more than "
        "the trace had: record again.",
    ]
    if limits.budget:
        found.append(f"Over {limits.budget:,} connections from the fleet: the budget is spent.")
    if limits.knee:
        found.append(f"Over {limits.knee:,} active connections on the database for a minute.")
    return found
