"""What the tests of the servers share."""

import asyncio
import functools

import psutil


def on_a_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 60))

    return run


def processes_of(server):
    """Its supervisor, its program and their workers."""
    supervisor = psutil.Process(server.pid).parent()
    return [supervisor, *supervisor.children(recursive=True)]
