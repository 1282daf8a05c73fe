"""The SVG that a still is made of: elements, text, lines, symbols and patterns."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape, unescape
from itertools import groupby, pairwise
from typing import Any

type Point = tuple[float, float]

DASHES = {
    "solid": None,
    "dash": "9 9",
    "dot": "3 3",
    "dashdot": "9 3 3 3",
    "longdash": "15 15",
    "longdashdot": "15 6 3 6",
}
# The corners of each symbol, as x y pairs, for a symbol of size 2.
CORNERS = {
    "square": "-1 -1 1 -1 1 1 -1 1",
    "diamond": "0 -1.3 1.3 0 0 1.3 -1.3 0",
    "triangle-up": "-1.2 .6 0 -1.1 1.2 .6",
    "triangle-down": "-1.2 -.6 1.2 -.6 0 1.1",
    "triangle-right": "-.6 -1.2 1.1 0 -.6 1.2",
    "hourglass": "-1 -1 1 -1 -1 1 1 1",
    "cross": "-.4 -1.2 .4 -1.2 .4 -.4 1.2 -.4 1.2 .4 .4 .4 .4 1.2 -.4 1.2 -.4 .4 -1.2 .4 -1.2 -.4"
    " -.4 -.4",
    "x": "0 -.5 .6 -1.1 1.1 -.6 .5 0 1.1 .6 .6 1.1 0 .5 -.6 1.1 -1.1 .6 -.5 0 -1.1 -.6 -.6 -1.1",
    "star": "0 -1.4 .3 -.4 1.3 -.4 .5 .2 .8 1.1 0 .5 -.8 1.1 -.5 .2 -1.3 -.4 -.3 -.4",
}
# Each pattern's strokes, on a tile of 8 by 8.
HATCHES = {
    "/": "M-2 2l4-4M0 8l8-8M6 10l4-4",
    "\\": "M-2 6l4 4M0 0l8 8M6-2l4 4",
    "x": "M0 0l8 8M0 8l8-8",
    "+": "M4 0v8M0 4h8",
    "-": "M0 4h8",
    "|": "M4 0v8",
    ".": "M3 3h2v2h-2z",
}


def number(value: float) -> str:
    return f"{round(value, 1) + 0.0:g}"


def tag(name: str, content: str | None = None, **attributes: str | float | None) -> str:
    """An element. `stroke_width` is written stroke-width, and an attribute of None is left out."""
    start = name
    for key, value in attributes.items():
        if value is not None:
            written = escape(value) if isinstance(value, str) else number(value)
            start += f' {key.strip("_").replace("_", "-")}="{written}"'
    return f"<{start}/>" if content is None else f"<{start}>{content}</{name}>"


def group(children: Iterable[str], name: str = "g", **attributes: str | float | None) -> str:
    """An element with one child to a line, or nothing if it has no children."""
    lines = "\n".join(filter(None, children))
    return lines and tag(name, f"\n{lines}\n", **attributes)


def plain(label: object) -> str:
    """The words of a plotly label, without the characters that XML forbids."""
    words = unescape(re.sub("</?b>", "", str(label)))
    return " ".join(re.sub("[\0-\x1f\ud800-\udfff\ufffe\uffff]", " ", words).split())


def text(words: str, x: float, y: float, **attributes: str | float | None) -> str:
    return words and tag("text", escape(words, quote=False), x=round(x), y=round(y), **attributes)


def text_width(words: str, size: float) -> float:
    """An estimate for DejaVu Sans, the widest of the usual system fonts."""
    narrow = sum(letter in " .,:;'()/-fijlrtI" for letter in words)
    wide = sum(letter in "mwMW%≈" or letter >= "\u2e80" for letter in words)
    return size * (0.635 * len(words) - 0.29 * narrow + 0.33 * wide)


def wrap(words: str, room: float, size: float, most: int = 3) -> list[str]:
    """Break `words` into at most `most` lines. A line that is still too long ends in "…"."""
    lines: list[str] = []
    for word in words.split():
        if lines and (len(lines) == most or text_width(f"{lines[-1]} {word}", size) <= room):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    for row, line in enumerate(lines):
        while len(line) > 2 and text_width(line, size) > room + 0.5:
            lines[row] = line = line[:-2] + "…"
    return lines


def line(runs: Iterable[Sequence[Point]], look: dict[str, Any]) -> str:
    """One path through each run of points."""
    path = "".join("M" + " ".join(f"{x} {y}" for x, y in _thinned(run)) for run in runs)
    pen = {"stroke_width": look["width"], "stroke_dasharray": DASHES[look["dash"]]}
    return path and tag("path", fill="none", stroke=look["color"], **pen, d=path)


def _thinned(run: Sequence[Point]) -> Iterator[Point]:
    """Keep the ends and the extremes of each column of pixels, and the ends of a flat stretch."""
    kept = [
        (x, y)
        for x, column in groupby(run, lambda point: round(point[0]))
        for y in _extremes([round(y) for _, y in column])
    ]
    for y, row in groupby(kept, lambda point: point[1]):
        yield from ((x, y) for x in _extremes([x for x, _ in row]))


def _extremes(values: list[int]) -> list[int]:
    peaks = sorted({min(values), max(values)}, key=values.index)
    return [value for value, _ in groupby([values[0], *peaks, values[-1]])]


def dots(points: Iterable[Point], marker: dict[str, Any]) -> str:
    """One path with a symbol at each point."""
    symbol, radius = marker["symbol"].removesuffix("-open"), marker["size"] / 2
    paint = {"fill": marker["color"]}
    if marker["symbol"] != symbol:
        paint = {"fill": "none", "stroke": marker["color"], "stroke_width": 1.5}
    if marker["symbol"] == "circle":  # the round end of a line with no length: the shortest way
        outline = "h0"
        paint = {"stroke": marker["color"], "stroke_width": 2 * radius, "stroke_linecap": "round"}
    elif symbol == "circle":
        r, across = number(radius), number(2 * radius)
        outline = f"m-{r} 0a{r} {r} 0 0 0 {across} 0a{r} {r} 0 0 0-{across} 0"
    else:
        corners = [0, 0, *(round(float(at) * radius, 1) for at in CORNERS[symbol].split())]
        moves = (number(to - at) for at, to in zip(corners, corners[2:], strict=False))
        outline = f"m{' '.join(moves)}z".replace(" -", "-")
    pixels = dict.fromkeys((round(x), round(y)) for x, y in points)
    path = "".join(f"M{x} {y}{outline}" for x, y in pixels)
    return path and tag("path", **paint, d=path)


def bars(boxes: Iterable[tuple[Point, Point]], marker: dict[str, Any], fill: str) -> str:
    """One path with a rectangle between each pair of corners. None is thinner than a pixel."""
    shapes: dict[str, None] = {}
    for (x0, y0), (x1, y1) in boxes:
        left, right, top, bottom = map(round, (*sorted((x0, x1)), *sorted((y0, y1))))
        across, down = max(1, right - left), max(1, bottom - top)
        shapes[f"M{left} {top}h{across}v{down}h-{across}z"] = None
    edge = marker.get("line", {})
    pen = {"stroke": edge.get("color"), "stroke_width": edge.get("width")}
    return tag("path", fill=fill, **pen, d="".join(shapes)) if shapes else ""


def pattern(name: str, marker: dict[str, Any]) -> str:
    look = marker["pattern"]
    paper = tag("rect", width=8, height=8, fill=look.get("bgcolor", marker["color"]))
    opacity = 0.5 if look.get("fillmode") == "overlay" else None
    strokes = tag(
        "path", d=HATCHES[look["shape"]], stroke=look["fgcolor"], stroke_width=1.7, opacity=opacity
    )
    tile = {"width": "8", "height": "8", "patternUnits": "userSpaceOnUse"}
    return group([paper, strokes], "pattern", id=name, **tile)


def along(run: Sequence[Point], gap: float) -> Iterator[Point]:
    """Points on a line, at most `gap` apart."""
    for (x0, y0), (x1, y1) in pairwise(run):
        steps = 1 + int(math.hypot(x1 - x0, y1 - y0) / gap)
        yield from ((x0 + (x1 - x0) * n / steps, y0 + (y1 - y0) * n / steps) for n in range(steps))
