"""A scene in its two saved forms: one moment as SVG, and all of it for `web/shared/player.js`."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from poollab.show import shapes
from poollab.show.scene import Circle, Scene
from poollab.show.stage import Point, Zone

FORMAT = 1


def frame(scene: Scene, moment: int, followed: int | None) -> Iterator[str]:
    templates, time = list(scene.looks), scene.history.times[moment]
    for (x, y), track in scene.parts:
        _, look, number = [entry for entry in track if entry[0] <= moment][-1]
        drawn = templates[look].replace("{}", str(number))
        yield shapes.tag("g", drawn, transform=f"translate({round(x)} {round(y)})")
    for zone, crowd in _crowds(scene, moment).items():
        for (x, y), (circle, look) in zip(zone.seats, crowd, strict=False):
            drawn = templates[look].replace("{}", str(circle.number))
            if zone.scale < shapes.SMALLEST_NUMBERED:
                drawn = drawn.partition("<text")[0]
            elif circle.ring and time < circle.ring[2]:
                full, empty, _ = circle.ring
                drawn += shapes.ring((empty - time) / (empty - full))
            drawn += shapes.FOLLOWED * (circle.number == followed)
            size = f" scale({zone.scale:g})" * (zone.scale != 1)
            yield shapes.tag("g", drawn, transform=f"translate({round(x)} {round(y)}){size}")


def _crowds(scene: Scene, moment: int) -> dict[Zone, list[tuple[Circle, int]]]:
    """Who is in each zone, with which look, in the order of its seats."""
    entered = []
    for circle in scene.circles:
        if past := [entry for entry in circle.track if entry[0] <= moment]:
            since, zone, look = past.pop()
            while past and past[-1][1] is zone:
                since = past.pop()[0]
            entered.append((since, zone, circle, look))
    crowds = defaultdict(list)
    for _, zone, circle, look in sorted(entered, key=lambda one: one[0]):
        crowds[zone].append((circle, look))
    return {zone: crowd[::-1] if zone.newest_first else crowd for zone, crowd in crowds.items()}


def for_player(scene: Scene) -> dict[str, Any]:
    used = dict.fromkeys(zone for circle in scene.circles for _, zone, _ in circle.track)
    zones = {zone: number for number, zone in enumerate(used)}
    circles = [
        [one.number, *_whole([one.origin]), one.ring, [(m, zones[z], k) for m, z, k in one.track]]
        for one in scene.circles
    ]
    return {
        "format": FORMAT,
        "times": _packed(scene.history.times),
        "looks": list(scene.looks),
        "counted": _packed(list(scene.counted.items())),
        "smallestNumbered": shapes.SMALLEST_NUMBERED,
        "ring": shapes.ring(1),
        "highlight": shapes.FOLLOWED,
        "zones": [
            _packed([_whole(zone.seats), zone.scale, _whole(zone.via), +zone.newest_first])
            for zone in zones
        ],
        "parts": [_packed([*_whole([at]), track]) for at, track in scene.parts],
        "circles": list(map(_packed, circles)),
    }


def _whole(points: Iterable[Point]) -> list[list[int]]:
    return [[round(x), round(y)] for x, y in points]


def _packed(value: object) -> str:
    """As a string, because a saved notebook would give each number of a list its own line."""

    def short(item: object) -> object:
        if isinstance(item, list | tuple):
            return list(map(short, item))
        return float(f"{item:.7g}") if isinstance(item, float) else item

    return json.dumps(short(value), separators=(",", ":"))
