"""Size a pool from a trace of its traffic. Lesson 17 and `poollab size` both call `advise`."""

from poollab.sizing.advice.ceilings import Fleet, Limits
from poollab.sizing.advice.procedure import Advice, advise
from poollab.sizing.readers.files import example, read_trace
from poollab.sizing.report import as_json, chart, report
from poollab.sizing.settings import settings
from poollab.sizing.trace import Trace, TraceError

__all__ = [
    "Advice",
    "Fleet",
    "Limits",
    "Trace",
    "TraceError",
    "advise",
    "as_json",
    "chart",
    "example",
    "read_trace",
    "report",
    "settings",
]
