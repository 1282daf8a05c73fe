"""A viewer that runs no scripts, such as GitHub, shows the still that is saved with each chart."""

import pytest

from poollab.publish import notebooks
from poollab.show.chart import PLOTLY, STILL
from poollab.show.stills import still

MOST_BYTES = 16_000


@pytest.mark.parametrize("path", notebooks.all_notebooks(), ids=lambda path: path.stem)
def test_each_saved_chart_has_a_small_still_of_its_figure(path):
    for cell in notebooks.read(path).cells:
        for output in cell.get("outputs", []):
            if figure := output.get("data", {}).get(PLOTLY):
                drawn = still(figure)
                assert 0 < len(drawn.encode()) < MOST_BYTES, f"cell {cell.id}"
                assert output.data.get(STILL) == drawn, f"Run: poollab refresh {path}"
