"""A halted server leaves no process, no shared memory, and no socket or lock file."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from poollab import servers
from poollab.servers import Pgpool, PostgreSQL, Service
from support.liveness import alive
from support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's /proc")

KINDS = [name for name in servers.__all__ if hasattr(getattr(servers, name), "halt")]
MAPPED = r"(\d+) +(/SYSV|/dev/shm/)"  # for a segment, the column of inodes has its id
BUSY = "SELECT count(*) FROM (SELECT generate_series(1, 10000000000)) AS endless"


def idle(here):
    with socket.create_server((here.host, here.port)):
        time.sleep(600)


def with_children(here):
    from multiprocessing import get_context, shared_memory

    subprocess.Popen(["sleep", "600"])
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    subprocess.run("sleep 600 &", shell=True, start_new_session=True)  # an orphan, like a daemon
    kept = shared_memory.SharedMemory(create=True, size=1), get_context("spawn").Lock()
    with socket.create_server("admin.sock", family=socket.AF_UNIX):
        idle(here)
    return kept


def processes_in(server):
    """Found by their working folder, and so not in the way that the supervisor finds them."""
    everything = psutil.process_iter(["cwd"])
    return [one for one in everything if Path(one.info["cwd"] or "/").is_relative_to(server.folder)]


def system_v(kind):
    return {row.split()[1] for row in Path("/proc/sysvipc", kind).read_text().splitlines()[1:]}


def shared():
    """Each System V segment's id, and the inode of each file in /dev/shm."""
    files = {("/dev/shm/", str(entry.inode())) for entry in os.scandir("/dev/shm")}
    return files | {("/SYSV", number) for number in system_v("shm")}


def shared_by(processes):
    found = set()
    for process in processes:
        with suppress(OSError):
            maps = Path(f"/proc/{process.pid}/maps").read_text()
            found |= {(kind, number) for number, kind in re.findall(MAPPED, maps)}
    return found & shared()


def semaphores_of(processes):
    """The System V sets that one of these processes was the last to change."""
    pids, found = {str(process.pid) for process in processes}, set()
    for number in system_v("sem"):
        said = subprocess.run(["ipcs", "-s", "-i", number], capture_output=True, text=True).stdout
        rows = said.partition("semnum")[2].splitlines()[1:]
        if pids & {row.split()[-1] for row in rows if row.strip()}:
            found.add(number)
    return found


def assert_nothing_is_left(server, end, *, has_memory=False, has_semaphores=False):
    processes = processes_in(server)
    memory, semaphores = shared_by(processes), semaphores_of(processes)
    assert processes and bool(memory) == has_memory and bool(semaphores) == has_semaphores
    end()
    assert not alive(processes)
    assert not memory & shared() and not semaphores & system_v("sem")
    files = server.folder.rglob("*")
    assert not [path for path in files if path.is_socket() or path.suffix in (".pid", ".lock")]


@pytest.mark.parametrize("kind", KINDS)
def test_sigkill_leaves_nothing_and_it_can_resume(start, postgres, kind):
    arguments = {
        "Replica": [postgres],
        "PgBouncer": [postgres],
        "Pgpool": [postgres],
        "Relay": [postgres],
        "Nginx": [postgres],
        "HAProxy": [[postgres]],
        "Service": [with_children],
    }.get(kind, [])
    options = {"round_trip": 0} if kind == "Relay" else {}
    server = start(getattr(servers, kind), *arguments, **options)
    others = shared_by(processes_in(postgres))
    for _ in range(2):
        assert_nothing_is_left(
            server,
            lambda: server.halt(signal.SIGKILL),
            has_memory=kind in ("PostgreSQL", "Replica", "Pgpool", "Service"),
            has_semaphores=kind == "Pgpool",
        )
        server.resume()
    assert others and others <= shared() and postgres.query("SELECT 1") == [(1,)]


def test_a_busy_backend_ends_and_postgresql_recovers_as_from_a_crash(start):
    server = start(PostgreSQL)
    import psycopg

    server.query("CREATE TABLE kept AS SELECT 7 AS n")
    with closing(psycopg.connect(server.url())) as connection:
        connection.pgconn.send_query(BUSY.encode())
        until(lambda: server.query("SELECT 1 FROM pg_stat_activity WHERE query = %s", [BUSY]))
        assert_nothing_is_left(server, lambda: server.halt(signal.SIGKILL), has_memory=True)
    server.resume()
    assert server.log("automatic recovery") and server.query("SELECT n FROM kept") == [(7,)]


@pytest.mark.parametrize("kind", [PostgreSQL, Pgpool])
@pytest.mark.parametrize("why", ["a client stays", "it is paused"])
def test_nothing_is_left_when_the_patience_runs_out(start, postgres, kind, why):
    server = start(kind, *[postgres] * (kind is Pgpool))
    import psycopg

    def end():
        if why == "it is paused":
            for process in processes_in(server):
                process.suspend()
        server.halt(signal.SIGTERM, patience=0.2)

    with closing(psycopg.connect(server.url())):
        assert_nothing_is_left(server, end, has_memory=True, has_semaphores=kind is Pgpool)


def test_pgpool_leaves_nothing_if_it_is_interrupted_while_it_starts(start, postgres, monkeypatch):
    taken = set()

    def interrupt(server, logged):
        taken.update(shared_by([psutil.Process(server.pid)]))
        if taken:
            raise KeyboardInterrupt

    monkeypatch.setattr(Pgpool, "is_ready", interrupt)
    with pytest.raises(KeyboardInterrupt):
        start(Pgpool, postgres)
    assert not taken & shared()


def test_the_children_of_a_service_that_has_already_died_are_ended(start):
    server = start(Service, with_children)

    def end():
        program = psutil.Process(server.pid)
        program.kill()
        until(lambda: not alive([program]))
        server.stop()

    assert_nothing_is_left(server, end, has_memory=True)


def test_a_process_that_only_visits_the_folder_is_spared(start):
    server = start(Service, idle)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=server.folder) as visitor:
        server.halt(signal.SIGKILL)
        assert visitor.poll() is None


def with_a_segment(here):
    import ctypes

    private, create_for_the_owner = 0, 0o1600
    libc = ctypes.CDLL(None)
    libc.shmat(libc.shmget(private, ctypes.c_size_t(1), create_for_the_owner), None, 0)
    idle(here)


def test_a_segment_that_its_creator_did_not_free_is_removed(start):
    # One of pgpool-II's processes sometimes ends like this.
    server = start(Service, with_a_segment)
    assert_nothing_is_left(server, lambda: server.halt(signal.SIGKILL), has_memory=True)
