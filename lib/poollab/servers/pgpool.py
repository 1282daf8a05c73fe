"""pgpool-II in front of a PostgreSQL, and perhaps its replica."""

from poollab.servers import machine
from poollab.servers.endpoint import USER, Endpoint, quoted
from poollab.servers.postgresql import PostgreSQL, Replica
from poollab.servers.server import Command, Setting, settings_text


class Pgpool(Endpoint):
    """`Pgpool(postgres, num_init_children=4)`. With a `replica`, it shares out the reads."""

    title = "pgpool-II"
    needs = "pgpool psycopg"
    ready = r"successfully started"
    log_prefix = r"(\S+ \S+ .*?pid \d+: )?"
    stop_signal = "SIGINT"  # SIGTERM waits for the clients to leave
    defers_stop = True  # it takes its shared memory before it has a handler for that signal

    def __init__(
        self,
        postgres: PostgreSQL,
        name: str | None = None,
        *,
        replica: Replica | None = None,
        **settings: Setting,
    ) -> None:
        super().__init__(name, upstream=[postgres, replica] if replica else [postgres], **settings)

    def prepare(self) -> Command:
        folder = str(self.folder)
        sockets = "unix_socket_directories" if self.version >= (4, 4) else "socket_dir"
        fixed: dict[str, Setting] = {
            "listen_addresses": self.host,
            "port": self.port,
            sockets: folder,
            "pcp_listen_addresses": self.host,
            "pcp_port": machine.reserve_port(),
            "pcp_socket_dir": folder,
            "pid_file_name": f"{folder}/pgpool.pid",
            "logdir": folder,
            "enable_pool_hba": True,
        }
        usual: dict[str, Setting] = {
            "backend_clustering_mode": "streaming_replication",
            "sr_check_user": USER,
            "sr_check_period": 0,
        }
        for number, backend in enumerate(self._upstream):
            fixed[f"backend_hostname{number}"] = backend.host
            fixed[f"backend_port{number}"] = backend.port
            usual[f"backend_weight{number}"] = 1
        text = settings_text("{} = {}", quoted(fixed), quoted(usual | self._settings))
        config = self.write("pgpool.conf", text)
        logins = self.write(
            "pool_hba.conf",
            f"local all all scram-sha-256\nhost all all {self.host}/32 scram-sha-256\n",
        )
        self.write("pool_passwd", f"{USER}:TEXT{self.password}\n", shown=False)
        administrators = self.write("pcp.conf", "", shown=False)
        return [self.program, "-n", "-f", config, "-a", logins, "-F", administrators]
