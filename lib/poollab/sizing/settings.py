"""The advice as settings for real pools, from the templates in data/settings.toml."""

import functools
import tomllib
from importlib import resources
from string import Template
from typing import Any

from poollab.sizing.advice.procedure import Advice


@functools.cache
def _templates() -> dict[str, Any]:
    return tomllib.loads(resources.read_text("poollab_data", "settings.toml", encoding="utf-8"))


def products() -> tuple[str, ...]:
    return tuple(_templates()["products"])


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
    values["node_options"] = Template(_templates()["node_options"]).substitute(values)
    return {
        product: Template(_lines_for(proxied, template)).substitute(values)
        for product, template in _templates()["products"].items()
    }


def _lines_for(proxied: bool, template: str) -> str:
    wanted, unwanted = ("+", "-") if proxied else ("-", "+")
    lines = template.strip().splitlines()
    return "\n".join(line.removeprefix(wanted) for line in lines if not line.startswith(unwanted))
