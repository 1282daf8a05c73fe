"""Play an incident on the virtual clock: the same visits every time, whatever the settings."""

import asyncio
import random
from contextlib import suppress
from itertools import islice

from poollab.clock import now, simulate
from poollab.limits import backoff
from poollab.load import poisson
from poollab.oncall.database import WatchedDatabase
from poollab.oncall.fleet import Fleet
from poollab.oncall.handler import ROWS, Visit, handle, row_lock
from poollab.oncall.log import Log
from poollab.oncall.monitor import FAILURES, Monitor
from poollab.oncall.settings import Settings
from poollab.oncall.situation import SECONDS, Incident, Situation

WARM_UP = 0.5  # seconds for the fleet to start, before the first visit


def traffic(incident: Incident) -> list[Visit]:
    chance = random.Random(incident.seed)
    visits = []
    stages = [(incident.before, WARM_UP, incident.onset), (incident.after, incident.onset, SECONDS)]
    for situation, start, end in stages:
        for page in situation.pages.values():
            plenty = round(1.3 * page.rate * (end - start)) + 15
            seed = chance.getrandbits(32)
            for at, effort in poisson(plenty, rate=page.rate, hold=1, variability=0.15, seed=seed):
                if start + at < end:
                    visits.append(Visit(start + at, page.name, effort, chance.random()))
    after = incident.after
    for at in after.crowd_times:
        visits += [Visit(at, after.crowded_page, 1, chance.random()) for _ in range(after.crowd)]
    return visits


def replay(incident: Incident, visits: list[Visit], settings: Settings) -> Replay:
    """What would have happened, had these settings gone live just as the trouble began."""

    async def play() -> Replay:
        return await Replay(incident, settings).serve(visits)

    return simulate(play())


class Replay:
    """The service during one run. Afterwards, read its `monitor`, `log` and `in_time`."""

    def __init__(self, incident: Incident, settings: Settings) -> None:
        self._database = WatchedDatabase(
            cores=incident.after.cores,
            contention=incident.after.contention,
            max_connections=incident.after.max_connections,
            connect_time=0.02,
            login_work=0.02,
        )
        self.log = Log()
        self._fleet = Fleet(self._database, self.log)
        self.monitor = Monitor(self._database, self._fleet.pools)
        self._pages, self._settings = incident.before.pages, incident.before.settings
        self._become(incident.before, incident.before.settings)
        asyncio.get_running_loop().call_at(incident.onset, self._become, incident.after, settings)

    async def serve(self, visits: list[Visit]) -> Replay:
        self.in_time = dict.fromkeys(visits, False)  # whether each caller was there for the answer
        await self.monitor.run(visits, self._visit, SECONDS)
        self.log.close()
        return self

    def _become(self, situation: Situation, settings: Settings) -> None:
        self._settings = settings
        self._pages = {name: page.mended(settings) for name, page in situation.pages.items()}
        self._database.statement_timeout = settings.statement_timeout
        self._database.idle_in_transaction_timeout = settings.idle_in_transaction_timeout
        self._fleet.deploy(settings, situation.instances)
        if situation.locked_table:
            asyncio.get_running_loop().create_task(self._walk_away(situation.locked_table))

    async def _walk_away(self, table: str) -> None:
        """Someone changes every row of a table by hand, and does not commit."""
        with suppress(*FAILURES):
            session = await self._database.connect()
            session.client = "psql"
            await session.execute("BEGIN")
            for row in range(ROWS):
                await session.execute(f"UPDATE {table} …", lock=row_lock(table, row))

    async def _visit(self, visit: Visit) -> None:
        """The caller. An attempt that it gives up on is not cancelled: the service is not told."""
        patience = self._pages[visit.page].patience
        if not (await self._with_retries(visit, patience) and now() - visit.at <= patience):
            raise TimeoutError("The caller has gone without an answer.")
        self.in_time[visit] = True

    async def _with_retries(self, visit: Visit, patience: float) -> bool:
        if retries := self._settings.retries:
            for pause in islice(backoff(base=0.1, cap=1, seed=int(visit.luck * 1e9)), retries):
                attempt = asyncio.create_task(self._attempt(visit))
                await asyncio.wait([attempt], timeout=patience)
                if attempt.done() and attempt.result():
                    return True
                await asyncio.sleep(pause)
                self.monitor.totals["sent"] += 1
        return await self._attempt(visit)

    async def _attempt(self, visit: Visit) -> bool:
        if visit.page in self._settings.switch_off:
            return False
        try:
            await handle(visit, self._pages[visit.page], self._fleet.pool_for(visit.page), self.log)
        except FAILURES as error:
            # The pool's messages have their counts in brackets, and then some advice.
            message, _, rest = str(error).partition(" (")
            self.log.write("service", f"{type(error).__name__}: {message}", rest.partition(")")[0])
            if isinstance(error.__cause__, ConnectionError):
                self.log.write("database", str(error.__cause__))
            return False
        return True
