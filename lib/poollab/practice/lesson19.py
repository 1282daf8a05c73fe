"""Checks for lesson 19. The designs are marked by the lesson's own model, which is passed in."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from poollab.practice._values import whole_size
from poollab.practice.verdicts import Wrong, exercise

Mark = Callable[[Any, Any], int]

# How a plan differs from the sound one, and the rules that it then breaks.
PLANS: list[tuple[dict[str, float], set[str]]] = [
    ({}, set()),
    ({"size": 5}, {"budget"}),
    ({"overflow": 1}, {"budget"}),
    ({"budget": 152}, set()),
    ({"budget": 151}, {"budget"}),
    ({"instances": 9, "budget": 47}, {"budget"}),
    ({"query_timeout": 0.75}, {"deadline"}),
    ({"query_timeout": 0.5}, set()),
    ({"server_idle": 5}, {"idle race"}),
    ({"server_idle": 60}, {"idle race"}),
    ({"notice": 24}, set()),
    ({"objective": 20}, {"shutdown"}),
    ({"size": 15, "acquire_timeout": 30, "grace": 10}, {"budget", "deadline", "shutdown"}),
]


@exercise
def check_upgrade(design: Any, mark: Mark, day: Callable[..., Any]) -> str:
    if design.proxy is None:
        raise Wrong("Keep the proxy, and choose how many server connections it has.")
    limit = whole_size(design.proxy, "proxy")
    for rate, wanted in ((300, 99), (500, 61)):
        if (got := mark(design, day(rate=rate, cores=16))) < wanted:
            cause = (
                "Cores are idle while requests queue."
                if limit < 40
                else "So many are active that they get in each other's way."
                if limit > 40
                else "The limit is right, so put the other settings back."
            )
            raise Wrong(f"At {rate} a second, {got}% are answered in time. {cause}")
    return "The limit is near the new knee: the cores are used, and not crowded."


@exercise
def check_findings(findings: Callable[[Any], Any], plan: Callable[..., Any]) -> str:
    for changes, broken in PLANS:
        call = f"Plan({', '.join(f'{name}={value}' for name, value in changes.items())})"
        found = findings(plan(**changes))
        if not isinstance(found, set | frozenset | list | tuple):
            raise Wrong(f"For {call} you gave {found!r}. Return a set of the rules' names.")
        if missed := sorted(broken - set(found)):
            raise Wrong(f"{call} breaks the rule {missed[0]!r}, and you let it through.")
        if extra := sorted(map(repr, set(found) - broken)):
            raise Wrong(f"For {call} you report {extra[0]}, but it breaks no such rule.")
    return "Every broken rule is found, and a plan that only just fits is let through."


@exercise
def check_lean(design: Any, mark: Mark, days: dict[str, Any]) -> str:
    if design.proxy:
        raise Wrong("There is nobody to run a proxy.")
    most, size = whole_size(design.instances, "instances"), whole_size(design.size, "size")
    if most < 15:
        raise Wrong("The fleet must be able to grow to 15 instances.")
    for instances in (10, most):
        for name, day in days.items():
            wanted = 50 if name == "overload" else 99
            if (got := mark(replace(design, instances=instances, size=size), day)) < wanted:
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
