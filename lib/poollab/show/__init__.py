"""The pool's picture, charts, sliders and quizzes. Jupyter's packages load only to display one."""

from poollab.show.chart import Chart, Table, for_projector
from poollab.show.controls import Choice, Slider, Switch
from poollab.show.dashboards import dashboard
from poollab.show.explorer import explore
from poollab.show.marks import Bars, Dots, Level, Line, Moment, Steps, plot
from poollab.show.pictures import picture
from poollab.show.quizzes import quiz
from poollab.show.spans import Span, spans
from poollab.show.timelines import timeline
from poollab.show.watching import one_request, watching

__all__ = [
    "Bars",
    "Chart",
    "Choice",
    "Dots",
    "Level",
    "Line",
    "Moment",
    "Slider",
    "Span",
    "Steps",
    "Switch",
    "Table",
    "dashboard",
    "explore",
    "for_projector",
    "one_request",
    "picture",
    "plot",
    "quiz",
    "spans",
    "timeline",
    "watching",
]
