"""The program that a Service runs."""

import asyncio
import inspect
import os
import pickle
import resource
import socket
import sys
import threading
import time
from pathlib import Path

import psutil


def announce(port: int) -> None:
    """Say when this process has the port, so that any kind of server is seen to be ready."""
    while not any(
        each.laddr
        and each.laddr.port == port
        and (each.status == psutil.CONN_LISTEN or each.type == socket.SOCK_DGRAM)
        for each in psutil.Process().net_connections()
    ):
        time.sleep(0.05)
    os.write(1, b"\nThe service is listening.\n")  # in one piece, whatever else is being logged


def run(job: Path) -> None:
    sys.path[:], here, descriptors, copy = pickle.loads(job.read_bytes())
    main, arguments = pickle.loads(copy)
    if descriptors:
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, hard))
    threading.Thread(target=announce, args=[here.port], daemon=True).start()
    if inspect.iscoroutine(result := main(here, **arguments)):
        asyncio.run(result)


if __name__ == "__main__":
    run(Path(sys.argv[1]))
