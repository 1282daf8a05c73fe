"""The advice as settings for real pools. docs/settings.md gives the reason for each line."""

from string import Template

from poollab.sizing.advice.procedure import Advice

# Prisma hands these to node-postgres.
_NODE_OPTIONS = """\
  connectionString: process.env.$url_variable,
  min: $size, // opened on demand, then kept (pg 8.16 or later)
  max: $most,
  connectionTimeoutMillis: $timeout_ms,
  // There is no health check. The pool drops a connection that it sees
  // close, and TCP keepalive finds one that was lost silently.
  keepAlive: true,
  keepAliveInitialDelayMillis: 60000,"""

# A line that starts with + is printed only if a proxy is needed, and one with - only if not.
_TEMPLATES = {
    "psycopg_pool": """
import psycopg_pool


def health_check(connection):
    try:
        pool.check_connection(connection)
    except Exception:
        # Replace them all now, or the pool would sleep between failed checks.
        pool.drain()  # psycopg_pool 3.3 or later
        raise


pool = psycopg_pool.ConnectionPool(
    $url,
    min_size=$size,
    max_size=$most,
    timeout=$timeout,
    check=health_check,
-    kwargs={"keepalives_idle": 60},
+    kwargs={"keepalives_idle": 60, "prepare_threshold": None},
    open=True,
)
""",
    "SQLAlchemy": """
# For create_async_engine, use the settings for SQLAlchemy-async.
import sqlalchemy

# It opens connections on demand, so the first burst also waits for that.
engine = sqlalchemy.create_engine(
    $url,  # for psycopg 3: postgresql+psycopg://...
    pool_size=$size,
    max_overflow=$overflow,
    pool_timeout=$timeout,
    pool_pre_ping=True,
-    connect_args={"keepalives_idle": 60},
+    connect_args={"keepalives_idle": 60, "prepare_threshold": None},
)
""",
    "SQLAlchemy-async": """
from sqlalchemy.ext.asyncio import create_async_engine

# It opens connections on demand, so the first burst also waits for that.
engine = create_async_engine(
    $url,  # for asyncpg: postgresql+asyncpg://...
    pool_size=$size,
    max_overflow=$overflow,
    pool_timeout=$timeout,
    pool_pre_ping=True,
+    connect_args={
+        "statement_cache_size": 0,
+        "prepared_statement_cache_size": 0,
+        "prepared_statement_name_func": lambda: "",  # unnamed statements
+    },
)
""",
    "asyncpg": """
import asyncpg


async def open_pool():
    # There is no health check. The pool replaces a connection that it sees
    # close. Before 0.32, it also closes any that is idle for 5 minutes.
    return await asyncpg.create_pool(
        $url,
        min_size=$size,
        max_size=$most,
+        statement_cache_size=0,
    )


def checkout(pool):
    # Use "async with checkout(pool)". pool.fetch() can wait forever.
    return pool.acquire(timeout=$timeout)
""",
    "Django": """
# Put this in settings.py, after DATABASES. It needs Django 5.1 or later,
# and psycopg_pool 3.3 or later.
+# HOST and PORT must be those of PgBouncer.
import psycopg


class PooledConnection(psycopg.Connection):
    # The health check calls this. If it finds a dead connection, replace
    # them all now, or the pool would sleep between failed checks.
    def execute(self, *args, **kwargs):
        try:
            return super().execute(*args, **kwargs)
        finally:
            if self.broken:
                from django.db import connections

                connections["default"].pool.drain()


DATABASES["default"]["CONN_MAX_AGE"] = 0
DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
+DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True
DATABASES["default"].setdefault("OPTIONS", {})["keepalives_idle"] = 60
DATABASES["default"]["OPTIONS"]["pool"] = {
    "min_size": $size,
    "max_size": $most,
    "timeout": $timeout,
    "connection_class": PooledConnection,
}
""",
    "HikariCP": """
-# Add jdbcUrl, username and password.
+# Add jdbcUrl (that of PgBouncer), username and password.
minimumIdle=$size
maximumPoolSize=$most
connectionTimeout=$timeout_ms
# The health check is always on. It must end before connectionTimeout.
validationTimeout=$validation_ms
+dataSource.prepareThreshold=0
""",
    "node-postgres": f"""
import pg from "pg";

+// Give no query a "name": that makes it a prepared statement.
export const pool = new pg.Pool({{
{_NODE_OPTIONS}
}});

// An "error" event with no listener ends the process. The pool emits it
// for an idle connection, and the client for one that is in use.
pool.on("error", (error) => console.error("Connection lost:", error.message));
pool.on("connect", (client) => client.on("error", () => {{}}));
""",
    "database/sql": """
package pool

import (
\t"context"
\t"database/sql"
\t"time"
)

// Configure sets the limits. Call it once, after sql.Open. Connections
// are opened on demand.
+//
+// The URL must lead to PgBouncer, and have the parameter for your driver:
+//   - pgx 5: default_query_exec_mode=exec
+//   - lib/pq: binary_parameters=yes
+//
+// Call Prepare only inside a transaction.
func Configure(db *sql.DB) {
\tdb.SetMaxOpenConns($most)
\tdb.SetMaxIdleConns($size) // idle ones above this are closed
}

// Checkout adds what database/sql lacks: a timeout for the wait, and a
// health check. Close the connection to release it.
func Checkout(ctx context.Context, db *sql.DB) (*sql.Conn, error) {
\tctx, cancel := context.WithTimeout(ctx, $timeout*time.Second)
\tdefer cancel()
\tfor {
\t\tconn, err := db.Conn(ctx)
\t\tif err != nil || conn.PingContext(ctx) == nil {
\t\t\treturn conn, err
\t\t}
\t\tconn.Close()
\t}
}
""",
    "Prisma": f"""
// For Prisma 7. Prisma 6 with no adapter takes these in its URL instead:
-//   connection_limit=$most&pool_timeout=$timeout
+//   connection_limit=$most&pool_timeout=$timeout&pgbouncer=true
import {{ PrismaPg }} from "@prisma/adapter-pg";
// This path is the "output" of the generator in schema.prisma.
import {{ PrismaClient }} from "./generated/prisma/client.js";

const adapter = new PrismaPg({{
{_NODE_OPTIONS}
}});

export const prisma = new PrismaClient({{
  adapter,
  // A transaction has its own limit on the wait, of 2 s by default.
  transactionOptions: {{ maxWait: $timeout_ms }},
}});
""",
    "PgBouncer": """
-; Only if you want a proxy. Then turn off prepared statements: see lab c.
; One PgBouncer for the whole fleet, with one database and one user.
[pgbouncer]
pool_mode = transaction
default_pool_size = $shared
min_pool_size = $shared
max_db_connections = $shared
query_wait_timeout = $timeout
; The pools may open $fleet_most. The rest is headroom for restarts and tools.
; Allow $files file descriptors or more: ulimit -n, or systemd's LimitNOFILE.
max_client_conn = $clients
; pgjdbc and lib/pq send this, and PgBouncer would refuse them.
ignore_startup_parameters = extra_float_digits
; The health check is on by default. Keepalive finds a silent loss.
tcp_keepidle = 60
; By default, one failed login to the server causes 15 s of errors.
server_login_retry = 1
; Add listen_addr, auth_type and auth_file here, and then [databases].
""",
}

PRODUCTS = tuple(_TEMPLATES)


def settings(advice: Advice) -> dict[str, str]:
    """Text to paste, by product. There is none if nothing fits, even behind a proxy."""
    if advice.size is None:
        return {}
    proxied = advice.proxy.verdict == "needed"
    most = advice.fleet.most_in_a_pool(advice.size)
    size = min(advice.size, most)  # few threads can hold a pool below its size
    fleet_most = advice.fleet.most_open(advice.size)
    # Every process may restart before PgBouncer sees its old connections close.
    clients = max(2 * fleet_most, 100)
    values = {
        "url": "pgbouncer_url" if proxied else "url",
        "url_variable": "PGBOUNCER_URL" if proxied else "DATABASE_URL",
        "size": size,
        "most": most,
        "overflow": most - size,
        "timeout": advice.timeout,
        "timeout_ms": 1000 * advice.timeout,
        "validation_ms": min(500 * advice.timeout, 5000),
        "shared": advice.proxy.server_connections,
        "fleet_most": fleet_most,
        "clients": clients,
        "files": clients + advice.proxy.server_connections + 100,
    }
    return {
        product: Template(_lines_for(proxied, template)).substitute(values)
        for product, template in _TEMPLATES.items()
    }


def _lines_for(proxied: bool, template: str) -> str:
    wanted, unwanted = ("+", "-") if proxied else ("-", "+")
    lines = template.strip().splitlines()
    return "\n".join(line.removeprefix(wanted) for line in lines if not line.startswith(unwanted))
