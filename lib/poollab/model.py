"""A model of a database server. It stores nothing: a query is a sleep of the length you ask for."""

from asyncio import sleep
from collections import deque

from poollab import _validate
from poollab.clock import now


class Server:
    """The modelled server, and the Driver for it: `Pool(Server(), size=4)`.

    Opening, checking and resetting a connection are free unless you give their times. With an
    `idle_timeout`, the server silently drops a connection that has been quiet for longer.
    """

    def __init__(
        self,
        *,
        connect_time: float = 0.0,
        check_time: float = 0.0,
        reset_time: float = 0.0,
        idle_timeout: float | None = None,
    ) -> None:
        self.connect_time = _validate.seconds("connect_time", connect_time)
        self.check_time = _validate.seconds("check_time", check_time)
        self.reset_time = _validate.seconds("reset_time", reset_time)
        self.idle_timeout = _validate.seconds_or_none("idle_timeout", idle_timeout)
        self.connections: set[Connection] = set()  # opened, and not yet closed by their client
        self.opened_at: list[float] = []

    def restart(self) -> None:
        """Drop every connection. The clients find out when they next use one."""
        self.connections.clear()

    async def connect(self) -> Connection:
        if self.connect_time:
            await sleep(self.connect_time)
        return self._accept(Connection)

    def _accept(self, kind: type[Connection]) -> Connection:
        self.opened_at.append(now())
        connection = kind(self, len(self.opened_at))
        self.connections.add(connection)
        return connection

    async def is_alive(self, connection: Connection) -> bool:
        try:
            await connection.query(self.check_time)
        except ConnectionError:
            return False
        return True

    async def reset(self, connection: Connection) -> None:
        if connection.unread:
            raise RuntimeError(f"{connection} has a request unfinished.")
        if self.reset_time:
            await connection.query(self.reset_time)
        connection.raise_if_dropped()
        connection.session.clear()

    async def close(self, connection: Connection) -> None:
        self.connections.discard(connection)


class Connection:
    def __init__(self, server: Server, number: int) -> None:
        self.server = server
        self.number = number
        self.session: dict[str, object] = {}  # stands for settings, temp tables and the like
        self.unread: deque[object] = deque()  # replies, in the order they were asked for
        self._quiet_from = now()

    async def query(self, seconds: float, reply: object = None) -> object:
        """Ask for something that takes `seconds` and gives `reply`. Return the next reply to come.

        As on a socket, that is your own reply only if every earlier one was read.
        """
        if not seconds >= 0:
            _validate.seconds("a query's time", seconds)
        self.raise_if_dropped()
        self.unread.append(reply)
        if self.server.idle_timeout:
            self._quiet_from = now() + seconds
        await sleep(seconds)
        self.raise_if_dropped()
        return self.unread.popleft()

    def raise_if_dropped(self) -> None:
        limit = self.server.idle_timeout
        if self not in self.server.connections or (limit and now() - self._quiet_from > limit):
            raise ConnectionResetError(f"The server has closed {self}.")

    def __repr__(self) -> str:
        return f"connection {self.number}"
