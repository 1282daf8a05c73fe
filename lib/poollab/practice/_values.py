"""Read a student's value for what it means, whichever type it comes in."""

import inspect
import math
from collections import deque
from collections.abc import Iterator, KeysView, Mapping, ValuesView
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any, TypeGuard

from poollab.practice._checking import Wrong

_MOST_ITEMS = 100_000  # an iterator may have no end


def plain(value: Any) -> Any:
    """Built-in numbers and lists for NumPy's, and for Decimal, Fraction, tuples and generators."""
    if inspect.iscoroutine(value):
        value.close()  # or Python warns that it was never awaited
        raise Wrong(
            f"The check got a coroutine, {value.__name__}(), and not its result. "
            "Is an `await` missing? Or is this an `async def` that should be a plain `def`?"
        )
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Decimal | Real) and not isinstance(value, int):
        return float(value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | deque | Iterator | KeysView | ValuesView):
        return [plain(item) for item in islice(value, _MOST_ITEMS)]
    return value


def same(got: Any, expected: Any, tolerance: float = 1e-9) -> bool:
    """Whether two plain values are equal, apart from rounding. True is not the number 1."""
    if isinstance(expected, list):
        fits = isinstance(got, list) and len(got) == len(expected)
        return fits and all(same(*pair, tolerance) for pair in zip(got, expected, strict=True))
    if isinstance(expected, dict):
        fits = isinstance(got, dict) and got.keys() == expected.keys()
        return fits and all(same(got[key], expected[key], tolerance) for key in expected)
    if _is_number(expected):
        return _is_number(got) and math.isclose(got, expected, rel_tol=tolerance, abs_tol=1e-12)
    return bool(got == expected)


def single(value: object) -> Any:
    """Where one value is wanted, an array that holds one value counts."""
    found = plain(value)
    is_array_of_one = hasattr(value, "tolist") and isinstance(found, list) and len(found) == 1
    return found[0] if is_array_of_one else found


def number(value: object, what: str) -> float:
    """The student's value, if it is one number."""
    found = single(value)
    if found is None:
        raise Wrong(f"{what} gave None, not a number. If it is a function, is a `return` missing?")
    if not _is_number(found) or math.isnan(found):
        raise Wrong(f"{what} should be a number, but it is {shown(value)}.")
    return float(found)


def rounded(value: float, *exact: float) -> bool:
    """Within 1.5%, rounded to two digits or, from 10 up, with the decimals dropped."""
    short = [float(f"{x:.2g}") for x in exact] + [int(x) for x in exact if x >= 10]
    return value in short or any(math.isclose(value, x, rel_tol=0.015) for x in exact)


def is_whole(value: Any, least: int) -> TypeGuard[float]:
    return isinstance(value, int | float) and value >= least and value % 1 == 0


def whole_size(answer: object, call: str) -> int:
    if not is_whole(size := number(answer, call), 1):
        raise Wrong(f"{call} gave {size:g}, but a size is a whole number of connections, from 1.")
    return int(size)


def settings_of(value: object, what: str) -> dict[str, Any]:
    """The student's dict of settings, with 40 in place of 40.0, which a program may refuse."""
    if not isinstance(found := plain(value), dict):
        raise Wrong(f"{what} should be a dict of names and values, not {shown(value)}.")
    return found | {k: int(x) for k, x in found.items() if isinstance(x, float) and x % 1 == 0}


def expect(said: str, got: object, expected: object, why: str = "") -> None:
    """Require two values to be equal. `said` starts the message, as in "It returned"."""
    if got != expected:
        raise Wrong(f"{said} {shown(got)}. Expected: {shown(expected)}. {why}".rstrip())


def shown(value: object) -> str:
    """A value as a message shows it: a function by its name, and nothing very long."""
    if isinstance(value, float):
        return f"{value:.10g}"
    text = value.__name__ if inspect.isroutine(value) or inspect.isclass(value) else repr(value)
    return text if len(text) <= 300 else f"{text[:300]}…"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
