"""A short Python service, written in a notebook and run in a process of its own."""

import pickle
import socket
from collections.abc import Callable, Sequence
from types import SimpleNamespace

from poollab import _validate
from poollab.servers import machine, requirements
from poollab.servers.certificates import certify
from poollab.servers.server import Command, Server

FEWEST_DESCRIPTORS = 32  # Python and an event loop need some before there is any connection


class Service(Server):
    """`Service(main, colour="red")` calls `main(here, colour="red")` in a child process.

    `main` is a function, async or not, that serves on `here.host` and `here.port`, by TCP or UDP,
    and stays in the foreground. With `tls=True`, `here.certificate` and `here.key` are file names.
    It is copied as it stands now, along with the functions, classes and values that it uses.
    `descriptors` lowers the child's soft limit on open files. What it prints goes to `log()`.
    """

    title = "service"
    needs = "cloudpickle"
    drops_root = False

    def __init__(
        self,
        main: Callable[..., object],
        name: str | None = None,
        *,
        tls: bool = False,
        descriptors: int | None = None,
        upstream: Sequence[Server] = (),
        **arguments: object,
    ) -> None:
        requirements.require(self.needs, *["cryptography"] * tls)
        import cloudpickle

        if not callable(main):
            raise TypeError(f"A Service runs a function, such as main, not {main!r}.")
        _validate.count_or_none("descriptors", descriptors, least=FEWEST_DESCRIPTORS)
        try:
            self._copy: bytes = cloudpickle.dumps((main, arguments))
        except Exception as error:
            raise TypeError(
                f"The service uses something that cannot be copied to another process: {error}. "
                "Make that inside the function, or pass a port or a URL in its place."
            ) from None
        self._tls = tls
        self._descriptors = descriptors
        super().__init__(name or getattr(main, "__name__", None), upstream=upstream)

    def url(self, *, via: Server | None = None) -> str:
        """`via` is a Relay. With TLS, a client must trust `certificates.authority`."""
        return f"{'https' if self._tls else 'http'}://{self.address(via)}"

    def is_ready(self, logged: str) -> bool:
        """When its own process has the port, since a service may log anything."""
        import psutil

        try:
            sockets = psutil.Process(self.pid).net_connections()
        except psutil.Error:  # it has just ended, and the caller will report that
            return False
        return any(
            self.port in each.laddr
            and (each.status == psutil.CONN_LISTEN or each.type == socket.SOCK_DGRAM)
            for each in sockets
        )

    def prepare(self) -> Command:
        here = SimpleNamespace(host=self.host, port=self.port)
        if self._tls:
            self.certificates = certify(self)
            here.certificate = str(self.certificates.certificate)
            here.key = str(self.certificates.key)
        job = self.write("service.pickle", "", shown=False)
        job.write_bytes(pickle.dumps((machine.import_path(), here, self._descriptors, self._copy)))
        return machine.python("_service_main.py", job)
