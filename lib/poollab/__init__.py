"""The library under the course. Times are in seconds throughout.

The subject. Read these. They need only Python's standard library.
    pool            a connection pool: start here
    clock           run asyncio code on a virtual clock
    load            send requests through a pool, and record what happens to each
    queueing        the formulas: Little's law, Erlang B and C
    limits          deadlines, and backoff for retries
    timing          percentiles, and fair measurements
    library         library.db, and a Driver adapter for SQLite
    sqlite_watch    notice that a caller has changed a SQLite connection

The models. Each is a small imitation of a real program, and says what it assumes.
    model           a server on which a query is a sleep
    database_model  a server whose queries share a few CPU cores
    session_model   the state that SQL statements leave on a connection
    shutdown_model  one instance of a service that is stopped under load
    oncall          the incidents of lesson 18

The labs' helpers.
    servers         start PostgreSQL, PgBouncer, nginx and others on this machine
    asgi            serve a web app
    http3           an HTTP/3 client and server
    scratch         a temporary folder

The machinery. It runs the course, and you do not need to read it.
    show            the pool's picture, charts, sliders and quizzes
    practice        the checks of the exercises
    sizing          from a recording of real traffic to a pool size
    publish         from the notebooks to the site and the other editions
    cli             the `poollab` command

A file whose name starts with an underscore is for the library's own use.
"""

from poollab.clock import simulate
from poollab.pool import Pool, PoolClosed, PoolFull, PoolTimeout
from poollab.show import explore
from poollab.timing import percentile

__all__ = ["Pool", "PoolClosed", "PoolFull", "PoolTimeout", "explore", "percentile", "simulate"]
