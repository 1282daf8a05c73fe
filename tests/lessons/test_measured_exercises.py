"""Two exercises start from a lab's measurements. Their verdicts must not depend on the machine."""

import random
import tomllib

import pytest
from test_exercises import ANSWERS, is_fair, trials_of

from exercise_cells import printed_solution, split_off_check
from poollab import notebooks
from poollab.timing import ms


def lab_a(between):
    return {"totals": {1: 24 * between(40, 60)}}


def lab_b(between):
    work, knee = between(0.002, 0.012), between(3, 12)
    return {"work": work, "knee": knee, "hold": work * knee, "ms": ms}


@pytest.mark.parametrize(
    ("name", "measure"), [("a-pooled-service", lab_a), ("b-postgresql", lab_b)]
)
def test_a_forecast_is_judged_the_same_whatever_was_measured(name, measure):
    check_module = pytest.importorskip(f"poollab.practice.{measure.__name__}")
    cells = notebooks.read(notebooks.lessons_folder() / "labs" / f"{name}.ipynb").cells
    (at,) = [at for at, cell in enumerate(cells) if ".check_forecast(" in cell.source]
    scaffold, check = split_off_check(cells[at].source)
    answers = tomllib.loads((ANSWERS / f"{name}.toml").read_text(encoding="utf-8"))
    chance, unfair = random.Random(0), {}
    for trial in trials_of(2, printed_solution(cells[at + 1]), answers, all_mutants=True):
        for _ in range(200):
            measured = measure(chance.uniform)
            names = measured | {measure.__name__: check_module}
            try:
                exec(f"{scaffold}\n{trial.code}", names)
                said = repr(eval(check, names))
            except (TypeError, ArithmeticError, KeyError, NameError) as error:
                said = repr(error)
            if not is_fair(trial, said):
                unfair[trial.name] = measured, said
    assert unfair == {}
