"""The controls of an explorer. Each is a list of values, so a setting is a position in a list."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from poollab import _validate
from poollab.timing import figure

MOST_POSITIONS = 2001


@dataclass
class Control:
    values: list[Any]
    texts: list[str]
    label: str | None


class Slider(Control):
    """`Slider(1, 24)`, `Slider(0, 2, 0.25)`, or uneven stops: `Slider(stops=[1, 10, 100])`."""

    def __init__(
        self,
        low: float | None = None,
        high: float | None = None,
        step: float | None = None,
        *,
        stops: Iterable[float] | None = None,
        label: str | None = None,
        unit: str = "",
    ) -> None:
        self.unit = unit
        values = _even_stops(low, high, step) if stops is None else list(stops)
        if not 2 <= len(values) <= MOST_POSITIONS or values != sorted(set(values)):
            raise ValueError(f"A slider needs 2 to {MOST_POSITIONS:,} stops, in rising order.")
        super().__init__(values, [self._text(value) for value in values], label)

    def including(self, value: Any) -> Slider:
        """With one more stop, if the value falls between two."""
        if isinstance(value, int | float) and self.values[0] < value < self.values[-1]:
            return Slider(stops=sorted({*self.values, value}), label=self.label, unit=self.unit)
        return self

    def _text(self, value: float) -> str:
        gap = "" if self.unit.startswith(("%", "/", "×")) else " "
        return f"{figure(value, 6)}{gap}{self.unit}".strip()


class Choice(Control):
    """One of a list of values, or of a dict from the text to show to the value to pass."""

    def __init__(self, options: Iterable[Any] | Mapping[str, Any], *, label: str | None = None):
        texts = list(options)
        if not texts:
            raise ValueError("A choice needs at least one option.")
        values = list(options.values()) if isinstance(options, Mapping) else texts
        super().__init__(values, [str(text) for text in texts], label)


class Switch(Control):
    def __init__(self, label: str | None = None) -> None:
        super().__init__([False, True], ["off", "on"], label)


def as_control(name: str, given: object) -> Control:
    """The short forms: a tuple or range is a slider, a list or dict a choice, a bool a switch."""
    try:
        match given:
            case Control():
                return given
            case bool():
                return Switch()
            case range():
                return Slider(given.start, given[-1] if given else given.stop, given.step)
            case tuple() if len(given) in (2, 3):
                return Slider(*given)
            case list() | dict():
                return Choice(given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
    raise TypeError(
        f"{name}={given!r} is not a control. Give (low, high) or (low, high, step) for a slider, "
        "a list for a choice, or True or False for a switch."
    )


def _even_stops(low: Any, high: Any, step: Any) -> list[float]:
    if not all(isinstance(end, Real) and math.isfinite(end) for end in (low, high)):
        raise ValueError(f"A slider's ends must be finite numbers, not {low!r} and {high!r}.")
    if low >= high:
        raise ValueError(f"A slider runs from low to high, but {low} is not below {high}.")
    whole = all(isinstance(number, Integral) for number in (low, high, step or 1))
    if step is None:
        # A power of ten that gives up to 1,000 stops for whole numbers, and 200 for others.
        step = 10 ** math.ceil(math.log10((high - low) / (1000 if whole else 200)))
        step = max(step, 1) if whole else step
    _validate.amount("A slider's step", step, zero=False)
    # In decimal, three steps of 0.1 make exactly 0.3.
    first, last, stride = (Decimal(str(number)) for number in (low, high, step))
    count = math.ceil((last - first) / stride)
    if count >= MOST_POSITIONS:
        raise ValueError(f"A step of {step} gives over {MOST_POSITIONS:,} stops: take a larger.")
    stops = [*(first + stride * number for number in range(count)), last]
    return [int(stop) if whole else float(stop) for stop in stops]
