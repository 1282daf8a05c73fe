"""Checks for lesson 08, on connection budgets."""

import math
from collections.abc import Callable
from typing import Any

from poollab.practice._values import whole_size
from poollab.practice.verdicts import Wrong, exercise
from poollab.timing import ms


@exercise
def check_size_for_deploy(answer: object) -> str:
    size, pools, budget = whole_size(answer, "size_for_deploy"), 12 + 3, 200 - 20
    peak = f"During the deploy, {pools} pools of {size} want {pools * size} connections"
    if pools * size > budget:
        raise Wrong(f"{peak}, and only {budget} are left once the reserve is set aside.")
    if pools * (size + 1) <= budget:
        raise Wrong(f"{peak}. That fits, but so would a larger size.")
    return f"{peak}, and the reserve is untouched."


@exercise
def check_largest_size(largest_size: Callable[[int, int, int, int], Any]) -> str:
    cases = [(180, 12, 1, 0), (180, 10, 1, 0), (180, 4, 4, 5), (90, 1, 2, 10), (180, 24, 6, 0)]
    for budget, instances, processes, overflow in [*cases, (180, 12, 4, 10), (80, 30, 4, 0)]:
        call = f"largest_size({budget}, {instances}, {processes}, {overflow})"
        answer = largest_size(budget, instances, processes, overflow)
        peak = math.ceil(1.25 * instances)
        pools = peak * processes
        if (least := pools * (1 + overflow)) > budget:
            if answer is not None:
                raise Wrong(
                    f"{call} gave {answer!r}, but even pools of 1 could open {least}. Return None."
                )
            continue
        size = whole_size(answer, call)
        if (most := pools * (size + overflow)) > budget:
            raise Wrong(
                f"{call} gave {size}. In a deploy that is {peak} instances × {processes} × "
                f"({size} + {overflow}) = {most} connections, which is over the budget."
            )
        if most + pools <= budget:
            raise Wrong(f"{call} gave {size}, but {size + 1} fits too.")
    return "Each size fits in the middle of a deploy, with every overflow in use."


@exercise
def check_router(make_router: Callable[[float], Any]) -> str:
    # The member, whether they write, and when, counted in lags.
    day = [(1, False, 0.1), (1, True, 1), (2, False, 1.1), (1, False, 1.2), (2, True, 1.3)]
    day += [(1, False, 1.9), (1, False, 2.1), (2, True, 2.2), (2, False, 3), (2, False, 3.3)]
    for lag in (0.050, 2.0):
        router, wrote_at = make_router(lag), dict[int, float]()
        for member, is_write, lags in day:
            time = lags * lag
            server = router.choose(member, is_write, time)
            if server not in ("primary", "replica"):
                raise Wrong(f'choose should return "primary" or "replica", not {server!r}.')
            if is_write:
                wrote_at[member] = time
            since = time - wrote_at.get(member, -math.inf)
            if is_write and server == "replica":
                raise Wrong("A write went to the replica, which is read-only.")
            if since < lag and server == "replica":
                raise Wrong(
                    f"Member {member} read from the replica {ms(since):g} ms after writing. "
                    f"With a lag of {ms(lag):g} ms, that is a stale read."
                )
            if since > lag and server == "primary":
                raise Wrong(
                    f"Member {member} wrote nothing in the last {ms(lag):g} ms, yet read from the "
                    "primary. The replica could have taken that load."
                )
    return "Members see their own changes, and every other read goes to the replica."
