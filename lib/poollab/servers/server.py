"""What every server shares: starting, stopping, its configuration and its log."""

import atexit
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from poollab.servers import machine, requirements
from poollab.servers.requirements import LabError
from poollab.show.progress import progress

Setting = str | int | float | bool
Command = Sequence[str | Path]

LOG = "server.log"
START_WITHIN = 60.0  # seconds
_running: dict[str, Server] = {}


class Text(str):
    """A string that a notebook shows as it is, with no quotes."""

    def __repr__(self) -> str:
        return str(self)


class Server:
    """A private, throw-away server. Making one starts it, in place of any of the same name.

    A subclass sets the class attributes below, and writes `prepare`.
    """

    title: ClassVar[str]
    needs: ClassVar[str] = ""  # its program first, then any Python modules
    ready: ClassVar[str]  # a pattern for the line that it logs once it accepts connections
    log_prefix: ClassVar[str] = ""  # a pattern for the time and process id that start a line
    stop_signal: ClassVar[str] = "SIGKILL"  # or one on which it frees its shared memory and ends
    defers_stop: ClassVar[bool] = False  # start it with that signal blocked, for it to unblock
    version_option: ClassVar[str] = "--version"
    drops_root: ClassVar[bool] = True  # False for Python, which may be where only root can read

    host = machine.HOST
    pid: int

    def __init__(
        self, name: str | None = None, *, upstream: Sequence[Server] = (), **settings: Setting
    ) -> None:
        """`upstream` are the servers that this one connects to. It stops when any of them does."""
        requirements.require(*self.needs.split())
        machine.raise_descriptor_limit()
        self.name = name or self.title
        for server in upstream:
            server.check_running()
            if server._rests_on(self.name):
                raise ValueError(f"It would replace {self.name}, which it needs. Give it a name.")
        if self.name in _running:
            _running[self.name].stop()

        self._settings = settings
        self._upstream = tuple(upstream)
        self._user = machine.unprivileged() if self.drops_root else {}
        self._shown: list[str] = []
        self.password: str = upstream[0].password if upstream else secrets.token_hex(16)
        self.port = machine.reserve_port()
        self._asking = threading.Lock()
        self._supervisor = subprocess.Popen(
            machine.python("_supervisor.py", machine.temporary_root()),
            env=machine.python_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # so that a signal to the kernel's process group misses it
        )
        _running[self.name] = self
        with self._stopping_on_error(), progress(f"Starting {self.name}"):
            self.folder = Path(self._ask("folder"))
            self._hand_over(self.folder)
            self._command = self.prepare()
            self.resume()
            self.populate()

    # For a notebook.

    def config(self) -> Text:
        """Its configuration files, without what differs from run to run."""
        self.check_running()
        files = (f"# {name}\n{(self.folder / name).read_text('utf-8')}" for name in self._shown)
        return self._masked("\n".join(files).rstrip())

    def log(self, matching: str = "", *, last: int = 20) -> Text:
        """The last lines of its log that match a pattern, without times, process ids or ports."""
        lines = [re.sub(f"^{self.log_prefix}", "", line) for line in self._logged().splitlines()]
        wanted = [line for line in lines if line.strip() and re.search(matching, line)]
        return self._masked("\n".join(wanted[max(0, len(wanted) - last) :]))

    def halt(self, how: signal.Signals | None = None, *, patience: float = 5.0) -> None:
        """End the program, but keep its port and data. After `patience` seconds it is killed."""
        with self._stopping_on_error():
            self._ask("stop", number=how, patience=patience)

    def resume(self) -> None:
        """Start the program, and return when it accepts connections."""
        with self._stopping_on_error():
            self.run(self._command, until=self.is_ready)

    def restart(self) -> None:
        self.halt()
        self.resume()

    def stop(self) -> None:
        """End the program and remove its folder. Servers that connect to it stop too."""
        for other in list(_running.values()):
            if self in other._upstream:
                other.stop()
        if self.running:
            del _running[self.name]
        with self._supervisor:  # which waits until it has cleaned up
            self._supervisor.terminate()

    @property
    def running(self) -> bool:
        return _running.get(self.name) is self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<{self.name}, {'on loopback' if self.running else 'stopped'}>"

    # For a subclass.

    def prepare(self) -> Command:
        """Write the server's files, and return the command that runs it in the foreground."""
        raise NotImplementedError

    def populate(self) -> None:
        """Called once, when the server first accepts connections."""

    def is_ready(self, logged: str) -> bool:
        """The log is watched, not the port, because whatever answers on a port may not be ours."""
        return bool(re.search(self.ready, logged))

    def address(self, via: Server | None = None) -> str:
        """The host and port for a URL: its own, or those of a Relay to it."""
        for server in (self, via or self):
            server.check_running()
        return f"{self.host}:{(via or self).port}"

    @property
    def program(self) -> Path:
        found = requirements.find(self.needs.split()[0])
        assert found
        return found

    @property
    def version(self) -> tuple[int, ...]:
        """The program's major and minor version, such as (1, 18)."""
        command = [str(self.program), self.version_option]
        said = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        found = re.search(r"[ =/](\d+)\.(\d+)", said.stdout + said.stderr)
        if not found:
            raise LabError(f"{self.program} did not give its version: {said.stderr}")
        return int(found[1]), int(found[2])

    def write(self, name: str, text: str, *, shown: bool = True) -> Path:
        """Write a file that only the server may read. If `shown`, it is part of `config()`."""
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8")
        self._hand_over(path)
        if shown and name not in self._shown:
            self._shown.append(name)
        return path

    def run(self, command: Command, *, until: Callable[[str], bool] | None = None) -> None:
        """Run a program to its end, or leave it running once `until(what it logged)` is true."""
        self._ask("stop")
        earlier = len(self._logged())
        # None of the user's own variables or dot files, which could redirect it.
        env = {"PATH": os.defpath, "HOME": self.folder, "TMPDIR": self.folder, "LC_ALL": "C"}
        try:
            self.pid = self._ask(
                "start",
                command=command,
                log=self.folder / LOG,
                stop=signal.Signals[self.stop_signal],
                defer=self.defers_stop,
                env=env | (machine.python_environment() if command[0] == sys.executable else {}),
                **self._user,
            )
        except OSError as error:
            hint = " Under root, it runs as the user nobody." if self._user else ""
            raise LabError(f"{self.name} did not start: {error}.{hint}") from None
        deadline = time.monotonic() + START_WITHIN
        while (status := self._ask("status")) is None and time.monotonic() < deadline:
            if until and until(self._logged()[earlier:]):
                return
            time.sleep(0.01)
        if until or status != 0:
            ended = f"{Path(command[0]).name} ended with status {status}"
            why = f"it was not ready after {START_WITHIN:g} s" if status is None else ended
            raise LabError(f"{self.name} did not start: {why}. Its log ends:\n{self.log()}")

    def check_running(self) -> None:
        if not self.running:
            raise LabError(
                f"This {self.name} was stopped or replaced. Run the cell that starts it again, "
                "and then the cells that use it."
            )

    def _ask(self, action: str, **arguments: object) -> Any:
        """Call the method of `Supervisor` that is named `action`, in its process."""
        self.check_running()
        requests, replies = self._supervisor.stdin, self._supervisor.stdout
        assert requests and replies
        with self._asking:
            requests.write(json.dumps([action, arguments], default=str).encode() + b"\n")
            error, result = json.loads(replies.readline() or '["Its supervisor has ended", null]')
        if error:
            raise OSError(error)
        return result

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.stop()
            raise

    def _rests_on(self, name: str) -> bool:
        return self.name == name or any(server._rests_on(name) for server in self._upstream)

    def _hand_over(self, path: Path) -> None:
        if self._user:
            shutil.chown(path, self._user["user"], self._user["group"], follow_symlinks=False)

    def _logged(self) -> str:
        self.check_running()
        log = self.folder / LOG
        return log.read_text("utf-8", errors="replace") if log.exists() else ""

    def _masked(self, text: str) -> Text:
        # Every secret here is 32 hexadecimal digits.
        text = re.sub(r"[0-9a-f]{32}", "<secret>", text)
        text = re.sub(rf"{re.escape(str(self.folder.parent))}/poollab-\w+", "<folder>", text)
        text = re.sub(r"(?i)(\bpid[ =:]+|\bprocess:? )\d+", r"\1<pid>", text)
        before_port = r"127\.0\.0\.1:|PGSQL\.|(?<![a-z])port\d?[ =:']+"
        return Text(re.sub(rf"(?i)({before_port})\d{{4,5}}\b", r"\1<port>", text))


def settings_text(
    line: str,
    fixed: Mapping[str, object],
    chosen: Mapping[str, Setting],
    *,
    truth: tuple[str, str] = ("off", "on"),
) -> str:
    """A `line` for each setting. The `fixed` ones keep a server private, so cannot be chosen."""
    for name, value in chosen.items():
        if name.lower() in fixed:
            raise ValueError(f"{name} is set by poollab, to keep the server private.")
        if not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"{name!r} is not the name of a setting.")
        if not isinstance(value, Setting) or re.search(r"[\n\r\0]", str(value)):
            raise ValueError(f"{name} must be a number or one line of text, not {value!r}")
    return "".join(
        line.format(name, truth[value] if isinstance(value, bool) else value) + "\n"
        for name, value in {**fixed, **chosen}.items()
    )


@atexit.register
def stop_all() -> None:
    """Stop every server that this Python started."""
    for server in list(_running.values()):
        server.stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)  # or a fork's exit would stop them
