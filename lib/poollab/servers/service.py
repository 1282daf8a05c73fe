"""A short Python service, written in a notebook and run in a process of its own."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace

from poollab import _validate
from poollab.servers.certificates import certify
from poollab.servers.requirements import require as require_installed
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
    ready = r"(?m)^The service is listening\.$"
    stop_signal = "SIGKILL"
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
        require_installed(self.needs, *["cryptography"] * tls)
        import cloudpickle

        if not callable(main):
            raise TypeError(f"A Service runs a function, such as main, not {main!r}.")
        if descriptors is not None:
            _validate.count("descriptors", descriptors, least=FEWEST_DESCRIPTORS)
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
        self.check_running()
        return f"{'https' if self._tls else 'http'}://{self.host}:{(via or self).port}"

    def prepare(self) -> Command:
        import cloudpickle

        here = SimpleNamespace(host=self.host, port=self.port)
        if self._tls:
            self.certificates = certify(self)
            here.certificate = str(self.certificates.certificate)
            here.key = str(self.certificates.key)
        imports = [str(Path(folder).absolute()) for folder in sys.path]
        job = self.write("service.pickle", "", shown=False)
        job.write_bytes(cloudpickle.dumps((imports, here, self._descriptors, self._copy)))
        return [sys.executable, "-I", "-u", Path(__file__).with_name("_service_main.py"), job]
