"""From a recording of real traffic to a pool size, in four steps.

    recorder    one file, copied into a service, that writes a row for each checkout
    readers     from those rows, other CSV files or pgbench's logs to a `Trace`, defined in trace
    advice      from a Trace and the limits to a size: start at `advise`
    report      the advice as text, JSON or a chart; settings has it as code for real pools

options joins the last three for `poollab size` and the site's calculator. The calculator runs them
in a browser, so they use only the standard library.
"""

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
