"""Two exercises start from a lab's measurements. Their verdicts must not depend on the machine."""

import random
import tomllib

import pytest
from test_exercises import ANSWERS, is_fair, trials_of

from poollab.practice import lab_a, lab_b
from poollab.publish import notebooks
from poollab.timing import ms
from support.exercise_cells import printed_solution, split_off_check


def totals(between):
    return {"totals": {1: 24 * between(40, 60)}}


def hold_and_work(between):
    work, knee = between(0.002, 0.012), between(3, 12)
    return {"work": work, "knee": knee, "hold": work * knee, "ms": ms}


@pytest.mark.parametrize(
    ("name", "measure"), [("a-pooled-service", totals), ("b-postgresql", hold_and_work)]
)
def test_a_forecast_is_judged_the_same_whatever_was_measured(name, measure):
    cells = notebooks.read(notebooks.lessons_folder() / "labs" / f"{name}.ipynb").cells
    (at,) = [at for at, cell in enumerate(cells) if ".check_forecast(" in cell.source]
    scaffold, check = split_off_check(cells[at].source)
    answers = tomllib.loads((ANSWERS / f"{name}.toml").read_text(encoding="utf-8"))
    chance, unfair = random.Random(0), {}
    for trial in trials_of(2, printed_solution(cells[at + 1]), answers, all_mutants=True):
        for _ in range(200):
            measured = measure(chance.uniform)
            names = measured | {"lab_a": lab_a, "lab_b": lab_b}
            try:
                exec(f"{scaffold}\n{trial.code}", names)
                said = repr(eval(check, names))
            except (TypeError, ArithmeticError, KeyError, NameError) as error:
                said = repr(error)
            if not is_fair(trial, said):
                unfair[trial.name] = measured, said
    assert unfair == {}
