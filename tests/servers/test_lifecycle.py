"""Nothing is left behind, and nothing collides."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from servers_support import processes_of

import poollab
from poollab.servers import LabError, PgBouncer, PostgreSQL, Redis, Relay, machine, server
from support.liveness import alive
from support.waiting import until

EVERYTHING = """
from poollab.servers import *
postgres = PostgreSQL()
others = PgBouncer(postgres), Pgpool(postgres), Replica(postgres), Redis(), MariaDB()
relay = Relay(postgres, round_trip=0)
"""


@pytest.fixture
def scratch():
    """A TMPDIR that servers will accept, which pytest's own is not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o1777)
        yield Path(folder)


@pytest.fixture
def kernel(scratch, need_server):
    need_server(PostgreSQL)
    manager, client = start_new_kernel(env=os.environ | {"TMPDIR": str(scratch)})
    yield manager, client, psutil.Process(manager.provisioner.pid)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    return done.stdout + done.stderr


def test_killing_the_kernel_leaves_nothing(kernel, scratch, need):
    need("pgbouncer", "pgpool", "mariadbd", "redis-server")
    _, client, process = kernel
    reply = client.execute_interactive(EVERYTHING, timeout=120, allow_stdin=False)
    assert reply["content"]["status"] == "ok"
    started = process.children(recursive=True)
    assert len(list(scratch.glob("poollab-*"))) == 7 and len(started) >= 14

    os.killpg(process.pid, signal.SIGKILL)

    until(lambda: not alive(started))
    assert not list(scratch.glob("poollab-*"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["interrupt", "kill"])
def test_a_start_that_is_cut_short_leaves_nothing(kernel, scratch, how):
    _, client, process = kernel
    client.execute("from poollab.servers import *\nPostgreSQL(loans=2_000_000)")
    until(lambda: list(scratch.glob("poollab-*/data/PG_VERSION")))
    started = process.children(recursive=True)
    assert started

    os.killpg(process.pid, how)

    if how == signal.SIGINT:
        assert client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
        assert not process.children()
    until(lambda: not alive(started))
    assert not list(scratch.glob("poollab-*"))


def test_on_windows_a_scratch_folder_goes_though_the_kernel_kills_its_children(scratch):
    said = python(
        "import psutil, sys\n"
        "from poollab import scratch\n"
        "sys.platform = 'win32'\n"
        "print(scratch.folder().is_dir())\n"
        "for child in psutil.Process().children(): child.kill(); child.wait()\n",
        env=os.environ | {"TMPDIR": str(scratch)},
    )
    assert said == "True\n" and not list(scratch.iterdir())


def test_a_fork_neither_stops_a_server_nor_keeps_it(need_server, scratch):
    need_server(Redis)
    said = python(
        "import os, sys, time\n"
        "from poollab.servers import Redis\n"
        "redis = Redis()\n"
        "if not os.fork(): sys.exit()\n"
        "os.wait()\n"
        "print('after one exits:', redis.folder.exists(), flush=True)\n"
        "if os.fork(): os._exit(0)\n"
        "while redis.folder.exists(): time.sleep(0.02)\n"
        "print('gone while one lives')\n",
        env=os.environ | {"TMPDIR": str(scratch)},
        timeout=60,
    )
    assert said == "after one exits: True\ngone while one lives\n"


def test_starting_again_replaces_a_server_and_stops_those_in_front_of_it(start):
    first = start(PostgreSQL)
    bouncer = start(PgBouncer, first)
    other = start(Redis)
    earlier = processes_of(first) + processes_of(bouncer)

    second = start(PostgreSQL)

    until(lambda: not alive(earlier))
    assert not first.folder.exists() and not bouncer.folder.exists()
    assert second.running and other.running and second.password != first.password
    for stale in (first.url, bouncer.url, lambda: PgBouncer(first)):
        with pytest.raises(LabError, match="stopped or replaced"):
            stale()
    first.stop()
    assert second.query("SELECT 1") == [(1,)]


def test_a_server_cannot_replace_one_that_it_needs(start):
    redis = start(Redis)
    with pytest.raises(ValueError, match="Give it a name"):
        Relay(redis, "Redis", round_trip=0)
    assert redis.running


def test_four_copies_at_once_do_not_collide(need_server, scratch):
    need_server(PostgreSQL, "pgbouncer")
    lab = (
        "import pathlib, time\n"
        "from poollab.servers import *\n"
        "bouncer = PgBouncer(PostgreSQL())\n"
        "bouncer.query('CREATE TABLE mine AS SELECT {0} AS n')\n"
        "pathlib.Path('up-{0}').touch()\n"
        "while len(list(pathlib.Path().glob('up-*'))) < 4: time.sleep(0.02)\n"
        "print(bouncer.query('SELECT n FROM mine'))\n"
    )
    options = {"cwd": scratch, "env": os.environ | {"TMPDIR": str(scratch)}, "timeout": 120}
    with ThreadPoolExecutor(4) as threads:
        said = list(threads.map(lambda n: python(lab.format(n), **options), range(4)))
    assert said == [f"[({n},)]\n" for n in range(4)]
    assert not list(scratch.glob("poollab-*"))


def test_a_failed_start_gives_the_end_of_the_log(start, scratch, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = psutil.Process().children()
    with pytest.raises(LabError, match=r'(?s)did not start.*parameter "no_such_setting"'):
        start(PostgreSQL, no_such_setting=1)
    assert not list(scratch.iterdir()) and psutil.Process().children() == before


def test_a_server_that_never_gets_ready_is_given_up(start, monkeypatch):
    monkeypatch.setattr(server, "START_WITHIN", 0.2)
    monkeypatch.setattr(Redis, "ready", "never logged")
    with pytest.raises(LabError, match="not ready after"):
        start(Redis)


def test_whatever_else_has_the_port_is_never_spoken_to(start, monkeypatch):
    with socket.create_server((machine.HOST, 0)) as decoy:
        monkeypatch.setattr(machine, "reserve_port", lambda: decoy.getsockname()[1])
        with pytest.raises(LabError, match="already in use"):
            start(PostgreSQL)
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()


@pytest.mark.parametrize("name", ["it's got spaces", "x" * 100])
def test_an_awkward_temporary_folder_is_passed_over(start, scratch, monkeypatch, name):
    (scratch / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch / name))
    assert start(Redis).folder.parent == Path("/tmp")


@pytest.mark.parametrize(
    ("limits", "says"),
    [((256, 2000), "(2000, 2000)"), ((256, 256), "hard limit on open files is 256")],
)
def test_a_low_descriptor_limit_is_raised_or_named(need_server, limits, says):
    need_server(Redis)
    assert says in python(
        f"from resource import *; setrlimit(RLIMIT_NOFILE, {limits})\n"
        "from poollab.servers import Redis\n"
        "Redis(); print(getrlimit(RLIMIT_NOFILE))"
    )


def test_a_server_is_private_and_never_root(postgres):
    assert psutil.Process(postgres.pid).uids().real != 0
    assert postgres.folder.stat().st_mode & 0o077 == 0


def test_an_ordinary_user_can_start_them_all(need_server, need, scratch):
    need_server(PostgreSQL)
    need("pgbouncer", "pgpool", "mariadbd", "redis-server")
    # The link to this Python may lead through a folder that only root can read.
    interpreter = Path(sys.executable).resolve()
    for package in (poollab, pytest.importorskip("poollab_data")):
        shutil.copytree(Path(package.__file__).parent, scratch / package.__name__)
    packages = Path(psutil.__file__).parents[1]
    options = {"env": {"PYTHONPATH": f"{scratch}:{packages}"}, "cwd": scratch}
    options |= machine.unprivileged()
    try:
        subprocess.run([interpreter, "-c", "import psycopg"], check=True, **options)
    except PermissionError, subprocess.CalledProcessError:
        pytest.skip("this Python is installed where only root can read it")
    code = EVERYTHING + "print(others[0].query('SELECT count(*) FROM loan'))"
    assert subprocess.check_output([interpreter, "-c", code], **options) == b"[(5,)]\n"
