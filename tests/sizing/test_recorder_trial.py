"""A short run of benchmarks/recorder_trial.py, which asserts nothing about speed."""

import json
import runpy
from collections import Counter
from types import SimpleNamespace

import pytest
from recordings import files, rows

from poollab.publish.assets import CLONE
from poollab.servers import PostgreSQL
from support.waiting import until


@pytest.fixture(scope="module")
def postgres(need_server):
    need_server(PostgreSQL, "django", "fastapi", "gunicorn")
    with PostgreSQL("recorder trial") as server:
        yield server


@pytest.mark.parametrize("product", ["SQLAlchemy", "Django"])
def test_a_service_is_recorded_sized_and_set_to_the_advice(
    postgres, product, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(CLONE / "benchmarks")
    trial = SimpleNamespace(**runpy.run_path(CLONE / "benchmarks" / "recorder_trial.py"))
    roomy, answers, holds = trial.by_hand(product, trial.ROOMY), [], []
    with trial.Site(product, postgres, roomy, tmp_path) as site:
        # The system chooses the worker for each request, and may favor one for a while.
        for seed in range(20):
            requests = trial.traffic(2, seed)
            answers += site.send(requests)
            holds += [request.hold for request in requests]
            served = Counter(answer["pid"] for answer in answers)
            if len(served) == trial.WORKERS:
                break
        until(lambda: len(rows(tmp_path)) >= len(answers))  # a hold can end after its response
    assert sorted((pid, len(some)) for pid, some in files(tmp_path)) == sorted(served.items())
    assert len(served) == trial.WORKERS
    recorded = sorted(hold for _, hold in rows(tmp_path))
    assert all(hold >= least for hold, least in zip(recorded, sorted(holds), strict=True))

    assert json.loads(trial.poollab("size", tmp_path, "--json"))["pool_size"] > 1
    advised = trial.poollab("size", tmp_path, "--settings", product)
    with trial.Site(product, postgres, advised) as site:
        assert site.get("/work?hold=0")["wait"] is not None
