"""How a client reaches anything that speaks PostgreSQL's protocol: the server, or a proxy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from poollab.servers.machine import forget_pg_variables
from poollab.servers.server import Server, Setting

if TYPE_CHECKING:
    from poollab.servers.driver import PostgresDriver

USER = "librarian"
DATABASE = "library"


def quoted(settings: Mapping[str, Setting]) -> dict[str, Setting]:
    """Settings as PostgreSQL's and pgpool-II's files want them."""
    return {
        name: "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
        if isinstance(value, str)
        else value
        for name, value in settings.items()
    }


class Endpoint(Server):
    def url(self, *, via: Server | None = None, **parameters: Any) -> str:
        """For psycopg, asyncpg or SQLAlchemy. `via` is a Relay. The rest are libpq's parameters."""
        if elsewhere := {"host", "hostaddr", "port", "service"} & set(parameters):
            raise ValueError(f"{min(elsewhere)} is set by poollab, so that the URL leads here.")
        return self._url(self.address(via), parameters)

    def driver(self, **options: Any) -> PostgresDriver:
        """A Driver adapter for Pool. For another URL, use `PostgresDriver(server.url(...))`."""
        from poollab.servers.driver import PostgresDriver

        return PostgresDriver(self.url(), **options)

    def query(self, sql: str, parameters: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        """Run and commit SQL on a connection of its own, and return any rows."""
        return self._query(sql, parameters, application_name="poollab")

    def _query(self, sql: str, parameters: Any = None, **options: Any) -> list[Any]:
        import psycopg

        with psycopg.connect(self.url(connect_timeout=10), autocommit=True, **options) as session:
            cursor = session.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else []

    def _url(self, address: str, parameters: dict[str, Any]) -> str:
        forget_pg_variables()
        rest = {"sslmode": "disable"} | parameters
        user, database = rest.pop("user", USER), rest.pop("dbname", DATABASE)
        password = rest.pop("password", self.password)
        user, password, database = (quote(part, safe="") for part in (user, password, database))
        query = urlencode(rest, quote_via=quote)
        return f"postgresql://{user}:{password}@{address}/{database}?{query}"
