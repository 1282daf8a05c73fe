"""Each printed solution passes its check. The scaffold, wrong answers and mutants do not.

`answers/NAME.toml`, if there is one, adds to NAME.ipynb's exercises.
Each table has the `exercise`'s number.
`[[right]]` and `[[wrong]]` have `code`, and a wrong one also what the check `says`.
`[[equivalent]]` has the names of `mutants` that are right answers too, and `why` they are.
"""

import random
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from mutants import mutants
from nbformat import v4

from poollab.practice._checking import OPENINGS
from poollab.publish import notebooks
from support.exercise_cells import printed_solution, split_off_check, verdict

ANSWERS = Path(__file__).with_name("answers")
NO_ANSWERS = {}
QUICK_MUTANTS = 3  # for each exercise, without --all-mutants
# A name that one answer defines must not be there to help the next.
REMEMBER = "_names = globals().copy()"
FORGET = (
    "for _name in [_n for _n in globals() if _n not in _names and _n[0] != '_']:\n"
    "    del globals()[_name]\n"
    "globals().update({_n: _v for _n, _v in _names.items() if _n[0] != '_'})"
)


class Trial(NamedTuple):
    name: str
    code: str
    passes: bool
    says: str | None = None


def trials_of(number, solution, answers, all_mutants):
    wrong, right, equivalent = (
        [answer for answer in answers.get(kind, []) if answer["exercise"] == number]
        for kind in ("wrong", "right", "equivalent")
    )
    assert len(wrong) >= 2 or answers is NO_ANSWERS, (
        f"exercise {number} needs some likely wrong answers"
    )
    assert all(group["why"] for group in equivalent)
    also_right = {name for group in equivalent for name in group["mutants"]}
    changed = mutants(solution)
    assert not also_right - set(changed), f"exercise {number} has no such mutant"
    count = len(changed) if all_mutants else min(QUICK_MUTANTS, len(changed))
    chosen = random.Random(number).sample(list(changed), count)
    return [
        *(Trial(answer["code"], answer["code"], False, answer["says"]) for answer in wrong),
        *(Trial(answer["code"], answer["code"], True) for answer in right),
        *(Trial(name, changed[name], name in also_right) for name in changed if name in chosen),
        Trial("the printed solution", solution, True),
    ]


def is_fair(trial, said):
    if trial.says:
        return said.startswith(OPENINGS["wrong"]) and trial.says in said
    return said.startswith(OPENINGS["right"]) == trial.passes


@pytest.mark.runs_notebook
@pytest.mark.parametrize(
    "path",
    [path for path in notebooks.all_notebooks() if path.stem != "welcome"],
    ids=lambda path: path.stem,
)
def test_checks_tell_right_from_wrong(path, tmp_path, pytestconfig):
    notebook = notebooks.read(path)
    file = ANSWERS / f"{path.stem}.toml"
    answers = tomllib.loads(file.read_text(encoding="utf-8")) if file.exists() else NO_ANSWERS
    original, notebook.cells, trials, number = notebook.cells, [], [], 0
    for at, cell in enumerate(original):
        if "exercise" not in cell.metadata.get("tags", []):
            notebook.cells.append(cell)
            continue
        number += 1
        assert not verdict(cell).startswith(OPENINGS["right"]), f"scaffold {number} passes"
        notebook.cells += [cell, v4.new_code_cell(REMEMBER)]
        scaffold, check = split_off_check(cell.source)
        solution = printed_solution(original[at + 1])
        for trial in trials_of(number, solution, answers, pytestconfig.option.all_mutants):
            source = "\n".join([scaffold, trial.code, check])
            run = v4.new_code_cell(source, metadata={"tags": ["raises-exception"]})
            notebook.cells += [run, v4.new_code_cell(FORGET)]
            trials.append((number, trial, run))

    notebooks.run(notebook, tmp_path)

    unfair = []
    for number, trial, run in trials:
        report = f"Exercise {number}: {trial.name}\n    {verdict(run)}"
        print(report)  # with -s, an author reads every message
        if not is_fair(trial, verdict(run)):
            unfair.append(report + (f"\n    It should say: {trial.says}" if trial.says else ""))
    if unfair:
        pytest.fail("\n\n".join(unfair), pytrace=False)
