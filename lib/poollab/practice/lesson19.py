"""Checks for lesson 19. The designs are marked by the lesson's own model, which is passed in."""

import math
import random
from collections.abc import Callable, Set
from dataclasses import replace
from typing import Any

from poollab.practice._cases import seeded, trying
from poollab.practice._checking import Wrong, exercise
from poollab.practice._runaway import time_limit
from poollab.practice._values import number, plain, shown, whole_size

Mark = Callable[[Any, Any], int]

BUDGET = 180
# Values on each side of the default plan's boundaries. Binary fractions keep their sums exact.
CHANGES: dict[str, list[float]] = {
    "size": [5, 2],
    "overflow": [1, 3],
    "budget": [152, 151],
    "instances": [36, 37, 9],
    "query_timeout": [0.5, 0.625],
    "acquire_timeout": [0.75, 0.875, 30],
    "server_idle": [5, 60, 60.125],
    "balancer_idle": [65, 64.875, 350],
    "objective": [0.75, 0.625, 19, 19.125],
    "notice": [24, 24.125],
    "grace": [12, 11.875, 60],
}


@exercise
def check_upgrade(design: Any, mark: Mark, day: Callable[..., Any]) -> str:
    if design.proxy is None:
        raise Wrong("Keep the proxy, and choose how many server connections it has.")
    if design.timeout != 0.5 or not design.fallback:
        raise Wrong("Change only one number. Keep timeout=0.5 and fallback=True, as approved.")
    limit = whole_size(design.proxy, "proxy")
    for rate, wanted in ((300, 99), (500, 61)):
        with time_limit(None):  # the model is in the notebook, but it is not the student's code
            got = mark(replace(design, proxy=limit, timeout=0.5), day(rate=rate, cores=16))
        if got < wanted:
            cause = (
                "Cores are idle while requests queue."
                if limit < 40
                else "So many queries are active that contention slows them all."
            )
            raise Wrong(
                f"With a proxy of {limit} and {rate} pages a second, {got}% are answered in time. "
                f"Expected: at least {wanted}%. {cause}"
            )
    return "The limit is near the new knee: the cores are used, and not crowded."


@exercise
def check_findings(findings: Callable[[Any], Any], plan: Callable[..., Any]) -> str:
    def several(chance: random.Random) -> dict[str, float]:
        names = chance.sample(list(CHANGES), chance.randint(2, 6))
        return {name: chance.choice(CHANGES[name]) for name in names}

    cases = [{name: value} for name, values in CHANGES.items() for value in values]
    # Each way to round a quarter of the fleet, with a budget that just fits and one that does not.
    cases += [{"instances": n, "budget": 5 * n + by} for n in range(8, 12) for by in range(-1, 4)]
    for changes in [{}, *cases, *sorted(seeded(several), key=len)]:
        call = f"findings(Plan({', '.join(f'{name}={value}' for name, value in changes.items())}))"
        sums = _sums(plan(**changes))
        with trying(call):
            found = plain(findings(plan(**changes)))
        if not isinstance(found, Set | list) or not all(isinstance(rule, str) for rule in found):
            raise Wrong(f"{call} gave {shown(found)}. Return a set of the rules' names.")
        broken = {rule for rule, (holds, _) in sums.items() if not holds}
        if wrong := sorted(broken ^ set(found)):
            why = sums[wrong[0]][1] if wrong[0] in sums else "there is no such rule"
            raise Wrong(
                f"{call} gave {_as_set(found)}. Expected: {_as_set(broken)}. "
                f"For {wrong[0]!r}, {why}."
            )
    return "Every broken rule is found, and a plan that only just fits is accepted."


def _sums(plan: Any) -> dict[str, tuple[bool, str]]:
    """Whether each rule holds, and the numbers that decide it."""
    pools, each = math.ceil(1.25 * plan.instances), plan.size + plan.overflow
    longest = plan.acquire_timeout + plan.query_timeout
    left = plan.grace - plan.notice - plan.objective
    return {
        "budget": (pools * each <= plan.budget, f"{pools} × {each} must fit in {plan.budget}"),
        "deadline": (longest <= plan.objective, f"{longest} s must fit in {plan.objective} s"),
        "idle race": (
            plan.balancer_idle < plan.server_idle,
            f"the balancer's {plan.balancer_idle} s must be below the server's {plan.server_idle}",
        ),
        "shutdown": (left >= 5, f"{left} s of the grace period is left, and 5 s is needed"),
    }


def _as_set(rules: Any) -> str:
    return f"{{{', '.join(map(repr, sorted(rules)))}}}" if rules else "set()"


@exercise
def check_lean(design: Any, mark: Mark, days: dict[str, Any]) -> str:
    if design.proxy:
        raise Wrong("There is nobody to run a proxy.")
    most, size = whole_size(design.instances, "instances"), whole_size(design.size, "size")
    design = replace(design, size=size, timeout=number(design.timeout, "timeout"))
    if most < 15:
        raise Wrong("The fleet must be able to grow to 15 instances.")
    for instances in (10, most):
        # No such fleet passes on the overloaded day, and a huge one would take long to show that.
        if instances > BUDGET:
            raise Wrong(f"{most:,} instances need more connections than the budget of {BUDGET}.")
        for name, day in days.items():
            wanted = 50 if name == "overload" else 99
            with time_limit(None):
                got = mark(replace(design, instances=instances), day)
            if got < wanted:
                cause = (
                    "A request still keeps its connection while it waits for a cover."
                    if name == "slow covers" and not design.fallback
                    else f"Up to {instances * size} connections are active, against a knee of 20, "
                    f"and a request may wait {design.timeout:g} s."
                )
                raise Wrong(
                    f"With {instances} instances, the {name} day gets {got}%, and needs {wanted}%. "
                    + cause
                )
    return "It holds on all four days, at both ends of the range, with one program fewer."
