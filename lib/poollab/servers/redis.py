"""Redis, empty and saving nothing."""

from poollab.servers.server import Command, Server, settings_text


class Redis(Server):
    """`Redis(maxclients=500)`, then `redis.from_url(server.url())`. Write `_` for Redis's `-`."""

    title = "Redis"
    needs = "redis-server"
    ready = r"Ready to accept connections"
    log_prefix = r"(\d+:\w \d+ \w+ \d+ [\d:.]+ )?"

    def url(self, *, via: Server | None = None) -> str:
        """`via` is a Relay."""
        return f"redis://:{self.password}@{self.address(via)}"

    def prepare(self) -> Command:
        fixed = {"bind": self.host, "port": self.port, "requirepass": self.password, "save": '""'}
        chosen = {key.replace("_", "-"): value for key, value in self._settings.items()}
        text = settings_text("{} {}", fixed, chosen, truth=("no", "yes"))
        return [self.program, self.write("redis.conf", text)]
