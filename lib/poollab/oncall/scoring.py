"""Judge a replay against the service's objectives, and count the tries that led to it."""

import math
from dataclasses import dataclass

from poollab.oncall.causes import Claim
from poollab.oncall.replay import Replay
from poollab.oncall.settings import Settings
from poollab.oncall.situation import JUDGED_FROM, RESERVE, SECONDS, Page, Situation

MOST_CHANGES = 3  # in a cure. In any replay, each further change counts as one more replay.
FREE_REPLAYS = {1: 5, 2: 8}  # by the number of causes. One wrong cause is free for each, too.
REPLAY_COST, WRONG_CAUSE_COST = 10, 20
PASS_MARK = 70


@dataclass(frozen=True)
class Objective:
    name: str
    wanted: str
    got: str
    shortfall: float  # 0 if it is met; 1 for no answers at all, or for the whole reserve taken


def objectives(situation: Situation, played: Replay) -> list[Objective]:
    most, budget = played.monitor.database.most_open, situation.budget
    over = max(0, most - budget) / RESERVE
    connections = Objective("connections", f"at most {budget} open", f"{most} at the peak", over)
    return [*(_answers(page, played) for page in situation.pages.values()), connections]


def _answers(page: Page, played: Replay) -> Objective:
    last = SECONDS - page.patience  # a later caller might still be waiting at the end
    judged = [
        in_time
        for visit, in_time in played.in_time.items()
        if visit.page == page.name and JUDGED_FROM <= visit.at <= last
    ]
    needed = math.ceil(round(page.target * len(judged), 6))
    return Objective(
        page.name,
        f"{page.target:.0%} within {page.patience:g} s",
        f"{sum(judged)} of {len(judged)}",
        max(0, 1 - sum(judged) / needed) if needed else 0,
    )


def recovery(got: list[Objective], untouched: list[Objective]) -> int:
    """The percentage of the shortfall that was made good."""
    left, at_first = (math.fsum(one.shortfall for one in run) for run in (got, untouched))
    return min(99, math.floor(100 * (1 - left / max(at_first, left)))) if left else 100


@dataclass(frozen=True)
class Tries:
    replays: int
    wrong_causes: int
    causes: int  # that the case has

    def __str__(self) -> str:
        return (
            f"Replays so far: {self.replays} (free up to {FREE_REPLAYS[self.causes]}). "
            f"Wrong causes: {self.wrong_causes} (free up to {self.causes})."
        )

    def score(self, recovered: int, solved: bool) -> int:
        cost = REPLAY_COST * max(0, self.replays - FREE_REPLAYS[self.causes])
        cost += WRONG_CAUSE_COST * max(0, self.wrong_causes - self.causes)
        return max(0, (recovered if solved else recovered // 2) - cost)


class Ledger:
    """What has been tried on one case. Nothing counts twice, or after the case is first solved."""

    def __init__(self, causes: int) -> None:
        self._causes, self._solved = causes, False
        self._replays: dict[Settings, int] = {}
        self._wrong: set[Claim] = set()
        self._answers: dict[tuple[Settings, frozenset[Claim]], Tries] = {}

    def enter(
        self, answer: tuple[Settings, frozenset[Claim]], steps: int, wrong: set[Claim], solved: bool
    ) -> Tries:
        """The count when this answer was first given, so that a cell run again says the same."""
        if not self._solved:
            if steps:
                self._replays[answer[0]] = 1 + max(0, steps - MOST_CHANGES)
            self._wrong |= wrong
            self._solved = solved
        tries = Tries(sum(self._replays.values()), len(self._wrong), self._causes)
        return self._answers.setdefault(answer, tries)
