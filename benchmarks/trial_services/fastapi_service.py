"""A FastAPI service with a Session dependency. recorder_trial.py writes the files that it reads."""

import json
import os
import time
from pathlib import Path
from typing import Annotated

import pool_recorder
import sqlalchemy
from fastapi import Depends, FastAPI
from sqlalchemy.orm import Session

trial = json.loads(Path("trial.json").read_text("utf-8"))
pasted = {"url": trial["url"].replace("postgresql:", "postgresql+psycopg:", 1)}
exec(trial["settings"], pasted)
engine = pasted["engine"]
if trial["folder"]:
    pool_recorder.watch(engine, trial["folder"])

app = FastAPI()


def get_session():
    with Session(engine) as session:
        yield session


@app.get("/pid")
def pid():
    return os.getpid()


@app.get("/work")
def work(hold: float, session: Annotated[Session, Depends(get_session)]):
    time.sleep(trial["before"])  # the Session exists, but it has no connection yet
    asked = time.perf_counter()
    try:
        session.connection()
    except sqlalchemy.exc.TimeoutError:
        return {"pid": os.getpid(), "wait": None}
    wait = time.perf_counter() - asked
    session.execute(sqlalchemy.text("SELECT pg_sleep(:seconds)"), {"seconds": hold / 2})
    time.sleep(hold / 2)
    return {"pid": os.getpid(), "wait": wait}
