"""One request's way through the service's code, with whatever bugs its page has."""

import asyncio
from typing import NamedTuple

from poollab.clock import now
from poollab.oncall.database import NotFound, Session
from poollab.oncall.log import Log
from poollab.oncall.situation import Page
from poollab.pool import Pool

ROWS = 25  # that writers compete for, in each table


class Visit(NamedTuple):
    at: float
    page: str
    effort: float  # its work, as a multiple of the page's usual
    luck: float  # from 0 to 1: decides its row, and whether that exists


async def handle(visit: Visit, page: Page, pool: Pool[Session], log: Log) -> None:
    lease = await pool.acquire()
    lent, forgotten = now(), False
    try:
        await _use(lease.connection, visit, page, pool, log)
    except NotFound as error:
        log.write(page.name, f"NotFound: {error}")
        forgotten = page.leaks  # a mended page releases, and its "not found" is a proper answer
        return
    finally:
        if not forgotten:
            log.returned(page.name, now() - lent)
            await lease.release()
    if not page.holds_during_call:
        await _call(page, log)


async def _use(session: Session, visit: Visit, page: Page, pool: Pool[Session], log: Log) -> None:
    if visit.luck < page.not_found:
        await session.execute(f"SELECT … FROM {page.table}", page.work)
        raise NotFound(f"no such {page.table}")
    row = None
    if page.writes:
        await session.execute("BEGIN")
        row = row_lock(page.table, int(visit.luck * ROWS))
    start = now()
    await session.execute(page.statement, (page.work + page.scan) * visit.effort, lock=row)
    log.write_if_slow("database", f"slow statement: {page.statement}", now() - start)
    if page.borrows_twice:
        async with pool.connection() as second:
            await second.execute("INSERT INTO audit …", 0.005)
    if page.holds_during_call:
        await _call(page, log)
    if page.writes:
        await session.execute("COMMIT")


async def _call(page: Page, log: Log) -> None:
    if page.service:
        await asyncio.sleep(page.call_time)
        log.write_if_slow(page.name, f"slow call to the {page.service} service", page.call_time)


def row_lock(table: str, row: int) -> str:
    return f"{table} {row}"
