"""After a fork, the child must not use, reset or close a connection of its parent."""

import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

# In a process of its own, because a fork of pytest would copy its threads' locks.
PROGRAM = """
import asyncio, os
from poollab import Pool

class Talking:
    async def connect(self): return os.getpid()
    async def is_alive(self, opened_by): return say("check", opened_by)
    async def reset(self, opened_by): say("reset", opened_by)
    async def close(self, opened_by): say("close", opened_by)

def say(what, opened_by):
    if opened_by != os.getpid():
        print("The child used its parent's connection:", what)
    return True

async def use(pool):
    async with pool.connection() as opened_by:
        say("query", opened_by)
    print("served")

run = asyncio.new_event_loop().run_until_complete
unused, pool = Pool(Talking(), 1), Pool(Talking(), 2, min_size=2, max_lifetime=0.5)
run(pool.__aenter__())
lease = run(pool.acquire())
if os.fork() == 0:
    try:
{child}
    except RuntimeError as error:
        print(error)
    os._exit(0)
os.wait()
run(use(pool))
"""


def child_prints(child):
    program = PROGRAM.format(child=textwrap.indent(child, " " * 8))
    command = [sys.executable, "-u", "-c", program]
    *lines, parent = subprocess.check_output(command, encoding="utf-8", timeout=60).splitlines()
    assert parent == "served"
    return lines


@pytest.mark.parametrize(
    "child",
    [
        "run(use(pool))",
        "asyncio.run(use(pool))",
        "run(pool.__aenter__())",
        "lease.connection",
        "run(lease.release())",
        "run(lease.release(discard=True))",
    ],
)
def test_the_child_is_refused_and_told_why(child):
    (line,) = child_prints(child)
    assert line.startswith("This pool was opened before a fork")
    assert line.endswith("Make a new Pool after the fork.")


@pytest.mark.parametrize("child", ["run(pool.close())", "run(asyncio.sleep(0.6))"])
def test_neither_close_nor_an_inherited_timer_closes_the_parents_connection(child):
    assert child_prints(child) == []


@pytest.mark.parametrize("child", ["run(use(unused))", "run(use(Pool(Talking(), 1)))"])
def test_a_pool_that_the_parent_never_used_works_in_the_child(child):
    assert child_prints(child) == ["served"]
