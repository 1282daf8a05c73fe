"""The glossary points to where a term is taught, and the error messages are the real ones."""

import _sqlite3
import errno
import http.client
import os
import re
import sys
from pathlib import Path

import psutil
import pytest

from poollab._errors import Refusal
from poollab.publish import error_search, notebooks

LESSONS = notebooks.lessons_folder()


def rows(page, pattern):
    return re.findall(pattern, (LESSONS / page).read_text(encoding="utf-8"), re.MULTILINE)


TERMS = rows("glossary.md", r"^\| \*\*(.+?)\*\* \|.*\]\((.+)\) \|$")
ERRORS = (LESSONS / "errors.md").read_text(encoding="utf-8")
ENTRIES, TABLES = error_search.read(ERRORS)
# A message with a link was read in a repository, perhaps in another version than the installed one.
MESSAGES = [
    (message.product, message.text)
    for entry in ENTRIES
    for message in entry.messages
    if "](https://" not in message.source
]

PROGRAMS = {
    "PostgreSQL": "postgres",
    "PgBouncer": "pgbouncer",
    "MariaDB": "mariadbd",
    "Redis": "redis-server",
    "nginx": "nginx",
}
PACKAGES = {"httpx": ["httpx", "httpcore"], "redis-py": ["redis"]}
# What to import, and a pattern for the names of the files that are then loaded.
LIBRARIES = {
    "libpq": ("psycopg", "libpq"),
    "OpenSSL": ("ssl", "libssl|libcrypto"),
    "Python": ("ssl", "python"),
    "SQLite": ("sqlite3", "sqlite"),
}
NOT_INSTALLED = {"Django", "Go", "Java", "Node", "Prisma"}


def test_each_term_is_used_in_the_lesson_that_it_points_to():
    assert len(TERMS) > 50
    for term, lesson in TERMS:
        prose = " ".join(cell.source for cell in notebooks.read(LESSONS / lesson).cells)
        assert term.split(",")[0].lower() in " ".join(prose.lower().split()), term


def files_of(product, need):
    if product in PROGRAMS:
        return need(PROGRAMS[product])
    if product in LIBRARIES:
        module, name = LIBRARIES[product]
        pytest.importorskip(module)
        loaded = [Path(each.path) for each in psutil.Process().memory_maps()]
        found = [path for path in loaded if re.search(name, path.name) and path.is_file()]
        if product == "Python":
            found.append(Path(http.client.__file__))
        # Some builds of Python have SQLite and OpenSSL inside them.
        return found or [Path(getattr(_sqlite3, "__file__", sys.executable))]
    packages = map(pytest.importorskip, PACKAGES.get(product, [product.lower()]))
    folders = [Path(package.__file__).parent for package in packages]
    return [
        file for folder in folders for end in ("py", "pyx") for file in folder.rglob(f"*.{end}")
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="the page gives Linux's wording")
@pytest.mark.parametrize("product", sorted({product for product, _ in MESSAGES} - NOT_INSTALLED))
def test_each_message_is_in_the_program_that_gives_it(product, need):
    if product == "Linux":
        contents = [os.strerror(code).encode() for code in errno.errorcode]
    else:
        contents = [file.read_bytes() for file in files_of(product, need)]
    for message in (message for source, message in MESSAGES if source == product):
        parts = [part.strip().encode() for part in message.split("…")]
        assert any(all(part in content for part in parts) for content in contents), message


def test_every_table_of_settings_is_used_and_names_libraries_that_can_be_recognized():
    data = error_search.search_data(ERRORS)
    assert {entry["table"] for entry in data["entries"]} == {"", *data["settings"]}
    for table in data["settings"].values():
        assert [library for library in table if not data["libraries"].get(library)] == []


def test_every_entry_links_to_a_lesson():
    assert len(ENTRIES) > 100
    assert [entry.title for entry in ENTRIES if ".ipynb)" not in entry.fields["Learn"]] == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("**Fix.**", "Fix:"), ("rank: root", "rank: first"), ("` (glibc)", "`")],
    ids=["no fix", "unknown rank", "no source"],
)
def test_an_entry_in_the_wrong_form_stops_the_build(right, wrong):
    with pytest.raises(Refusal, match="is not in the form"):
        error_search.read(ERRORS.replace(right, wrong, 1))
