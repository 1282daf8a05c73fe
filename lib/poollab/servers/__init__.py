"""Private, throw-away servers for the labs. This loads even where none of them is installed."""

from poollab.servers.haproxy import HAProxy
from poollab.servers.mariadb import MariaDB
from poollab.servers.nginx import Nginx
from poollab.servers.pgbouncer import PgBouncer
from poollab.servers.pgpool import Pgpool
from poollab.servers.postgresql import PostgreSQL, Replica
from poollab.servers.redis import Redis
from poollab.servers.relay import Relay
from poollab.servers.requirements import LabError, installed, require_lab
from poollab.servers.server import stop_all
from poollab.servers.service import Service
from poollab.servers.sockets import time_waits

__all__ = [
    "HAProxy",
    "LabError",
    "MariaDB",
    "Nginx",
    "PgBouncer",
    "Pgpool",
    "PostgreSQL",
    "Redis",
    "Relay",
    "Replica",
    "Service",
    "installed",
    "require_lab",
    "stop_all",
    "time_waits",
]
