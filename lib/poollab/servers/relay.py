"""Distance on loopback: a relay that delays all that passes through it, and can lose some."""

from poollab import _validate
from poollab.servers import machine
from poollab.servers._relay_main import LOSS
from poollab.servers.server import Command, Server, settings_text


class Relay(Server):
    """`Relay(postgres, round_trip=0.05)`, then connect to `postgres.url(via=relay)`.

    Bytes and closes take half of `round_trip` each way. TCP's handshake is over before a relay
    hears of it, so that is a model: a new connection is held for one round trip.
    With `udp`, it carries datagrams too, on the same port number.
    It has a process of its own, so it keeps time even while the notebook is busy.
    """

    title = "relay"
    ready = r"listening"
    drops_root = False

    def __init__(
        self, target: Server, name: str | None = None, *, round_trip: float, udp: bool = False
    ) -> None:
        self.target = target
        self.round_trip = _validate.seconds("round_trip", round_trip)
        super().__init__(name or f"relay to {target.name}", upstream=[target], udp=bool(udp))

    @property
    def connections(self) -> int:
        """How many it has accepted. On UDP, each new sender counts as one."""
        return self._logged().count("accepted")

    @property
    def losses(self) -> int:
        """How many times `lose_one` has taken effect."""
        return self._logged().count("lost")

    def lose_one(self, *, at_least: int = 1) -> None:
        """Lose the next thing that the target sends of `at_least` bytes, on any connection.

        A datagram is really dropped. TCP's packets are out of a relay's reach, so there the loss
        is a model: those bytes come one round trip late, and all that follow wait behind them.
        """
        self.check_running()
        order = self.write("order", str(_validate.count("at_least", at_least)), shown=False)
        order.replace(self.folder / LOSS)  # so that the relay never reads half of it

    def prepare(self) -> Command:
        fixed = {"port": self.port, "target_port": self.target.port, "round_trip": self.round_trip}
        text = settings_text("{} = {}", fixed, self._settings, truth=("false", "true"))
        return machine.python("_relay_main.py", self.write("relay.toml", text))
