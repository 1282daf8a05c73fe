"""PostgreSQL, with the lending library in it, and a streaming replica."""

import secrets
import signal
import time
from contextlib import closing
from importlib import resources
from typing import Any

from poollab import library
from poollab.servers import requirements
from poollab.servers.certificates import certify
from poollab.servers.endpoint import DATABASE, USER, Endpoint, quoted
from poollab.servers.server import Command, Server, Setting, settings_text


def library_sql() -> str:
    return resources.files("poollab_data").joinpath("library.sql").read_text(encoding="utf-8")


class PostgreSQL(Endpoint):
    """`PostgreSQL(max_connections=250)`. With `loans=N`, it has that many seeded loans."""

    title = "PostgreSQL"
    needs = requirements.POSTGRES
    ready = r"ready to accept (read.only )?connections"
    stop_signal = "SIGQUIT"  # at once: nothing here is worth a checkpoint

    def __init__(
        self, name: str | None = None, *, loans: int | None = None, **settings: Setting
    ) -> None:
        self._loans = loans
        # A login with no password, to show what SCRAM costs. Its name is its secret.
        self._guest = f"guest_{secrets.token_hex(16)}"
        super().__init__(name, upstream=(), **settings)

    def url(
        self,
        *,
        via: Server | None = None,
        tls: bool = False,
        scram: bool = True,
        socket: bool = False,
        **parameters: Any,
    ) -> str:
        """By TCP with a SCRAM login, unless told otherwise. Without SCRAM it may only read."""
        if socket and (tls or via):
            raise ValueError("A unix socket has no TLS, and cannot go through a relay.")
        if not scram:
            parameters["user"] = self._guest
        if tls:
            # All four files are named, or a client would look for them in ~/.postgresql.
            files = ("sslrootcert", "sslcrl", "sslcert", "sslkey")
            parameters |= dict(zip(files, self.certificates, strict=True), sslmode="verify-full")
        url = super().url(via=via, **parameters)
        if socket:
            return self._url("", parameters | {"host": self.folder, "port": self.port})
        return url

    def restart(self) -> None:
        """As an administrator would: each client is told why its connection is ending."""
        self.halt(signal.SIGINT)
        self.resume()

    def prepare(self) -> Command:
        self.certificates = certify(self)
        logins = self.folder / "pg_hba.conf"
        fixed: dict[str, Setting] = {
            "listen_addresses": self.host,
            "port": self.port,
            "unix_socket_directories": str(self.folder),
            "hba_file": str(logins),
            "ssl": True,
            "ssl_cert_file": str(self.certificates.certificate),
            "ssl_key_file": str(self.certificates.key),
        }
        # The data is thrown away, and waiting for a disk would make each machine's results differ.
        usual: dict[str, Setting] = {"fsync": False, "timezone": "UTC", "log_line_prefix": ""}
        text = settings_text("{} = {}", quoted(fixed), quoted(usual | self._settings))
        config = self.write("postgresql.conf", text)
        self.write(
            logins.name,
            f"local all {self._guest} trust\n"
            f"host all {self._guest} {self.host}/32 trust\n"
            "local all all scram-sha-256\n"
            f"host all,replication all {self.host}/32 scram-sha-256\n",
        )
        self._make_data()
        return [self.program, "-D", self.folder / "data", f"--config-file={config}"]

    def _make_data(self) -> None:
        password = self.write("password", self.password, shown=False)
        options = ["--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256"]
        initdb = self.program.resolve().with_name("initdb")
        self.run([initdb, "-D", "data", "-U", USER, f"--pwfile={password}", *options])

    def populate(self) -> None:
        import psycopg

        self._query(f"CREATE DATABASE {DATABASE}", dbname="postgres")
        self.query(library_sql())
        self.query(f"CREATE ROLE {self._guest} LOGIN IN ROLE pg_read_all_data")
        if self._loans is None:
            return
        seeded = library.build(self.folder / "library.db", loans=self._loans)
        with closing(library.connect(seeded)) as source, psycopg.connect(self.url()) as connection:
            connection.execute("TRUNCATE book, member, loan")
            for table in ("book", "member", "loan"):
                with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in source.execute(f"SELECT * FROM {table}"):
                        copy.write_row(row)
        self.query("VACUUM ANALYZE")


class Replica(PostgreSQL):
    """A read-only copy that streams changes from `primary`, and starts from its settings."""

    title = "PostgreSQL replica"

    def __init__(self, primary: PostgreSQL, name: str | None = None, **settings: Setting) -> None:
        self.primary = primary
        self._guest = primary._guest
        self._source = f"host={primary.host} port={primary.port} user={USER} sslmode=disable"
        settings["primary_conninfo"] = f"{self._source} password={primary.password}"
        Server.__init__(self, name, upstream=[primary], **primary._settings | settings)

    def catch_up(self, within: float = 10.0) -> None:
        """Return when it has replayed all that the primary has committed so far."""
        [(written,)] = self.primary.query("SELECT pg_current_wal_lsn()")
        deadline = time.monotonic() + within
        while self.query("SELECT pg_last_wal_replay_lsn() >= %s", [written]) != [(True,)]:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.name} is still behind after {within:g} s. Is it paused?")
            time.sleep(0.01)

    def _make_data(self) -> None:
        # The password goes in a file, since anyone can read a command line.
        self.write(".pgpass", f"*:*:*:*:{self.password}", shown=False)
        source = f"{self._source} passfile=.pgpass"
        backup = self.program.resolve().with_name("pg_basebackup")
        self.run([backup, "-D", "data", "-d", source, "--checkpoint=fast", "--no-sync"])
        self.write("data/standby.signal", "", shown=False)

    def populate(self) -> None:
        self.catch_up()
