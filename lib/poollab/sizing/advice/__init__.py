"""From a Trace to a pool size. Start at `procedure.advise`."""
