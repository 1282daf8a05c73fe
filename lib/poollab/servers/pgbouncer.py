"""PgBouncer in front of a PostgreSQL."""

import re
from typing import Any

from poollab.servers.endpoint import DATABASE, USER, Endpoint
from poollab.servers.postgresql import PostgreSQL
from poollab.servers.server import Command, Setting, Text, settings_text


class PgBouncer(Endpoint):
    """`PgBouncer(postgres, pool_mode="transaction")`. What is not set has PgBouncer's default."""

    title = "PgBouncer"
    needs = "pgbouncer psycopg"
    ready = r"process up"
    log_prefix = r"\S+ \S+ \S+ \[\d+\] "

    def __init__(self, postgres: PostgreSQL, name: str | None = None, **settings: Setting) -> None:
        self.postgres = postgres
        super().__init__(name, upstream=[postgres], **settings)

    def admin(self, command: str) -> list[dict[str, Any]]:
        """Run a command, such as SHOW POOLS, on the admin console, and return any rows."""
        from psycopg.rows import dict_row

        return self._query(command, dbname="pgbouncer", row_factory=dict_row)

    def prepare(self) -> Command:
        fixed = {
            "listen_addr": self.host,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": self.write("users.txt", f'"{USER}" "{self.password}"\n', shown=False),
            "admin_users": USER,
        }
        # The default changed in 1.20, and what a connection costs should not depend on that.
        chosen = {"server_tls_sslmode": "disable"} | self._settings
        settings = settings_text("{} = {}", fixed, chosen, truth=("0", "1"))
        database = f"{DATABASE} = host={self.postgres.host} port={self.postgres.port}"
        text = f"[databases]\n{database}\n\n[pgbouncer]\n{settings}"
        return [self.program, self.write("pgbouncer.ini", text)]

    def _masked(self, text: str) -> Text:
        return super()._masked(re.sub(r"\b([CS])-0x[0-9a-f]+", r"\1-<id>", text))
