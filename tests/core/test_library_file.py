"""Building and opening library.db."""

import sqlite3
from contextlib import closing

import pytest

from poollab import Pool, library, simulate


def ask(path, query):
    with closing(library.connect(path)) as database, database:
        return database.execute(query).fetchall()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "library.db"


def test_the_small_library_has_five_loans_and_three_are_out():
    path = library.build()
    assert ask(path, "SELECT count(*) FROM loan") == [(5,)]
    assert ask(path, library.COUNT_OUT) == [(3,)]


def test_a_large_library_is_seeded_and_consistent(tmp_path):
    one, other = (library.build(tmp_path / name, loans=500) for name in ("one.db", "other.db"))
    loans = ask(one, "SELECT * FROM loan")
    assert len(loans) == 500
    assert loans == ask(other, "SELECT * FROM loan")
    assert ask(one, "PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("loans", [0, -1, 2.5, library.MOST_LOANS + 1])
def test_a_bad_number_of_loans_builds_nothing(path, loans):
    with pytest.raises((TypeError, ValueError), match="loans must"):
        library.build(path, loans=loans)
    assert not path.exists()


def test_building_again_puts_it_back_as_new_even_for_an_open_connection(path):
    library.build(path)
    with closing(library.connect(path)) as database:
        database.executescript("DELETE FROM loan; CREATE TABLE extra (x)")
        library.build(path)
        assert database.execute(library.COUNT_OUT).fetchall() == [(3,)]
    assert ask(path, "SELECT * FROM sqlite_master WHERE name = 'extra'") == []
    assert list(path.parent.iterdir()) == [path]


def another_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE loan (precious)")


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_text("my thesis", "utf-8"),
        lambda path: path.touch(),
        another_database,
    ],
    ids=["text", "empty", "database"],
)
def test_a_foreign_file_is_never_replaced(path, make):
    make(path)
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match="not a database that poollab built"):
        library.build(path)
    assert path.read_bytes() == before


def test_a_folder_is_never_replaced(tmp_path):
    with pytest.raises(FileExistsError, match="Choose another path"):
        library.build(tmp_path)


@pytest.mark.parametrize("lock", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "SELECT * FROM loan"])
def test_a_locked_database_is_left_as_it_is(path, lock):
    library.build(path, loans=20)
    with (
        closing(library.connect(path)) as holder,
        closing(holder.execute(lock)),
        pytest.raises(sqlite3.OperationalError, match=r"is locked\. Close the connection"),
    ):
        library.build(path)
    assert ask(path, "SELECT count(*) FROM loan") == [(20,)]
    assert list(path.parent.iterdir()) == [path]


def test_an_interrupted_build_leaves_nothing(path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(library, "_seeded_loans", interrupt)
    with pytest.raises(KeyboardInterrupt):
        library.build(path, loans=20)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("name", ["library.db", "no folder/library.db", "", ":memory:"])
def test_a_missing_database_is_an_error_and_is_never_made_empty(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"library\.build"):
        library.connect(name)
    assert list(tmp_path.iterdir()) == []


def test_a_pool_on_a_missing_database_says_so(path):
    with pytest.raises(FileNotFoundError, match=r"library\.build"):
        simulate(Pool(library.SQLiteDriver(path), 1).acquire())
    assert not path.exists()


@pytest.mark.parametrize("name", ["my course", "bibliothèque 図書", "c#", "100%25", "a?mode=rwc&b"])
def test_any_name_that_the_file_system_allows_works(tmp_path, name):
    try:
        (tmp_path / name).mkdir()
    except OSError:
        name = name.replace("?", "")  # Windows has no such names
    path = tmp_path / name / f"{name}.db"
    assert library.build(path) == library.build(str(path)) == path.resolve()

    async def count():
        async with Pool(library.SQLiteDriver(path), 1) as pool, pool.connection() as connection:
            return connection.execute(library.COUNT_OUT).fetchall()

    assert simulate(count()) == [(3,)]
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]
