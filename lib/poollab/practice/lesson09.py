"""Checks for lesson 09, on transaction mode."""

import asyncio
import random
import re
from collections import deque
from collections.abc import Callable
from typing import Any

from poollab.clock import now
from poollab.model import Connection, Server
from poollab.practice._cases import seeded, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._endings import CANCELLED, RequestFailed, ending
from poollab.practice._values import plain, shown
from poollab.session_model import DEFAULTS, execute, in_transaction

ROWS = ["loan 1", "loan 2", "loan 3"]
NIGHTS: list[tuple[list[float], float]]  # when each instance starts, and how long sending takes
NIGHTS = [([0], 1), ([0, 0], 1), ([0, 0, 0.5], 1), ([0, 0.001, 30, 3599], 3600), ([0], 1)]
SETTINGS = {
    "statement_timeout": ["50ms", "5s", "0"],
    "work_mem": ["64MB", "512kB"],
    "search_path": ["kiosk", "branch, public", '"$user", archive'],
}


class _UnluckyClient:
    """In transaction mode, and given the server connection that has been free for longest."""

    def __init__(self, free: deque[Connection]) -> None:
        self.free = free
        self.held: Connection | None = None
        self.limits: list[str] = []  # the statement_timeout that each query ran under
        self.leaks: list[str] = []  # state that another client could meet, even for a moment

    async def send(self, sql: str) -> object:
        connection = self.held = self.held or self.free.popleft()
        # The model knows only the shortest spelling of a statement.
        sql = re.sub(r"(?i)^start\b", "BEGIN", re.sub(r"(?i) (transaction|as \w+);?$", "", sql))
        try:
            reply = await execute(connection, sql)
            if reply == "rows of loan" and not sql.strip().lower().startswith("update"):
                self.limits.append(_setting(connection, "statement_timeout"))
                return list(ROWS)
            return reply
        finally:
            if not in_transaction(connection):
                for name, value in connection.session.items():
                    if value not in ("default", DEFAULTS.get(name.removeprefix("setting "), "")):
                        self.leaks.append(f"The {name} was left on server {connection}")
                self.free.append(connection)
                self.held = None

    def has_lock(self) -> bool:
        return bool(self.held and any("lock " in name for name in self.held.session))

    def require_nothing_left(self) -> None:
        if self.held:
            raise Wrong("A transaction was left open. Expected: COMMIT or ROLLBACK in every case.")
        if self.leaks:
            raise Wrong(f"{self.leaks[0]}, where another client will find it.")


async def _connections(count: int) -> deque[Connection]:
    server = Server()
    return deque([await server.connect() for _ in range(count)])


def _setting(connection: Connection, name: str) -> str:
    """Like SHOW, but it takes no time in which an unfinished statement could finish."""
    lasting = connection.session.get(f"setting {name}", "default")
    value = connection.session.get(f"local setting {name}", lasting)
    return DEFAULTS[name] if value == "default" else str(value)


@exercise
def check_kiosk_query(kiosk_query: Callable[..., Any]) -> str:
    async def trial(client: _UnluckyClient) -> None:
        if (rows := plain(await kiosk_query(client))) != ROWS or not client.limits:
            raise Wrong(
                f"kiosk_query gave {shown(rows)}. Expected: {ROWS}. "
                "Return what `SELECT * FROM loan` returns."
            )
        for limit in client.limits:
            if limit.replace(" ", "") not in ("50ms", "50", "0.05s", "0.050s", "50000us"):
                raise Wrong(
                    f"The query ran with a statement_timeout of {limit}, not 50ms. "
                    "Set it to '50ms' in the same transaction as the query."
                )
        client.require_nothing_left()

    for _ in range(2):  # an answer may do its SET only the first time
        briefly(trial(_UnluckyClient(briefly(_connections(4)))))
    return "The limit applies to the query, and ends with its transaction."


@exercise
def check_remind(remind: Callable[..., Any]) -> str:
    async def night(free: deque[Connection], starts: list[float], takes: float) -> None:
        started, finished = list[bool](), list[bool]()  # whether the sender had a lock then

        async def instance(client: _UnluckyClient, late: float) -> None:
            async def send_reminders() -> None:
                started.append(client.has_lock())
                await asyncio.sleep(takes)
                finished.append(client.has_lock())

            await asyncio.sleep(late)
            await remind(client, send_reminders)

        clients = [_UnluckyClient(free) for _ in starts]
        await asyncio.gather(*map(instance, clients, starts, strict=True))
        await asyncio.sleep(takes)  # for any sending that goes on in a task of its own
        advice = "One instance should get the lock, and keep it until it has finished sending."
        if len(started) != 1 or not finished:
            raise Wrong(f"The reminders were sent {len(finished)} times. Expected: once. {advice}")
        for client in clients:
            client.require_nothing_left()
        if not all(started + finished):
            raise Wrong(f"The sender's transaction held no advisory lock while sending. {advice}")

    async def fail_to_send() -> None:
        await asyncio.sleep(1)
        raise RequestFailed("The mail server is down.")

    async def nights() -> None:
        free = await _connections(8)
        for count, (starts, takes) in enumerate(NIGHTS, 1):
            with trying(f"night {count}. Instances start at {starts} s; sending takes {takes} s."):
                await night(free, starts, takes)
        for cancel_after, due in [(60, "raised RequestFailed"), (0.5, CANCELLED)]:
            with trying(f"`send_reminders` {due}."):
                got = await ending(
                    remind(client := _UnluckyClient(free), fail_to_send), cancel_after
                )
                client.require_nothing_left()
                got.expect(due, got.after_ms, "Let the error reach the caller.")

    briefly(nights())
    return "One instance sends each night, and the lock is released even if the sending fails."


@exercise
def check_carry(carry: Callable[..., Any]) -> str:
    def draw(chance: random.Random) -> list[tuple[int, dict[str, str]]]:
        clients = [
            {name: chance.choice(each) for name, each in SETTINGS.items() if chance.random() < 0.5}
            for _ in range(3)
        ]
        return [(chance.randrange(2), chance.choice(clients)) for _ in range(chance.randint(1, 5))]

    async def lend(connection: Connection, settings: dict[str, str]) -> None:
        before, began, given = dict(connection.session), now(), dict(settings)
        await carry(connection, given)
        for name, wanted in (DEFAULTS | settings).items():
            if (seen := _setting(connection, name)) != wanted:
                fault = "Its setting was lost" if name in settings else "A setting has leaked"
                if seen == wanted.lower():
                    fault = "Put the value in single quotes"
                raise Wrong(f"The last client sees {name} = {seen}. Expected: {wanted}. {fault}.")
        if in_transaction(connection):
            raise Wrong("Do not open a transaction: the client has not asked for one.")
        if given != settings:
            raise Wrong(f"You changed the client's dict to {given}. The proxy needs it again.")
        if connection.session != before and now() == began:
            raise Wrong("Use `execute`. A proxy can change a session only by sending SQL.")

    async def trials() -> None:
        server = Server()
        for story in [[(0, {"work_mem": "64MB"}), (0, {})], *sorted(seeded(draw, 100), key=len)]:
            connections, calls = [await server.connect() for _ in range(2)], []
            for which, settings in story:
                calls.append(f"carry(connection_{'ab'[which]}, {settings})")
                with trying(", then ".join(calls)):
                    await lend(connections[which], settings)

    briefly(trials())
    return "Each client sees its own settings on every server connection, and nobody else's."
