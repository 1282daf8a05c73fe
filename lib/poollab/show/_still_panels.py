"""One panel of a still: its traces and rules, drawn between two axes."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from poollab.show import _still_svg as svg
from poollab.show._still_axes import Axis
from poollab.show._still_svg import Point

type Trace = dict[str, Any]

CELL = 6  # pixels. A panel notes which cells have ink, to keep a rule's label clear of it.
SMALLEST = 8  # a value that would need smaller lettering is left out


class Bar(NamedTuple):
    """Its two ends on each axis, as places, and its label."""

    x: tuple[float, float]
    y: tuple[float, float]
    words: str


class Panel:
    def __init__(self, layout: dict[str, Any], name: str, traces: list[Trace], x: Axis) -> None:
        self.traces = [trace for trace in traces if trace.get("yaxis", "y") == name]
        self.x = x
        self.y = Axis(layout[f"yaxis{name[1:]}"], (y for one in self.traces for y in one["y"]))
        self.size = layout["font"]["size"]
        self.rules = [s for s in layout.get("shapes", ()) if _panel_of(s) == name]
        self.bars = self._bars(layout)
        self.ink: dict[tuple[int, int], int] = {}

    def _bars(self, layout: dict[str, Any]) -> dict[int, list[Bar]]:
        """The bars of each trace that has any, by the trace's turn."""
        traces = {turn: one for turn, one in enumerate(self.traces) if one["type"] == "bar"}
        flat = any(one.get("orientation") == "h" for one in traces.values())
        across, up, at, length = (self.y, self.x, "y", "x") if flat else (self.x, self.y, "x", "y")
        places = {across.place(value) for one in traces.values() for value in one[at]}
        ordered = sorted(place for place in places if place is not None)
        slot = min((b - a for a, b in pairwise(ordered)), default=1)
        mode = layout.get("barmode", "group")
        abreast = len(traces) if mode == "group" else 1
        stacks: dict[float, float] = {}
        bars: dict[int, list[Bar]] = {turn: [] for turn in traces}
        for order, (turn, one) in enumerate(traces.items()):
            thick = one.get("width", slot * (1 - layout.get("bargap", 0.2)) / abreast)
            for row, value in enumerate(one[length]):
                if value is None or (middle := across.place(one[at][row])) is None:
                    continue
                base = one["base"][row] if "base" in one else stacks.get(middle, 0)
                if mode == "stack":
                    stacks[middle] = base + value
                if (head := up.place(base + value)) is None:
                    continue
                foot = up.place(base)
                foot = -math.inf if foot is None else foot  # zero, on a log axis
                side = middle + thick * (order % abreast - abreast / 2)
                shown = "text" in one and one["textposition"] != "none"
                words = svg.plain(one["text"][row]) if shown else ""
                ends, sides = (foot, head), (side, side + thick)
                bars[turn].append(Bar(ends, sides, words) if flat else Bar(sides, ends, words))
        return bars

    def _points(self, trace: Trace) -> list[Point | None]:
        places = zip(map(self.x.place, trace["x"]), map(self.y.place, trace["y"]), strict=True)
        return [None if x is None or y is None else (x, y) for x, y in places]

    def reach(self, letter: str) -> tuple[list[float], list[float]]:
        """The places that the x or y axis must hold, and those that need room around them."""
        axis, index = (self.x, 0) if letter == "x" else (self.y, 1)
        places = [turn + half for turn in axis.names.values() for half in (-0.5, 0.5)]
        padded: list[float] = []
        for turn, trace in enumerate(self.traces):
            if turn in self.bars:
                ends = [end for bar in self.bars[turn] for end in (bar.x, bar.y)[index]]
            else:
                ends = [point[index] for point in self._points(trace) if point]
            roomy = letter == "y" or trace.get("mode") != "lines"
            (padded if roomy and not axis.names else places).extend(filter(math.isfinite, ends))
        rules = [at for rule in self.rules if (at := self._rule_place(rule, letter)) is not None]
        (padded if letter == "y" else places).extend(rules)
        return places, padded

    def _rule_place(self, rule: dict[str, Any], letter: str) -> float | None:
        if (rule.get("xref") == "paper") != (letter == "y"):
            return None
        axis = self.x if letter == "x" else self.y
        return float(rule[f"{letter}0"]) if axis.names else axis.place(rule[f"{letter}0"])

    def draw(self) -> Iterator[str]:
        for turn, bars in self.bars.items():
            yield self._draw_bars(self.traces[turn], bars)
        yield from self._draw_values()
        for trace in self.traces:
            if trace.get("mode") == "lines":
                runs = list(self._runs(trace))
                self._note(point for run in runs for point in svg.along(run, CELL))
                yield svg.line(runs, trace["line"])
            elif trace["type"] != "bar":
                points = [
                    (self.x.pixel(x), self.y.pixel(y))
                    for x, y in filter(None, self._points(trace))
                    if self.x.holds(x) and self.y.holds(y)
                ]
                self._note((x, y + dy) for x, y in points for dy in (-4, 4))
                yield svg.dots(points, trace["marker"])
        yield from self._draw_rules()

    def _draw_bars(self, trace: Trace, bars: list[Bar]) -> str:
        boxes = []
        for bar in bars:
            (left, right), (foot, head) = map(self.x.clamped, bar.x), map(self.y.clamped, bar.y)
            if left != right and foot != head:
                boxes.append(((left, foot), (right, head)))
                self._note(_grid(left, min(foot, head), right, max(foot, head)))
        return svg.bars(boxes, trace["marker"], trace["fill"])

    def _draw_values(self) -> Iterator[str]:
        """The labels of bars. Those above bars share the largest size at which all of them fit."""
        above = []
        for turn, bars in self.bars.items():
            font, inside = self.traces[turn].get("insidetextfont"), []
            for bar in (bar for bar in bars if bar.words):
                left, right = map(self.x.clamped, bar.x)
                middle, wide = (left + right) / 2, svg.text_width(bar.words, 1)
                if font and wide * font["size"] <= right - left:
                    y = self.y.pixel(sum(bar.y) / 2) + 0.35 * font["size"]
                    inside.append(svg.text(bar.words, middle, y))
                elif not font and self.y.holds(bar.y[1]):
                    above.append((bar, middle, wide, (right - left - 2) // wide))
            if font:
                look = {"fill": font["color"], "font_size": font["size"]}
                yield svg.group(inside, text_anchor="middle", **look)
        size = min([self.size, *(fit for *_, fit in above if fit >= SMALLEST)])
        labels = []
        for bar, middle, wide, fit in above:
            if fit >= SMALLEST:
                y = self.y.pixel(bar.y[1]) + (-4 if bar.y[1] >= bar.y[0] else size)
                self._note(
                    _grid(middle - wide * size / 2, y - size, middle + wide * size / 2, y), 20
                )
                labels.append(svg.text(bar.words, middle, y))
        yield svg.group(labels, text_anchor="middle", font_size=size)

    def _runs(self, trace: Trace) -> Iterator[list[Point]]:
        """The pixels of a line, broken at its gaps and where it leaves the y axis' range."""
        run: list[Point] = []
        for a, b in pairwise(self._points(trace)):
            if not (a and b):
                continue
            corner = [(b[0], a[1])] if trace["line"]["shape"] == "hv" else []
            for (x0, y0), (x1, y1) in pairwise([a, *corner, b]):
                ends = [min(max(y, self.y.low), self.y.high) for y in (y0, y1)]
                if ends[0] == ends[1] and not (self.y.holds(y0) and self.y.holds(y1)):
                    continue
                xs = [
                    x if end == y else x0 + (x1 - x0) * (end - y0) / (y1 - y0 or 1)
                    for x, y, end in zip((x0, x1), (y0, y1), ends, strict=True)
                ]
                first, last = zip(map(self.x.pixel, xs), map(self.y.pixel, ends), strict=True)
                if run and run[-1] != first:
                    yield run
                    run = []
                run += [last] if run else [first, last]
        if run:
            yield run

    def _draw_rules(self) -> Iterator[str]:
        left, right, bottom, top = self.x.start, self.x.end, self.y.start, self.y.end
        size, labels = self.size, []
        for rule in self.rules:
            words = "".join(
                svg.wrap(svg.plain(rule["label"].get("text", "")), right - left, size, 1)
            )
            wide = svg.text_width(words, size)
            x, y = self._rule_place(rule, "x"), self._rule_place(rule, "y")
            if x is not None and self.x.holds(x):
                x = self.x.pixel(x)
                run: list[Point] = [(x, top), (x, bottom)]
                rows = [top + size * (1 + 1.25 * row) for row in range(3)]
                spots = [(at, row) for row in rows for at in (x + 4, x - 4 - wide)]
            elif y is not None and self.y.holds(y):
                y = self.y.pixel(y)
                run = [(left, y), (right, y)]
                columns = [
                    left + 4 + (right - left - 8 - wide) * n / 8 for n in (0, 8, *range(1, 8))
                ]
                spots = [(at, row) for row in (y - 6, y + size + 2) for at in columns]
            else:
                continue
            self._note(svg.along(run, CELL))
            yield svg.line([run], rule["line"])
            labels += [(words, wide, spots)] if words else []
        for words, wide, spots in labels:
            spots = [
                (min(max(x, left), right - wide), min(max(y, size), bottom - 3)) for x, y in spots
            ]
            boxes = {(x, y): list(_grid(x + 3, y - 0.6 * size, x + wide + 3, y)) for x, y in spots}
            x, y = min(boxes, key=lambda spot: sum(self.ink.get(_cell(p), 0) for p in boxes[spot]))
            self._note(_grid(x - 4, y - size, x + wide + 4, y), weight=20)
            yield svg.text(words, x, y)

    def _note(self, points: Iterable[Point], weight: int = 1) -> None:
        if self.rules:
            self.ink |= dict.fromkeys(map(_cell, points), weight)


def _panel_of(rule: dict[str, Any]) -> str:
    name: str = rule.get("yref", "y").removesuffix(" domain")
    return "y" if name == "paper" else name


def _cell(point: Point) -> tuple[int, int]:
    return int(point[0] // CELL), int(point[1] // CELL)


def _grid(left: float, top: float, right: float, bottom: float) -> Iterator[Point]:
    for x in range(round(left), round(right) + 1, CELL):
        yield from ((x, y) for y in range(round(top), round(bottom) + 1, CELL))
