"""Checks for lesson 08, on connection budgets."""

import math
import random
from collections.abc import Callable
from typing import Any

from poollab.practice._cases import call_text, compare, seeded, trying
from poollab.practice._checking import Wrong, exercise
from poollab.practice._values import expect, plain, whole_size

Call = tuple[int, bool, float]  # the member, whether they write, and when, counted in lags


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
    def peak(instances: int) -> int:
        return math.ceil(1.25 * instances)

    def reference(budget: int, instances: int, processes: int, overflow: int) -> int | None:
        return max(0, budget // (peak(instances) * processes) - overflow) or None

    def draw(chance: random.Random) -> tuple[int, int, int, int]:
        instances, processes = chance.randint(1, chance.choice([8, 50])), chance.randint(1, 6)
        overflow, size = chance.choice([0, 0, 1, 5, 10]), chance.choice([0, 1, 2, 3, 15, 120])
        exact_fit = peak(instances) * processes * (size + overflow)
        return max(1, exact_fit + chance.choice([-1, 0, 1])), instances, processes, overflow

    def why(got: object, budget: int, instances: int, processes: int, overflow: int) -> str:
        size = reference(budget, instances, processes, overflow) or 0
        too_large = not size or (isinstance(got, int | float) and got > size)
        size += too_large
        most = peak(instances) * processes * (size + overflow)
        product = f"{peak(instances)} instances × {processes} × ({size} + {overflow}) = {most}"
        fits = "is over" if too_large else "fits in"
        return f"In a deploy, pools of {size} can open {product}, which {fits} the budget."

    compare("largest_size", largest_size, reference, [*seeded(draw, 400), (5000, 1, 1, 0)], why=why)
    return "Each size fits in the middle of a deploy, with every overflow in use."


@exercise
def check_router(make_router: Callable[[float], Any]) -> str:
    def draw(chance: random.Random) -> list[Call]:
        calls, time = [], chance.choice([0.0, 0.0, 100.0])
        for _ in range(chance.randint(1, 8)):
            calls.append((chance.randint(1, 3), chance.random() < 0.4, time))
            time += chance.choice([0, 0.2, 0.2, 0.6, 0.6, 0.998, 1.002, 3])
        return calls

    crowd = [(n, True, n / 1000) for n in range(1, 201)] + [(n, False, 0.5) for n in range(1, 401)]
    stories = [[(1, True, 0.0), (1, False, 0.2)], *seeded(draw, 250), crowd]
    for number, calls in enumerate(sorted(stories, key=len)):
        # Each story has new members, so that only the last trial finds shared state.
        calls = [(member + 3 * number, is_write, lags) for member, is_write, lags in calls]
        _try_router(make_router, (0.050, 2.0, 0.5, 300.0, 0.0)[number % 5], calls)
    with trying("a = Router(9), a.choose(0, True, 0), b = Router(1). Then member 0 reads."):
        (a := make_router(9)).choose(0, True, 0)
        got = plain([make_router(1).choose(0, False, 0.5), a.choose(0, False, 5)])
        why = "Routers must not share state. Set it up in `__init__`."
        expect("b at 0.5 s and a at 5 s gave", got, ["replica", "primary"], why)
    return "Members see their own changes, and every other read goes to the replica."


def _try_router(make_router: Callable[[float], Any], lag: float, calls: list[Call]) -> None:
    router, wrote_at, history = make_router(lag), dict[int, float](), list[str]()
    for member, is_write, lags in calls:
        time = round(lags * (lag or 1), 6)
        history.append(call_text("choose", (member, is_write, time)))
        since = round(time - wrote_at.get(member, -math.inf), 6)
        expected = "primary" if is_write or since < lag else "replica"
        why = f"The member's last write was {since:g} s ago, and the lag is {lag:g} s."
        if is_write:
            wrote_at[member], why = time, "The replica is read-only."
        elif member not in wrote_at:
            why = "This member has written nothing."
        with trying(f"Router({lag:g}), then {'…, ' * (len(history) > 8)}{', '.join(history[-8:])}"):
            server = plain(router.choose(member, is_write, time))
            # Exactly one lag after a write, the change is just arriving, so either server will do.
            if server != "primary" or since != lag:
                expect(f"{history[-1]} gave", server, expected, why)
