"""A pasted error leads first to its entry. The lines are made up, in each program's real format."""

import re
import time
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect
from test_site import serious_faults

from poollab.publish import error_search, notebooks

DATA = error_search.search_data((notebooks.lessons_folder() / "errors.md").read_text("utf-8"))
HIKARI = (
    "2026-03-02 09:00:14.201 ERROR 1 --- [nio-8080-exec-7] o.h.e.jdbc.spi.SqlExceptionHelper : "
    "HikariPool-1 - Connection is not available, request timed out after 30004ms "
    "(total=10, active=10, idle=0, waiting=41)"
)
DJANGO = (
    'django.db.utils.OperationalError: connection to server at "db" (10.0.3.7), port 5432 failed: '
    "FATAL:  sorry, too many clients already"
)
# A line, the start of its entry's anchor, and a setting that the result must name.
LINES = [
    (HIKARI, "hikaricp-connection-is-not", "leakDetectionThreshold"),
    (DJANGO, "postgresql-has-too-many", "CONN_MAX_AGE"),
    (
        "sqlalchemy.exc.TimeoutError: QueuePool limit of size 20 overflow 0 reached, connection "
        "timed out, timeout 30.00 (Background on this error at: https://sqlalche.me/e/20/3o7r)",
        "sqlalchemy-queuepool",
        "pool_size",
    ),
    (
        "sqlalchemy.exc.OperationalError: (psycopg2.OperationalError) SSL error: decryption failed "
        "or bad record mac",
        "bad-record-mac",
        "engine.dispose(close=False)",
    ),
    (
        "KnexTimeoutError: Knex: Timeout acquiring a connection. The pool is probably full. Are "
        "you missing a .transacting(trx) call?",
        "knex-timeout",
        "acquireConnectionTimeout",
    ),
    (
        "ActiveRecord::ConnectionTimeoutError (could not obtain a connection from the pool within "
        "5.000 seconds (waited 5.003 seconds); all pooled connections were in use):",
        "activerecord",
        "database.yml",
    ),
    (
        "Npgsql.PostgresException (0x80004005): 53300: remaining connection slots are reserved for "
        "roles with the SUPERUSER attribute",
        "postgresql-has-too-many",
        "Maximum Pool Size",
    ),
    (
        '2026/03/02 09:00:14 Get "http://covers/7": dial tcp 10.0.0.9:80: connect: cannot assign '
        "requested address",
        "no-local-port",
        "MaxIdleConnsPerHost",
    ),
    ("SequelizeDatabaseError: read ECONNRESET", "connection-reset", "pool.idle"),
    # The same words from two programs.
    ("redis.exceptions.ConnectionError: Too many connections", "redis-py", "Blocking"),
    ("ERROR 1040 (HY000): Too many connections", "mysql-or-mariadb-has", "max_connections"),
    # The inner error wins, even when it is the shorter one.
    (
        f"{HIKARI}\n\tat com.zaxxer.hikari.pool.HikariPool.getConnection(HikariPool.java:181)\n"
        "Caused by: org.postgresql.util.PSQLException: FATAL: sorry, too many clients already",
        "postgresql-has-too-many",
        "maximumPoolSize",
    ),
    (
        "JedisException: Could not get a resource from the pool; nested exception is "
        "java.util.NoSuchElementException: Pool exhausted",
        "dbcp-or-commons-pool",
        "maxTotal",
    ),
    # Damaged on the way: typographic quotes, JSON's escapes, a cut, another wording, a few words.
    ("PoolTimeout: couldn’t get a\nconnection after 30.00 sec", "psycopg-pool", "max_size"),
    (
        '{"msg": "asyncpg failed:\\nprepared statement \\"__asyncpg_stmt_4__\\" does not exist"}',
        "a-prepared-statement-is-missing",
        "statement_cache_size=0",
    ),
    ("09:00:14 WARN main - Connection is not available, request ti", "hikaricp-conn", "maximum"),
    ("TimeoutError: QueuePool limit of size 5 overfl", "sqlalchemy-queuepool", "max_overflow"),
    ("db: Timed out fetching a new connection from the pool.", "prisma-pool", "connection_limit"),
    ("too many clients", "postgresql-has-too-many", "max_connections"),
]
UNRELATED = [
    'psycopg2.errors.UndefinedTable: relation "books" does not exist',
    "ValueError: too many values to unpack (expected 2)",
    "Error: invalid connection string",
    "subprocess: Command timed out after 60 seconds",
    "gzip: stdin: unexpected end of file",
    "dhcpd: address pool exhausted for subnet 10.0.0.0/24",
    "TypeError: Cannot read properties of undefined (reading 'constructor')",
]


def search(site, page, text):
    page.goto(f"{site}search.html?q={quote(text)}")
    expect(page.locator("#search-results h2")).to_have_text("Search Results")
    return page.locator("#search-results li")


def test_a_line_leads_first_to_its_cause_setting_and_lesson(site, page):
    for line, anchor, setting in LINES:
        first = search(site, page, line).first
        link = first.locator("a").first.get_attribute("href")
        assert link.startswith(f"lessons/errors.html#{anchor}"), line
        assert re.search(f"Cause.*{re.escape(setting)}.*Learn", first.text_content(), re.S), line
        assert re.search(r"lessons/(\d\d|labs/)", first.locator("a").last.get_attribute("href"))
        assert "Search finished" in page.locator(".search-summary").text_content()
    assert page.complaints == []


def test_the_search_box_of_a_lesson_leads_to_the_entry(site, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(site + "lessons/glossary.html")
    assert not [url for url in asked if "/error-" in url]
    page.keyboard.press("Control+k")
    page.keyboard.insert_text(HIKARI.replace(" request", "\nrequest"))
    page.keyboard.press("Enter")
    page.locator("#search-results li a").first.click()
    expect(page.locator("section:target h3")).to_contain_text("HikariCP connection is not")
    expect(page.locator("section:target h3")).to_be_in_viewport()
    assert page.complaints == []


def test_every_message_finds_its_own_entry(site, page):
    search(site, page, "Erlang")
    cases = [
        [f"09:00:14 {DATA['libraries'].get(product, [''])[0]} E: {text}", entry["title"]]
        for entry in DATA["entries"]
        for product, text in entry["messages"]
    ]
    wrong = page.evaluate(
        """async (cases) => {
          const { match } = await import("./_static/poollab/error-match.js");
          const { default: data } = await import("./_static/poollab/error-entries.js");
          const first = (line) => match(line.replaceAll("…", " 42 "), data)[0]?.entry.title;
          return cases.filter(([line, title]) => first(line) !== title);
        }""",
        cases,
    )
    assert wrong == []


def test_every_link_of_a_result_leads_somewhere(site_folder):
    links = {entry["url"] for entry in DATA["entries"]}
    assert len(links) == len(DATA["entries"])
    for link in map(urlsplit, links | set(re.findall(r'href="(.*?)"', str(DATA)))):
        html = (site_folder / link.path).read_text("utf-8")
        assert not link.fragment or f'id="{link.fragment}"' in html, link


def test_words_that_many_programs_use_name_no_library(site, page):
    first = search(site, page, "Error: Connection is closed.").first
    assert "Many programs use these words" in first.text_content()
    assert first.locator("strong").all_text_contents() == ["Cause.", "Fix.", "Learn."]


def test_an_unrelated_error_gets_no_entry(site, page):
    for line in UNRELATED:
        search(site, page, line)
        assert page.locator(".poollab-error").count() == 0, line
    assert page.complaints == []


@pytest.mark.parametrize("words", ["Erlang", "pool size", "connection pool timeout", "too many"])
def test_an_ordinary_search_gives_the_lessons_first(site, page, words):
    first = search(site, page, words).first.locator("a").first
    assert "errors.html" not in first.get_attribute("href")


def test_pasted_text_stays_text_and_a_long_paste_is_quick(site, page):
    markup = '<img src=x onerror="document.title=1"> ([*\\ __proto__ '
    assert search(site, page, markup + DJANGO).first.get_attribute("class") == "poollab-error"
    assert page.locator("#search-results img").count() == 0
    began = time.monotonic()
    first = search(site, page, "a" * 20_000 + " the connection pool is" * 1000 + " " + HIKARI).first
    assert "HikariCP connection is not" in first.text_content()
    assert time.monotonic() - began < 10
    assert page.complaints == []


def test_a_result_is_accessible_and_fits_a_phone(site, page):
    page.set_viewport_size({"width": 375, "height": 800})
    search(site, page, DJANGO)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert serious_faults(page, "light") == []
    assert serious_faults(page, "dark") == []
