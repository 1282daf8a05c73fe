"""The calculator's Python: each problem is the command's own, and belongs to the right field."""

import argparse

import pytest

from poollab.publish import calculator
from poollab.publish.calculator_form import EXAMPLE, GROUPS
from poollab.sizing import options
from poollab.sizing.readers import text_files

FORM = {name: EXAMPLE.get(name, "") for fields in GROUPS.values() for name in fields}
NUMBERS = [name for title in list(GROUPS)[:3] for name in GROUPS[title]]


def test_the_form_has_a_field_for_each_of_the_commands_inputs():
    parser = argparse.ArgumentParser()
    options.add_options(parser)
    names = {name.replace("_", "-") for name in vars(parser.parse_args([]))}
    assert set(FORM) == names - {"files", "json", "settings"}


@pytest.mark.parametrize("text", ["-1", "abc", "nan", "1,5", "9" * 400, "--help", "--"])
@pytest.mark.parametrize("name", NUMBERS)
def test_a_bad_number_belongs_to_its_field(name, text):
    assert calculator.answer(FORM | {name: text}, [])["field"] == name


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ({"rate": ""}, "rate"),
        ({"hold-ms": " "}, "hold-ms"),
        ({"rate": "1e9"}, "rate"),
        ({"rate": "1e-30"}, "rate"),
        ({"reserve": "5"}, "max-connections"),
        ({"reserve": "50", "max-connections": "20"}, "reserve"),
    ],
)
def test_a_problem_with_two_fields_goes_to_the_one_to_change(size, typed, name):
    answer = calculator.answer(FORM | typed, [])
    options = [f"--{name}={text}" for name, text in (FORM | typed).items() if text.strip()]
    assert (answer["field"], f"poollab: {answer['problem']}\n") == (name, size(*options))


def test_the_browser_reads_a_tenth_of_what_the_command_reads(write, size, monkeypatch):
    monkeypatch.setattr(text_files, "MOST_LINES", 100)
    path = write("start,hold_ms\n" + "1,5\n" * 20)
    assert size(path)["requests"] == 20
    answer = calculator.answer({}, [str(path)])
    assert (answer["field"], "10 lines" in answer["problem"]) == ("files", True)
