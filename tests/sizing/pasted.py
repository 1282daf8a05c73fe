"""Runs printed settings, unchanged, in the real product.

Each pool runs in a program from probes/. That prints "ok" when it has started, and then answers
each line with "ok" or an error:

    checkout    check out one more connection, and hold it
    release     release them all
    SELECT ...  run this 20 times on every held connection at once. It must return its parameter.
"""

import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from poollab.servers import PgBouncer

PROBES = Path(__file__).with_name("probes")
JARS = [Path("/usr/share/java", f"{name}.jar") for name in ("HikariCP", "postgresql", "slf4j-api")]
GO_LIBRARIES = Path("/usr/share/gocode")
MODULES = {
    "psycopg_pool": ["psycopg_pool"],
    "SQLAlchemy": ["sqlalchemy"],
    "SQLAlchemy-async": ["sqlalchemy", "asyncpg"],
    "asyncpg": ["asyncpg"],
    "Django": ["django", "psycopg_pool"],
}


class PastedPgBouncer(PgBouncer):
    """The printed text, followed by what its last comment asks for."""

    def __init__(self, postgres, text):
        self.text = text
        super().__init__(postgres, "pasted settings")

    def prepare(self):
        program, config = super().prepare()
        databases, private = config.read_text("utf-8").split("[pgbouncer]\n")
        if self.version >= (1, 21):
            private += "max_prepared_statements = 0\n"  # the pools must not depend on it
        return [program, self.write(config.name, f"{self.text}\n{private}\n{databases}")]


def build(product, text, folder, need):
    """Returns the command that runs `text`. A folder can be used again, which saves time."""

    def run(*command, **environment):
        subprocess.run(command, cwd=folder, env=os.environ | environment, check=True, timeout=300)

    def write(name, content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n", "utf-8")
        return folder / name

    def need_package(package, path):
        if not path.exists():
            need(package)  # no program has this name, so the test stops and names it

    if product == "HikariCP":
        java, javac = need("java", "javac")
        need_package("libhikaricp-java", JARS[0])
        need_package("libpostgresql-jdbc-java", JARS[1])
        classes = os.pathsep.join(map(str, [folder, *JARS]))
        if not (folder / "Probe.class").exists():
            run(javac, "-cp", classes, "-d", folder, PROBES / "Probe.java")
        return [java, "-cp", classes, "Probe", write("hikari.properties", text)]
    if product == "node-postgres":
        node, npm = need("node", "npm")
        if not (folder / "node_modules").exists():
            shutil.copytree(PROBES, folder, dirs_exist_ok=True)
            run(npm, "ci", "--ignore-scripts", "--no-audit", "--prefer-offline")
        write("settings.mjs", text)
        return [node, folder / "probe.mjs"]
    if product == "database/sql":
        [go] = need("go")
        need_package("golang-github-lib-pq-dev", GO_LIBRARIES / "src/github.com/lib/pq")
        write("src/pool/pool.go", text)
        paths = f"{folder}{os.pathsep}{GO_LIBRARIES}"
        run(go, "build", "-o", "probe", PROBES / "probe.go", GO111MODULE="off", GOPATH=paths)
        return [folder / "probe"]
    return [sys.executable, PROBES / "probe.py", product, write("pasted_settings.py", text)]


@contextmanager
def started(command, text, url):
    """Yields a function that sends one line to the probe, and returns its answer."""
    url += "".join(f"&{parameter}" for parameter in re.findall(r"- lib/pq: (\S+)", text))
    names = ["PROBE_URL", *re.findall(r"process\.env\.(\w+)", text)]
    environment = os.environ | dict.fromkeys(names, url)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, encoding="utf-8", **pipes) as process:

        def answer():
            watchdog = threading.Timer(20, process.kill)  # for a checkout with no timeout
            watchdog.start()
            try:
                return process.stdout.readline().strip() or "the probe ended"
            finally:
                watchdog.cancel()

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return answer()

        try:
            assert answer() == "ok"
            yield ask
        finally:
            process.kill()
