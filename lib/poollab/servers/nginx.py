"""nginx in front of one HTTP server, with a pool of connections to it."""

import re

from poollab.servers.server import Command, Server, Setting, settings_text

# One worker, since each has a pool of its own. Every path is moved into the server's folder.
CONFIG = """\
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr notice;
events {{}}

http {{
    access_log off;
{temporary}
    upstream service {{
{upstream}    }}

    server {{
        listen {address};
        location / {{
            proxy_pass http://service;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
        }}
    }}
}}
"""


class Nginx(Server):
    """`Nginx(service, keepalive_timeout="60s")`. The settings are those of its `upstream` block."""

    title = "nginx"
    needs = "nginx"
    ready = r"start worker process \d"
    log_prefix = r"[\d/]+ [\d:]+ \[\w+\] \d+#\d+: (\*\d+ )?"
    version_option = "-v"

    def __init__(self, target: Server, name: str | None = None, **settings: Setting) -> None:
        for key, value in settings.items():
            if re.search(r"[;{}#'\"\\]", str(value)):
                raise ValueError(f"{key} must be a plain value, such as 8 or '60s', not {value!r}")
        fixed = {"server": f"{target.host}:{target.port}"}
        self._block = settings_text("        {} {};", fixed, {"keepalive": 8} | settings)
        super().__init__(name, upstream=[target])

    def url(self) -> str:
        return f"http://{self.address()}"

    def prepare(self) -> Command:
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        text = CONFIG.format(
            temporary="".join(f"    {kind}_temp_path {kind};\n" for kind in kinds),
            upstream=self._block,
            address=self.address(),
        )
        config = self.write("nginx.conf", text)
        return [self.program, "-p", self.folder, "-e", "stderr", "-c", config]
