import gzip
import json

from poollab.publish import frames, worker

MODEL = "from poollab.show import Line, explore, plot"
DRAW = """
def draw(a=1, b=1):
    return plot(Line("share", [a], [b / (3 - a)]), x="a", y="b", says=f"{a} and {b}")
explore(draw, a=(1, 3), b=(1, 2))
"""


def sentences(part):
    return {key: frame["caption"].split(">")[2].partition("<")[0] for key, frame in part.items()}


def test_the_first_frames_move_one_control_and_a_setting_that_fails_has_none():
    first, rest = frames.compute(worker.load_explorer(MODEL, DRAW))
    assert sentences(first) == {"0,0": "1 and 1", "1,0": "2 and 1", "0,1": "1 and 2"}
    assert sentences(rest) == {"1,1": "2 and 2"}
    asked = json.dumps({"cells": [MODEL, DRAW], "positions": [2, 0]})
    assert "ZeroDivisionError" in json.loads(worker.answer(asked))["caption"]


def test_too_many_combinations_are_left_to_pyodide():
    explorer = worker.load_explorer(MODEL, DRAW.replace("(1, 3), b=(1, 2)", "(-99, 2), b=(1, 99)"))
    first, rest = frames.compute(explorer)
    assert (len(first), rest) == (102 + 99 - 1, {})


def test_frames_are_computed_once_and_again_after_any_change_to_the_code(tmp_path, monkeypatch):
    name = frames.name_for((MODEL, DRAW))
    first, _ = frames.write((MODEL, DRAW), tmp_path / name)
    assert json.loads(gzip.decompress(first.read_bytes()))["version"] == 1
    monkeypatch.delattr(frames, "compute")
    assert first in frames.write((MODEL, DRAW), tmp_path / name)

    assert frames.name_for((MODEL, DRAW.replace("3 - a", "4 - a"))) != name
    monkeypatch.setattr(frames.assets, "library_files", lambda: {"poollab/pool.py": b"changed"})
    monkeypatch.setattr(frames, "_library_digest", frames._library_digest.__wrapped__)
    assert frames.name_for((MODEL, DRAW)) != name
