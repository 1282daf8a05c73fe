import json
from contextlib import suppress

import psutil


def listening_server(runtime):
    """What the Jupyter with this runtime folder says of itself, or None until it listens."""
    with suppress(StopIteration, ValueError):
        info = json.loads(next(runtime.glob("jpserver-*.json")).read_bytes())
        # Jupyter writes that file first, and opens its port afterwards.
        sockets = psutil.Process(info["pid"]).net_connections()
        if any(each.status == "LISTEN" and each.laddr.port == info["port"] for each in sockets):
            return info
    return None
