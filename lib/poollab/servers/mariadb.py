"""MariaDB, with the lending library in it."""

from typing import Any

from poollab.servers.endpoint import DATABASE, USER
from poollab.servers.postgresql import library_sql
from poollab.servers.server import Command, Server, settings_text


class MariaDB(Server):
    """`MariaDB(max_connections=300)`, then `pymysql.connect(**mariadb.arguments())`."""

    title = "MariaDB"
    needs = "mariadbd pymysql"
    ready = r"ready for connections"
    log_prefix = r"(\d{4}-\d\d-\d\d +[\d:]+ \d+ )?"

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of `pymysql.connect`."""
        self.check_running()
        login = {"user": USER, "password": self.password, "database": DATABASE}
        return {"host": self.host, "port": self.port, "ssl_disabled": True, **login}

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """Run and commit one statement on a connection of its own, and return any rows."""
        import pymysql

        with pymysql.connect(**self.arguments(), autocommit=True) as connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return list(cursor.fetchall())

    def prepare(self) -> Command:
        account = f"'{USER}'@'{self.host}'"
        accounts = (
            f"CREATE DATABASE IF NOT EXISTS {DATABASE};\n"
            f"GRANT ALL ON *.* TO {account} IDENTIFIED BY '{self.password}';\n"
        )
        fixed = {
            "bind_address": self.host,
            "port": self.port,
            "socket": self.folder / "mariadb.sock",
            "pid_file": self.folder / "mariadb.pid",
            "datadir": self.folder / "data",
            "init_file": self.write("accounts.sql", accounts, shown=False),
            "skip_name_resolve": True,
        }
        chosen = {key.replace("-", "_"): value for key, value in self._settings.items()}
        settings = settings_text("{} = {}", fixed, {"innodb_log_file_size": "8M"} | chosen)
        config = self.write("my.cnf", f"[mariadbd]\n{settings}")
        # Debian puts the server in sbin, and this script in bin.
        install = self.program.resolve().parents[1] / "bin" / "mariadb-install-db"
        options = ["--no-defaults", "--skip-test-db", "--skip-name-resolve"]
        self.run([install, *options, f"--datadir={fixed['datadir']}", "--innodb-log-file-size=8M"])
        return [self.program, f"--defaults-file={config}"]  # and so not /etc/mysql

    def populate(self) -> None:
        for statement in library_sql().rstrip().removesuffix(";").split(";\n"):
            self.query(statement)
