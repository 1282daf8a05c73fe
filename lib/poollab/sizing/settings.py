"""The advice in the words of real pools."""

from textwrap import dedent

from poollab.sizing.advice import Advice

# Behind PgBouncer, prepared statements reach the wrong client unless it and the driver are both
# recent. These arguments turn them off. Django does so by default.
UNPREPARED = {
    "psycopg_pool": 'kwargs={"prepare_threshold": None},',
    "SQLAlchemy": 'connect_args={"prepare_threshold": None},  # with the psycopg 3 driver',
    "asyncpg": "statement_cache_size=0,",
}


def settings(advice: Advice) -> dict[str, str]:
    """Text to paste, by product. There is none if nothing fits, even behind a proxy."""
    proxied = advice.proxy.verdict == "needed"
    if advice.pool_size is None and not proxied:
        return {}
    size, timeout, shared = advice.needed, advice.timeout, advice.proxy.server_connections
    most = advice.fleet.most_in_a_pool(size)
    clients = advice.fleet.most_open(size) + 5  # a few to spare
    url = "pgbouncer_url" if proxied else "url"
    texts = {
        "psycopg_pool": f"""
            pool = psycopg_pool.ConnectionPool(
                {url}, min_size={size}, max_size={most}, timeout={timeout}, open=True,
            )""",
        "SQLAlchemy": f"""
            # It opens connections on demand, so the first burst also waits for that.
            engine = sqlalchemy.create_engine(
                {url}, pool_size={size}, max_overflow={most - size}, pool_timeout={timeout},
            )""",
        "asyncpg": f"""
            # The timeout is given at each loan: pool.acquire(timeout={timeout})
            pool = await asyncpg.create_pool(
                {url}, min_size={size}, max_size={most}, max_inactive_connection_lifetime=0,
            )""",
        "Django": f"""
            # Django 5.1 or later, with psycopg[pool]
            DATABASES["default"]["CONN_MAX_AGE"] = 0
            DATABASES["default"].setdefault("OPTIONS", {{}})["pool"] = {{
                "min_size": {size}, "max_size": {most}, "timeout": {timeout}
            }}""",
        "HikariCP": f"""
            maximumPoolSize={most}
            minimumIdle={size}
            connectionTimeout={1000 * timeout}""",
        "PgBouncer": f"""
            ; {"One" if proxied else "Only if you want a proxy: one"} PgBouncer for the whole fleet
            [pgbouncer]
            pool_mode = transaction
            max_client_conn = {clients}
            default_pool_size = {shared}
            min_pool_size = {shared}
            max_db_connections = {shared}
            query_wait_timeout = {timeout}""",
    }
    pasted = {product: dedent(text).strip() for product, text in texts.items()}
    if proxied:
        for product, argument in UNPREPARED.items():
            pasted[product] = pasted[product].removesuffix(")") + f"    {argument}\n)"
        pasted["Django"] += '\nDATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True'
        pasted["HikariCP"] += "\ndataSource.prepareThreshold=0"
    else:
        pasted["PgBouncer"] += "\n; Then turn off your driver's prepared statements: see lab c."
    return pasted
