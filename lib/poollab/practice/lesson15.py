"""Checks for lesson 15, on descriptors and shutdown."""

from collections.abc import Callable
from typing import Any

from poollab.practice._cases import compare, seeded, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._values import is_whole
from poollab.shutdown_model import Report, stop

CAUSES = {
    "found no pool": "The pool was closed while requests still needed it.",
    "refused": "The instance stopped accepting while the balancer was still sending.",
    "cut off": "The process ended while requests were under way.",
}
LONGEST_STAY = 10  # seconds past the notice, when every request is short
# Notice and grace. There is always room for the longest stay and the 5 s before SIGKILL.
PLATFORMS = [(4, 30), (12, 30), (1, 16), (2.9, 45), (16, 120)]


@exercise
def check_tidy_up(tidy_up: Callable[..., Any]) -> str:
    _require_grace(briefly(stop(tidy_up)))
    with trying("the same instance, with an export that needs 15 s."):  # a sleep is not a drain
        _require_grace(briefly(stop(tidy_up, export=15)))
    return "The pool stays open until the last request has finished, and nothing is dropped."


@exercise
def check_most_websockets(most_websockets: Callable[[int, dict[str, int]], Any]) -> str:
    def most(limit: int, others: dict[str, int]) -> int:
        return max(0, limit * 4 // 5 - sum(others.values()))

    def why(got: object, limit: int, others: dict[str, int]) -> str:
        if not is_whole(got, 0):
            return "A count of WebSockets is a whole number, from 0."
        side = "above" if got > most(limit, others) else "so there is room for more within"
        return f"Your total is {got + sum(others.values()):g}, {side} 80% ({0.8 * limit:g})."

    uses = ["files", "database", "covers", "balancer", "cache"]
    cases = [(100, {}), (100, {"files": 20, "database": 20}), (65_536, {"files": 20})]
    cases += [(limit, {"files": used}) for limit in range(100, 105) for used in (20, 79, 80, 90)]
    cases += seeded(
        lambda chance: (
            chance.randint(200, 3000),
            {use: chance.randint(0, 300) for use in chance.sample(uses, chance.randint(1, 5))},
        ),
        count=50,
    )
    compare("most_websockets", most_websockets, most, cases, why=why)
    return "With every pool full, a fifth of the process's descriptors are still free."


@exercise
def check_leave(leave: Callable[..., Any]) -> str:
    for notice, grace in PLATFORMS:
        for export in (0, grace - 5.1, 2 * grace):
            _try(leave, notice, grace, export)
    return "On every platform you drop only what could never finish, and leave before SIGKILL."


def _try(leave: Callable[..., Any], notice: float, grace: float, export: float) -> None:
    given = f"a notice of {notice} s and a grace period of {grace} s"
    with trying(given + (f", with an export that needs {export:g} s." if export else ".")):
        run = stop(lambda one: leave(one, notice, grace), notice=notice, grace=grace, export=export)
        report = briefly(run)
        _require_grace(report, hopeless=int(export > grace))
        left = f"You exited {report.took:g} s after SIGTERM"
        if report.took > grace - 1:
            raise Wrong(f"{left}. Expected: at least 1 s before SIGKILL.")
        if not export and report.took > (latest := notice + LONGEST_STAY):
            raise Wrong(f"{left}, long after the last request. Expected: within {latest:g} s.")


def _require_grace(report: Report, hopeless: int = 0) -> None:
    """`hopeless` is how many requests no procedure could have saved."""
    if report.killed:
        raise Wrong(f"You were still waiting when SIGKILL came. {report}")
    for cause, advice in CAUSES.items():
        if len(report.dropped.get(cause, [])) > (hopeless if cause == "cut off" else 0):
            raise Wrong(f"{advice} {report}")
    if not report.pool_closed:
        raise Wrong("You never closed the pool. Use `await instance.close_pool()`.")
    if report.websocket_code != 1001:
        raise Wrong(f"The WebSockets saw {report.websocket_code}. Expected: 1001 (going away).")
