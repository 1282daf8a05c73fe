"""The printed settings as text. test_settings_on_real_pools.py runs them."""

import configparser
import re
import subprocess
from types import SimpleNamespace

import pytest

from poollab.publish.assets import CLONE
from poollab.sizing import Fleet, settings
from poollab.sizing.settings import products


def printed(size=8, timeout=3, verdict="not needed", **fleet):
    proxy = SimpleNamespace(verdict=verdict, server_connections=40)
    return settings(SimpleNamespace(size=size, timeout=timeout, fleet=Fleet(**fleet), proxy=proxy))


@pytest.fixture(params=["needed", "not needed"])
def texts(request):
    """With numbers as long as they are likely to be."""
    return printed(1000, 120, request.param, instances=900, overflow=500)


def test_there_are_settings_for_every_product_or_for_none(texts):
    assert tuple(texts) == products()
    assert printed(size=None) == {}


def test_the_manual_has_a_section_for_each_product():
    page = (CLONE / "docs" / "settings.md").read_text(encoding="utf-8")
    assert set(products()) <= set(re.findall(r"^## (.+)", page, re.MULTILINE))


def test_every_line_fits_the_report(texts):
    lines = "\n".join(texts.values()).expandtabs(4).splitlines()
    assert [line for line in lines if len(line) > 78] == []


@pytest.mark.parametrize("product", ["psycopg_pool", "SQLAlchemy", "asyncpg", "Django"])
def test_python_compiles_as_a_file(texts, product):
    compile(texts[product], product, "exec")


@pytest.mark.parametrize("product", ["node-postgres", "Prisma"])
def test_javascript_parses_as_a_module(texts, product, need, tmp_path):
    (tmp_path / "settings.mjs").write_text(texts[product], "utf-8")
    subprocess.run([*need("node"), "--check", tmp_path / "settings.mjs"], check=True)


def test_go_is_as_gofmt_writes_it(texts, need):
    text = texts["database/sql"] + "\n"
    assert subprocess.check_output(need("gofmt"), input=text, encoding="utf-8") == text


# Where each text gives what it keeps open, the most that it opens, and its timeout in seconds.
NUMBERS = {
    "psycopg_pool": r"min_size=(\d+),.*max_size=(\d+),.*timeout=(\d+),",
    "asyncpg": r"min_size=(\d+),.*max_size=(\d+),.*timeout=(\d+)\)",
    "Django": r'"min_size": (\d+),.*"max_size": (\d+),.*"timeout": (\d+),',
    "HikariCP": r"minimumIdle=(\d+).*maximumPoolSize=(\d+).*connectionTimeout=(\d+)000\n",
    "node-postgres": r"min: (\d+),.*max: (\d+),.*connectionTimeoutMillis: (\d+)000,",
    "Prisma": r"min: (\d+),.*max: (\d+),.*connectionTimeoutMillis: (\d+)000,",
}


@pytest.mark.parametrize(
    ("fleet", "kept", "most"),
    [
        ({}, 8, 8),
        ({"overflow": 4}, 8, 12),
        ({"overflow": 4, "threads": 10}, 8, 10),
        ({"overflow": 4, "threads": 1}, 1, 1),
    ],
)
def test_overflow_and_threads_limit_every_pool(fleet, kept, most):
    texts = printed(size=8, timeout=3, **fleet)
    for product, pattern in NUMBERS.items():
        found = re.search(pattern, texts[product], re.DOTALL).groups()
        assert (product, *map(int, found)) == (product, kept, most, 3)
    sqlalchemy = f"pool_size={kept}, max_overflow={most - kept}, pool_timeout=3,"
    assert sqlalchemy in " ".join(texts["SQLAlchemy"].split())
    assert re.findall(r"Conns\((\d+)\)", texts["database/sql"]) == [str(most), str(kept)]
    assert "3*time.Second" in texts["database/sql"]
    assert f"connection_limit={most}&pool_timeout=3\n" in texts["Prisma"]
    assert "maxWait: 3000 " in texts["Prisma"]


@pytest.mark.parametrize("timeout", [1, 5, 60])
def test_hikaricps_health_check_ends_before_its_timeout(timeout):
    ini = configparser.ConfigParser()
    ini.read_string("[pool]\n" + printed(timeout=timeout)["HikariCP"])
    validation, connection = (
        ini.getint("pool", f"{n}Timeout") for n in ("validation", "connection")
    )
    assert 250 <= validation < connection


def test_only_settings_that_assume_a_proxy_give_up_features():
    direct, proxied = printed(), printed(verdict="needed")
    for product, line in [("Django", "DISABLE_SERVER_SIDE_CURSORS"), ("Prisma", "pgbouncer=true")]:
        assert line in proxied[product]
        assert line not in direct[product]


def test_the_probes_lock_names_no_registry():
    assert '"resolved"' not in (CLONE / "tests/sizing/probes/package-lock.json").read_text("utf-8")
