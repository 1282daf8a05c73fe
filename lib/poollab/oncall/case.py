"""One incident as the student meets it: evidence to read, and changes to try."""

from collections.abc import Iterator
from html import escape

from poollab.oncall import causes, scoring
from poollab.oncall.replay import Replay, replay, traffic
from poollab.oncall.settings import Settings
from poollab.oncall.shift import Deal, deal
from poollab.oncall.situation import JUDGED_FROM, SECONDS
from poollab.show import Chart, Moment, Table
from poollab.timing import figure, ms

CALM_UNTIL = 8  # seconds. No trouble begins before this.

_ledgers: dict[str, scoring.Ledger] = {}  # of the cases opened since Python started


def open_case(who: str | int, number: int = 1) -> Case:
    """The case of this number, in the shift that belongs to a name or a number.

    If it was opened before, its count of replays and wrong causes goes on.
    """
    dealt = deal(who, number)
    return Case(dealt, _ledgers.setdefault(dealt.seed, scoring.Ledger(len(dealt.fault.names))))


class Evidence:
    """What the monitoring recorded in one run of the incident."""

    def __init__(self, dealt: Deal, played: Replay) -> None:
        self._situation, self._played = dealt.incident.after, played
        self._usual = dealt.incident.before.pages
        self._judged = scoring.objectives(self._situation, played)

    def dashboard(self) -> Chart:
        """The pools, summed over the fleet, and the database."""
        monitor = self._played.monitor
        sent, answered, busy, waiting, active, cpu = (
            f"{monitor.mean(name, last=10):.0f}"
            for name in ("sent", "answered", "busy", "waiting", "active", "CPU")
        )
        return monitor.dashboard(
            f"In the last 10 s, {answered} of {sent} requests a second were answered in time. "
            f"The pools had {busy} busy and {waiting} waiting. The database had {active} active, "
            f"and its cores were {cpu}% at work.",
            Moment("judged from", JUDGED_FROM),
        )

    def activity(self) -> Table:
        """The database's sessions at the end."""
        return self._played.monitor.activity

    def log(self) -> Table:
        """Errors, and whatever took over a second."""
        return self._played.log.table()

    def pages(self) -> Table:
        """Each page's traffic and hold time, before the trouble and during it."""
        rows = []
        for name, page in self._situation.pages.items():
            rates = f"{figure(self._usual[name].rate, 2)} → {figure(page.rate, 2)}"
            holds = f"{self._hold(name, 0, CALM_UNTIL)} → {self._hold(name, JUDGED_FROM, SECONDS)}"
            rows.append([name, page.table, page.service, rates, holds])
        header = ["Page", "Table", "Calls", "Callers (/s)", "Median hold (ms)"]
        return Table(header, rows, title="Before the trouble → during it")

    def objectives(self) -> Table:
        rows = [[one.name, one.wanted, one.got, not one.shortfall] for one in self._judged]
        title = f"Requests are judged from {JUDGED_FROM} s on"
        return Table(["Objective", "Wanted", "Got", "Met"], rows, title=title)

    def _hold(self, page: str, start: float, end: float) -> str:
        hold = self._played.log.median_hold(page, start, end)
        return "none returned" if hold is None else figure(ms(hold), 2)

    @property
    def missed(self) -> list[str]:
        """The names of the objectives that were not met."""
        return [one.name for one in self._judged if one.shortfall]

    def worst(self) -> scoring.Objective:
        return max(self._judged, key=lambda one: one.shortfall)


class Case(Evidence):
    """The incident as it happened. `replay` shows what your changes would have made of it."""

    def __init__(self, dealt: Deal, ledger: scoring.Ledger | None = None) -> None:
        self._dealt, self._visits = dealt, traffic(dealt.incident)
        self._ledger = ledger or scoring.Ledger(len(dealt.fault.names))
        super().__init__(dealt, replay(dealt.incident, self._visits, dealt.incident.after.settings))

    def __repr__(self) -> str:
        situation = self._situation
        return (
            f"ALERT. Objectives missed: {', '.join(self.missed)}.\n"
            f"The service has {situation.instances} instances, each with a pool of "
            f"{situation.settings.pool_size}.\nThe database has {situation.cores} cores, and "
            f"max_connections is {situation.max_connections}."
        )

    def changes(self) -> Table:
        return Table(["This morning, in no order"], [[change] for change in self._dealt.changes])

    def settings(self) -> Table:
        """All that `replay` can change."""
        return self._situation.settings.table()

    def causes(self) -> Table:
        """All that `replay` takes as a cause."""
        return causes.table()

    def replay(self, /, *, cause: object = None, **changes: object) -> Result:
        """Run the same traffic again, with these changes. Each replay starts from the incident.

        To solve the case, also say what is wrong and where: `cause={"leak": "search"}`.
        """
        pages, old = self._situation.pages, self._situation.settings
        new = old.changed(changes, list(pages), [page.table for page in pages.values()])
        named = causes.claims({} if cause is None else cause, pages.values())
        return Result(self, new, named)


class Result(Evidence):
    """The verdict on one replay, and the evidence from it.

    `recovery` is the percentage of the gap to the objectives that the changes close. The case is
    `solved` by the right cause and a few changes that close it all, after any number of tries. The
    `score` counts those tries, and a solved case is `passed` if that reaches the pass mark.
    """

    def __init__(self, case: Case, settings: Settings, named: frozenset[causes.Claim]) -> None:
        dealt, fault = case._dealt, case._dealt.fault
        super().__init__(dealt, replay(dealt.incident, case._visits, settings))
        steps = settings.steps_from(self._situation.settings)
        wrong = set(named).difference(*fault.names)
        unnamed = sum(named.isdisjoint(fair) for fair in fault.names)

        self.recovery = scoring.recovery(self._judged, case._judged)
        self.solved = not (wrong or unnamed or self.missed) and steps <= scoring.MOST_CHANGES
        tries = case._ledger.enter((settings, named), steps, wrong, self.solved)
        self.score = tries.score(self.recovery, self.solved)
        self.passed = self.solved and self.score >= scoring.PASS_MARK

        if self.solved:
            mark = (
                " and passed" if self.passed else f", but below the pass mark, {scoring.PASS_MARK}"
            )
            said = [f"Solved{mark}. Score {self.score}. Every objective is met."]
            said.append(f"The cause: {fault.cause}")
        else:
            said = [*self._about_cure(steps), *self._about_cause(named, wrong, unnamed)]
        self.verdict = " ".join([*said, str(tries)])

    def _about_cure(self, steps: int) -> Iterator[str]:
        if not steps:
            yield "You changed nothing."
            return
        yield f"Recovery {self.recovery}%."
        missed = ", ".join(self.missed)
        yield f"Still missed: {missed}." if missed else "Every objective is met."
        if steps > scoring.MOST_CHANGES:
            yield f"You made {steps} changes, and a cure may have at most {scoring.MOST_CHANGES}."

    def _about_cause(
        self, named: frozenset[causes.Claim], wrong: set[causes.Claim], unnamed: int
    ) -> Iterator[str]:
        if wrong:
            pages = self._situation.pages.values()
            yield from (causes.objection(claim, pages) for claim in sorted(wrong))
        elif named and unnamed:
            yield "That is one cause, and this case has a second. Name both in the same dict."
        elif named:
            yield "Your diagnosis is right."
            if self.missed and "idle in transaction" in dict(named):  # true of three kinds of case
                yield "The cure depends on who keeps the transaction open, and what it waits for."
        elif not self.missed:
            yield f"To solve the case, also name its cause from `causes()`: {causes.FORM}."

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.objectives()}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.verdict)}</p>{self.objectives()._repr_html_()}"
