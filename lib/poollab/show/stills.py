"""A chart as a small SVG, for GitHub, for print, and for a page whose scripts have not loaded.

The player and the site rely on three things. Text and axes use `currentColor`. The first child is
`rect.paper`. Each panel has a `rect.plot-area`, with a linear x axis' range in `data-from` and
`data-to`.
"""

import math
import re
import zlib
from collections.abc import Iterator
from typing import Any

from poollab.show import _still_svg as svg
from poollab.show._still_axes import Axis
from poollab.show._still_panels import Panel, Trace

LINE = 1.25  # the height of a line of text, in multiples of its size
PATTERN = "\0"  # stands for the id of the still's patterns, until the rest is known

# Every option that the course's charts use. A figure with any other option gets no still.
OPTIONS = re.compile(
    """data|layout|config|displayModeBar|responsive|meta|hover[a-z]+|height|margin|[lrtb]|family
    |(insidetext)?font|size|(paper_bg|plot_bg|bg|fg|grid|zeroline)?color|showlegend|legend[0-9]*
    |[xy]?anchor|bar(mode|gap)|shapes?|[xy](0|1|ref)?|xaxis|yaxis[0-9]*|title|side|standoff|domain
    |automargin|fixedrange|range(mode)?|categoryarray|[dn]ticks?|tick(0|vals|text|labelstandoff)
    |exponentformat|minorloglabels|showgrid|zeroline|type|name|mode|line|dash|width|marker|symbol
    |pattern|fillmode|cliponaxis|orientation|base|label|text(position|angle)?|insidetextanchor
    |constraintext""",
    re.VERBOSE,
)
CHOICES = {
    "type": ("scatter", "bar", "line", "linear", "log", "category"),
    "mode": ("lines", "markers"),
    "shape": ("linear", "hv", "", *svg.HATCHES),
    "barmode": ("group", "stack", "overlay"),
    "side": ("top",),
}


def still(figure: dict[str, Any], width: int = 640) -> str:
    """Draw a figure that one of the course's charts made. For any other figure, return ""."""
    try:
        known = _is_known(figure) and not any("xaxis" in trace for trace in figure["data"])
        return _draw(figure, width) if known else ""
    except LookupError, TypeError, ValueError:  # it relies on a default, or has dates or arrays
        return ""


def _is_known(part: object) -> bool:
    if isinstance(part, dict):
        return all(
            OPTIONS.fullmatch(key)
            and value in CHOICES.get(key, [value])
            and (isinstance(value, str) or not key.endswith("color"))
            and (key == "meta" or _is_known(value))
            for key, value in part.items()
        )
    return not isinstance(part, list) or all(
        _is_known(one) for one in part if isinstance(one, dict)
    )


def _draw(figure: dict[str, Any], width: int) -> str:
    layout = figure["layout"]
    height, size = layout["height"], layout["font"]["size"]
    traces, patterns = [], []
    for turn, trace in enumerate(figure["data"]):
        marker = trace.get("marker", {})
        traces.append(trace | {"fill": marker.get("color")})
        if marker.get("pattern", {}).get("shape"):
            patterns.append(svg.pattern(f"{PATTERN}-{turn}", marker))
            traces[-1]["fill"] = f"url(#{PATTERN}-{turn})"
    x = Axis(layout["xaxis"], (value for trace in traces for value in trace["x"]))
    names = dict.fromkeys(trace.get("yaxis", "y") for trace in traces)
    panels = {name[1:]: Panel(layout, name, traces, x) for name in names}
    reaches = [panel.reach("x") for panel in panels.values()]
    x.cover([at for one, _ in reaches for at in one], [at for _, one in reaches for at in one])
    for panel in panels.values():
        panel.y.cover(*panel.reach("y"), headroom=0.1 if panel.bars or panel.rules else 0.06)

    # The y axes' labels decide the width, and then the legend and the x axis' labels the height.
    left = max(_y_margin(panel.y, size, width, height) for panel in panels.values())
    x.start, x.end = round(max(left, layout["margin"]["l"])), width - 15
    x_ticks, x_size = _x_ticks(x, size)
    x_title = svg.wrap(x.title, width - 20, size)
    rows = max((len(lines) for _, lines in x_ticks), default=0)
    bottom = round(height - 12 - LINE * (rows * x_size + len(x_title) * size))
    parts = [svg.tag("rect", class_="paper", fill="#fff", width=width, height=height)]
    parts.append(svg.group(patterns, "defs"))
    for suffix, panel in panels.items():
        heading = svg.plain(layout[f"legend{suffix}"].get("title", {}).get("text", ""))
        listed = [
            one for one in panel.traces if layout["showlegend"] and one.get("showlegend", True)
        ]
        legend = _legend_rows(listed, x, size)
        tall = 1.4 * size * (len(legend) + bool(heading))
        low, high = panel.y.options.get("domain", (0, 1))
        panel.y.start = round(bottom - low * (bottom - 5))
        panel.y.end = round(max(bottom - high * (bottom - 5), tall + 10))
        parts += _legend(heading, legend, x, panel.y.end - tall - 3, size)
        parts += _frame(panel, [place for place, _ in x_ticks], width, height)
        parts += panel.draw()
    labels = [
        svg.text(words, _within(x.pixel(place), words, x_size, width), bottom + LINE * x_size * row)
        for place, lines in x_ticks
        for row, words in enumerate(lines, 1)
    ]
    parts.append(svg.group(labels, text_anchor="middle", font_size=x_size))
    for row, words in enumerate(x_title, 1 - len(x_title)):
        middle = _within((x.start + x.end) / 2, words, size, width)
        parts.append(svg.text(words, middle, height - 8 + LINE * size * row, text_anchor="middle"))
    drawing = svg.group(
        parts,
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        font_family=layout["font"]["family"],
        font_size=size,
        color="#222222",
        fill="currentColor",
    )
    return drawing.replace(PATTERN, f"p{zlib.crc32(drawing.encode()):08x}")


def _within(middle: float, words: str, size: float, width: int) -> float:
    """Move centred text, if it would cross the edge of the still."""
    half = svg.text_width(words, size) / 2 + 1
    return min(max(middle, half), width - half)


def _x_ticks(x: Axis, size: float) -> tuple[list[tuple[float, list[str]]], float]:
    """Each tick's place and lines, and their size. Crowded names wrap, shrink, then thin out."""
    length = x.end - x.start
    ticks = x.ticks(max(2, length / (5 * size)))
    room = length / max(1, len(ticks)) - 6
    longest = max((svg.text_width(w, 1) for _, words in ticks for w in words.split()), default=1)
    size = min(size, max(round(0.75 * size), room // longest))
    stride = math.ceil((min(longest * size, length) + 6) / (room + 6))
    room = stride * (room + 6) - 6
    return [(place, svg.wrap(words, room, size, 4)) for place, words in ticks[::stride]], size


def _y_title(y: Axis, size: float, height: int) -> list[str]:
    return svg.wrap(y.title, height - 20, size)


def _y_ticks(y: Axis, size: float, height: int) -> list[tuple[float, str]]:
    return y.ticks(max(2, (height - 80) / (2.8 * size)))


def _y_margin(y: Axis, size: float, width: int, height: int) -> float:
    widest = max((svg.text_width(words, size) for _, words in _y_ticks(y, size, height)), default=0)
    return 14 + LINE * size * len(_y_title(y, size, height)) + min(widest, 0.4 * width)


def _frame(panel: Panel, x_ticks: list[float], width: int, height: int) -> Iterator[str]:
    """The plot area, its grid, and the y axis' labels."""
    x, y, size = panel.x, panel.y, panel.size
    ends = {"data_from": f"{x.low:.7g}", "data_to": f"{x.high:.7g}"} if x.kind == "linear" else {}
    box = {"x": x.start, "y": y.end, "width": x.end - x.start, "height": y.start - y.end}
    yield svg.tag("rect", None, class_="plot-area", fill="none", **box, **ends)
    y_ticks = _y_ticks(y, size, height)
    grid = {0.12: "", 0.4: ""}  # by opacity: the line at zero is the darker
    for axis, places, path in (
        (x, x_ticks, f"M{{}} {y.end}V{y.start}"),
        (y, [place for place, _ in y_ticks], f"M{x.start} {{}}H{x.end}"),
    ):
        for place in places if axis.options.get("showgrid", not axis.names) else ():
            zero = place == 0 and axis.kind == "linear" and axis.options.get("zeroline", True)
            grid[0.4 if zero else 0.12] += path.format(round(axis.pixel(place)))
    for opacity, path in grid.items():
        yield path and svg.tag("path", stroke="currentColor", opacity=str(opacity), d=path)
    title = _y_title(y, size, height)
    for row, words in enumerate(title):
        middle = _within((y.start + y.end) / 2, words, size, height)
        at = 3 + size * (1 + LINE * row)
        yield svg.text(words, -middle, at, transform="rotate(-90)", text_anchor="middle")
    room = x.start - 8 - LINE * size * len(title)
    pitch = (y.start - y.end) / max(1, len(y_ticks))
    labels = []
    if any(svg.text_width(words, size) > room for _, words in y_ticks):
        size = round(0.85 * size)
    size = max(1, min(size, int(pitch)))
    for place, words in y_ticks:
        lines = svg.wrap(words, room, size, max(1, int(pitch / size / 1.1)))
        for row, line in enumerate(lines):
            down = size * (0.35 + 1.1 * (row - (len(lines) - 1) / 2))
            labels.append(svg.text(line, x.start - 6, y.pixel(place) + down))
    yield svg.group(labels, text_anchor="end", font_size=size if size != panel.size else None)


def _legend_rows(traces: list[Trace], x: Axis, size: float) -> list[list[tuple[Trace, str, float]]]:
    """Each trace with its name and its left edge, in rows that fit above the panel."""
    rows: list[list[tuple[Trace, str, float]]] = []
    at = math.inf
    for trace in traces:
        key = _key_width(trace)
        name = "".join(svg.wrap(svg.plain(trace["name"]), x.end - x.start - key, size, 1))
        wide = key + svg.text_width(name, size)
        if at + wide > x.end + 10:
            rows.append([])
            at = x.start
        rows[-1].append((trace, name, at))
        at += wide + size
    return rows


def _key_width(trace: Trace) -> int:
    return 34 if "line" in trace else 20


def _legend(
    heading: str, rows: list[list[tuple[Trace, str, float]]], x: Axis, top: float, size: float
) -> Iterator[str]:
    for words in svg.wrap(heading, x.end - x.start, 1.1 * size, 1):
        yield svg.text(words, x.start, top + 1.05 * size, font_weight="bold")
    for number, row in enumerate(rows, bool(heading)):
        y = top + 1.4 * size * (number + 0.5)
        for trace, name, at in row:
            if trace["type"] == "bar":
                yield svg.bars([((at, y - 7), (at + 14, y + 7))], trace["marker"], trace["fill"])
            elif trace["mode"] == "lines":
                yield svg.line([[(at, y), (at + 28, y)]], trace["line"])
            else:
                marker = trace["marker"]
                yield svg.dots([(at + 7, y)], marker | {"size": min(marker["size"], 13)})
            yield svg.text(name, at + _key_width(trace), y + 0.35 * size)
