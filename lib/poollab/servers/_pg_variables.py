"""Keep a lab away from any real database that the environment names."""

import os


def forget_pg_variables() -> None:
    """Remove PG* from this process's environment.

    Clients fill the gaps in a URL from there, so PGHOSTADDR or PGSERVICE could send a lab to a
    real database. A URL cannot overrule them all: PGTZ, for one, has no parameter.
    """
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    os.environ["PGGSSENCMODE"] = "disable"  # or a Kerberos ticket would add a round trip
