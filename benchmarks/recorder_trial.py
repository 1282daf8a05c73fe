"""Record a service, size its pool, apply the advice, and measure the waits on fresh traffic.

    python benchmarks/recorder_trial.py SQLAlchemy FOLDER    # FastAPI, in uvicorn's workers
    python benchmarks/recorder_trial.py Django FOLDER        # in gunicorn's, with --preload

It uses the `poollab` command as a user would. Each service times its own waits, and the run on
the advised settings has no recorder. As a control, a pool that is too small must miss the target.
That run is recorded too, as an incident. The recordings stay in FOLDER.

The servers and the times are real. The traffic is made up, and each query is a pg_sleep.
"""

import argparse
import json
import math
import shutil
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from sizing_on_postgres import play

from poollab import percentile
from poollab.load import poisson
from poollab.servers import PostgreSQL
from poollab.servers.server import START_WITHIN, Server

WORKERS = 2
RATE, HOLD = 140, 0.050  # an offered load of 3.5 connections for each worker
BEFORE = 0.010  # seconds of work in each request before it needs the database
TARGET_MS = 10
WARM_UP = 2  # seconds, in which the pools open their connections. These waits are not counted.
ROOMY, TOO_SMALL = {"size": 30, "timeout": 30}, {"size": 3, "timeout": 0.25}

SERVICES = {
    "SQLAlchemy": (
        "fastapi_service",
        "uvicorn --host {host} --port {port} --no-access-log",
        "import sqlalchemy\n"
        "engine = sqlalchemy.create_engine(\n"
        "    url, pool_size={size}, max_overflow=0, pool_timeout={timeout}\n"
        ")",
    ),
    "Django": (
        "django_service",
        "gunicorn --bind {host}:{port} --preload --threads 40",
        'DATABASES["default"]["OPTIONS"]["pool"] = dict(min_size={size}, timeout={timeout})',
    ),
}


def poollab(*arguments):
    """What the command prints, or its message if it refuses."""
    command = [sys.executable, "-X", "utf8", "-m", "poollab", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    return done.stderr if done.returncode else done.stdout


class Site(Server):
    """One of the services. `settings` is the code that sets up its pool."""

    title = "trial service"
    ready = r"Listening at|Uvicorn running on"
    drops_root = False

    def __init__(self, product, postgres, settings, folder=None):
        self.module, self.server, _ = SERVICES[product]
        self.trial = {
            "url": postgres.url(),
            "settings": settings,
            "folder": folder and str(folder.absolute()),
            "before": BEFORE,
        }
        super().__init__(upstream=[postgres])

    def prepare(self):
        shutil.copy(Path(__file__).with_name("trial_services") / f"{self.module}.py", self.folder)
        self.write("pool_recorder.py", poollab("recorder"))
        self.write("trial.json", json.dumps(self.trial))
        server = self.server.format(host=self.host, port=self.port).split()
        return [sys.executable, "-m", *server, f"--workers={WORKERS}", f"{self.module}:app"]

    def populate(self):
        """Return when every worker has answered."""
        pids, deadline = set(), time.monotonic() + START_WITHIN
        while len(pids) < WORKERS:
            if time.monotonic() > deadline:
                raise TimeoutError(f"Not every worker answered. The log ends:\n{self.log()}")
            try:
                pids.update(play([(0, "/pid")] * 8, self.get))
            except ConnectionRefusedError:
                time.sleep(0.1)

    def get(self, path):
        with closing(HTTPConnection(self.host, self.port, timeout=START_WITHIN)) as client:
            client.request("GET", path)
            return json.load(client.getresponse())

    def send(self, requests):
        """For each request, its worker's pid and its wait. That is None if it timed out."""
        return play(requests, lambda hold: self.get(f"/work?hold={hold}"))


def by_hand(product, pool):
    return SERVICES[product][2].format(**pool)


def traffic(seconds, seed):
    return poisson(round(RATE * seconds), rate=RATE, hold=HOLD, variability=0.5, seed=seed)


def trial(product, postgres, folder, seconds, seed):
    def run(title, settings, seed, recording=None):
        requests = traffic(WARM_UP + seconds, seed)
        with Site(product, postgres, settings, recording) as site:
            answers = site.send(requests)
        waits = [
            math.inf if answer["wait"] is None else 1000 * answer["wait"]
            for request, answer in zip(requests, answers, strict=True)
            if request.at > WARM_UP
        ]
        p99 = percentile(waits, 99)
        print(
            f"{title}: p99 wait {p99:.1f} ms, {waits.count(math.inf) / len(waits):.1%} timed out. "
            f"It {'meets' if p99 <= TARGET_MS else 'misses'} the target of {TARGET_MS} ms."
        )
        return p99 <= TARGET_MS

    def size(recording, *options):
        return poollab("size", recording, "--p99-wait-ms", TARGET_MS, *options)

    normal, incident = folder / "normal", folder / "incident"
    run(f"Recorded, with a pool of {ROOMY['size']}", by_hand(product, ROOMY), seed, normal)
    advised = json.loads(size(normal, "--json"))["pool_size"]
    met = run(f"As advised, {advised}", size(normal, "--settings", product), seed + 1)
    control = run(
        f"Too small, {TOO_SMALL['size']}", by_hand(product, TOO_SMALL), seed + 2, incident
    )
    print(f"\nFor the pool that was too small, poollab size says:\n\n{size(incident)}")
    return met and not control


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=SERVICES)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--seconds", type=float, default=20, help="of traffic in each run")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    with PostgreSQL() as server:
        passed = trial(options.product, server, options.folder, options.seconds, options.seed)
    sys.exit(0 if passed else "The trial failed.")
