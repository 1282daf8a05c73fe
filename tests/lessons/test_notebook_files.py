"""What can be seen in a saved notebook without running it."""

import ast
import functools
import re
import tomllib

import pytest
from nbformat import v4

from poollab.publish import contents, handout, notebooks
from poollab.publish.assets import CLONE
from support import first_release
from support.exercise_cells import split_off_check
from support.guess_cells import Malformed, read_guess

NUMBER = re.compile(r"(?<![\w.])\d+(?:[,_]\d{3})*(?:\.\d+)?")
# Code, maths, links, headings, list markers, and names such as "lesson 07" and "HTTP/2".
NOT_PROSE = re.compile(
    r"```.*?```|`[^`]*`|\$\$.*?\$\$|\$[^$]*\$|\[[^]]*\]\([^)]*\)|^#[^\n]*|^[> ]*\d+\. "
    r"|(?:[Ll]essons?|[Pp]arts?|[Ee]xercises?)\s\d+(?:(?:,|\sand|\sto)\s\d+)*"
    r"|\| \d+ min \|$"  # the welcome page's times, which the test of _toc.yml calculates again
    r"|(?:HTTP/|TLS\s|Python\s|layer\s)[\d.]+",
    re.DOTALL | re.MULTILINE,
)


@pytest.fixture(params=notebooks.all_notebooks(), ids=lambda path: path.stem)
def path(request):
    return request.param


@pytest.fixture
def cells(path):
    return notebooks.read(path).cells


def code(cells):
    return [cell for cell in cells if cell.cell_type == "code"]


def tagged(cells, tag):
    return [cell for cell in cells if tag in cell.metadata.get("tags", [])]


def test_every_cell_was_run_in_order_without_an_error(cells):
    # nbval passes a cell that was never run.
    assert [cell.execution_count for cell in code(cells)] == list(range(1, len(code(cells)) + 1))
    for output in (output for cell in code(cells) for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"


def test_no_cell_is_excused_from_nbval(path):
    assert not re.search(r"nbval[-_]|raises-exception", path.read_text(encoding="utf-8"), re.I)


def test_nothing_is_left_of_the_machine_or_its_widgets(path):
    text = path.read_text(encoding="utf-8")
    assert not re.findall(r"jupyter\.widget|image/png|ipykernel_\d|site-packages", text)
    assert not re.findall(r'[\s"\'(](?:/tmp|/home|/Users|/root|/var/folders)/', text)
    assert str(CLONE) not in text


def test_model_cells_only_define_things(cells):
    for cell in tagged(cells, "model"):
        assert not cell.outputs
        compile(cell.source, "a model cell", "exec")  # refuses a top-level await
        assert not re.search(r"^(import|from) (plotly|ipywidgets|IPython)", cell.source, re.M)


@pytest.mark.parametrize("path", first_release.NOTEBOOKS, ids=lambda path: path.stem)
def test_a_released_lesson_keeps_all_its_parts(path, cells):
    if path.stem == "welcome":
        assert any("explore(" in cell.source for cell in code(cells))
        return
    sources = "\n".join(cell.source for cell in cells)
    assert len(tagged(cells, "exercise")) >= 3
    assert any(cell.metadata.get("prompt") for cell in code(cells)), "nothing to type in class"
    for part in ("**Predict", f'quiz("{path.stem}")', "## Key points", "## Sources"):
        assert part in sources
    assert path.parent.name == "labs" or "explore(" in sources
    assert (notebooks.lessons_folder() / "guides" / f"{path.stem}.md").exists()
    assert (CLONE / "tests/lessons/answers" / f"{path.stem}.toml").exists()


def test_each_exercise_ends_with_a_check_that_the_record_of_progress_knows(cells):
    for cell in tagged(cells, "exercise"):
        check = split_off_check(cell.source)[1]
        assert handout.CHECK.search(check), "call it as lessonNN.check_x(…) or lab_x.check_x(…)"


def start_of(cell):
    return repr(cell.source[:70])


def test_each_prediction_is_a_well_formed_guess(cells):
    problems, questions = [], []
    for cell in cells:
        if not tagged([cell], "guess"):
            if "**Predict" in cell.source:
                problems.append(f"{start_of(cell)}: give its prediction a cell, tagged guess")
            continue
        if cell.cell_type != "markdown" or cell.metadata.tags != ["guess"]:
            problems.append(f"{start_of(cell)}: a guess is a text cell with no other tag")
        if "prompt" in cell.metadata:
            problems.append(f"{start_of(cell)}: move its prompt to a text cell above it")
        try:
            questions.append(read_guess(cell.source).question)
        except Malformed as problem:
            problems.append(f"{start_of(cell)}: {problem}")
    assert not problems, "\n".join(problems)
    assert len(set(questions)) == len(questions), "a guess is stored by its question: reword one"


def test_each_guess_has_a_result_and_each_result_a_guess(cells):
    marked = [cell for cell in cells if {"guess", "result"} & set(notebooks.tags(cell))]
    assert not tagged(marked[:1], "result"), f"no guess is above the result {start_of(marked[0])}"
    for at, cell in enumerate(marked):
        if tagged([cell], "guess"):
            following = tagged(marked[at + 1 : at + 2], "result")
            assert following, f"tag a cell as result, after {start_of(cell)} and before any guess"
        elif cell.cell_type == "markdown":
            prose = re.sub(r"```.*?```", "", cell.source, flags=re.S)
            assert not re.search(r"^#+ ", prose, re.M), f"{start_of(cell)} covers a heading"
        else:
            assert not tagged([cell], "exercise"), f"{start_of(cell)} covers a check's verdict"
            assert cell.outputs, f"{start_of(cell)} has no output to cover: refresh, or untag it"


def test_a_folded_cell_has_a_label_and_is_nothing_to_type(path, cells):
    folded = tagged(cells, "hide-input")
    for cell in folded:
        assert cell.cell_type == "code", f"{start_of(cell)}: only code is folded"
        assert re.match(r"# \S.*\n", cell.source), f"{start_of(cell)}: start with a '# Label' line"
        assert not tagged([cell], "exercise"), f"{start_of(cell)}: an exercise is never folded"
        assert "prompt" not in cell.metadata, f"{start_of(cell)}: a blank is never folded"
    in_jupyterlab = [cell for cell in cells if cell.metadata.get("jupyter")]
    assert in_jupyterlab == folded, f"run: poollab refresh {path}"


def test_no_long_call_that_draws_is_in_sight(cells):
    # What is typed in class or as an exercise cannot be folded.
    exempt = tagged(cells, "hide-input") + tagged(cells, "exercise")
    long_calls = [
        f"{node.func.id}(…) in {start_of(cell)}"
        for cell in code(cells)
        if cell not in exempt and "prompt" not in cell.metadata
        for node in ast.walk(ast.parse(cell.source))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in ("plot", "spans", "dashboard")
        and node.end_lineno - node.lineno >= 5
    ]
    assert long_calls == [], "move each to a cell that is tagged hide-input"


@functools.cache
def out_of_date():
    return [path.stem for path, _ in contents.corrections((CLONE / "_toc.yml").read_text("utf-8"))]


def test_its_next_link_and_the_welcome_page_follow_the_toc(path):
    assert not {path.stem, "welcome"} & set(out_of_date()), f"run: poollab refresh {path}"


def test_the_links_to_the_next_lesson_follow_the_welcome_page():
    folder = notebooks.lessons_folder()
    handouts = {
        path.relative_to(folder).as_posix(): notebooks.read(path)
        for path in notebooks.all_notebooks()
    }
    names = [lesson["name"] for lesson in handout.describe(handouts, "student")["lessons"]]
    assert {*names, "welcome.ipynb"} == set(handouts)
    for name, following in zip(names, [*names[1:], "welcome.ipynb"], strict=True):
        link = re.search(r"\]\((.*?)\)", handouts[name].cells[-1].source)[1]
        assert ((folder / name).parent / link).resolve() == (folder / following).resolve()


def numbers(text):
    return {float(re.sub("[,_]", "", found)) for found in NUMBER.findall(text)}


def numbers_shown_by(cells, measured=False):
    """Those in the code and its outputs, in any usual unit, and as prose might round them."""
    shown = set()
    for cell in code(cells):
        if re.search(r"^quiz\(", cell.source, re.M):
            continue  # half of a quiz's numbers are wrong on purpose
        for node in ast.walk(ast.parse(cell.source)):
            if isinstance(node, ast.Constant) and type(node.value) in (int, float):
                shown |= {node.value, round(node.value * 1000, 6), round(node.value * 100, 6)}
        for output in cell.outputs:
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            printed = numbers(text if measured else re.sub(r"≈[\d,.]+", "", text))
            shown |= printed | {round(n, places) for n in printed for places in (0, 1)}
    return shown


def unsupported_in_a_guess(cell, allowed, near):
    """A wrong answer is wrong on purpose, so only its reason needs support."""
    guess = read_guess(cell.source)
    claims = [(guess.question, set())]
    for answer in guess.answers:
        low, high = answer.bounds or (0, 0)
        if answer.right and low == high:
            claims.append((f"{answer.label} {answer.reason}", set()))
            continue
        claims.append((answer.reason, numbers(answer.label)))
        stated = set(cell.metadata.get("stated", [])) - {low, high}
        found = numbers_shown_by(near, measured=True) | stated
        if answer.right and not any(low <= number <= high for number in found):
            yield f"{answer.label} is the right answer, but no cell shows a number in that range"
    for text, own in claims:
        if "](http" not in text:
            for number in numbers(NOT_PROSE.sub(" ", text)) - allowed - own:
                yield f"{number:g} in the guess's {text[:50]!r}"


def unsupported_numbers(cells):
    """Numbers in prose that neither their section's cells nor the cells next to them show."""
    starts = [0] + [at for at, cell in enumerate(cells) if re.match("## ", cell.source)]
    for start, end in zip(starts, [*starts[1:], len(cells)], strict=True):
        is_summary = (
            start == 0 or not code(cells[start:end]) or tagged(cells[start:end], "exercise")
        )
        near = cells if is_summary else cells[max(0, start - 2) : end + 2]
        shown = numbers_shown_by(near)
        for cell in cells[start:end]:
            allowed = shown | {0, 1, *cell.metadata.get("stated", [])}
            if tagged([cell], "guess"):
                yield from unsupported_in_a_guess(cell, allowed, near)
            elif cell.cell_type == "markdown":
                unsourced = [part for part in cell.source.split("\n\n") if "](http" not in part]
                # The live edition shows the prompt in place of the prose.
                for number in numbers(NOT_PROSE.sub(" ", cell.metadata.get("prompt", ""))):
                    if number not in allowed | numbers(cell.source):
                        yield f"{number:g} in the prompt {cell.metadata.prompt!r}"
                for number in numbers(NOT_PROSE.sub(" ", "\n\n".join(unsourced))) - allowed:
                    yield f"{number:g} in {cell.source[:50]!r}"


def test_each_number_in_the_prose_is_shown_by_a_cell_or_has_a_source(cells):
    assert list(unsupported_numbers(cells)) == []


def test_a_changed_number_in_the_prose_is_noticed():
    cells = notebooks.read(notebooks.lessons_folder() / "03-sizing.ipynb").cells
    (cell,) = (cell for cell in cells if "from 200 ms to 80" in cell.source)
    cell.source = cell.source.replace("from 200 ms to 80", "from 210 ms to 80")
    assert [found.split()[0] for found in unsupported_numbers(cells)] == ["210"]


CHOICES = """> **Predict.** When does the last one finish?
>
> 1. After 77 ms
> 2. After 240 ms

<details><summary>Answer</summary>

1. No. 77 ms is too soon.
2. Right. There are six rounds.

</details>"""
RANGES = """> **Predict.** When does the last one finish?

<details><summary>Answer</summary>

- **200 to 300 ms** Right. There are six rounds.
- **77 ms** No. That is too soon.

</details>"""


@pytest.mark.parametrize(
    ("source", "old", "new", "noticed"),
    [
        (CHOICES, "240", "250", "250"),
        (CHOICES, "six", "7", "7"),
        (CHOICES, "No. 77", "No. 78", "78"),
        (RANGES, "200 to 300", "250 to 300", "250"),
        (RANGES, "200 to 300", "241", "241"),
    ],
)
def test_a_changed_number_in_a_guess_is_noticed(source, old, new, noticed):
    def found(text):
        guess = v4.new_markdown_cell(text, metadata={"tags": ["guess"]})
        cells = [guess, v4.new_code_cell("last_ms = 240")]
        return [each.split()[0] for each in unsupported_numbers(cells)]

    assert found(source) == []
    assert found(source.replace(old, new)) == [noticed]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"{CHOICES}\n\nMore text.", "nothing else"),
        (CHOICES.replace("No.", "Right."), "exactly one"),
        (CHOICES.replace("1. No. 77 ms is too soon.\n", ""), "2 choices have 1 reasons"),
        (RANGES.replace("77 ms", "77 s"), "same unit"),
        (RANGES.replace("77", "300"), "overlaps"),
        (RANGES.replace("77", "under 77"), "must start like"),
    ],
)
def test_a_malformed_guess_is_noticed(source, message):
    with pytest.raises(Malformed, match=message):
        read_guess(source)


@pytest.mark.parametrize("file", sorted(CLONE.glob("data/quizzes/*")), ids=lambda file: file.stem)
def test_each_quiz_question_has_one_right_answer_and_a_reason_for_each(file):
    questions = tomllib.loads(file.read_text(encoding="utf-8"))["questions"]
    assert len(questions) >= 3
    for answers in (question["answers"] for question in questions):
        assert [answer.get("right", False) for answer in answers].count(True) == 1
        assert all(answer["text"] and answer["why"] for answer in answers)
