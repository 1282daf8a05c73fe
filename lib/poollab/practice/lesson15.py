"""Checks for lesson 15, on descriptors and shutdown."""

from collections.abc import Callable
from typing import Any

from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.shutdown_model import Report, stop

CAUSES = {
    "found no pool": "The pool was closed while requests still needed it.",
    "refused": "The doors shut while the balancer was still sending.",
    "cut off": "The process ended while requests were under way.",
}


@exercise
def check_tidy_up(tidy_up: Callable[..., Any]) -> str:
    _require_grace(briefly(stop(tidy_up)))
    return "The pool outlives the last request that needs it, and nothing is dropped."


@exercise
def check_most_websockets(most_websockets: Callable[[int, dict[str, int]], Any]) -> str:
    usual = {"files": 20, "database": 15, "covers": 100, "balancer": 200}
    for limit, others in [(1024, usual), (8192, usual), (1000, {"files": 50}), (256, usual)]:
        used = sum(others.values())
        given = f"With a limit of {limit:,} and {used} in other uses, you allow"
        allowed = number(most_websockets(limit, dict(others)), "most_websockets")
        if allowed < 0 or not allowed.is_integer():
            raise Wrong(f"{given} {allowed:g}. A count of WebSockets is a whole number, from 0.")
        total = used + int(allowed)
        if allowed and 5 * total > 4 * limit:
            raise Wrong(f"{given} {allowed:g}. That makes {total:,}, above 80% ({0.8 * limit:g}).")
        if 5 * (total + 1) <= 4 * limit:
            raise Wrong(f"{given} {allowed:g}, but there is room for more below 80%.")
    return "With every pool full, the process still has a fifth of its descriptors to spare."


@exercise
def check_leave(leave: Callable[..., Any]) -> str:
    for notice, grace, export in [(4, 30, 0), (12, 30, 0), (4, 60, 54), (12, 30, 99), (2, 10, 99)]:
        report = _try(leave, notice, grace, export)
        given = f"With a notice of {notice} s and a grace of {grace} s"
        given += f", and an export that needs {export} s. " if export else ". "
        _require_grace(report, given, hopeless=int(export > grace))
        if report.took > grace - 1:
            raise Wrong(f"{given}You left after {report.took:g} s, with under 1 s to spare.")
        if not export and report.took > notice + 10:
            raise Wrong(f"{given}You stayed {report.took:g} s, long after the last request.")
    return "On every platform you drop only what could never finish, and leave before SIGKILL."


def _try(leave: Callable[..., Any], notice: int, grace: int, export: int) -> Report:
    return briefly(
        stop(lambda one: leave(one, notice, grace), notice=notice, grace=grace, export=export)
    )


def _require_grace(report: Report, given: str = "", hopeless: int = 0) -> None:
    """`hopeless` is how many requests no procedure could have saved."""
    if report.killed:
        raise Wrong(f"{given}You were still waiting when SIGKILL came. {report}")
    for cause, advice in CAUSES.items():
        if len(report.dropped.get(cause, [])) > (hopeless if cause == "cut off" else 0):
            raise Wrong(f"{given}{advice} {report}")
    if not report.pool_closed:
        raise Wrong(f"{given}You never closed the pool.")
    if report.websocket_code != 1001:
        raise Wrong(f"{given}The WebSockets saw {report.websocket_code}, and not 1001.")
