"""Put controls on a function that returns a chart."""

import inspect
import json
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from poollab.show.chart import Chart
from poollab.show.controls import Control, Slider, as_control


def explore(function: Callable[..., object], /, **controls: object) -> Explorer:
    """Controls for a function's arguments, over the chart or plotly figure that it returns.

        explore(waits, size=(1, 24), hold_ms=Slider(5, 100, 5, label="Hold", unit="ms"))

    Each control starts at the function's default for that argument. Make this a cell's last line.
    """
    return Explorer(function, controls)


class Explorer:
    def __init__(self, function: Callable[..., object], given: dict[str, object]) -> None:
        if inspect.iscoroutinefunction(function) or not callable(function):
            raise TypeError(
                "explore() takes a plain function, not a chart or an async function: "
                "explore(draw, size=(1, 24)). Inside it, use simulate() to run async code."
            )
        signature = inspect.signature(function)
        try:
            signature.bind(**given)
        except TypeError as error:
            raise TypeError(f"The controls do not fit the function{signature}: {error}") from None
        self.function = function
        self.controls: dict[str, Control] = {}
        self.start: list[int] = []
        for name, short_form in given.items():
            control = as_control(name, short_form)
            parameter = signature.parameters.get(name)
            if isinstance(short_form, bool):
                default = short_form
            elif parameter and parameter.default is not parameter.empty:
                default = parameter.default
            else:
                default = control.values[0]
            if isinstance(control, Slider):
                control = control.including(default)
            if default not in control.values:
                raise ValueError(
                    f"The function's default, {name}={default!r}, is not on its control, "
                    f"which runs from {control.texts[0]} to {control.texts[-1]}."
                )
            self.controls[name] = control
            self.start.append(control.values.index(default))

    def describe(self) -> list[dict[str, Any]]:
        """All that JupyterLab or a web page needs to build the controls."""
        return [
            {
                "kind": type(control).__name__.lower(),
                "label": control.label or name.replace("_", " "),
                "texts": control.texts,
                "start": start,
            }
            for (name, control), start in zip(self.controls.items(), self.start, strict=True)
        ]

    def chart(self, positions: Sequence[int]) -> Chart:
        settings = zip(self.controls.items(), positions, strict=True)
        result = self.function(**{name: control.values[at] for (name, control), at in settings})
        if isinstance(result, Chart):
            return result
        if hasattr(result, "to_plotly_json") and hasattr(result, "layout"):
            result = json.loads(result.to_json())  # type: ignore[attr-defined]
        if isinstance(result, dict) and "data" in result:
            return Chart("", {"layout": {}} | result)
        raise TypeError(
            f"The function returned {type(result).__name__}, not a chart or a plotly figure. "
            "End it with `return plot(...)` or `return figure`, and do not call show()."
        )

    def answer(self, positions: Sequence[int]) -> tuple[Chart | None, str]:
        """The chart and its caption or, if the function fails, no chart and the reason."""
        try:
            chart = self.chart(positions)
        except (Exception, KeyboardInterrupt) as error:
            reason = escape(f"{type(error).__name__}: {error}")
            return None, f'<p class="poollab-error">No chart at these settings. {reason}</p>'
        return chart, chart.caption()

    def _ipython_display_(self) -> None:
        from poollab.show.widgets import display_explorer

        display_explorer(self.describe(), self.chart(self.start), self.answer)
