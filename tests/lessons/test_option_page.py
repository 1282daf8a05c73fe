"""The look-up page gives the defaults of the Python pools that are installed."""

import ast
import inspect
import re

import pytest

from poollab import Pool
from poollab.publish import notebooks

PAGE = (notebooks.lessons_folder() / "pool-options.md").read_text(encoding="utf-8")


def defaults(function):
    return {name: each.default for name, each in inspect.signature(function).parameters.items()}


def sqlalchemy_defaults():
    sqlalchemy = pytest.importorskip("sqlalchemy")
    found = defaults(sqlalchemy.Pool) | defaults(sqlalchemy.QueuePool)
    # create_engine takes most of them with a prefix.
    return found | {f"pool_{name}": value for name, value in found.items()}


INSTALLED = {
    "poollab": lambda: defaults(Pool),
    "psycopg_pool": lambda: defaults(pytest.importorskip("psycopg_pool").AsyncConnectionPool),
    "SQLAlchemy": sqlalchemy_defaults,
    "asyncpg": lambda: defaults(pytest.importorskip("asyncpg").create_pool),
}


@pytest.mark.parametrize("product", INSTALLED)
def test_each_default_is_the_installed_one(product):
    rows = "\n".join(re.findall(rf"^\| {product} \|.*", PAGE, re.MULTILINE))
    stated = [(name, ast.literal_eval(value)) for name, value in re.findall(r"`(\w+)=(.+?)`", rows)]
    installed = INSTALLED[product]()
    assert len(stated) >= 4
    assert stated == [(name, installed[name]) for name, _ in stated]
