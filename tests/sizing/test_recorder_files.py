"""The recorder as one file, and the files that it writes: forks, kills, bounds and bad folders."""

import ast
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest
import sqlalchemy
from recordings import failed, files, rows

from poollab.sizing import recorder
from poollab.sizing.recorder import watch

SOURCE = Path(recorder.__file__)
posix = pytest.mark.skipif(os.name != "posix", reason="it needs fork or a POSIX signal")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "trace"


@pytest.fixture
def warnings(caplog):
    return lambda: [each.getMessage() for each in caplog.records if each.name == "pool_recorder"]


@pytest.fixture
def watched():
    """Watches a new pool, and returns a function that makes checkouts from it."""
    opened = []

    def connect():
        opened.append(connection := sqlite3.connect(":memory:", check_same_thread=False))
        return connection

    def watched(folder, **options):
        engine = sqlalchemy.create_engine(
            "sqlite://", poolclass=sqlalchemy.QueuePool, creator=connect
        )
        watch(engine, folder, **options)

        def checkouts(count=1):
            for _ in range(count):
                engine.raw_connection().close()

        checkouts.engine = engine
        return checkouts

    yield watched
    for connection in opened:
        connection.close()


@pytest.fixture
def program(tmp_path):
    """Runs code in a new Python that has the recorder as pool_recorder.py, and a watched engine."""
    start = """
        import os, signal, threading, pool_recorder, sqlalchemy
        engine = sqlalchemy.create_engine("sqlite:///db")
        pool_recorder.watch(engine, "trace")
        def checkouts(count):
            for _ in range(count):
                engine.connect().close()
        """
    shutil.copy(SOURCE, tmp_path / "pool_recorder.py")

    def program(code):
        command = [sys.executable, "-B", "-X", "utf8", "-c", dedent(start) + dedent(code)]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=60
        )

    return program


def test_it_is_ascii_in_the_syntax_of_python_3_9_and_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(SOURCE.read_text("ascii"), feature_version=(3, 9))))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names


@pytest.mark.parametrize("target", [None, sqlalchemy.Engine, "postgresql://me:secret@db/library"])
def test_an_unsupported_target_is_refused_and_not_shown(target, folder):
    with pytest.raises(TypeError, match="Give it a SQLAlchemy engine") as refusal:
        watch(target, folder)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("kind", [sqlalchemy.StaticPool, sqlalchemy.SingletonThreadPool])
def test_a_pool_whose_callers_share_a_connection_is_refused(kind, folder):
    with pytest.raises(TypeError, match=f"{kind.__name__}: its callers share a connection"):
        watch(sqlalchemy.create_engine("sqlite://", poolclass=kind), folder)


def test_a_library_without_a_method_that_it_needs_is_refused(watched, folder, monkeypatch):
    monkeypatch.delattr(sqlalchemy.Pool, "connect")
    with pytest.raises(TypeError, match="QueuePool that has no connect"):
        watched(folder)


def test_an_error_in_the_recorder_does_not_reach_the_service(
    watched, folder, warnings, monkeypatch
):
    monkeypatch.delattr(recorder._Recorder, "given")
    watched(folder)(3)
    [warning] = warnings()
    assert "AttributeError" in warning


def test_the_file_is_made_at_the_first_row_and_names_its_process(watched, folder, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "web 1,a/b")
    checkouts = watched(folder)
    assert not folder.exists()
    checkouts()
    [path] = folder.iterdir()
    first = path.read_text("utf-8").splitlines()[0]
    assert first == f"# pool_recorder format=1 host=web_1_a_b pid={os.getpid()}"


def test_pools_with_the_same_host_and_pid_have_their_own_files(watched, folder):
    for count in (1, 2, 3):
        watched(folder)(count)
    assert sorted(len(some) for _, some in files(folder)) == [1, 2, 3]


def test_a_relative_folder_stays_where_it_was(watched, tmp_path, folder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checkouts = watched(folder.name)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    checkouts()
    assert failed(folder) == [False]


def test_threads_lose_no_row(watched, folder):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(watched(folder), [1000] * 8))
    assert [len(some) for _, some in files(folder)] == [8000]


def test_a_slow_disk_stops_one_thread_and_few_rows_wait_for_it(watched, folder, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_IN_MEMORY", 10)
    stuck, resume = threading.Event(), threading.Event()
    monkeypatch.setattr(socket, "gethostname", lambda: (stuck.set(), resume.wait(30), "web")[-1])
    checkouts = watched(folder)
    with ThreadPoolExecutor() as threads:
        threads.submit(checkouts)
        stuck.wait(30)
        checkouts(100)
        resume.set()
    assert len(rows(folder)) == 1 + 10


def test_a_connection_that_is_collected_during_a_write_is_recorded(watched, folder, monkeypatch):
    checkouts = watched(folder)
    leaked = [checkouts.engine.raw_connection()]
    monkeypatch.setattr(socket, "gethostname", lambda: leaked.clear() or "web")
    checkouts()
    assert failed(folder) == [False, False]


@posix
@pytest.mark.parametrize(
    "fork",
    [
        "fork = os.fork",
        "fork, os.getpid = os.fork, lambda: 1",
        "import ctypes; fork = ctypes.PyDLL(None).fork",
    ],
    ids=["as usual", "with the same pid", "in C, without Python's hooks"],
)
def test_a_child_has_its_own_file_even_if_a_thread_was_writing_at_the_fork(program, folder, fork):
    done = program(f"""
        {fork}
        inherited = engine.connect()
        stuck, resume, write = threading.Event(), threading.Event(), os.write
        os.write = lambda *arguments: (stuck.set(), resume.wait(), write(*arguments))[-1]
        threading.Thread(target=checkouts, args=[1]).start()
        stuck.wait()
        os.write = write
        if fork() == 0:
            signal.alarm(30)
            engine.dispose(close=False)
            inherited.close()  # this checkout is the parent's
            checkouts(5)
            print(os.getpid(), flush=True)
            os._exit(0)
        os.wait()
        resume.set()
        inherited.close()
        print(os.getpid())
        """)
    child, parent = map(int, done.stdout.split())
    assert sorted((len(some), pid) for pid, some in files(folder)) == [(2, parent), (5, child)]


@posix
def test_a_killed_process_has_lost_no_finished_checkout(program, folder):
    done = program("checkouts(7); os.kill(os.getpid(), signal.SIGKILL)")
    assert done.returncode == -signal.SIGKILL
    assert failed(folder) == [False] * 7


@posix
@pytest.mark.parametrize(("room", "left"), [(10, []), (1000, [1000])])
def test_a_full_disk_gives_one_warning_and_no_file_without_a_header(program, folder, room, left):
    done = program(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
        checkouts(100)
        """)
    assert (done.returncode, done.stderr.count("stopped recording")) == (0, 1)
    assert [path.stat().st_size for path in folder.iterdir()] == left


def test_a_folder_that_cannot_be_made_gives_one_warning(watched, folder, warnings):
    folder.write_text("a file", "utf-8")
    watched(folder / "below")(3)
    [warning] = warnings()
    assert str(folder) in warning


@posix
def test_a_deleted_folder_gives_one_warning(watched, folder, warnings):
    checkouts = watched(folder)
    checkouts()
    shutil.rmtree(folder)
    time.sleep(1.05)
    checkouts(3)
    assert (len(warnings()), folder.exists()) == (1, False)


def test_several_writers_together_stay_within_the_limit(watched, folder, warnings, monkeypatch):
    monkeypatch.setattr(recorder, "STEP_BYTES", 500)
    workers = [watched(folder, max_bytes=20_000) for _ in range(4)]
    for checkouts in workers * 300:
        checkouts()
    assert 17_000 < sum(path.stat().st_size for path in folder.iterdir()) <= 20_000
    assert ["limit of 20000 bytes" in warning for warning in warnings()] == [True] * 4
    assert len(files(folder)) == 4


def test_workers_that_restart_for_ever_stop_making_files(watched, folder):
    for _ in range(20):
        watched(folder, max_bytes=550_000)()
    assert len(files(folder)) == 5
